from dataclasses import replace

import numpy as np
import pytest

import surepick
from benchmarks import sets
from surepick.data.scale import Scale
from surepick.models.blend import Blend
from surepick.models.blend.signals import NAMES, SIMILAR, TIMED
from surepick.models.blend.similar import MOST_COMPARED
from surepick.models.blend.sitting import SHRINKS, SPANS, WINDOW
from tests.models.planted import (
    as_in_training,  # noqa: F401
    indices,
    interactions,
    low_rank,
    pairs,
    rmse,
    taught,
    without,
)


@pytest.fixture(scope="module")
def blend():
    return taught(Blend(), low_rank()[0])


@pytest.fixture(scope="module")
def long_blend():
    """Each user's history is longer than any signal reads."""
    return Blend(sweeps=3).fit(low_rank(n_users=6, n_items=3000, density=0.9)[0])


def asked(data, count=300):
    rng = np.random.default_rng(2)
    users, items = (
        rng.integers(n, size=count, dtype=np.int32) for n in (data.n_users, data.n_items)
    )
    return users, items, rng.uniform(0, 1e6, count)


def history(blend, user):
    """The user's items, times, and predictions and residuals in quarters of the scale."""
    data = blend.factor.data
    items, values, times = (column[data.by_user.span(user)] for column in data.by_user.entries)
    predictions = blend.factor.predict(np.full_like(items, user), items) / 4
    return items, times, predictions, values / 4 - predictions


def test_factor_signals_match_their_definitions(blend):
    data, learned = blend.factor.data, blend.factor.learned
    users, items, times = asked(data)
    signals = dict(zip(NAMES, blend.signals(users, items, times).T, strict=True))
    p, q = learned.users.means[users, 1:], learned.items.means[items, 1:]
    v, w = learned.users.variances[users], learned.items.variances[items]
    variance = v[:, 0] + w[:, 0] + ((p**2 + v[:, 1:]) * (q**2 + w[:, 1:]) - (p * q) ** 2).sum(1)
    counts = data.by_user.counts[users]
    sums = np.bincount(data.users, data.values)[users]
    plain = {
        "prediction": blend.factor.predict(users, items) / 4,
        "doubt": np.sqrt(variance) * learned.units.unit / 4,
        "user average": (sums + 2 * learned.units.centre) / (counts + 2) / 4,
        "item novelty": (1 + data.by_item.counts[items] / 4) ** -0.5,
    }
    for name, values in plain.items():
        np.testing.assert_allclose(signals[name], values, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("which", ["blend", "long_blend"])
def test_similar_signals_match_a_plain_twin(which, request):
    blend = request.getfixturevalue(which)
    vectors = blend.factor.learned.items.means[:, :16] * blend.source.axes
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    users, items, times = asked(blend.factor.data, 60)
    for user, item, row in zip(users, items, blend.signals(users, items, times), strict=True):
        rated, _, predictions, residuals = history(blend, user)
        count = min(len(rated), MOST_COMPARED)
        read = np.arange(count) * len(rated) // max(count, 1)
        weights = ((1 + vectors[rated[read]] @ vectors[item]) / 2) ** 16
        weights *= blend.factor.learned.items.weights[rated[read]]
        plain = np.array([residuals, predictions - row[0]])[:, read] @ weights / (weights.sum() + 1)
        np.testing.assert_allclose(row[SIMILAR:TIMED], plain, atol=1e-4)


@pytest.mark.parametrize("which", ["blend", "long_blend"])
def test_timed_signals_match_a_plain_twin(which, request):
    blend = request.getfixturevalue(which)
    users, items, moments = asked(blend.factor.data, 60)
    for user, moment, row in zip(users, moments, blend.signals(users, items, moments), strict=True):
        _, times, predictions, residuals = history(blend, user)
        first = max(min((times < moment).sum() - WINDOW // 2, len(times) - WINDOW), 0)
        read = np.argsort(times)[first : first + WINDOW]
        weights = (SPANS[:, None] / (SPANS[:, None] + np.abs(times[read] - moment))) ** 2
        weights /= (weights.sum(axis=1) + SHRINKS)[:, None]
        contrast = weights[0] @ (predictions[read] - row[0])
        plain = [*weights @ residuals[read], contrast, *weights.sum(axis=1)[[0, 2]]]
        np.testing.assert_allclose(row[TIMED:], plain, atol=1e-4)


def test_a_rating_without_a_time_is_in_no_sitting(blend):
    data = blend.factor.data
    rows = data.by_user._replace(times=np.where(data.users == 7, np.nan, data.by_user.times))
    signals = blend.fold_in(replace(data, by_user=rows)).signals(
        indices(7, 8), indices(1, 1), np.ones(2)
    )
    assert not signals[0, TIMED:].any()
    assert signals[1, TIMED:].all()


def test_predicting_is_mixing_timeless_signals_whatever_the_batch(blend):
    users, items, times = asked(blend.factor.data, 20_000)
    predicted, signals = blend.predict(users, items), blend.signals(users, items, times)
    np.testing.assert_array_equal(predicted, blend.mix(blend.signals(users, items, times * np.nan)))
    for one in (slice(at, at + 1) for at in range(50)):
        assert blend.predict(users[one], items[one]) == predicted[one]
        np.testing.assert_array_equal(
            blend.signals(users[one], items[one], times[one]), signals[one]
        )


def test_the_mix_recovers_a_planted_quadratic(blend):
    rng = np.random.default_rng(0)
    signals = rng.uniform(-1, 1, (20_000, len(NAMES))).astype("f")
    signals[:, NAMES.index("user novelty")] = 0
    truth = 4 * (signals[:, 0] + 0.1 + 0.3 * signals[:, 9] - 0.2 * signals[:, 2] * signals[:, 12])
    model = blend.fold_in(blend.factor.data)
    model.learn_mix(signals, rng.normal(truth, 0.5))
    assert rmse(model.mix(signals), truth) < 0.06


@pytest.mark.parametrize("n_rows", [0, 3, 250, 5000])
def test_the_mix_learns_little_from_noise(blend, n_rows):
    signals = blend.signals(*asked(blend.factor.data, 10_000))
    model = blend.fold_in(blend.factor.data)
    model.learn_mix(signals[:n_rows], np.random.default_rng(0).normal(4 * signals[:n_rows, 0]))
    assert rmse(model.mix(signals), 4 * signals[:, 0]) < 0.1


def test_a_sitting_s_mood_is_found():
    rng = np.random.default_rng(0)
    users, items = pairs(rng, 300, 200, 0.4)
    sittings = rng.integers(8, size=len(users))
    values = rng.normal(rng.normal(size=(300, 8))[users, sittings], 0.3)
    times = sittings * 1e7 + rng.uniform(0, 300, len(users))
    data, test = interactions(users, items, values, times), rng.random(len(users)) < 0.1
    model = taught(Blend(), without(data, test))
    timed = model.mix(model.signals(users[test], items[test], times[test]))
    assert rmse(timed, values[test]) < 0.45 < 0.9 < rmse(model.predict(users, items), values)


@pytest.mark.parametrize("which", ["blend", "long_blend"])
def test_explanations_add_up(which, request):
    blend = request.getfixturevalue(which)
    for user, item in [(0, 0), (0, 9), (3, 0), (3, 9)]:
        parts = blend.explain(user, item)
        total = parts.baseline + parts.item_effects.sum() + parts.tag_effects.sum()
        assert total == pytest.approx(blend.predict(indices(user), indices(item))[0])


def test_similar_items_explain_their_share_of_the_mix(blend):
    model = blend.fold_in(blend.factor.data)
    model.mixer = blend.mixer._replace(
        linear=np.eye(len(NAMES), dtype="f")[SIMILAR], quadratic=0 * blend.mixer.quadratic
    )
    signals = model.signals(indices(3), indices(9), np.array([np.nan]))
    extra = model.explain(3, 9).item_effects - model.factor.explain(3, 9).item_effects
    assert extra.sum() == pytest.approx(4 * signals[0, SIMILAR], rel=0.02)


def test_a_restored_model_answers_alike(blend):
    data, restored = blend.factor.data, Blend()
    restored.restore(blend.state(), data)
    np.testing.assert_array_equal(*(m.mix(m.signals(*asked(data))) for m in (blend, restored)))


@pytest.mark.parametrize("count", [0, 1, 12])
def test_equal_ratings_predict_themselves(count):
    scale = Scale(0.1, 0.1, None, 0.1)
    users, items = np.arange(count) // 4 + 1, np.arange(count) % 4 + 1
    data = interactions(users, items, np.full(count, 0.1), shape=(5, 6), scale=scale)
    model = Blend().fit(data).refit(data)
    assert np.isfinite(model.signals(*asked(data))).all()
    np.testing.assert_allclose(model.predict(*asked(data)[:2]), 0.1)
    np.testing.assert_allclose(model.factor.predict(*asked(data)[:2]), 0.1)


@pytest.mark.parametrize("spread", [0.0, 0.7], ids=["noise", "biases"])
@pytest.mark.parametrize(
    ("n_users", "n_items", "density"),
    [
        (5, 5, 0.9),
        (30, 20, 0.5),
        (4, 2000, 0.7),
        (2000, 4, 0.7),
        (2000, 2000, 0.002),
        (200, 200, 1),
    ],
)
def test_it_is_no_worse_than_bias_where_biases_are_all_there_is(n_users, n_items, density, spread):
    """Within 1.5%: here `bias` is the true model, and its dampings are nearly the true ones."""
    errors = np.zeros(2)
    for seed in range(1 if n_users * n_items > 1000 else 10):
        rng = np.random.default_rng(seed)
        truth = rng.normal(0, spread, (n_users, 1)) + rng.normal(0, spread, n_items)
        users, items = pairs(rng, n_users, n_items, density)
        data = interactions(users, items, rng.normal(truth[users, items]), shape=truth.shape)
        bias, (users, items) = surepick.model("bias"), pairs(rng, n_users, n_items, density)
        bias.fit(data)
        for at, model in enumerate((taught(Blend(), data), bias)):
            errors[at] += np.hypot(1, rmse(model.predict(users, items), truth[users, items]))
    assert errors[0] < 1.015 * errors[1]


def test_quality_on_movielens(shared):
    train, test = sets.standard_split("ml-100k")
    recommender = surepick.fit(train)
    timed, timeless = (
        rmse(recommender.predict(asked)["predicted"].to_numpy(), test["rating"].to_numpy())
        for asked in (test.drop("rating"), test.select("user", "item"))
    )
    assert 0.85 < timed < 0.865 < timeless < 0.88
