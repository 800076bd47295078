"""A title in a change names its item, and never becomes one."""

import copy

import polars as pl
import pytest

import surepick
from surepick import SurepickError

TITLES = ["Dune", "Matrix, The (1999)", "Sabrina (1954)", "Sabrina (1995)"]


def fitted_on(ids):
    ratings = [
        (user, item, 1 + (user + at) % 5) for user in range(9) for at, item in enumerate(ids)
    ]
    items = pl.DataFrame({"item": ids, "title": TITLES})
    return surepick.fit(surepick.read_ratings(ratings, items=items), "bias")


@pytest.fixture(scope="module", params=[[1, 2, 3, 4], ["a", "b", "c", "d"]], ids=["ints", "text"])
def ids(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(ids):
    return fitted_on(ids)


@pytest.fixture
def rec(fitted):
    return copy.copy(fitted)


def catalogue(rec):
    return rec.ratings().item_table()["item"].to_list()


def test_ratings_and_views_name_items_by_title(rec, ids):
    rec.update([("z", "Dune", 5), ("z", "the matrix", 4)], seen=[("z", "Sabrina (1995)")])
    assert dict(rec.history("z")["item", "rating"].rows()) == {ids[0]: 5, ids[1]: 4, ids[3]: None}
    assert rec.held([("z", "The Matrix")])["rating"].item() == 4
    assert catalogue(rec) == ids


def test_an_item_is_hidden_by_title_beside_one_that_is_added(rec, ids):
    rec.update(items=[{"item": "The Matrix", "available": False}, {"item": "9", "title": "New"}])
    assert set(rec.recommend("z")["title"]) == {*TITLES, "New"} - {TITLES[1]}


@pytest.mark.parametrize(
    ("name", "told"), [("The Matrics", "Did you mean 'Matrix, The"), ("sabrina !", "could be")]
)
def test_a_mistyped_or_shared_title_is_refused(rec, ids, name, told):
    for change in (
        {"ratings": [("z", ids[0], 5), ("z", name, 5)]},
        {"seen": [("z", name)]},
        {"items": [{"item": name, "available": False}]},
    ):
        with pytest.raises(SurepickError, match=told):
            rec.update(**change)
    assert catalogue(rec) == ids and rec.history("z").is_empty()
    rec.update([("z", name, 5)], items=[{"item": name, "title": "Meant"}])
    assert rec.history("z")["item", "title"].rows() == [(name, "Meant")]


def test_a_shared_title_is_refused_among_integer_ids():
    with pytest.raises(SurepickError, match=r"could be 'Sabrina \(1954\)' \(id 3\) or"):
        fitted_on([1, 2, 3, 4]).update([("z", "Sabrina", 5)])


@pytest.mark.parametrize(
    ("first", "new"), [("a", "dune"), ("a 1", "The Matrics"), (1, "sku-1"), (1, "Brand New")]
)
def test_a_name_that_could_be_an_id_is_a_new_item(first, new):
    rec = fitted_on([first, *([2, 3, 4] if first == 1 else "bcd")])
    rec.update([("z", new, 5)])
    assert rec.history("z")["item"].to_list() == [new]


def test_views_name_items_by_title_in_a_fit(ids):
    items = pl.DataFrame({"item": ids, "title": TITLES})
    ratings = surepick.read_ratings([(1, ids[0], 5)], items=items, seen=[(1, "The Matrix")])
    assert ratings.view_table().rows() == [(1, ids[1])]
    assert ratings.info()["catalogue"].item() == 4
