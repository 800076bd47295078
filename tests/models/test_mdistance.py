from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from surepick.data.synthetic import synthetic_ratings
from surepick.messages import SurepickError
from surepick.models.mdistance import windows
from surepick.models.registry import model
from tests.models import plain_twins as plain

FAMILY = ["mbr", "vmbr-i", "vmbr-u", "wmbr-i", "wmbr-u", "wvmbr-i", "wvmbr-u", "evmbr", "ewvmbr"]
SIGMAS = ["1e-200", "0.0001", "0.03", "0.1", "0.5", "3", "1e9"]


def fitted(spec, data, **chosen):
    made = model(spec, **{name: float(value) for name, value in chosen.items()})
    made.fit(data)
    return made


def sweep_cost(cost):
    """At 0 every row is swept, and at infinity every row is scanned."""
    return mock.patch.dict(windows._SWEEP_COSTS, dict.fromkeys(windows._SWEEP_COSTS, cost))


def one(fitted_model, user, item):
    return fitted_model.predict(np.array([user], np.int32), np.array([item], np.int32)).item()


@pytest.mark.parametrize("name", FAMILY)
@settings(max_examples=30)
@given(plain.rating_sets(), st.data())
def test_predictions_match_the_plain_twin(name, rating_set, draws):
    ratings, (low, high) = rating_set
    chosen = {"quartiles": Fraction(draws.draw(st.sampled_from(["0", "0", "0", "0.5"])))}
    if "v" in name:
        chosen["alpha"] = Fraction(draws.draw(st.sampled_from(["0", "0.1", "1"])))
    if "w" in name:
        chosen["sigma"] = Fraction(draws.draw(st.sampled_from(SIGMAS)))
    # A δ that two targets are exactly apart, unless it is nothing or everything.
    side = plain.swapped(ratings) if name.endswith("-u") else ratings
    targets = plain.attributes(side, 1), plain.attributes(side, 2)
    exact = plain.distance(*targets, chosen.get("alpha", 0), chosen["quartiles"])
    chosen["delta"] = draws.draw(st.sampled_from([exact, exact, (high - low) / 5, 0, 10**6]))

    users, items = plain.every_pair()
    sides = []
    if not name.endswith("-u"):
        sides.append([*plain.m_distance(ratings, zip(users, items, strict=True), **chosen)])
    if name.endswith("-u") or name.startswith("e"):
        pairs = zip(items, users, strict=True)
        sides.append([*plain.m_distance(plain.swapped(ratings), pairs, **chosen)])
    ours = fitted(name, plain.interactions(*rating_set), **chosen)
    assert_allclose(ours.predict(users, items), np.mean(sides, axis=0), atol=1e-8)
    scanned = ours.leave_one_out()
    with sweep_cost(0.0):
        assert_allclose(ours.predict(users, items), np.mean(sides, axis=0), atol=1e-8)
        assert_allclose(ours.leave_one_out(), scanned, atol=1e-8)


@pytest.mark.parametrize("spec", ["mbr", "vmbr-i", "wvmbr-i", "wvmbr-i:sigma=0.01"])
@pytest.mark.parametrize("cost", [0.0, np.inf])
def test_long_rows_match_a_dense_calculation(spec, cost):
    data = synthetic_ratings(20_000, 40, 1_500, times=False).interactions()
    table = np.full((data.n_users, data.n_items), np.nan)
    table[data.users, data.items] = data.values
    rated = np.flatnonzero(data.by_item.counts > 1)
    user = int(data.by_user.counts.argmax())
    history = np.flatnonzero(~np.isnan(table[user]))
    masked = np.ma.masked_invalid(table)
    means, variances = masked.mean(0).filled(0), masked.var(0, ddof=1).filled(0)

    alpha, delta = 0.1 * ("v" in spec), 0.5 if "w" in spec else 0.3
    apart = abs(means[rated, None] - means[history])
    apart += alpha * abs(variances[rated, None] - variances[history])
    apart[(rated[:, None] == history) | (apart > delta + 1e-12)] = np.inf
    asked, apart = rated[np.isfinite(apart).any(1)], apart[np.isfinite(apart).any(1)]
    sigma = 0.01 if "sigma" in spec else 0.5
    weights = np.isfinite(apart)
    if "w" in spec:
        weights = np.exp((apart.min(1, keepdims=True) - apart) / sigma**2)

    with sweep_cost(cost):
        ours = fitted(spec, data).predict(np.full(len(asked), user), asked)
    assert len(history) > 500
    assert_allclose(ours, weights @ table[user, history] / weights.sum(1), atol=1e-8)


@pytest.mark.parametrize("spec", ["mbr:delta=0.5", "vmbr-i", "wvmbr-i", "wmbr-i:sigma=1e-4"])
def test_a_very_long_row_is_swept_and_the_others_are_not(spec):
    """Each item has two ratings, so many share a mean and even `mbr` would have to scan."""
    rng, size = np.random.default_rng(0), 60_000
    users = np.r_[np.ones(size), rng.integers(2, 2_000, size)]
    pairs = zip(users, np.tile(np.arange(size) + 1, 2), strict=True)
    data = plain.interactions({pair: rng.integers(4, 6) for pair in pairs}, (1, 5), 2_000, size + 1)
    known = fitted(spec, data)
    with mock.patch.object(windows, "sweep", wraps=windows.sweep) as sweep:
        together = known.predict(data.users, data.items)
        assert [len(call.args[0]) for call in sweep.call_args_list] == [size]
        assert_allclose(known.predict(data.users[::999], data.items[::999]), together[::999])
        assert sweep.call_count == 1


# Item means: 1 has 0.1, 2 has 0.4 and 3 has 0.5. In floats, 0.4 − 0.1 is more than 0.3.
WORKED = plain.interactions({(1, 1): 0.1, (2, 2): 0.0, (3, 2): 0.8, (2, 3): 0.5}, (0, 1))


def test_a_distance_equal_to_delta_counts_and_zero_is_a_rating():
    assert one(fitted("mbr", WORKED, delta=0.3), 2, 1) == 0
    assert one(fitted("mbr", WORKED, delta=0.4), 2, 1) == 0.25
    assert one(fitted("mbr", WORKED, delta=0.299999), 2, 1) == pytest.approx(0.1)


def test_sigma_runs_from_the_nearest_neighbour_to_the_plain_average():
    assert one(fitted("wmbr-i", WORKED, delta=1, sigma=1e-300), 2, 1) == 0
    assert one(fitted("wmbr-i", WORKED, delta=1, sigma=1e300), 2, 1) == pytest.approx(0.25)


def test_an_unknown_user_gets_the_items_mean_or_else_the_global_one():
    assert one(fitted("mbr", WORKED), 0, 2) == pytest.approx(0.4)
    assert one(fitted("mbr", WORKED), 0, 0) == pytest.approx(0.35)


@pytest.mark.parametrize("name", FAMILY)
@pytest.mark.parametrize(("low", "step"), [(0, 0.25), (1, 24.75), (-10, 5)])
def test_defaults_follow_the_scale(name, low, step):
    rng = np.random.default_rng(0)
    stars = {tuple(pair): rng.integers(1, 6) for pair in rng.integers(1, 30, (400, 2))}
    moved = {pair: low + step * (value - 1) for pair, value in stars.items()}
    on_stars = fitted(name, plain.interactions(stars, (1, 5), 30, 30)).leave_one_out()
    ours = fitted(name, plain.interactions(moved, (low, low + 4 * step), 30, 30)).leave_one_out()
    assert_allclose(ours, low + step * (on_stars - 1), atol=1e-8)


def test_the_ensemble_weighs_by_inverse_mae_except_in_leave_one_out():
    data = synthetic_ratings(2_000, 60, 80).interactions()
    ensemble, sides = fitted("ewvmbr", data), [fitted(n, data) for n in ("wvmbr-i", "wvmbr-u")]
    pairs = plain.every_pair(data.n_users, data.n_items)
    members = [side.predict(*pairs) for side in sides]
    assert_allclose(ensemble.predict(*pairs), np.mean(members, axis=0))

    ensemble.learn_mix(np.array([[3.0, 5.0], [2.0, 1.0]]), np.array([3.0, 3.0]))  # MAE 0.5 and 2.
    restored = model("ewvmbr")
    restored.restore(ensemble.state(), data)
    for weighed in (ensemble, restored, ensemble.refit(data)):
        assert_allclose(weighed.predict(*pairs), np.average(members, 0, [1 / 0.5, 1 / 2]))
    assert_allclose(ensemble.leave_one_out(), np.mean([s.leave_one_out() for s in sides], axis=0))

    ensemble.learn_mix(np.empty((0, 2)), np.empty(0))
    assert_allclose(ensemble.predict(*pairs), np.mean(members, axis=0))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("mbr:delta=-1", "delta must be 0 or more, not -1"),
        ("evmbr:alpha=-0.5", "alpha must be 0 or more, not -0.5"),
        ("wmbr-u:sigma=0", "sigma must be above 0, not 0"),
        ("mbr:quartiles=-1", "quartiles must be 0 or more"),
        ("mbr:sigma=1", "no setting 'sigma'"),
    ],
)
def test_bad_settings_are_named(spec, message):
    with pytest.raises(SurepickError, match=message):
        model(spec)
