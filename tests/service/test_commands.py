"""The commands that change a model file, on one that is or was served."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import surepick
from surepick.cli import run
from surepick.service.beside import lock_of
from tests.service.forked import Forked
from tests.service.running import files_holding, run_sql, until

GONE = "gone@example.org"


def command(*words, code=0):
    assert run(list(map(str, words))) == code


def written(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("elsewhere", [False, True])
def test_forget_reaches_the_log_of_a_stopped_service(model, fitted, tmp_path, elsewhere):
    database = tmp_path / "events.sqlite" if elsewhere else None
    with Forked(model, database) as service:
        service.rate(GONE, {1: 5}, shown=True)
        service.rate(5, {140: 5})
        service.rate("kept", {1: 2})
    killed_save = model.with_name(f".{model.name}.saving-killed")
    killed_save.mkdir()
    written(killed_save / "model", GONE)
    command("forget", model, GONE)
    command("forget", model, "5.0")
    assert files_holding(GONE, tmp_path) == []
    for _ in range(2):
        with Forked(model, database) as service:
            assert [service.ratings(user) for user in (GONE, 5, "kept")] == [{}, {}, {"1": 2}]
        shutil.copyfile(fitted, model)


def test_forgetting_one_rating_finds_it_under_its_title_too(model, fitted):
    with Forked(model) as service:
        service.rate("ann", {"Item 1": 5, 2: 4})
        service.rate("ann", {1: 3})
        first, *others = service.ratings(5)
    command("forget", model, "ann", "--item", "Item 1")
    command("forget", model, 5, "--item", first)
    command("forget", model, "ann", "--item", "no such thing", code=2)
    assert run_sql(model, "SELECT user, item FROM surepick_ratings") == [("ann", "2")]
    shutil.copyfile(fitted, model)
    with Forked(model) as service:
        assert (service.ratings("ann"), list(service.ratings(5))) == ({"2": 4}, others)


def test_a_running_service_forgets_someone_whom_only_its_log_held(model):
    with Forked(model) as service:
        for user in GONE, 5:
            service.rate(user, {1: 5})
            command("forget", model, user)
            position = service.rate(user, {2: 3})["position"]
            until(lambda user=user: service.log.count("was replaced") == 1 + (user == 5))
            assert service.ratings(user) == {"2": 3}
            assert service.get("/health")["position"] == position


def test_earlier_posts_are_not_replayed_over_a_change(model, tmp_path):
    with Forked(model) as service:
        service.rate("ann", {1: 5}, shown=True)
        service.call("PUT", "/items", [{"item": 2, "title": "Posted"}])
    ratings = written(tmp_path / "ratings.csv", "user,item,rating\nann,1,2\n")
    items = written(tmp_path / "items.csv", "item,title\n2,Corrected\n")
    command("calibrate", model, ratings)
    command("update", model, ratings, "--items", items)
    with Forked(model) as service:
        assert service.ratings("ann") == {"1": 2}
        assert service.get("/items", q="2")["items"][0]["title"] == "Corrected"
        assert service.get("/info")["feedback"] == 1


def test_a_copy_holds_what_was_posted_and_leaves_the_log_alone(model, tmp_path, capsys):
    with Forked(model) as service:
        service.rate("ann", {1: 5})
        service.rate("bob", {1: 5})
    command("forget", model, "ann", "-o", tmp_path / "copy")
    assert "nothing was erased there" in capsys.readouterr().err
    copy = surepick.load(tmp_path / "copy")
    assert [len(copy.history(user)) for user in ("ann", "bob")] == [0, 1]
    assert run_sql(model, "SELECT user FROM surepick_ratings") == [("ann",), ("bob",)]


def test_whoever_is_forgotten_in_a_copy_is_erased_once_it_is_deployed(model, tmp_path):
    with Forked(model) as service:
        service.rate(5, {140: 5})
        service.rate("kept", {1: 5})
        command("forget", model, 5, "-o", tmp_path / "copy")
        (tmp_path / "copy").replace(model)
        until(lambda: "was replaced" in service.log)
        assert run_sql(model, "SELECT user FROM surepick_ratings") == [("kept",)]


@pytest.mark.parametrize("name", ["events.sqlite", "model.surepick.db"])
def test_a_restart_that_would_miss_its_database_is_refused(
    model, tmp_path, capsys, monkeypatch, name
):
    with Forked(model, tmp_path / name) as service:
        service.rate("ann", {1: 5})
    (tmp_path / name).rename(tmp_path / "events.sqlite")
    monkeypatch.setattr("surepick.service.server._run", lambda *_: pytest.fail("it was served"))
    command("serve", model, "--port", 0, code=2)
    assert name in capsys.readouterr().err
    for database in f"{model}.db", None:
        with Forked(model, database) as service:
            assert service.ratings("ann") == {}
            is_another = database is not None and name == "events.sqlite"
            assert ("The last database was" in service.log) == is_another


@pytest.mark.parametrize("name", ["events.sqlite", "model.surepick.db"])
def test_a_log_that_cannot_be_reached_stops_the_change(model, tmp_path, capsys, name):
    with Forked(model, tmp_path / name):
        before = model.read_bytes()
    moved = (tmp_path / name).rename(tmp_path / "moved.sqlite")
    for options in [], ["--database", tmp_path / "typo.sqlite"]:
        command("forget", model, 5, *options, code=2)
        assert "with --database" in capsys.readouterr().err
    assert model.read_bytes() == before
    assert list(tmp_path.glob("*.sqlite")) == [moved]
    command("forget", model, 5, "--database", moved)


def test_another_programs_database_beside_the_model_is_left_alone(model):
    run_sql(model, "CREATE TABLE orders (id)")
    command("forget", model, 5)
    assert run_sql(model, "SELECT name FROM sqlite_master") == [("orders",)]


def test_the_service_waits_for_a_command_and_both_changes_count(model):
    with Forked(model) as service, ThreadPoolExecutor(1) as pool:
        with lock_of(model):
            before, edited = model.read_bytes(), surepick.load(model)
            erasing = pool.submit(service.erase, 1)
            until(lambda: not service.ratings(1))
            with pytest.raises(TimeoutError):
                erasing.result(timeout=1)
            assert model.read_bytes() == before
            edited.update([("from the operator", 1, 2)])
            edited.save(model)
        erasing.result()
        saved = surepick.load(model)
        assert [len(saved.history(user)) for user in (1, "from the operator")] == [0, 1]
