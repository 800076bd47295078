"""What is acknowledged is kept, and what is erased is gone."""

import itertools
import os
import random
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import polars as pl
import psutil
import pytest

import surepick
from surepick import SurepickError
from surepick.service.server import serve
from tests.service.forked import Forked
from tests.service.running import Service, files_holding, run_sql, until


def test_twenty_kills_under_concurrent_writes_lose_nothing(model):
    acknowledged, numbers, rng = {}, itertools.count(), random.Random(0)

    def write(service, user):
        with suppress(httpx.TransportError):
            while True:
                number = next(numbers)
                ratings = {f"{number}-{part}": number % 5 + 1 for part in "ab"}
                service.rate(user, ratings)
                acknowledged.setdefault(user, {}).update(ratings)

    for kill in range(20):
        with ThreadPoolExecutor(4) as pool, Forked(model) as service:
            users = [f"writer {kill}.{number}" for number in range(4)]
            writers = [pool.submit(write, service, user) for user in users]
            until(lambda users=users: acknowledged.keys() >= set(users))
            time.sleep(rng.uniform(0, 0.1))
            service.kill()
            for writer in writers:
                writer.result()
    with Forked(model) as service:
        for user, ratings in acknowledged.items():
            held = service.ratings(user)
            assert held.items() >= ratings.items()
            assert len(held) % 2 == 0, "half of a batch was stored"


def test_a_full_disk_refuses_changes_and_still_serves(model):
    with Forked(model) as service:
        process = psutil.Process(service.process.pid)
        if not hasattr(process, "rlimit"):
            pytest.skip("This system cannot limit the size of another process's files")
        service.rate("before", {1: 5})
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(
            psutil.RLIMIT_FSIZE, (model.with_name(f"{model.name}.db").stat().st_size, limits[1])
        )
        answer = service.rate("x" * 400, dict.fromkeys(range(1, 150), 5), 503)
        assert "database" in answer["detail"]
        assert service.ratings("x" * 400) == {}
        assert len(service.listed("before")) == 10
        assert service.get("/health")["status"] == "degraded"

        # The log has room for an erasure, while the larger model file cannot be written.
        process.rlimit(psutil.RLIMIT_FSIZE, (model.stat().st_size // 2, limits[1]))
        assert "may still hold" in service.erase(1, 202)["reason"]
        assert service.ratings(1) == {}
        assert service.metric("model_file_ok") == 0
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
        service.rate("after", {1: 4})
    assert len(surepick.load(model).history(1))
    with Forked(model) as service:
        assert [service.ratings(user) for user in ("before", "x" * 400, "after")] == [
            {"1": 5},
            {},
            {"1": 4},
        ]
        until(lambda: surepick.load(model).history(1).is_empty())


def test_erasure_leaves_no_trace_and_stays_in_force(model):
    rec = surepick.load(model)
    rec.update([("gone@example.org", 1, 5), ("back@example.org", 1, 5)])
    rec.save(model)
    original = model.read_bytes()
    leftover = model.with_name(f".{model.name}.saving-killed")
    leftover.mkdir()
    shutil.copy(model, leftover)

    def check(service):
        assert service.ratings("gone@example.org") == {}
        assert service.ratings("back@example.org") == {"2": 3}
        until(lambda: not files_holding("gone@example.org", model.parent))

    with Forked(model) as service:
        # Enough rows among other people's for the database to move them between its pages.
        rng = random.Random(0)
        for batch in range(6):
            users = [
                rng.choice(["gone@example.org", f"{rng.choice('fgh')}{at}"]) for at in range(150)
            ]
            rows = [
                {"user": user, "item": at + 1, "rating": batch % 5 + 1, "shown": True}
                for at, user in enumerate(users)
            ]
            service.call("POST", "/ratings", rows)
        assert len(files_holding("gone@example.org", model.parent)) == 2
        service.call("POST", "/refits", status=202)
        until(lambda: service.metric("refitting") or service.has_refitted())
        service.erase("gone@example.org")
        assert files_holding("gone@example.org", model.parent) == []
        service.erase("back@example.org")
        service.rate("back@example.org", {2: 3})
        until(service.has_refitted)
        check(service)
    model.write_bytes(original)
    with Forked(model) as service:
        check(service)


def test_a_replaced_model_file_is_taken_up_and_never_overwritten(model, fitted):
    newer = surepick.load(fitted)
    newer.update([("from the operator", 1, 2)])
    with Forked(model) as service:
        service.rate("posted", {1: 5})
        model.write_bytes(b"half a copy")
        assert "may still hold" in service.erase(1, 202)["reason"]
        assert model.read_bytes() == b"half a copy"
        newer.save(model)
        until(lambda: service.ratings("from the operator"))
        assert (service.ratings("posted"), service.ratings(1)) == ({"1": 5}, {})
        until(lambda: surepick.load(model).history(1).is_empty())

        # The file now remembers its place in the log, so a change made to it is not undone.
        edited = surepick.load(model)
        edited.forget("posted")
        edited.save(model)
        until(lambda: not service.ratings("posted"))


def test_someone_forgotten_in_the_served_file_does_not_come_back_from_the_log(model):
    with Forked(model) as service:
        service.rate(5, {140: 5})
        service.rate(6, {140: 5})
        edited = surepick.load(model)
        edited.forget(5)
        edited.save(model)
        until(lambda: "was replaced" in service.log)
        assert service.ratings(5) == {}
        assert run_sql(model, "SELECT user FROM surepick_ratings") == [("6",)]

        # Someone who is merely absent from a fresh fit was not forgotten.
        others = edited.ratings().to_polars().filter(pl.col("user") != 6)
        surepick.fit(others, "bias").save(model)
        until(lambda: service.log.count("was replaced") == 2)
        assert service.ratings(6) == {"140": 5}


def test_a_database_restored_from_a_backup_skips_no_new_rating(model):
    with Forked(model) as service:
        service.rate("early", {1: 5})
        backup = shutil.copyfile(f"{model}.db", model.with_name("backup"))
        service.rate("middle", {1: 5, 2: 5})
        service.erase(1)
    backup.replace(f"{model}.db")
    with Forked(model) as service:
        service.rate("late", {1: 1, 2: 2, 3: 3})
    with Forked(model) as service:
        assert [len(service.ratings(user)) for user in ("early", "middle", "late")] == [1, 2, 3]


def test_stored_rows_that_do_not_fit_are_left_out(model):
    with Forked(model) as service:
        service.rate("eve", {1: 5, 2: 2, 3: 3, 4: 1})
        service.call("PUT", "/items", [{"item": 1, "title": "Lost"}])
        service.call("PUT", "/items", [{"item": 2, "title": "Kept"}])
    run_sql(model, "UPDATE surepick_entries SET body = '[{' WHERE body LIKE '%Lost%'")
    run_sql(model, "UPDATE surepick_ratings SET timestamp = 'never' WHERE item = '3'")
    lower = surepick.load(model).ratings().to_polars().with_columns(pl.col("rating").clip(1, 4))
    surepick.fit(lower, "bias").save(model)
    with Forked(model) as service:
        assert service.ratings("eve") == {"2": 2, "4": 1}
        assert service.get("/items", q="Kept")["items"][0]["item"] == 2
        assert service.metric("skipped_rows") == 3
    run_sql(model, "UPDATE surepick_schema SET version = version + 1")
    with pytest.raises(SurepickError, match="newer Surepick"):
        serve(model, port=0)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_killed_refit_changes_nothing_and_sigterm_stops_cleanly(model):
    with Service(model) as service:
        before, process = service.listed(1), psutil.Process(service.process.pid)
        service.call("POST", "/refits", status=202)
        until(process.children)[0].kill()
        until(lambda: service.metric("refits_total", outcome="failed"))
        assert service.listed(1) == before

        service.call("POST", "/refits", status=202)
        (child,) = until(process.children)
        # The write is held up by another program's lock until the stop has begun.
        with closing(sqlite3.connect(f"{model}.db")) as other, ThreadPoolExecutor(1) as pool:
            other.execute("BEGIN IMMEDIATE")
            last = pool.submit(service.rate, "last", {1: 5})
            time.sleep(1)
            service.process.terminate()
            time.sleep(0.3)
            other.rollback()
            last.result()
        assert service.process.wait(30) == 0
        assert "Traceback" not in service.log

    def ended():
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    until(ended)
    with Forked(model) as service:
        assert service.ratings("last") == {"1": 5}
        until(lambda: service.metric("fitted_position"))
