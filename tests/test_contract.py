"""What every registered model must do, through the public API."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surepick
from surepick.data.synthetic import synthetic_ratings
from surepick.kernels import one_thread
from surepick.models.registry import FACTORIES

PAPER_LISTS = {"cbf", "fuzzy", "hcf-crs"}
LEARNED = {"blend", "factor"}
PREDICTION = ["user", "item", "predicted", "low", "high", "p_like", "basis"]
LIST = ["user", "rank", "item", "title", *PREDICTION[2:]]


@pytest.fixture(scope="module")
def ratings():
    return synthetic_ratings(7000, 200, 120)


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    return pl.DataFrame({"user": rng.integers(1, 205, 7000), "item": rng.integers(1, 124, 7000)})


@pytest.fixture(scope="module", params=FACTORIES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name, ratings):
    return surepick.fit(ratings, name)


@pytest.fixture
def rec(fitted):
    return copy.copy(fitted)


def saved_bytes(rec, path):
    rec.save(path)
    return path.read_bytes()


def test_predictions_keep_their_order_and_stay_on_the_scale(name, rec, pairs):
    rows = rec.predict(pairs)
    assert rows.columns == PREDICTION + ["p_value"] * (name == "hcf-crs")
    assert_frame_equal(rows.select("user", "item"), pairs)
    assert rows["predicted"].is_between(1, 5).all()
    assert rows["p_like"].is_between(0, 1).all()
    assert (rows["low"] <= rows["high"]).all()
    assert {*rows["low"], *rows["high"]} <= {1, 2, 3, 4, 5}
    assert rows.select(PREDICTION).null_count().sum_horizontal().item() == 0


def test_a_batch_equals_its_single_queries(rec, pairs):
    singles = pl.concat(rec.predict(pairs[row]) for row in range(20))
    assert_frame_equal(singles, rec.predict(pairs).head(20), rel_tol=1e-5)
    lists = pl.concat(rec.recommend(user) for user in (3, 77, 200))
    among_all = rec.recommend_all().filter(pl.col("user").is_in([3, 77, 200]))
    assert_frame_equal(lists, among_all, rel_tol=1e-5)


def test_unknown_ids_get_an_answer_that_says_so(rec):
    asked = pl.DataFrame({"user": ["1", "nobody", "1", "nobody"], "item": [1, 1, 9999, 9999]})
    rows = rec.predict(asked)
    assert rows["basis"].to_list() == ["personal", "new user", "new item", "new user and item"]
    assert rows["predicted"].is_between(1, 5).all()
    assert set(rec.recommend("nobody")["basis"]) <= {"new user"}


def test_empty_queries_give_empty_tables(rec, pairs):
    assert rec.predict(pairs.clear()).columns == rec.predict(pairs[0]).columns
    assert rec.recommend([]).shape == (0, rec.recommend(1).width)


@pytest.mark.parametrize("rank_by", ["pick", "predicted"])
def test_lists_are_full_and_hold_nothing_already_rated(name, rec, ratings, rank_by):
    lists = rec.recommend_all(rank_by=rank_by)
    assert lists.columns[: len(LIST)] == LIST
    assert lists.join(ratings.to_polars(), on=["user", "item"]).is_empty()
    assert not lists.select("user", "item").is_duplicated().any()
    assert lists.select(pl.col("rank") == pl.int_range(pl.len()).over("user") + 1)["rank"].all()
    assert len(lists) > 0 if name in PAPER_LISTS else len(lists) == 200 * 10


def test_a_list_says_what_predict_says(rec):
    listed = rec.recommend([5, 6]).select(PREDICTION)
    assert_frame_equal(
        rec.predict(listed.select("user", "item")).select(PREDICTION), listed, rel_tol=1e-4
    )


def test_answers_are_the_same_after_reloading(rec, pairs, tmp_path):
    rec.save(tmp_path / "model")
    loaded = surepick.load(tmp_path / "model")
    assert_frame_equal(loaded.predict(pairs), rec.predict(pairs), check_exact=True)
    for ask in ({}, {"risk": 0.3}):
        assert_frame_equal(loaded.recommend_all(**ask), rec.recommend_all(**ask), check_exact=True)
    history = {1: 5, 2: 1, 3: None}
    assert_frame_equal(loaded.recommend(history=history), rec.recommend(history=history))


def test_one_thread_gives_the_same_model_as_two(name, rec, ratings, pairs):
    with one_thread():
        alone = surepick.fit(ratings, name)
        answers = alone.predict(pairs), alone.recommend_all()
    assert_frame_equal(answers[0], rec.predict(pairs), check_exact=True)
    assert_frame_equal(answers[1], rec.recommend_all(), check_exact=True)


def test_queries_change_nothing(rec, pairs, tmp_path):
    before = saved_bytes(rec, tmp_path / "model")
    rec.predict(pairs)
    rec.distribution(pairs.head())
    rec.recommend([1, "nobody"], risk=0.2, fill=True, rank_by="predicted")
    rec.recommend(history={1: 5}, rank_by="pick")
    rec.similar(1)
    assert saved_bytes(rec, tmp_path / "model") == before


def test_a_change_to_a_copy_leaves_the_original(rec, fitted, tmp_path):
    before = saved_bytes(fitted, tmp_path / "model")
    rec.update([(1, 1, 1), ("new", 500, 5)], items=pl.DataFrame({"item": [2], "tags": ["odd"]}))
    rec.forget(2)
    assert saved_bytes(fitted, tmp_path / "model") == before


def test_queries_from_many_threads_agree(rec):
    with ThreadPoolExecutor(4) as pool:
        lists = list(pool.map(rec.recommend, range(1, 41)))
    assert_frame_equal(pl.concat(lists), rec.recommend(range(1, 41)), rel_tol=1e-5)


def test_a_history_stands_in_for_a_user(name, rec):
    history = dict(rec.history(7).select("item", "rating").iter_rows())
    unseen = [item for item in range(1, 121) if item not in history]
    stranger = rec.predict(unseen, history=history)
    stored = rec.predict(pl.DataFrame({"user": 7, "item": unseen}))
    assert set(stranger["basis"]) == {"personal"}
    gap = (stranger["predicted"] - stored["predicted"]).abs().mean()
    assert gap < (0.1 if name in LEARNED else 1e-6)
    assert not set(rec.recommend(history=history)["item"]) & set(history)


def test_updates_take_effect_and_match_a_fresh_fit(name, rec, pairs):
    user, first = rec.recommend_all().select("user", "item").row(-1)
    new = [
        (user, first, 1),
        (2, 121, 4),
        (201, 121, 5),
        (201, 3, 2),
        (9, rec.history(9)["item"][0], 1),
    ]
    rec.update(new)
    rec.forget(4)
    rec.forget(5, item=rec.history(5)["item"][0])
    assert first not in rec.recommend(user)["item"]
    asked = pl.DataFrame({"user": [201, 4], "item": [121, 1]})
    assert rec.predict(asked)["basis"].to_list() == ["personal", "new user"]
    # The ensembles' weights are learned again by a fresh fit.
    allowed = 0.15 if name in LEARNED else 0.01 if name.startswith("e") else 1e-9
    fresh = rec.refitted()
    assert (
        rec.predict(pairs)["predicted"] - fresh.predict(pairs)["predicted"]
    ).abs().mean() < allowed


def test_an_explanation_adds_up_or_names_what_is_missing(rec):
    item = rec.recommend(7)["item"][0]
    if not hasattr(rec.model, "explain"):
        with pytest.raises(surepick.SurepickError, match="`explain`"):
            rec.explain(7, item)
        return
    parts = rec.explain(7, item, n=500)
    assert parts["effect"].sum() == pytest.approx(rec.predict([(7, item)])["predicted"][0])
    assert set(parts["item"].drop_nulls()) <= set(rec.history(7)["item"])
    unclipped = rec.model.predict(np.int32([7]), np.int32([item]))[0]
    assert parts.filter(pl.col("kind") != "other")["effect"].sum() == pytest.approx(
        unclipped, abs=1e-3
    )


ODD_SETS = {
    "one rating": [("a", "x", 4)],
    "zeros": [("a", "x", 0), ("a", "y", 0), ("b", "x", 7), ("b", "z", 10), ("c", "y", 0)],
    "unit scale": [("a", "x", 0.05), ("a", "y", 0.4), ("b", "x", 0.2), ("c", "z", 0.95)],
    "negative and continuous": [("a", "x", -9.137), ("b", "y", 3.3331), ("b", "x", 1e-3)],
    "one user": [("a", "x", 1), ("a", "y", 100)],
    "all equal": [("a", "x", 1), ("a", "y", 1), ("b", "x", 1), ("b", "z", 1), ("c", "y", 1)],
    "views alone": [("a", "x"), ("a", "y"), ("b", "x"), ("b", "z")],
}


@pytest.mark.parametrize("rows", ODD_SETS.values(), ids=ODD_SETS)
def test_tiny_sets_fit_and_claim_nothing(name, rows, tmp_path):
    items = pl.DataFrame({"item": list("wxyz"), "tags": ["p|q", "p", "p|r", "q"]})
    surepick.fit(surepick.read_ratings(rows, items=items), name).save(tmp_path / "model")
    rec = surepick.load(tmp_path / "model")
    rec.update(seen=[("d", "x")])
    answers = rec.predict([("a", "z"), ("b", "y"), ("d", "w")])
    if rec.scale.span:
        assert answers["predicted"].is_between(rec.scale.low, rec.scale.high).all()
        assert set(answers.select("low", "high").rows()) == {(rec.scale.low, rec.scale.high)}
    else:
        assert answers.select("predicted", "low", "high", "p_like").null_count().row(0) == (3,) * 4
    assert rec.recommend_all(risk=0.1).is_empty()
    assert name in PAPER_LISTS or set(rec.recommend("d")["item"]) == set("wyz")
