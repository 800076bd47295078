"""Slips that someone's own model may make."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import surepick
from surepick.data.synthetic import synthetic_ratings
from tests.outside import ItemMean

RATINGS = synthetic_ratings(3000, 100, 60)


class Shifting(ItemMean):
    def predict(self, users, items):
        items -= 1
        return self.means[items + 1]


class OneOrder(ItemMean):
    def list_order(self, users):
        return self.means[None]


class Column(ItemMean):
    def predict(self, users, items):
        return self.means[items, None]


class Signalling(ItemMean):
    def __init__(self, shape, value=0.0):
        self.shape, self.value = shape, value

    def signals(self, users, items, times):
        return np.full((len(items), *self.shape), self.value)

    def mix(self, signals):
        return np.full(len(signals), 3.0)


def test_a_model_that_changes_its_arguments_changes_no_list():
    lists = (surepick.fit(RATINGS, model).recommend_all() for model in (Shifting(), ItemMean()))
    assert_frame_equal(*lists)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (OneOrder(), "`list_order` .* shape"),
        (Column(), "`predict` .* shape"),
        (Signalling(()), "`signals` .* shape"),
        (Signalling((2, 2)), "`signals` .* shape"),
        (Signalling((2,), np.nan), "finite"),
    ],
)
def test_an_answer_that_does_not_fit_is_refused(model, message):
    with pytest.raises(surepick.SurepickError, match=message):
        surepick.fit(RATINGS, model)
