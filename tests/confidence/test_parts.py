"""The confidence kernels against plain twins and planted truth."""

import numpy as np
import pytest
from scipy.special import softmax

from surepick.confidence.bins import Bins
from surepick.confidence.distribution import Evidence, Population
from surepick.confidence.intervals import Group, run_ends, threshold
from surepick.confidence.regression import BinRegression
from surepick.confidence.risk import FLOORS, RiskControl, Tally, drift_of
from surepick.data.rows import Rows
from surepick.data.scale import Scale

STARS = Bins.of(Scale(1, 5, 1, 4))


@pytest.mark.parametrize("n_bins", [2, 5, 11])
def test_an_interval_is_the_best_run_around_the_mode(n_bins):
    rng = np.random.default_rng(n_bins)
    chances = rng.dirichlet(np.ones(n_bins), 300).astype(np.float32)
    limits = rng.uniform(0, 2 / n_bins, 300)
    found = run_ends(chances, np.arange(300), limits)
    for row, limit, *ends in zip(chances, limits, *found, strict=True):
        mode, price = row.argmax(), limit * np.linalg.norm(row)
        runs = [[low, high] for low in range(mode + 1) for high in range(mode, n_bins)]
        assert ends == max(runs, key=lambda run: (row[run[0] : run[1] + 1] - price).sum())


def test_the_threshold_is_the_conformal_quantile():
    scores = np.arange(1, 20, dtype=np.float32)
    assert [threshold(scores, coverage) for coverage in (0.8, 0.9, 0.95, 0.96)] == [4, 2, 1, 0]
    assert threshold(scores[:0], 0.5) == 0


def test_a_continuous_scale_has_an_edge_at_like():
    bins = Bins.of(Scale(-10, 10, None, 4.9))
    assert bins.index(np.array([-10, 4.89, 4.9, 10])).tolist() == [
        *(0, bins.first_liked - 1, bins.first_liked, len(bins) - 1)
    ]
    evenly = ((bins.highs - bins.lows) / 20)[None]
    assert bins.median(evenly)[0] == pytest.approx(0, abs=1e-9)


def test_the_regression_recovers_planted_weights():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(30_000, 3, 5)).astype(np.float32)
    features = np.c_[np.ones(30_000), rng.normal(2, 0.5, (30_000, 2))].astype(np.float32)
    planted = rng.normal(0, 0.3, (3, 3))
    chances = softmax(np.einsum("ntk,tf,nf->nk", terms, planted, features), axis=1)
    truth = (chances.cumsum(axis=1) < rng.random((30_000, 1))).sum(axis=1).astype(np.int32)
    fitted = BinRegression.fit(terms, features, truth, np.zeros(3), 1.0)
    np.testing.assert_allclose(fitted.weights, planted, atol=0.12)
    twin = softmax(np.einsum("ntk,tf,nf->nk", terms, fitted.weights, features), axis=1)
    np.testing.assert_allclose(fitted.probabilities(terms, features), twin, atol=1e-5)


def test_habits_and_terms_match_plain_arithmetic():
    population = Population.of(STARS, np.array([1.0, 3, 3, 4, 5, 5, 5]))
    values = np.array([2.0, 2, 5])
    habits = population.habits(
        Rows.of(np.ones(3), np.arange(3), 2, values), np.arange(2, dtype="i4")
    )
    shares = (np.array([0, 2, 0, 0, 1]) + 4 * population.shares) / 7
    standard = (np.arange(1, 6) - population.mean) / population.spread
    mean = shares @ standard
    spread = np.log(shares @ (standard - mean) ** 2 + 1e-3) / 2
    expected = [
        3,
        np.log(4),
        0.5,
        mean,
        spread,
        shares[3:].sum(),
        *np.log(shares / population.shares),
    ]
    np.testing.assert_allclose(habits[1], expected, atol=1e-6)

    people, items = np.int32([1, 0, 1]), np.int32([1, 1, 0])
    signals, affinity = np.full((3, 1), 7, np.float32), np.zeros(3, np.float32)
    terms, features, groups = population.inputs(
        Evidence(
            np.full(3, 3.5), signals, affinity, np.ones(3, bool), people, habits, items, habits
        )
    )
    miss = (np.arange(1, 6) - 3.5) / population.spread
    np.testing.assert_allclose(terms[0, :3], [miss, miss**2, abs(miss)], atol=1e-6)
    np.testing.assert_allclose(terms[1, 5:7], [np.zeros(5), habits[1, -5:]], atol=1e-6)
    np.testing.assert_allclose(features[0, -11:], [*habits[1, 1:6], *habits[1, 1:6], 7])
    assert groups.tolist() == [Group.FEW_RATINGS, Group.NEW_USER, Group.NEW_ITEM]
    np.testing.assert_allclose(terms[0, 3:5], [miss * abs(miss), np.log(population.shares)], 1e-6)
    assert terms[0, 7:].tolist() == [[0, 0, 0, 1, 1], [1, 0, 0, 0, 0], [0, 0, 0, 0, 1]]
    lean = (3.5 - population.mean) / population.spread
    first = [1, lean, lean**2, 0, 0, 0, 1, 0, 0, lean * spread, 0.5, 0.5]
    np.testing.assert_allclose(features[0, :12], first, atol=1e-6)


def control(disliked, rated):
    rated = np.full(disliked.shape, rated, float)
    return RiskControl.of(
        Tally(rated, disliked, rated * (1 - FLOORS) / 5), np.zeros((20, len(FLOORS)))
    )


def test_a_lucky_loose_floor_behind_a_failing_one_is_not_taken():
    risks = np.where((FLOORS > 0.55) & (FLOORS < 0.7), 0.3, 0.05)
    assert control(np.tile(100 * risks, (200, 1)), 100).terms(0.1, 10).floor >= 0.7


def test_people_who_dislike_everything_at_once_count_for_less():
    spread_out = np.full((100, len(FLOORS)), 7.0)
    in_few_people = np.r_[np.full((7, len(FLOORS)), 100.0), np.zeros((93, len(FLOORS)))]
    assert control(spread_out, 100).terms(0.1, 10) is not None
    assert control(in_few_people, 100).terms(0.1, 10) is None


@pytest.mark.parametrize(
    ("people", "real", "allowed"), [(3000, 0.2, 2), (3000, 0.1, 1.25), (3, 0.1, 1.25), (0, 0.1, 1)]
)
def test_drift_follows_the_last_stretch_but_a_calm_or_thin_one_still_gets_some(
    people, real, allowed
):
    users, rng = np.arange(people).repeat(40), np.random.default_rng(0)
    affinity, disliked = rng.random(len(users)), rng.random(len(users)) < real
    drift = drift_of(np.full(len(users), 0.9), affinity, disliked, users)
    assert drift == pytest.approx(allowed, rel=0.05)
