"""Each query gives what the Python API gives."""

import io
import json
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surepick
from surepick import recommender

SAME_AS = {
    "recommend m --user 1": lambda m: m.recommend(1),
    "recommend m --user 3 1 2 -n 2": lambda m: m.recommend([3, 1, 2], 2),
    "recommend m --user 3 --user 1": lambda m: m.recommend([3, 1]),
    "recommend m --user=3 1 --user 2 -5": lambda m: m.recommend([3, 1, 2, -5]),
    "recommend --user 3 1 m": lambda m: m.recommend([3, 1]),
    "recommend m --all -n 3": lambda m: m.recommend_all(3),
    "recommend m --history mine.csv": lambda m: m.recommend(history="mine.csv"),
    "recommend m --user 1 --risk 0.01 --fill": lambda m: m.recommend(1, risk=0.01, fill=True),
    "recommend m --user 1 --rank-by predicted --coverage 0.5": lambda m: m.recommend(
        1, rank_by="predicted", coverage=0.5
    ),
    "recommend m --user 1 --tag Action --tag drama": lambda m: m.recommend(
        1, tags=["Action", "Drama"]
    ),
    "recommend m --user 1 2 --only wanted.csv": lambda m: m.recommend([1, 2], only=[13, 8]),
    "recommend m --user 1 -n 200 --exclude wanted.csv": lambda m: m.recommend(
        1, 200, exclude=[13, 8]
    ),
    "predict m pairs.csv --coverage 0.6": lambda m: m.predict("pairs.csv", 0.6),
    "predict m wanted.csv --history mine.csv": lambda m: m.predict([13, 8], history="mine.csv"),
    "distribution m pairs.csv": lambda m: m.distribution("pairs.csv"),
    "distribution m wanted.csv --history mine.csv": lambda m: m.distribution(
        [13, 8], history="mine.csv"
    ),
    "explain m 1 'Item 9' -n 3": lambda m: m.explain(1, 9, n=3),
    "explain m 13 --history mine.csv": lambda m: m.explain(item=13, history="mine.csv"),
    "similar m 'Item 7' -n 4 --tag Action": lambda m: m.similar(7, 4, tags="Action"),
    "similar m 7 --only wanted.csv": lambda m: m.similar(7, only=[13, 8]),
    "similar m 7 -n 200 --exclude wanted.csv": lambda m: m.similar(7, 200, exclude=[13, 8]),
    "search m 'Item 12' -n 2": lambda m: m.search("Item 12", 2),
    "history m 1": lambda m: m.history(1),
    "info m": lambda m: m.info(),
    "info ratings.csv --items movies.csv --scale 0,5": lambda m: surepick.read_ratings(
        "ratings.csv", "movies.csv", scale=(0, 5)
    ).info(),
}


@pytest.mark.parametrize("line", SAME_AS)
def test_rows_are_those_of_the_python_api(command, line):
    expected = SAME_AS[line](surepick.load("m"))
    assert len(expected)
    command(f"{line} -o out.parquet")
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)
    assert expected.columns[-1] in command(line).out


@pytest.mark.parametrize("format", ["csv", "json"])
def test_batches_make_one_document_the_same_as_the_file(command, folder, monkeypatch, format):
    whole = command(f"recommend m --all -n 2 --format {format}").out
    monkeypatch.setattr(recommender, "_ROWS_AT_ONCE", 150)
    command(f"recommend m --all -n 2 -o out.{format}")
    streamed = command(f"recommend m --all -n 2 --format {format}").out
    assert streamed == (folder / f"out.{format}").read_text()
    read = pl.read_csv if format == "csv" else pl.read_json
    assert_frame_equal(read(io.StringIO(streamed)), read(io.StringIO(whole)))


def test_an_empty_list_is_valid_output_and_says_why_on_standard_error(command):
    outcome = command("recommend m --user 1 --risk 0.0001 --format json")
    assert json.loads(outcome.out) == []
    assert "short" in outcome.err
    assert command.rows("recommend m --user 1 --risk 0.0001").columns[:2] == ["user", "rank"]


def test_a_dash_is_standard_input(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"user,item\n4,5\n")))
    assert command.rows("predict m -").select("user", "item").rows() == [(4, 5)]
