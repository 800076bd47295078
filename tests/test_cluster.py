"""Real worker processes on loopback give the answers of one machine."""

import logging
import os
import signal
import socket
import threading
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surepick
from surepick import cluster
from surepick.cli import run
from surepick.messages import SurepickError, notice
from tests.cli.sample import write_sample

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # A scheduler serves its health routes even with no dashboard. A task may be handed
            # from one doomed worker to the other before the scheduler hears of the second death.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 2},
            silence_logs=logging.CRITICAL,
        ) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    write_sample(folder)
    return folder


@pytest.fixture(scope="module")
def ratings(folder):
    return surepick.read_ratings(folder / "ratings.csv", folder / "movies.csv")


@pytest.fixture(scope="module")
def model(ratings):
    return surepick.fit(ratings)


def assert_same(there, here):
    untimed = pl.exclude("^.*seconds.*$")
    assert len(here)
    assert_frame_equal(there.select(untimed), here.select(untimed), check_exact=True)


def test_the_cluster_of_these_tests_listens_on_loopback_alone(client):
    psutil = pytest.importorskip("psutil")
    processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_work_runs_in_other_processes_and_comes_back_in_order(client):
    def slow_for_some(number):
        time.sleep(0.05 * (number % 3 == 0))
        return number, os.getpid()

    numbers, processes = zip(*cluster.spread(slow_for_some, range(20), client), strict=True)
    assert numbers == tuple(range(20))
    assert os.getpid() not in processes


@pytest.mark.parametrize(
    "options",
    [{}, {"risk": 0.2, "fill": True, "tags": "Drama", "exclude": {1: [3, 9]}, "coverage": 0.5}],
)
def test_lists_for_everyone(client, model, options):
    assert_same(model.recommend_all(client=client, **options), model.recommend_all(**options))


@pytest.mark.parametrize("name", ["ewvmbr", "hcf-crs", "slope-one"])
def test_lists_of_other_models(client, ratings, name):
    model = surepick.fit(ratings, name)
    assert_same(model.recommend_all(client=client), model.recommend_all())


def test_cross_validation(client, ratings):
    asked = {"models": ["factor"], "split": "kfold", "folds": 2}
    there = surepick.evaluate(ratings, client=client, **asked)
    assert_same(there, surepick.evaluate(ratings, **asked))


def test_the_command_uses_the_workers(client, model, folder, monkeypatch):
    monkeypatch.chdir(folder)
    model.save("m")
    for line in (
        "recommend m --all",
        "evaluate ratings.csv --model mbr --model bias",
        "tune ratings.csv --model mbr --grid delta=0.1,0.5",
    ):
        before = client.cluster.scheduler.n_tasks
        assert run([*line.split(), "--cluster", client.scheduler.address, "-o", "a.parquet"]) == 0
        assert client.cluster.scheduler.n_tasks > before
        assert run([*line.split(), "-o", "b.parquet"]) == 0
        assert_same(pl.read_parquet("a.parquet"), pl.read_parquet("b.parquet"))


def test_notices_and_errors_reach_the_user(client, caplog):
    def complain(number):
        notice("Mind the gap.")
        if number == 5:
            raise SurepickError("Five will not do.")

    with pytest.raises(SurepickError, match="Five will not do"):
        list(cluster.spread(complain, range(9), client))
    assert caplog.messages.count("Mind the gap.") == 1


def test_what_cannot_be_sent_is_refused(client):
    lock = threading.Lock()
    with pytest.raises(SurepickError, match="must pickle"):
        list(cluster.spread(lambda _: lock.locked(), [1], client))
    with pytest.raises(SurepickError, match="must be a distributed"):
        list(cluster.spread(abs, [1], "an address"))


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for address in f"tcp://127.0.0.1:{silent.getsockname()[1]}", "":
            with pytest.raises(SurepickError, match="No Dask"), cluster.connected(address):
                pass


@pytest.mark.parametrize("deaths", [1, 2])
def test_workers_killed_mid_job_lose_nothing(client, model, deaths):
    client.wait_for_workers(2)
    doomed = dict(list(client.run(os.getpid).items())[:deaths])
    batches = model.recommend_batches(client=client)
    tables = [next(batches)]
    for process in doomed.values():
        os.kill(process, signal.SIGKILL)
    assert_same(pl.concat([*tables, *batches]), model.recommend_all())
    assert not set(doomed) & set(client.nthreads())


def test_a_task_that_kills_every_worker_is_an_error(client):
    with pytest.raises(SurepickError, match="memory"):
        list(cluster.spread(os._exit, [1], client))
