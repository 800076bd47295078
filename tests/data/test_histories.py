import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from surepick import SurepickError, read_ratings
from surepick.data.histories import read_history, read_uploaded_history
from surepick.data.naming import ItemFinder

EXPORTS = Path(__file__).parent / "inputs/other"
TITLES = [
    *("Matrix, The (1999)", "Amelie (Fabuleux destin, Le) (2001)", "Seven (a.k.a. Se7en) (1995)"),
    *("Batman and Robin (1997)", "Hamlet (1948)", "Hamlet (1996)", "300 (2007)", "Emma"),
    *("Persuasion", "Dracula"),
]


def finding(**details):
    items = pl.DataFrame({"item": range(1, 11), "title": TITLES, **details})
    ratings = read_ratings([(1, 1, 0.5), (1, 2, 5)], items=items)
    return ItemFinder(ratings.item_ids, ratings.catalogue), ratings.scale


FINDER, SCALE = finding()


def rated(history):
    values = [None if np.isnan(value) else value for value in history.values]
    return dict(zip(history.items.tolist(), values, strict=True))


@pytest.mark.parametrize("site", ["letterboxd", "imdb"])
def test_film_exports(site, caplog):
    history = read_history(EXPORTS / f"{site}.csv", FINDER, SCALE)
    assert rated(history) == {1: 5, 2: 4.5, 3: 4, 4: 0.5}
    assert history.unmatched == ["An Unreleased Film (2031)"]
    assert "An Unreleased Film" in caplog.text


def test_an_imdb_id_outranks_a_title():
    finder, scale = finding(imdb=["tt0000001", *[None] * 8, "211915"])
    assert rated(read_history(EXPORTS / "imdb.csv", finder, scale)) == {10: 4.5, 3: 4, 4: 0.5}


def test_goodreads():
    assert rated(read_history(EXPORTS / "goodreads.csv", FINDER, SCALE)) == {8: 4, 9: 5}
    finder, scale = finding(isbn=["9780000000019", *[None] * 9])
    assert rated(read_history(EXPORTS / "goodreads.csv", finder, scale)) == {1: 4, 9: 5}


def test_letterboxd_zip():
    content, header = io.BytesIO(), "Date,Name,Year,Letterboxd URI\n"
    with zipfile.ZipFile(content, "w") as archive:
        archive.write(EXPORTS / "letterboxd.csv", "ratings.csv")
        archive.writestr(
            "watched.csv", header + "2025-01-01,Hamlet,1996,u\n2025-01-01,Se7en,1995,u"
        )
        archive.writestr("watchlist.csv", header + "2025-01-01,300,2007,u")
    history = read_uploaded_history(content.getvalue(), "export.zip", FINDER, SCALE)
    assert rated(history) == {1: 5, 2: 4.5, 3: 4, 4: 0.5, 6: None}


@pytest.mark.parametrize(
    "source",
    [
        {"the matrix": 4, 6: None},
        [("The Matrix (1999)", 4), 6],
        pd.Series({"The Matrix": 4, "Hamlet (1996)": None}),
        pd.DataFrame({"item": [1, 6], "rating": [4, None]}).set_index("item")["rating"],
        [{"title": "The Matrix", "rating": 4}, {"title": "Hamlet", "year": 1996}],
        io.StringIO('"Matrix, The",4\nHamlet (1996),\n'),
    ],
)
def test_plain_histories(source):
    assert rated(read_history(source, FINDER, SCALE)) == {1: 4, 6: None}


def test_a_mapping_of_ids_is_sorted_and_merged():
    assert list(rated(read_history({3: 4.5, 1: 2}, FINDER, SCALE)).items()) == [(1, 2), (3, 4.5)]
    history = read_history({3: 4, "3.0": 5, 99: 1}, FINDER, SCALE)
    assert (rated(history), history.unmatched) == ({3: 5}, ["99"])


def test_doubtful_names_match_nothing():
    names = ["Hamlet", "The Matrix (2000)", "Matrx", "300", str(EXPORTS / "imdb.csv")]
    assert read_history(names, FINDER, SCALE).unmatched == names


@pytest.mark.parametrize(
    "source",
    [
        {1: 9},
        [(1, 9)],
        {1: "good"},
        [{"item": {"a": 1}}],
        [{}],
        5,
        pd.Series({1: 5, 2: 3}),
        {1: True},
        {1: 10**400},
    ],
)
def test_bad_histories(source):
    with pytest.raises(SurepickError):
        read_history(source, FINDER, SCALE)


def test_naming_one_item():
    assert FINDER.find_one("Le Fabuleux Destin") == 2
    assert FINDER.search("haml", 5).tolist() == [5, 6]
    with pytest.raises(SurepickError, match=r"1948.* or .*1996"):
        FINDER.find_one("Hamlet")
    with pytest.raises(SurepickError, match="Did you mean 'Matrix, The"):
        FINDER.find_one("Matirx")


def test_booleans_are_ratings_on_a_scale_of_0_and_1():
    thumbs = read_ratings([(1, 1, 0), (1, 2, 1)]).scale
    assert rated(read_history({1: True, 2: False}, FINDER, thumbs)) == {1: 1, 2: 0}
