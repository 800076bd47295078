"""The default model's confidence on real ratings. Margins allow for sampling error."""

import numpy as np
import pytest

import surepick
from benchmarks import confidence, sets
from benchmarks.confidence import COVERED, calibration_error, scored, taken_up

pytestmark = pytest.mark.usefixtures("shared")


@pytest.mark.parametrize("name", sets.FILES)
def test_confidence_holds_on_the_standard_split(name):
    train, test = sets.standard_split(name)
    rec = surepick.fit(train)
    rows, error = scored(rec, test), 0.5 / len(test) ** 0.5
    assert 0.89 - error <= rows.select(COVERED.mean()).item() <= 0.915 + error
    assert calibration_error(rows, rec.scale.like) <= 0.02 + error
    disliked = taken_up(rec.recommend_all(risk=0.2), test)["rating"] < rec.scale.like
    assert disliked.mean() <= 0.2 + 2 * np.sqrt(0.16 / len(disliked))


def test_intervals_hold_in_the_future():
    assert 0.88 <= confidence.the_future("ml-100k", None)["90%"] <= 0.95


def test_feedback_repairs_confidence_on_items_assigned_at_random():
    before, after = confidence.coat(None)
    assert before["claimed liking"] > before["real liking"] + 0.02
    assert abs(after["claimed liking"] - after["real liking"]) < 0.025
    assert 0.88 <= after["90%"] <= 0.925
