"""The M-distance family and the baselines take short cuts that must equal a fresh fit."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from surepick.data.rows import Rows
from surepick.data.synthetic import synthetic_ratings
from surepick.kernels import one_thread
from surepick.messages import SurepickError
from surepick.models.registry import FACTORIES, model
from tests.models import plain_twins as plain

NAMES = [name for name, path in FACTORIES.items() if path.startswith(("mdistance", "baselines"))]
VARIANTS = ["mbr:quartiles=1", "ewvmbr:quartiles=0.3", "ewvmbr:sigma=1e-6", "knn-cosine:k=2"]
each_model = pytest.mark.parametrize("spec", [*NAMES, *VARIANTS, "knn-pearson:k=2,min_support=3"])
quick = settings(max_examples=15)


def fitted(spec, data):
    made = model(spec)
    made.fit(data)
    return made


@each_model
@quick
@given(plain.rating_sets())
def test_leave_one_out_equals_refitting_without_the_rating(spec, rating_set):
    ratings, ends = rating_set
    expected = []
    for pair in sorted(ratings):
        rest = plain.interactions({key: ratings[key] for key in ratings if key != pair}, ends)
        expected.append(fitted(spec, rest).predict(*np.array([pair], np.int32).T).item())
    ours = fitted(spec, plain.interactions(ratings, ends)).leave_one_out()
    assert np.isfinite(ours).all()
    assert_allclose(ours, expected, atol=1e-8)


@each_model
@quick
@given(plain.rating_sets(), st.integers(0, 100))
def test_a_held_out_rating_has_no_influence_on_its_own_prediction(spec, rating_set, choice):
    ratings, ends = rating_set
    place = choice % len(ratings)
    at_low, at_high = (
        fitted(spec, plain.interactions({**ratings, sorted(ratings)[place]: end}, ends))
        for end in ends
    )
    assert at_low.leave_one_out()[place] == pytest.approx(at_high.leave_one_out()[place], abs=1e-9)


@each_model
@quick
@given(plain.rating_sets(), st.integers(0, 10**6))
def test_updates_equal_a_fresh_fit_and_leave_the_old_model_alone(spec, rating_set, seed):
    ratings, ends = dict(rating_set[0]), rating_set[1]
    rng, data = np.random.default_rng(seed), plain.interactions(ratings, ends)
    first = current = fitted(spec, data)
    before = first.predict(*plain.every_pair())

    n_users, n_items = plain.N_USERS + 2, plain.N_ITEMS + 2
    data = data.retagged(Rows.empty(n_items), ())
    for erase in (False, True, False):
        if erase:
            pairs = [pair for pair in ratings if pair[0] == 1]
        else:
            pairs = sorted({*map(tuple, rng.integers(1, [n_users, n_items], (6, 2)))})
        values = rng.choice(np.array(ends, float), len(pairs))
        ratings.update(zip(pairs, map(Fraction, values), strict=True))
        ratings = {pair: value for pair, value in ratings.items() if not (erase and pair in pairs)}
        users, items = np.array(pairs, np.int32).reshape(-1, 2).T.copy()
        data, change = data.edited(users, items, values, values * np.nan, n_users, erase=erase)
        current = current.updated(data, change)

        fresh = fitted(spec, plain.interactions(ratings, ends, n_users, n_items))
        everything = plain.every_pair(n_users, n_items)
        assert_allclose(current.predict(*everything), fresh.predict(*everything), atol=1e-8)
        assert_allclose(current.leave_one_out(), fresh.leave_one_out(), atol=1e-8)
    assert_array_equal(first.predict(*plain.every_pair()), before)


@each_model
@quick
@given(plain.rating_sets())
def test_a_history_gets_the_predictions_of_the_user_who_has_it(spec, rating_set):
    ratings, ends = rating_set
    history = {(1, item): value for item, value in plain.of_user(ratings, 2).items()}
    known = fitted(spec, plain.interactions(ratings, ends))
    folded = known.fold_in(plain.interactions(history, ends, n_users=2))
    items = np.array([item for item in range(plain.N_ITEMS) if (1, item) not in history], np.int32)
    ones = np.ones_like(items)
    assert_allclose(folded.predict(ones, items), known.predict(2 * ones, items), atol=1e-9)


@each_model
@settings(max_examples=8)
@given(plain.rating_sets())
def test_all_scores_and_explanations_agree_with_predict(spec, rating_set):
    known, pairs = fitted(spec, plain.interactions(*rating_set)), plain.every_pair()
    predicted = known.predict(*pairs).reshape(plain.N_USERS, -1)
    users = np.array([3, 0, 3, 3, 1], np.int32)
    assert_allclose(known.score_all(users), predicted[users], atol=1e-4)
    assert hasattr(known, "explain") != spec.endswith("-u")
    for user, item in pairs.T[::3] if hasattr(known, "explain") else []:
        parts = known.explain(user, item)
        assert parts.baseline + parts.item_effects.sum() == pytest.approx(predicted[user, item])
        assert set(parts.items) <= set(plain.of_user(rating_set[0], user))


@pytest.mark.parametrize("name", NAMES)
def test_answers_depend_on_neither_order_nor_blocks_nor_threads(name):
    data = synthetic_ratings(40_000, 1_500, 300).interactions()
    known, rng = fitted(name, data), np.random.default_rng(0)
    users, items = rng.integers([data.n_users, data.n_items], size=(70_000, 2), dtype=np.int32).T
    together, held_out = known.predict(users, items), known.leave_one_out()
    assert_array_equal(known.predict(users[::1000], items[::1000]), together[::1000])
    with one_thread():
        assert_array_equal(known.predict(users, items), together)
        assert_array_equal(known.leave_one_out(), held_out)


@pytest.mark.parametrize("name", NAMES)
def test_no_ratings_give_the_middle_of_the_scale(name):
    data = plain.interactions({}, (1, 5))
    known = fitted(name, data)
    assert_allclose(known.predict(*plain.every_pair()), 3)
    assert len(known.leave_one_out()) == len(known.predict(data.users, data.items)) == 0


@pytest.mark.parametrize("name", NAMES)
def test_every_setting_in_the_grid_changes_the_predictions(name):
    data = synthetic_ratings(3_000, 60, 200).interactions()
    for setting, values in model(name).grid(data).items():
        ends = [fitted(f"{name}:{setting}={values[at]}", data).leave_one_out() for at in (0, -1)]
        assert not np.allclose(*ends)


@pytest.mark.parametrize(
    ("spec", "row", "limit"),
    [
        ("slope-one", "user", 35_000),
        ("knn-pearson", "user", 35_000),
        ("mbr:quartiles=1", "user", 100_000),
        ("ewvmbr:quartiles=1", "item", 100_000),
    ],
)
def test_a_quadratic_method_refuses_to_fit_a_long_row_but_still_updates_and_loads(spec, row, limit):
    size, turned = limit + 2, slice(None, None, 1 if row == "user" else -1)
    ratings = {(1, other)[turned]: 1 + other % 5 for other in range(1, limit + 1)}
    data = plain.interactions(ratings, (1, 5), size, size)
    known = fitted(spec, data)
    users, items = np.array([[1], [limit + 1]], np.int32)[turned]
    longer, change = data.edited(users, items, np.array([3.0]), np.array([np.nan]), size)
    with pytest.raises(SurepickError, match=f"at most {limit:,}") as refusal:
        fitted(spec, longer)
    assert f"one {row}" in str(refusal.value)
    updated, loaded = known.updated(longer, change), model(spec)
    loaded.restore(updated.state(), longer)
    assert_allclose(loaded.predict(users, items), updated.predict(users, items))
