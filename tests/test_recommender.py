import copy
import threading

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import surepick
from surepick import SurepickError
from surepick.data.synthetic import synthetic_ratings
from tests.outside import ItemMean, SavedItemMean


@pytest.fixture(scope="module")
def ratings():
    return synthetic_ratings(20_000, 500, 200)


@pytest.fixture(scope="module")
def fitted(ratings):
    return surepick.fit(ratings)


@pytest.fixture
def rec(fitted):
    return copy.copy(fitted)


def test_ids_match_as_text(rec):
    assert_frame_equal(rec.recommend(42), rec.recommend("42"))
    assert_frame_equal(rec.recommend(42), rec.recommend([42.0]))
    assert set(rec.recommend("042")["basis"]) == {"new user"}
    assert rec.recommend([42, "042"], n=1)["user"].to_list() == ["42", "042"]


def test_titles_name_items(rec):
    assert_frame_equal(rec.similar("Item 7"), rec.similar(7))
    assert_frame_equal(rec.predict([(1, "Item 7")]), rec.predict([(1, 7)]))
    with pytest.raises(SurepickError, match="Item 7"):
        rec.explain(1, "Itme 7")


def test_ranking_by_prediction_finds_the_true_best(rec):
    unseen = sorted(set(range(1, 201)) - set(rec.history(3)["item"]))
    best = rec.predict(pl.DataFrame({"user": 3, "item": unseen}))["predicted"].top_k(10)
    listed = rec.recommend(3, rank_by="predicted")["predicted"]
    assert listed.to_list() == pytest.approx(best.sort(descending=True).to_list(), abs=1e-4)


def test_a_long_list_holds_every_unseen_item_and_says_it_is_short(rec, caplog):
    assert len(rec.recommend(3, n=10**9)) == 200 - len(rec.history(3))
    assert "Too few unseen items" in caplog.text


@pytest.mark.parametrize("rank_by", ["pick", "predicted"])
def test_filters_apply_before_the_cut(rec, rank_by):
    def items(**filters):
        return set(rec.recommend("nobody", rank_by=rank_by, **filters)["item"])

    tagged = items(tags="KIND 2")
    assert len(tagged) == 10 and {item % 5 for item in tagged} == {2}
    assert items(tags=["kind 2", "taste 0"]) == {37, 97, 157}
    assert items(only=[199, "Item 200"]) == {199, 200}
    assert items(only=[]) == set()
    assert len(items(exclude=items()) - items()) == 10
    top = items()
    rec.update(items=pl.DataFrame({"item": list(top), "available": False}))
    assert len(items() - top) == 10 and not items(only=top)


def test_filters_can_differ_by_user(rec):
    top = rec.recommend([1, 2], n=1)
    denied = rec.recommend([1, 2], n=1, exclude=top.head(1).select("user", "item"))
    assert (denied["item"] == top["item"]).to_list() == [False, True]
    allowed = rec.recommend(["x", "y", "z"], only={"x": [5, 6], "y": [7]})
    assert sorted(allowed.select("user", "item").rows()) == [("x", 5), ("x", 6), ("y", 7)]


def test_similar_items_obey_filters_and_share_a_taste(rec):
    alike = rec.similar(13, n=5)
    assert 13 not in alike["item"] and alike["similarity"].is_sorted(descending=True)
    assert (alike["item"] % 12 == 1).sum() >= 3
    assert set(rec.similar(13, tags="kind 0")["item"] % 5) == {0}


def test_fill_pads_a_promised_list_with_marked_rows(rec):
    promised, filled = rec.recommend_all(risk=0.1), rec.recommend_all(risk=0.1, fill=True)
    assert 0 < len(promised) < len(filled) == 5000
    assert_frame_equal(filled.filter("promised").drop("promised"), promised)
    assert not filled.select("user", "item").is_duplicated().any()


def test_an_unsupported_risk_names_the_lowest_that_is(rec, caplog):
    lowest = rec.info()["lowest_risk"][0]
    assert rec.recommend_all(risk=lowest - 0.002).is_empty()
    assert f"The lowest that it can support is {lowest:g}" in caplog.text
    assert not rec.recommend_all(risk=lowest).is_empty()


def test_the_distribution_agrees_with_p_like_and_its_median(rec):
    pairs = [(user, user + 3) for user in range(1, 50)]
    by_pair = rec.distribution(pairs).group_by("user", maintain_order=True)
    summary = by_pair.agg(
        total=pl.col("probability").sum(),
        liked=pl.col("probability").filter(pl.col("rating") >= 4).sum(),
        middle=pl.col("rating").filter(pl.col("probability").cum_sum() >= 0.5).first(),
        median=pl.col("median").first(),
    )
    np.testing.assert_allclose(summary["total"], 1)
    np.testing.assert_allclose(summary["liked"], rec.predict(pairs)["p_like"], atol=1e-6)
    assert summary["middle"].equals(summary["median"])


def test_a_query_without_a_time_means_now(rec):
    pairs = pl.DataFrame({"user": range(1, 100), "item": 5})
    assert_frame_equal(rec.predict(pairs), rec.predict(pairs.with_columns(timestamp=1.9e9)))


def test_views_stay_off_lists_and_are_never_ratings(rec):
    top, count = rec.recommend(1, n=1)["item"][0], rec.info()["ratings"][0]
    rated = rec.history(1).row(0, named=True)
    rec.update(seen=[(1, top), (1, rated["item"])])
    assert top not in rec.recommend(1)["item"]
    assert rec.info()["ratings"][0] == count
    assert rec.history(1).row(0, named=True) == rated


def test_the_latest_rating_wins_in_whatever_order_they_arrive(rec):
    def rate(rating, when):
        rec.update(pl.DataFrame({"user": "z", "item": 1, "rating": rating, "timestamp": when}))
        return rec.history("z")["rating"].to_list()

    assert [rate(5, 1.7e9), rate(1, 1.6e9), rate(2, 1.8e9)] == [[5], [5], [2]]
    rec.update([("z", 1, 3)])
    assert rec.history("z")["rating"].to_list() == [3]


def test_a_refused_update_changes_nothing(rec):
    before = rec.info()
    with pytest.raises(SurepickError, match="outside the scale"):
        rec.update([("z", 1, 5), ("z", 2, 50)], items=pl.DataFrame({"item": [900], "title": "A"}))
    assert_frame_equal(rec.info(), before)


def test_queries_see_a_change_whole_or_not_at_all(rec):
    def rate():
        for start in range(1, 60, 2):
            rec.update([("z", start, 5), ("z", start + 1, 1)])

    writer = threading.Thread(target=rate)
    writer.start()
    while writer.is_alive():
        assert len(rec.recommend("z", n=200)) % 2 == 0
    assert len(rec.history("z")) == 60


def test_a_forgotten_user_leaves_no_trace_in_the_file(rec, tmp_path):
    mark = np.float64(3.141592).tobytes()
    rec.calibrate([("ada@example.org", 3, 5), ("only-feedback", 3, 4)])
    rec.update([("ada@example.org", 1, 3.141592)], seen=[("ada@example.org", 2)])
    rec.save(tmp_path / "before")
    assert mark in (tmp_path / "before").read_bytes()
    rec.forget("ada@example.org")
    rec.forget("only-feedback")
    rec.save(tmp_path / "after")
    content = (tmp_path / "after").read_bytes()
    assert not any(trace in content for trace in (mark, b"ada@", b"only-feedback"))
    assert surepick.load(tmp_path / "after").info()["feedback"][0] == 0


def test_without_a_refit_withheld_ratings_are_still_held(ratings, tmp_path):
    surepick.fit(ratings, "mbr", refit=False).save(tmp_path / "model")
    rec, whole = surepick.load(tmp_path / "model"), surepick.fit(ratings, "mbr")
    pairs = ratings.to_polars().head(500)
    assert rec.info()["ratings"][0] == len(ratings)
    assert rec.recommend_all().join(ratings.to_polars(), on=["user", "item"]).is_empty()
    assert not rec.predict(pairs)["predicted"].equals(whole.predict(pairs)["predicted"])
    rec.update(seen=[("z", 1)])
    np.testing.assert_allclose(rec.predict(pairs)["predicted"], whole.predict(pairs)["predicted"])


def test_an_outside_model_gains_lists_and_confidence(ratings):
    model = ItemMean()
    rec = surepick.fit(ratings, model)
    assert not hasattr(model, "means")
    mean = ratings.to_polars().filter(item=7)["rating"].mean()
    rows = rec.predict([(1, 7), (1, 999)])
    assert rows["predicted"][0] == pytest.approx(mean) and 1 < rows["predicted"][1] < 5
    assert (rows["high"] - rows["low"])[0] < 4
    assert len(rec.recommend(1)) == len(rec.recommend(1, rank_by="predicted")) == 10


def test_a_missing_ability_is_named(ratings, tmp_path):
    rec = surepick.fit(ratings, ItemMean())
    for method, call in {
        "fold_in": lambda: rec.recommend(history={1: 5}),
        "updated": lambda: rec.update([(1, 1, 5)]),
        "explain": lambda: rec.explain(1, 1),
        "state": lambda: rec.save(tmp_path / "model"),
    }.items():
        with pytest.raises(SurepickError, match=f"ItemMean cannot .* `{method}`"):
            call()


def test_an_outside_model_loads_only_when_it_is_handed_over(ratings, tmp_path):
    rec = surepick.fit(ratings, SavedItemMean())
    rec.save(tmp_path / "model")
    with pytest.raises(SurepickError, match="your own model, 'SavedItemMean'"):
        surepick.load(tmp_path / "model")
    loaded = surepick.load(tmp_path / "model", SavedItemMean())
    assert_frame_equal(loaded.recommend(1), rec.recommend(1))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        ({"n": 0}, "n must be a whole number"),
        ({"n": 2.5}, "not 2.5"),
        ({"risk": 10}, "risk must lie between 0 and 1"),
        ({"coverage": float("nan")}, "coverage must lie"),
        ({"rank_by": "best"}, "'pick' or 'predicted'"),
        ({"tags": "kidn 2"}, "Did you mean 'kind 2'"),
        ({"history": {1: 5}}, "either users or a history"),
    ],
)
def test_bad_requests_name_the_remedy(rec, ask, message):
    with pytest.raises(SurepickError, match=message):
        rec.recommend(1, **ask)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("mrb", "Did you mean 'mbr'"),
        ("mbr:delt=1", "no setting 'delt'"),
        ("mbr:delta", "has no value"),
        ("mbr:delta=wide", "must be a number"),
        ("mbr:delta=nan", "must be a number"),
        ("factor:rank=2.5", "whole number"),
    ],
)
def test_bad_model_specs_name_the_remedy(spec, message):
    with pytest.raises(SurepickError, match=message):
        surepick.model(spec)


def test_times_can_start_once_every_untimed_rating_is_forgotten():
    rec = surepick.fit([("a", "x", 1), ("a", "y", 5), ("b", "x", 3)], "bias")
    rec.forget("a")
    rec.forget("b")
    rec.update([("c", "x", 3, 1.7e9)])
    assert rec.history("c").rows() == [("x", 3, 1.7e9)]


def test_withheld_ratings_are_no_feedback(ratings):
    rec = surepick.fit(ratings, "bias", refit=False)
    rec.calibrate(ratings)
    assert rec.info()["feedback"][0] == 0


def test_an_outside_model_is_never_asked_about_no_pairs(ratings):
    class Strict(ItemMean):
        def predict(self, users, items):
            assert len(items)
            return super().predict(users, items)

    assert surepick.fit(ratings.to_polars().drop("timestamp"), Strict()).predict([]).is_empty()


@pytest.mark.parametrize("users", [{"Item 1": 5}, pl.DataFrame({"user": [3]}), np.ones((1, 2))])
def test_a_table_is_not_mistaken_for_a_new_user(rec, users):
    with pytest.raises(SurepickError, match="list or column of ids"):
        rec.recommend(users)


@pytest.mark.parametrize("user", [[1, 2], None])
def test_an_erasure_that_names_no_single_user_is_refused(rec, user):
    with pytest.raises(SurepickError, match="one user's id"):
        rec.forget(user)


def test_numpy_scalars_serve_as_arguments(rec):
    assert_frame_equal(rec.recommend(np.array(3)), rec.recommend(3))
    assert_frame_equal(rec.recommend_all(np.uint8(3)), rec.recommend_all(3))


def test_a_title_in_an_update_names_the_item_and_adds_none(rec):
    rec.update([("z", "Item 7", 5)])
    assert rec.history("z")["item"].to_list() == [7]
    rec.update([("z", "sku-1", 4)])
    rec.update([("z", "Item 8", 3), ("z", "item-9", 2)])
    assert sorted(rec.history("z")["item"]) == ["7", "8", "item-9", "sku-1"]


def test_views_count_wherever_ratings_are_given_as_pairs(rec):
    first = rec.recommend(3, n=2)["item"].to_list()
    views = surepick.read_ratings(seen=[(3, item) for item in first])
    assert rec.predict(views)["item"].sort().to_list() == sorted(first)
    assert not rec.recommend(3, exclude=views)["item"].is_in(first).any()
    assert_frame_equal(rec.recommend(history=views), rec.recommend(history=first))
    assert surepick.read_ratings([(1, 1, 5)], seen=views).info()["seen"].item() == 2
    rec.update(seen=views)
    assert not rec.recommend(3)["item"].is_in(first).any()


def test_a_history_can_be_paged(rec, tmp_path):
    first = rec.recommend(history={1: 5})
    first.write_csv(tmp_path / "shown.csv")
    expected = rec.recommend(history={1: 5}, exclude=first["item"].to_list())
    for shown in first, tmp_path / "shown.csv":
        assert_frame_equal(rec.recommend(history={1: 5}, exclude=shown), expected)


def test_feedback_without_ratings_is_refused(rec):
    with pytest.raises(SurepickError, match="feedback has no ratings"):
        rec.calibrate([("z", 1)])


def test_a_model_loads_from_where_it_was_saved_under_the_home_folder(rec, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    rec.save("~/model")
    assert_frame_equal(surepick.load("~/model").recommend(1), rec.recommend(1))


def test_an_update_with_ratings_takes_their_catalogue(rec):
    rec.update(items=pl.DataFrame({"item": [7], "available": [False]}))
    items = pl.DataFrame({"item": [900], "title": ["Novelty"], "tags": ["fresh"]})
    rec.update(surepick.read_ratings([("z", 900, 5), ("z", 7, 3)], items=items))
    assert rec.search("Novelty").row(0) == (900, "Novelty", ["fresh"], True)
    assert rec.search("Item 7").row(0)[1:] == ("Item 7", ["kind 2", "taste 6"], False)


def test_a_rating_between_the_steps_makes_them_finer_at_the_next_fit():
    rec = surepick.fit(synthetic_ratings(2000, 80, 60), "bias")
    rec.update([("z", 1, 3.5)])
    assert (rec.refitted().scale.step, rec.refitted().scale.like) == (0.5, 4)


def test_a_stated_scale_without_ratings_has_whole_steps():
    scale = surepick.read_ratings(seen=[("a", "x")], scale=(1, 5)).scale
    assert (scale.step, scale.like) == (1, 4)


def test_a_missing_user_gets_no_list(rec):
    with pytest.raises(SurepickError, match="id is missing"):
        rec.recommend([1, None])


def test_a_sitting_long_after_the_fit_still_counts(rec):
    rec.update(pl.DataFrame({"user": "z", "item": [1, 2, 3], "rating": 1, "timestamp": 1.9e9}))
    during, later = rec.predict([("z", 9, 1.9e9 + 5), ("z", 9, 2e9)])["p_like"]
    assert later == rec.predict([("z", 9)])["p_like"][0] != during


def test_a_repeated_request_follows_every_change(rec):
    best, second = rec.recommend(1)["item"][:2]
    rec.update(items=pl.DataFrame({"item": [best], "available": [False]}))
    assert rec.recommend(1)["item"][0] == second
    rec.update([(1, second, 3)])
    assert second not in rec.recommend(1)["item"]


def test_more_kinds_of_request_than_are_kept(rec):
    assert [len(rec.recommend(1, n)) for n in [*range(1, 70), 1]] == [*range(1, 70), 1]
    assert rec.recommend([1, 2], 40)["rank"].to_list() == [*range(1, 41)] * 2


def test_two_catalogues_share_no_working_space(rec):
    other, before = surepick.fit(synthetic_ratings(2000, 100, 37), "bias"), rec.recommend(1)
    first = other.recommend(1)
    assert_frame_equal(rec.recommend(1), before)
    assert_frame_equal(other.recommend(1), first)


def test_habits_from_surprise_name_the_remedy(rec, ratings):
    with pytest.raises(SurepickError, match=r"write predict\(\[\(user, item\)\]\)"):
        rec.predict("ada", "dune")
    with pytest.raises(SurepickError, match="from-surprise"):
        surepick.fit(ratings, pytest.importorskip("surprise").SVD())


def test_an_update_skips_views_by_nobody(rec):
    rec.update(seen=pl.DataFrame({"user": ["ada", None], "item": [1, 2]}))
    assert rec.history("ada")["item"].to_list() == [1]


def test_items_out_of_stock_during_the_fit_do_not_shorten_promised_lists(ratings, tmp_path):
    stock = pl.DataFrame({"item": range(1, 201), "available": np.arange(200) % 3 > 0})
    surepick.fit(surepick.read_ratings(ratings.to_polars(), items=stock)).save(tmp_path / "m")
    rec = surepick.load(tmp_path / "m")
    risk = rec.info()["lowest_risk"].item() + 0.03
    each_alone = {user: stock["item"].to_list() for user in rec.users()}
    balanced, alone = rec.recommend_all(risk=risk), rec.recommend_all(risk=risk, only=each_alone)
    assert len(balanced) > len(alone) > 0


def test_bytes_are_one_id(rec):
    assert_frame_equal(rec.recommend(b"42"), rec.recommend(42))
    assert_frame_equal(rec.recommend([b"42", b"7"]), rec.recommend([42, 7]))


def test_a_missing_id_from_pandas_is_named(rec):
    with pytest.raises(SurepickError, match="id is missing"):
        rec.recommend(pytest.importorskip("pandas").Series([1, None], dtype="Int64"))


def test_a_filled_list_is_not_told_to_fill(rec, caplog):
    risk = rec.info()["lowest_risk"].item()
    assert len(rec.recommend(1, 100, risk, fill=True)) == 100
    assert "short of promised items" in caplog.text and "with fill" not in caplog.text


def test_forgetting_in_two_steps_leaves_no_link(rec):
    rec.update([("ann", 5, 5), ("ann", 9999, 5)])
    assert 9999 in rec.similar(5, 1000)["item"]
    rec.forget("ann", item=5)
    rec.forget("ann")
    assert 9999 not in rec.similar(5, 1000)["item"]
