from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import surepick
from surepick.data.interactions import Change
from surepick.data.rows import Rows
from surepick.kernels import one_thread
from surepick.models.factor import Factor
from surepick.models.factor.features import Links, embedded
from surepick.models.factor.learner import Learner, align
from surepick.models.factor.prior import Prior
from surepick.models.factor.side import Side
from surepick.models.factor.solve import DOUBT, solve_rows
from tests.models.planted import (
    as_in_training,  # noqa: F401
    indices,
    interactions,
    low_rank,
    rmse,
    without,
)

NOTHING = indices()


@pytest.fixture(scope="module")
def world():
    data, truth = low_rank()
    return data, truth, Factor().fit(data)


def every_pair(data):
    return np.indices((data.n_users, data.n_items), np.int32).reshape(2, -1)


def edited(model, users, items, values, **options):
    data, times = model.data, np.zeros(len(users))
    after = data.edited(users, items, values, times, max(data.n_users, users.max() + 1), **options)
    return model.updated(*after)


@pytest.mark.parametrize(("size", "width"), [(2, 16), (16, 16), (21, 32), (48, 48)])
def test_solving_matches_plain_ridge_regression(size, width):
    rng, (centre, unit, noise) = np.random.default_rng(size), (3.0, 1.3, 0.6)
    other = Side.blank(300, width)._replace(slots=rng.permutation(300).astype(np.int32))
    other.means[:, :size] = rng.normal(0, 0.4, (300, size))
    other.variances[:, :size] = rng.uniform(0, 0.05, (300, size))
    other.weights[:] = rng.uniform(0.5, 2, 300)
    counts = [0, 1, 64, 65, 200]
    ids = np.concatenate([rng.choice(300, count, replace=False) for count in counts])
    rows = Rows.of(np.repeat(range(5), counts), ids, 5, rng.uniform(1, 5, len(ids)))
    priors, spreads = rng.normal(0, 0.2, (5, width)).astype("f"), rng.uniform(0.05, 0.2, size)
    own, misfits = Side.blank(5, width), np.empty(5, "f")
    solve_rows(rows, 0, 5, other, centre, unit, noise, priors, spreads.astype("f"), own, misfits)

    for row in range(5):
        slots = other.slots[rows.ids[rows.span(row)]]
        vectors, weights = other.means[slots, :size].astype(float), other.weights[slots]
        targets = (rows.values[rows.span(row)] - centre) / unit - vectors[:, 0]
        vectors[:, 0] = 1
        bias_doubt, *doubts = weights @ other.variances[slots, :size]
        products, doubts = vectors.T * weights @ vectors, np.diag([0, *doubts])
        covariance = np.linalg.inv((products + DOUBT * doubts) / noise + np.diag(1 / spreads))
        mean = covariance @ (vectors.T @ (weights * targets) / noise + priors[row, :size] / spreads)
        misfit = weights @ (targets - vectors @ mean) ** 2 + bias_doubt + mean @ doubts @ mean
        misfit += np.trace(covariance @ (products + doubts))
        np.testing.assert_allclose(own.means[row], np.pad(mean, (0, width - size)), atol=1e-4)
        np.testing.assert_allclose(own.variances[row, :size], np.diag(covariance), rtol=1e-3)
        assert misfits[row] == pytest.approx(misfit, rel=1e-3, abs=1e-4)


def test_pooling_matches_a_sparse_product(world):
    data = world[0]
    vectors = np.random.default_rng(0).normal(size=(data.n_items, 32)).astype("f")
    rated = sparse.csr_array((np.ones(data.n_ratings), (data.users, data.items)))
    plain = rated @ vectors / np.sqrt(np.maximum(data.by_user.counts, 1))[:, None]
    np.testing.assert_allclose(Links.of([data.by_user], vectors).pooled(), plain, atol=1e-4)


def test_the_embedding_finds_planted_audiences():
    rng = np.random.default_rng(0)
    same = np.arange(600)[:, None] % 3 == np.arange(150) % 3
    users, items = np.nonzero(rng.random(same.shape) < np.where(same, 0.5, 0.02))
    rows = Rows.of(users, items, 600)
    leading = embedded(rows, rows.transposed(150), 16, rng)[:, -3:]
    leading /= np.linalg.norm(leading, axis=1, keepdims=True)
    cosines = leading @ leading.T
    assert cosines[same[:150]].min() > 0.9 > 0.5 > cosines[~same[:150]].max()


def test_changing_axes_changes_no_prediction(world):
    data, rng = world[0], np.random.default_rng(0)
    sides = [
        Learner(rows, [Links.of([rows], rng.normal(size=(400, 16)).astype("f"))], 5)
        for rows in (data.by_user, data.by_item)
    ]
    for side in sides:
        side.coefficients[:, :6] = rng.normal(0, 0.3, (len(side.coefficients), 6))
        side.prior_means = side.features @ side.coefficients
        side.side.means[:, :6] = rng.normal(0.3, 1, (side.rows.n_rows, 6))

    def predictions():
        users, items = (side.side.means for side in sides)
        return users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T

    before = predictions()
    align(*sides)
    np.testing.assert_allclose(predictions(), before, atol=1e-3)
    for side in sides:
        rated = side.active > 0
        regressed = side.features @ side.coefficients
        np.testing.assert_allclose(regressed[rated], side.prior_means[rated], atol=1e-3)


@pytest.mark.parametrize("settings", [{}, {"rank": 3}, {"rank": 40, "sweeps": 60}])
def test_planted_ratings_are_recovered(world, settings):
    data, truth, _ = world
    model = Factor(**settings).fit(data)
    assert rmse(model.predict(*every_pair(data)).reshape(truth.shape), truth) < 0.23


def test_planted_noise_is_recovered(world):
    units = world[2].learned.units
    assert units.unit * units.noise**0.5 == pytest.approx(0.5, abs=0.04)


def test_the_scale_does_not_matter(world):
    data, _, model = world
    rows = data.by_user._replace(values=data.values * 1000 + 1e6)
    scale = replace(data.scale, low=1e6 - 8000, high=1e6 + 8000)
    large = Factor().fit(replace(data, by_user=rows, scale=scale)).predict(*every_pair(data))
    np.testing.assert_allclose((large - 1e6) / 1000, model.predict(*every_pair(data)), atol=0.01)


def test_threads_do_not_change_the_answer():
    data, _ = low_rank(n_users=5000, density=0.1)
    with one_thread():
        alone = Factor(sweeps=2).fit(data)
    together = Factor(sweeps=2).fit(data)
    np.testing.assert_array_equal(alone.learned.users.means, together.learned.users.means)


def test_scoring_everything_matches_predicting(world):
    data, _, model = world
    model = edited(model, indices(3), indices(5), np.array([4.0]))
    scores = model.score_all(np.arange(data.n_users, dtype=np.int32))
    np.testing.assert_allclose(scores.ravel(), model.predict(*every_pair(data)), atol=1e-4)


def test_a_warm_start_is_as_good_as_a_fresh_fit(world):
    data, truth, fresh = world
    held = (np.random.default_rng(5).random(data.n_ratings) < 0.1) | (data.users < 20)
    warm = Factor().fit(without(data, held)).refit(data)
    errors = [rmse(model.predict(*every_pair(data)), truth.ravel()) for model in (warm, fresh)]
    assert errors[0] < 1.02 * errors[1]


def test_folding_in_a_known_history_gives_that_user(world):
    data, _, model = world
    pairs = every_pair(data)
    np.testing.assert_allclose(model.fold_in(data).predict(*pairs), model.predict(*pairs))


def test_views_alone_reveal_a_taste():
    rng = np.random.default_rng(0)
    same = np.arange(600)[:, None] % 2 == np.arange(100) % 2
    users, items = np.nonzero(rng.random(same.shape)[1:, 1:] < np.where(same, 0.4, 0.1)[1:, 1:])
    values = rng.normal(np.where(same[users + 1, items + 1], 1, -1), 0.5)
    data = interactions(users + 1, items + 1, values)
    viewed = Rows.of(np.ones(20), np.arange(2, 42, 2), 2)
    viewer = Factor().fit(data).fold_in(replace(data, by_user=Rows.empty(2), seen=viewed))
    even, odd = viewer.predict(indices(1, 1), indices(50, 51))
    assert even > odd + 1


def test_users_added_by_update_are_nearly_as_well_served(world):
    data, truth, full = world
    late = data.users >= 360
    early = Factor().fit(without(data, late))
    model = edited(early, data.users[late], data.items[late], data.values[late])
    users = np.arange(360, 400, dtype=np.int32)
    errors = [rmse(each.score_all(users), truth[users]) for each in (model, full)]
    assert errors[0] < 1.05 * errors[1]


def test_updates_leave_the_old_model_alone_and_stay_small(world):
    data, _, model = world
    before, latest = model.predict(*every_pair(data)), model
    for rating in np.linspace(-5, 5, 500):
        latest = edited(latest, indices(7), indices(9), np.array([rating]))
    assert latest.predict(indices(7), indices(9)) > model.predict(indices(7), indices(9)) + 0.1
    assert len(latest.learned.users.means) <= 2 * data.n_users
    np.testing.assert_array_equal(model.predict(*every_pair(data)), before)


def test_a_forgotten_user_is_stored_as_nobody(world):
    data, _, model = world
    rated = data.items[data.users == 7]
    forgotten = edited(model, np.full_like(rated, 7), rated, np.zeros(len(rated)), erase=True)
    for name, column in forgotten.state()["users"].items():
        assert len(column) == data.n_users
        if name != "slots":
            np.testing.assert_array_equal(column[7], column[0])


def test_a_new_item_is_judged_by_its_tags_and_then_by_its_ratings(world):
    data, _, model = world
    new = indices(200, 201, 202)
    tags = data.tags.replaced(new, Rows.of(np.arange(3), indices(0, 3, 4), 3), 203)
    model = model.updated(
        data.retagged(tags, (*data.tag_names, "4")), Change(NOTHING, NOTHING, new)
    )
    predicted = model.predict(indices(0, 0, 0), new)
    np.testing.assert_allclose(predicted, [-0.75, 0.75, 0], atol=0.2)
    fans = np.arange(1, 301, dtype=np.int32)
    model = edited(model, fans, np.full_like(fans, 200), np.full(300, 3.0))
    assert model.predict(indices(0), indices(200)) > 2


def test_a_rating_s_effect_is_what_it_moves(world):
    """Moving a rating moves the prediction and that rating's effect equally, and nothing else."""
    data, _, model = world
    rows = deepcopy(data.by_user)
    rows.values[rows.starts[7] + 2] += 3
    moved = model.fold_in(replace(data, by_user=rows))
    before, after = model.explain(7, 9), moved.explain(7, 9)
    change = np.zeros(len(before.items))
    change[2] = (moved.predict(indices(7), indices(9)) - model.predict(indices(7), indices(9)))[0]
    assert abs(change[2]) > 0.005
    np.testing.assert_allclose(after.item_effects - before.item_effects, change, atol=1e-4)
    np.testing.assert_array_equal(before.items, data.items[data.users == 7])


def test_a_tag_s_effect_is_what_an_unrated_item_gains_by_it(world):
    data, _, model = world
    new = indices(200, 201)
    tags = data.tags.replaced(new, Rows.of(indices(0), indices(3), 2), 202)
    model = model.updated(data.retagged(tags, data.tag_names), Change(NOTHING, NOTHING, new))
    tagged, bare = model.predict(indices(7, 7), new)
    assert model.explain(7, 200).tag_effects == pytest.approx([tagged - bare], abs=1e-4)


@pytest.mark.parametrize("spec", ["factor:rank=0", "factor:rank=999", "blend:sweeps=0"])
def test_bad_settings_are_refused(spec):
    with pytest.raises(surepick.SurepickError, match="must be"):
        surepick.model(spec)


def test_one_persons_ratings_beside_a_large_catalogue_stay_on_the_scale():
    items = np.arange(100_000)
    tags = [[f"a{item % 7}", f"b{item % 5}", f"c{item % 301}"] for item in items.tolist()]
    catalogue = pl.DataFrame({"item": items, "tags": tags})
    values = np.random.default_rng(0).integers(1, 6, 240) * 1.0
    for count in (234, 238, 239):  # Rounding decides which counts would diverge.
        table = pl.DataFrame({"user": 1, "item": items[:count], "rating": values[:count]})
        model = Factor().fit(surepick.Ratings.build(table, catalogue).interactions())
        assert np.abs(model.score_all(indices(0, 1)) - 3).max() < 1.5


def test_prior_means_match_plain_arithmetic():
    rng = np.random.default_rng(0)
    met = rng.random((6, 9)) < np.linspace(0, 1, 6)[:, None]
    rows, counts = Rows.of(*np.nonzero(met), 6), met.sum(axis=1, keepdims=True)
    vectors, trend, (typical, spare) = (rng.normal(size=(n, 16)).astype("f") for n in (9, 2, 2))
    prior = Prior(np.array([0.5, 2.0]), trend, typical, spare, spare)
    own = met @ vectors / np.sqrt(counts.clip(1)) + trend[0]
    own += (np.log1p(counts).clip(0.5, 2) - 1.25) * trend[1]
    expected = typical + counts / (counts + 3) * (own - typical)
    found = prior.means(rows, [Links.of([rows], vectors)], 3)
    np.testing.assert_allclose(found, expected, atol=1e-5)
