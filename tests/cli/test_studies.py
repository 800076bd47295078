"""`evaluate`, `tune`, `reproduce` and `serve` pass on what they are given."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surepick

SAME_AS = {
    "evaluate ratings.csv --model mbr --model mbr:delta=0.3 --split loo --like 5": lambda: (
        surepick.evaluate("ratings.csv", ["mbr", "mbr:delta=0.3"], "loo", like=5)
    ),
    "evaluate ratings.csv --model bias --split kfold --folds 2 --seed 4 --intervals": lambda: (
        surepick.evaluate("ratings.csv", "bias", "kfold", folds=2, seed=4, intervals=True)
    ),
    "evaluate ratings.csv --model bias --test-share 0.3 -n 3 --risk 0.3 --coverage 0.5": lambda: (
        surepick.evaluate("ratings.csv", "bias", test_share=0.3, n=3, risk=0.3, coverage=0.5)
    ),
    "evaluate ratings.csv --model bias --split last --last 3 --rank-by predicted": lambda: (
        surepick.evaluate("ratings.csv", "bias", "last", last=3, rank_by="predicted")
    ),
    "evaluate ratings.csv --model bias --test test.csv": lambda: surepick.evaluate(
        "ratings.csv", "bias", test="test.csv"
    ),
    "evaluate ratings.csv --model bias --model mbr --split loo --compare": lambda: surepick.compare(
        "ratings.csv", ["bias", "mbr"], "loo"
    ),
    "tune ratings.csv --model mbr --grid delta=0.1,0.5 --metric mae --seed 2": lambda: (
        surepick.tune("ratings.csv", "mbr", {"delta": [0.1, 0.5]}, metric="mae", seed=2)
    ),
}


@pytest.mark.parametrize("line", SAME_AS)
def test_rows_are_those_of_the_python_api(command, folder, line):
    (folder / "test.csv").write_text("user,item,rating\nann,1,5\nann,2,3\n")
    command(f"{line} -o out.parquet")
    untimed = pl.exclude("^.*seconds$")
    assert_frame_equal(
        pl.read_parquet("out.parquet").select(untimed), SAME_AS[line]().select(untimed)
    )


def test_people_see_each_interval_beside_its_metric(command):
    line = "evaluate ratings.csv --model mbr --split loo --intervals"
    scores, shown = command.rows(line).row(0, named=True), command(line).out
    assert "{rmse:.4f} ({rmse_low:.3f} to {rmse_high:.3f})".format(**scores) in shown
    assert "rmse_low" not in shown


def test_a_report_is_written(command, folder):
    command("evaluate ratings.csv --model mbr --split loo --report page.html")
    assert "mbr" in (folder / "page.html").read_text("utf-8")


def test_reproduce_shows_people_every_table_and_programs_one(command, monkeypatch):
    from surepick.evaluation.papers import hcf_crs

    def tables(ratings, seed):
        return {"Main": pl.DataFrame({"seed": [seed]}), "More": ratings.info().select("tags")}

    monkeypatch.setattr(hcf_crs, "reproduce", tables)
    line = "reproduce hcf-crs ratings.csv --items movies.csv --seed 7"
    assert {"Main", "seed", "More", "tags"} <= set(command(line).out.split())
    assert command.rows(line).to_dicts() == [{"seed": 7}]
    assert command.rows(f"{line} --table 2").to_dicts() == [{"tags": 6}]
    assert "1 to 2" in command.refusal(f"{line} --table 3")


def test_reproduce_draws_the_figures(command, folder):
    pl.read_csv("ratings.csv").head(600).write_csv("few.csv")
    shown = command("reproduce vm-distance few.csv --figures curves.png").out
    assert "ewvmbr" in shown.lower()
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_serve_is_on_loopback_unless_told_and_takes_its_key_from_the_environment(
    command, monkeypatch
):
    calls = []
    monkeypatch.setattr("surepick.service.server.serve", lambda *given: calls.append(given))
    monkeypatch.delenv("SUREPICK_API_KEY", raising=False)
    command("serve m")
    monkeypatch.setenv("SUREPICK_API_KEY", "from-the-environment")
    command("serve m --host localhost --port 0 --database sqlite:///x.db")
    command("serve m --api-key given")
    assert calls == [
        (Path("m"), "127.0.0.1", 8000, None, None),
        (Path("m"), "localhost", 0, "sqlite:///x.db", "from-the-environment"),
        (Path("m"), "127.0.0.1", 8000, None, "given"),
    ]
    assert "from-the-environment" not in command("serve --help").out
