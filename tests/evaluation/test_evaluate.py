import logging
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as sklearn

import surepick
from surepick import SurepickError, evaluate
from surepick.data import splits
from surepick.data.synthetic import synthetic_ratings
from surepick.evaluation import compare
from surepick.evaluation.metrics import calibration_error, list_quality
from surepick.messages import notice
from tests.evaluation.outside_models import Constant, ItemMean

RATINGS = synthetic_ratings(6000, 150, 120)
SMALL = synthetic_ratings(500, 30, 40)
TIMES = ["seconds", "fit_seconds"]


def only_row(table):
    return table.row(by_predicate=pl.lit(True), named=True)


def test_every_figure_can_be_worked_out_from_the_public_api():
    split = splits.at_random(RATINGS, 0.2)
    train, test = split.train(), split.test().to_polars()
    found = only_row(evaluate(train, "blend", test=test, n=5, coverage=0.8, risk=0.4, like=3))

    recommender, truth = surepick.fit(train, "blend", like=3), test["rating"].to_numpy()
    rows, users = recommender.predict(test, 0.8), test["user"].unique()
    spread = recommender.distribution(test)
    lists, promised = recommender.recommend(users, 5), recommender.recommend(users, 5, 0.4)
    rated, taken_up = (each.join(test, ["user", "item"]) for each in (lists, promised))
    raters = dict(train.to_polars()["item"].value_counts().rows())
    shares = [(raters.get(item, 0) + 1) / (len(recommender.users()) + 1) for item in lists["item"]]
    chances = spread["probability"].to_numpy().reshape(-1, 5)
    expected = {
        "mae": sklearn.mean_absolute_error(truth, rows["predicted"]),
        "rmse": sklearn.root_mean_squared_error(truth, rows["predicted"]),
        "precision": sklearn.precision_score(truth >= 3, rows["predicted"] >= 3),
        "recall": sklearn.recall_score(truth >= 3, rows["predicted"] >= 3),
        "f_measure": sklearn.f1_score(truth >= 3, rows["predicted"] >= 3),
        "mae_median": sklearn.mean_absolute_error(truth, spread["median"][::5]),
        "coverage": ((rows["low"] <= test["rating"]) & (test["rating"] <= rows["high"])).mean(),
        "width": (rows["high"] - rows["low"]).mean(),
        "calibration_error": calibration_error(rows["p_like"], truth >= 3),
        "listed_calibration_error": calibration_error(rated["p_like"], rated["rating"] >= 3),
        "log_loss": sklearn.log_loss(truth >= 3, rows["p_like"]),
        "rating_log_loss": sklearn.log_loss(truth, chances),
        **list_quality(lists, test, like=3, n=5),
        "catalogue_coverage": lists["item"].n_unique() / 120,
        "novelty": -np.log2(shares).mean(),
        "realised_risk": (taken_up["rating"] < 3).mean(),
        "risk_ratings": len(taken_up),
        "fill": len(promised) / (5 * len(users)),
    }
    assert list(found) == ["model", *expected, "rank_by", "fit_seconds", "seconds", "notes"]
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert found["rank_by"] == "pick"


def test_folds_are_pooled():
    split = splits.in_folds(SMALL, 2)
    halves = [evaluate(split.train(k), ItemMean(), test=split.test(k)) for k in range(2)]
    sizes = [len(split.test(k)) for k in range(2)]
    pooled = only_row(evaluate(SMALL, ItemMean(), "kfold", folds=2))
    assert pooled["mae"] == pytest.approx(np.average(pl.concat(halves)["mae"], weights=sizes))


@pytest.mark.parametrize(
    ("name", "make"),
    [(None, splits.at_random), ("last", splits.last_of_each_user), ("time", splits.by_time)],
)
def test_splits_by_name(name, make):
    found = only_row(evaluate(SMALL, Constant(3.0), name, rank_by="predicted"))
    assert found["mae"] == pytest.approx(np.abs(make(SMALL).test().values - 3).mean())
    assert found["rank_by"] == "predicted"


def test_a_model_learns_nothing_from_the_test_rows():
    lessons = []

    class Spy(ItemMean):
        def fit(self, data):
            lessons.append((data.n_users, data.n_items, data.scale, data.values.tobytes()))
            super().fit(data)

    split = splits.at_random(SMALL)
    test = split.test().to_polars()
    other = test.with_columns(pl.col("user", "item") + 1000, rating=pl.col("rating") * 2)
    evaluate(split.train(), Spy(), test=test)
    count = len(lessons)
    found = only_row(evaluate(split.train(), Spy(), test=other))
    assert count > 0
    assert lessons[:count] == lessons[count:]
    assert found["ndcg"] == 0  # Items that only the test table has cannot be listed.
    assert found["rating_log_loss"] is None
    assert "outside the training scale" in found["notes"]


def test_leave_one_out_equals_refitting_without_each_rating():
    ratings = synthetic_ratings(80, 8, 20)
    errors = []
    for at in range(len(ratings)):
        model = surepick.model("mbr")
        model.fit(ratings.take(np.arange(len(ratings)) != at).interactions())
        predicted = model.predict(ratings.users[[at]], ratings.items[[at]])[0]
        errors.append(predicted - ratings.values[at])
    found = only_row(evaluate(ratings, "mbr", "loo"))
    assert found["mae"] == pytest.approx(np.abs(errors).mean())
    assert list(found)[:3] == ["model", "mae", "rmse"]
    assert "ndcg" not in found


def test_leave_one_out_clips_and_falls_back():
    found = evaluate(SMALL, [Constant(99.0), Constant(np.nan)], "loo")
    others = (SMALL.values.sum() - SMALL.values) / (len(SMALL) - 1)
    expected = [(5 - SMALL.values).mean(), np.abs(others - SMALL.values).mean()]
    assert found["mae"].to_list() == pytest.approx(expected)


def test_no_leave_one_out_is_said_before_anything_is_read():
    with pytest.raises(SurepickError, match=r"no exact leave-one-out .* for blend\. .*kfold"):
        evaluate("no such file.csv", ["mbr", "blend"], "loo")


def test_labels():
    models = ["mbr", "mbr", "mbr:delta=0.2", surepick.model("mbr", delta=0.4), Constant(3.0)]
    labels = ["mbr", "mbr (2)", "mbr:delta=0.2", "mbr:delta=0.4", "Constant"]
    assert evaluate(SMALL, models, "loo")["model"].to_list() == labels
    assert evaluate(SMALL, {"mine": "bias"}, "loo")["model"].to_list() == ["mine"]


@pytest.mark.parametrize("form", ["ones", "views"])
def test_a_viewing_history_scores_lists_and_no_errors(form, caplog):
    views = RATINGS.to_polars().select("user", "item")
    history = views.with_columns(rating=1) if form == "ones" else views
    found = only_row(evaluate(history, "bias"))
    assert [found[name] for name in ("mae", "rmse", "coverage", "realised_risk")] == [None] * 4
    assert found["ndcg"] > 0.15
    assert "viewing history" in found["notes"]
    assert "viewing history" in caplog.text
    assert only_row(evaluate(history, "bias", "loo"))["mae"] is None


def test_empty_lists_keep_no_promise():
    found = only_row(evaluate(SMALL, ItemMean(), risk=0.001))
    assert (found["realised_risk"], found["risk_ratings"], found["fill"]) == (None, 0, 0)
    assert "No realised_risk: every list is empty." in found["notes"]


def test_each_notice_is_given_once(caplog):
    caplog.set_level(logging.INFO, "surepick")
    evaluate(SMALL, [ItemMean(), ItemMean(5)], "kfold", folds=2, coverage=0.9999, risk=None)
    assert len(caplog.messages) == len(set(caplog.messages))
    assert "Intervals span the whole scale" in caplog.text
    assert "Calibrating" not in caplog.text


def test_a_notice_about_one_model_names_it(caplog):
    class Talkative(Constant):
        def fit(self, data):
            notice("Hello.")
            notice("Hello.")
            super().fit(data)

    found = evaluate(SMALL, [Talkative(5.0), "bias"], "loo")
    assert [said for said in caplog.messages if "Hello" in said] == ["Talkative: Hello."]
    assert found["notes"].to_list() == ["Hello.", None]


def test_a_model_that_refuses_the_data_leaves_the_others_their_rows():
    class Fussy(Constant):
        def fit(self, data):
            raise SurepickError("Needs tags.")

    found = evaluate(SMALL, [Fussy(1.0), "bias"], "loo", intervals=True)
    assert found["mae"].is_null().to_list() == [True, False]
    assert found["notes"][0] == "Needs tags."
    with pytest.raises(SurepickError, match="Needs tags"):
        evaluate(SMALL, Fussy(1.0), "loo")


def test_intervals_surround_each_figure_and_change_none():
    plain = evaluate(RATINGS, ItemMean(), risk=0.5, like=3)
    wide = evaluate(RATINGS, ItemMean(), risk=0.5, like=3, intervals=True)
    assert_frame_equal(wide.select(plain.columns).drop(TIMES), plain.drop(TIMES))
    found = only_row(wide)
    for name in set(plain.columns) - {"model", "risk_ratings", "rank_by", "notes", *TIMES}:
        assert found[f"{name}_low"] <= found[name] <= found[f"{name}_high"]
        assert found[f"{name}_low"] < found[f"{name}_high"] or name == "fill"


def test_a_few_users_give_no_interval():
    found = only_row(evaluate(synthetic_ratings(40, 3, 40), "bias", "loo", intervals=True))
    assert found["mae"] > 0
    assert found["mae_low"] is None
    assert "too few" in found["notes"]


def test_a_sample_with_no_miss_is_not_called_certain():
    found = only_row(evaluate(SMALL, ItemMean(), coverage=0.9999, intervals=True))
    assert (found["coverage"], found["coverage_low"]) == (1, None)


def test_pairing_tells_apart_models_whose_intervals_overlap():
    models = {"a": Constant(3.0), "twin": Constant(3.0), "near": Constant(3.02)}
    apart = evaluate(RATINGS, models, "loo", intervals=True)
    assert apart["rmse_high"][2] > apart["rmse_low"][0]
    found = compare(RATINGS, models, "loo").filter(metric="rmse", against="a")
    assert found.row(0) == ("twin", "a", "rmse", 0, 0, 0)
    *_, difference, low, high = found.row(1)
    assert difference == pytest.approx(apart["rmse"][2] - apart["rmse"][0])
    assert low < difference < high < 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": "kfolds"}, "Did you mean 'kfold'"),
        ({"split": "time", "test": SMALL}, "not both"),
        ({"models": []}, "no models"),
        ({"models": "mbrr"}, "no model 'mbrr'"),
        ({"n": 0}, "n must be"),
        ({"risk": 10}, "risk must"),
        ({"coverage": 90}, "coverage must"),
        ({"rank_by": "luck"}, "rank_by must"),
        ({"like": 9}, "like=9"),
        ({"test_share": 1}, "test_share must"),
        ({"split": "kfold", "folds": 1}, "folds must"),
        ({"split": "last", "last": 0}, "last must"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(SurepickError, match=message):
        evaluate(SMALL, **arguments)


def test_the_import_is_light():
    code = "import sys, surepick.evaluation; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "jinja2", "scipy.stats", "dask", "distributed"} & set(loaded)
