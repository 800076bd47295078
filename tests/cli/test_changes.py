"""Fitting and changing a model file."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from polars.testing import assert_frame_equal

import surepick
from surepick.cli import run


def held(user, path="m"):
    return surepick.load(path).history(user).select("item", "rating").rows()


def test_fit_passes_its_options_on(command):
    outcome = command("fit ratings.csv --model mbr:delta=0.1 --like 5 --seed 3 --no-refit -o new")
    assert outcome.out == "" and "Saved new" in outcome.err
    expected = surepick.fit("ratings.csv", "mbr:delta=0.1", like=5, seed=3, refit=False)
    assert_frame_equal(surepick.load("new").predict("pairs.csv"), expected.predict("pairs.csv"))


def test_fit_on_views_alone(command):
    assert "3 views" in command("fit --seen pairs.csv -o new").err
    assert command.rows("recommend new --user 1")["item"].to_list() == [9]
    assert command("recommend new --user 1").out.split()[:4] == ["user", "rank", "item", "basis"]


def test_columns_and_queries_reach_every_reader(command, folder):
    (folder / "odd.csv").write_text("who,what,rating,score\nann,1,1,4\nann,2,1,5\n")
    named = "odd.csv --column user=who --column item=what --column rating=score"
    with closing(sqlite3.connect("shop.db")) as database:
        database.executescript("create table t(a, b, c); insert into t values ('bo', 3, 2);")
    queried = "shop.db --query 'select a as user, b as item, c as rating from t'"
    for source, mean in (named, 4.5), (queried, 2):
        assert command.rows(f"info {source}")["mean"].item() == mean
        command(f"calibrate m {source}")
        command(f"update m {source}")
    assert (held("ann"), held("bo")) == ([(1, 4), (2, 5)], [(3, 2)])
    assert command.rows("info m")["feedback"].item() == 3


def test_columns_reach_the_views_of_an_update(command, folder):
    (folder / "views.csv").write_text("what,who\n1,ann\n2,ann\n")
    command("update m --seen views.csv --column user=who --column item=what")
    assert held("ann") == [(1, None), (2, None)]


def test_update_then_forget(command, folder):
    (folder / "new.csv").write_text("user,item,rating\nann,1,5\nann,201,2\n")
    (folder / "seen.csv").write_text("user,item\nann,3\n")
    (folder / "items.csv").write_text("item,title\n201,Fresh\n")
    said = command("update m new.csv --seen seen.csv --items items.csv").err
    assert said.endswith("(+2), users 201 (+1), seen 1 (+1), catalogue 201 (+1).\n")
    assert held("ann") == [(1, 5), (201, 2), (3, None)]
    command("forget m ann --item Fresh")
    assert held("ann") == [(1, 5), (3, None)]
    command("forget m ann")
    assert held("ann") == []


@pytest.mark.parametrize(
    "line", ["update m new.csv", "forget m 1", "calibrate m new.csv", "refit m"]
)
def test_with_an_output_the_model_is_left_alone(command, folder, line):
    (folder / "new.csv").write_text("user,item,rating\nann,1,5\n")
    command("forget m 2")
    before = (folder / "m").read_bytes()
    command(f"{line} -o copy")
    assert (folder / "m").read_bytes() == before != (folder / "copy").read_bytes()
    assert held(3, "copy") == held(3)


def test_a_refused_change_leaves_the_model_whole(command, folder):
    (folder / "new.csv").write_text("user,item,rating\nann,1,5\nann,2,9\n")
    before = (folder / "m").read_bytes()
    assert "outside the scale" in command.refusal("update m new.csv")
    assert (folder / "m").read_bytes() == before


def test_two_changes_at_once_both_count(folder, monkeypatch):
    both_loaded, load = threading.Barrier(2), surepick.load

    def load_and_linger(path):
        model = load(path)
        with suppress(threading.BrokenBarrierError):
            both_loaded.wait(timeout=1.5)
        return model

    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setitem(vars(surepick), "load", load_and_linger)
        assert list(pool.map(run, [["forget", "m", "1"], ["forget", "m", "2"]])) == [0, 0]
    assert held(1) == held(2) == []
