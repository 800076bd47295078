"""Ids, the scale, the catalogue and `Ratings`."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surepick import Ratings
from surepick.data.catalogue import Catalogue
from surepick.data.ids import Ids
from surepick.data.scale import Scale


@pytest.mark.parametrize("copies", [1, 100])
def test_ids_match_as_text(copies):
    ids = Ids.of(pl.Series([42, 7])).including(pl.Series(["007"]))
    assert ids.find(pl.Series(["42.0", "7", "007", "x"] * copies)).tolist() == [2, 1, 3, 0] * copies
    assert ids.without(3).values.to_list() == [None, 7, 42, None]


@pytest.mark.parametrize("held", [[1, 42], ["1", "42", "x"]])
def test_only_the_same_spelling_matches_and_an_erased_id_never_does(held):
    ids = Ids.of(pl.Series(held))
    assert ids.find_each([42, "42", 42.0, " 42", True, "042", 1]).tolist() == [2, 2, 2, 2, 0, 0, 1]
    assert ids.without(2).find_each(held[:2]).tolist() == [1, 0]
    assert ids.find_each(held[:2]).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("values", "step", "like"), [([1, 2, 5], 1, 4), ([0.5, 1, 5], 0.5, 4), ([0, 1, 10], 1, 8)]
)
def test_scale(values, step, like):
    scale = Scale.of(np.array(values, float))
    assert (scale.step, scale.like) == (step, like)


def test_a_null_leaves_the_catalogue_as_it_was():
    items = np.array([1, 2], np.int32)
    first = Catalogue.blank().grown(3).described(items, pl.DataFrame({"tags": [["a"], ["b"]]}))
    second = first.described(items, pl.DataFrame({"tags": [None, []], "available": [False, None]}))
    assert [second.tags_of(1), second.tags_of(2), first.tags_of(2)] == [["a"], [], ["b"]]
    assert second.available.tolist() == [False, False, True]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3, st.none() | st.integers(1, 3))))
def test_the_latest_rating_wins_and_one_without_a_time_is_the_earliest(rows):
    rows = [(0, 0, 0, 1), *rows]
    latest = {row[:2]: row for row in sorted(rows, key=lambda row: row[3] or 0)}
    table = pl.DataFrame(rows, ["user", "item", "rating", "timestamp"], orient="row")
    assert sorted(Ratings.build(table).to_polars().rows()) == sorted(latest.values())
