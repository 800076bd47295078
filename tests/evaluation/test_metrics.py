import math

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sklearn
from sklearn.calibration import calibration_curve

from surepick import SurepickError
from surepick.evaluation import bootstrap
from surepick.evaluation.metrics import (
    OF_PREDICTIONS,
    OF_VARIETY,
    accuracy,
    calibration_error,
    list_quality,
    measured,
    totalled,
)
from surepick.evaluation.sums import Listing, by_user, error_sums, variety_sums


def lists_of(items_by_user):
    rows = [
        (user, rank, item)
        for user, items in items_by_user.items()
        for rank, item in enumerate(items, start=1)
    ]
    return pl.DataFrame(rows, dict.fromkeys(["user", "rank", "item"], pl.Int64), orient="row")


def ratings_of(*rows):
    return pl.DataFrame(rows, ["user", "item", "rating"], orient="row")


def test_accuracy_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 6, 500)
    predicted = (truth + rng.normal(0, 1, 500)).round(1)
    assert accuracy(truth, predicted, like=4) == pytest.approx(
        {
            "mae": sklearn.mean_absolute_error(truth, predicted),
            "rmse": sklearn.root_mean_squared_error(truth, predicted),
            "precision": sklearn.precision_score(truth >= 4, predicted >= 4),
            "recall": sklearn.recall_score(truth >= 4, predicted >= 4),
            "f_measure": sklearn.f1_score(truth >= 4, predicted >= 4),
        }
    )


def test_calling_nothing_liked_is_not_precise():
    found = accuracy([5, 1], [3, 3], like=4)
    assert (found["precision"], found["recall"], found["f_measure"]) == (None, 0, 0)
    assert set(accuracy([], [], like=4).values()) == {None}


def test_columns_must_match():
    with pytest.raises(SurepickError, match="one length"):
        accuracy([1, 2, 3], [1, 2], like=2)


def test_error_sums_agree_with_a_plain_twin():
    rng = np.random.default_rng(1)
    counts = rng.integers(0, 40, 30) * (rng.random(30) < 0.8)
    users = np.repeat(np.arange(30), counts)
    truth, predicted = rng.integers(0, 11, len(users)), rng.normal(6, 4, len(users))
    errors, liked, called = predicted.clip(0, 10) - truth, truth >= 8, predicted >= 8
    twin = by_user(
        users,
        30,
        ratings=None,
        absolute=abs(errors),
        squared=errors**2,
        liked=liked,
        called_liked=called,
        rightly_called=liked & called,
    )
    sums = error_sums(counts, truth, predicted, 8, 0, 10)
    for name in twin:
        np.testing.assert_allclose(sums[name], twin[name])


def test_calibration_error_agrees_with_scikit_learn():
    rng = np.random.default_rng(2)
    claimed = rng.beta(2, 1, 1000)
    liked = rng.random(1000) < claimed**2
    real, mean_claimed = calibration_curve(liked, claimed, n_bins=10, strategy="quantile")
    assert calibration_error(claimed, liked) == pytest.approx(np.abs(real - mean_claimed).mean())


def test_equal_chances_share_a_bin_whatever_the_order_of_rows():
    assert calibration_error([0.5] * 100, [True] * 50 + [False] * 50) == 0
    assert calibration_error([0.9] * 100, [True] * 50 + [False] * 50) == pytest.approx(0.4)


def test_ndcg_agrees_with_scikit_learn():
    rng = np.random.default_rng(3)
    ratings = rng.integers(1, 6, (20, 40)) * (rng.random((20, 40)) < 0.6)
    ratings[:, 0], scores = 5, rng.random((20, 40))
    users, items = ratings.nonzero()
    test = pl.DataFrame({"user": users, "item": items, "rating": ratings[users, items]})
    lists = lists_of(dict(enumerate(np.argsort(-scores)[:, :15].tolist())))
    expected = sklearn.ndcg_score(ratings >= 4, scores, k=10)
    assert list_quality(lists, test, like=4)["ndcg"] == pytest.approx(expected)


def test_list_quality_on_a_worked_example():
    # User 1 finds one of two at rank 2, user 2 gets no list, and user 3 liked nothing.
    test = ratings_of((1, 10, 5), (1, 11, 4), (1, 12, 1), (2, 10, 5), (3, 10, 2))
    found = list_quality(lists_of({1: [12, 10, 99], 3: [10], 7: [10]}), test, like=4, n=3)
    second = 1 / math.log2(3)
    assert found == pytest.approx(
        {"ndcg": second / (1 + second) / 2, "precision_at_n": 1 / 6, "recall_at_n": 1 / 4}
    )


def test_an_empty_or_short_list_is_not_perfect():
    test = ratings_of((1, 10, 5), (1, 11, 5))
    assert set(list_quality(lists_of({}), test, like=4).values()) == {0}
    assert list_quality(lists_of({1: [10]}), test, like=4)["precision_at_n"] == 0.1
    assert set(list_quality(lists_of({1: [10]}), test, like=6).values()) == {None}


def test_variety_on_a_worked_example():
    listing = Listing(np.array([1, 1, 2]), np.array([1, 2, 1]), np.array([1, 2, 1]), None)
    asked, popularity = np.array([False, True, True, True]), np.array([1, 1 / 2, 1 / 16])
    found = measured(OF_VARIETY, totalled(variety_sums(listing, asked, popularity, catalogue=8)))
    assert found == pytest.approx({"catalogue_coverage": 2 / 8, "novelty": (1 + 4 + 1) / 3})


def test_intervals_hold_the_truth_although_a_users_errors_go_together():
    rng, mae, held = np.random.default_rng(4), OF_PREDICTIONS["mae"], []
    for seed in range(60):
        errors = np.repeat(rng.uniform(0, 2, 80), 25)  # Resampled by rating, 30% would hold.
        sums = error_sums(np.full(80, 25), np.zeros(2000), errors, 1, 0, 2)
        [totals] = bootstrap.resampled([sums], np.ones(80, bool), seed)
        low, high = bootstrap.interval(errors.mean(), mae.of(totals))
        held.append(low <= 1 <= high)
        assert high - low == pytest.approx(2 * 1.96 * errors.std() / math.sqrt(80), rel=0.15)
    assert np.mean(held) > 0.85
