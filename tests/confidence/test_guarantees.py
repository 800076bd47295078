"""Each promise on planted truth over many seeds, and its failure once calibration is removed."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import surepick
from benchmarks.confidence import COVERED, calibration_error, scored, taken_up
from surepick import Recommender
from surepick.confidence.distribution import PRIOR_WEIGHTS
from surepick.confidence.intervals import Group
from surepick.confidence.risk import FLOORS
from surepick.data.synthetic import synthetic_ratings
from tests.outside import Contrary, Memoriser

MODELS = {"good": "bias", "contrary": Contrary(), "memoriser": Memoriser()}
SEEDS = range(8)


@cache
def world(seed):
    ratings = synthetic_ratings(30_000, 900, 120, seed=seed)
    held = np.random.default_rng(seed).random(len(ratings)) < 0.2
    return ratings.take(~held), ratings.take(held).to_polars()


@cache
def runs(model, refit=True):
    return [
        (surepick.fit(world(seed)[0], MODELS[model], seed=seed, refit=refit), world(seed)[1])
        for seed in SEEDS
    ]


def uncalibrated(rec):
    """The same model, with confidence that trusts it and has seen no held-out rating."""
    snapshot = rec._snapshot
    calibration = snapshot.forecaster.calibration
    weights = np.zeros_like(calibration.shape.weights)
    weights[:, 0] = PRIOR_WEIGHTS * [1, 8, *[1] * (len(PRIOR_WEIGHTS) - 2)]
    calibration = replace(
        calibration,
        shape=replace(calibration.shape, weights=weights),
        scores=replace(calibration.scores, by_group=[np.full(999, 0.17)] * len(Group)),
        trial_risk=replace(calibration.trial_risk, bounds=1 - FLOORS),
    )
    forecaster = replace(snapshot.forecaster, calibration=calibration)
    return Recommender(replace(snapshot, forecaster=forecaster))


def coverage(runs, level):
    return np.mean([scored(rec, test, level).select(COVERED.mean()).item() for rec, test in runs])


def p_like_error(runs):
    return calibration_error(pl.concat(scored(rec, test) for rec, test in runs), 4)


def realised_risk(runs, risk, **ask):
    rated = pl.concat(taken_up(rec.recommend_all(risk=risk, **ask), test) for rec, test in runs)
    assert len(rated) > 100, "lists this empty would keep any promise"
    return (rated["rating"] < 4).mean()


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("model", MODELS)
def test_intervals_cover(model, refit):
    for level in (0.8, 0.9, 0.95):
        assert level - 0.01 <= coverage(runs(model, refit), level) <= level + 0.025


@pytest.mark.parametrize("model", MODELS)
def test_p_like_is_a_true_probability(model):
    assert p_like_error(runs(model)) < 0.02


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("risk", [0.1, 0.2])
def test_lists_keep_their_promise(model, risk):
    assert realised_risk(runs(model), risk) <= risk


@pytest.mark.parametrize(
    "ask", [{"n": 1}, {"n": 40}, {"tags": "kind 1"}, {"rank_by": "predicted"}], ids=str
)
def test_other_lists_keep_it_too(ask):
    assert realised_risk(runs("good"), 0.2, **ask) <= 0.2


def test_each_promise_breaks_without_calibration():
    broken = [(uncalibrated(rec), test) for rec, test in runs("contrary")]
    assert coverage(broken, 0.9) < 0.8
    assert p_like_error(broken) > 0.1
    assert realised_risk(broken, 0.2) > 0.3


def test_erratic_and_new_people_get_wider_intervals():
    rec, _ = runs("good")[0]

    def width(history):
        rows = rec.predict(list(range(60, 120)), history=history)
        return (rows["high"] - rows["low"]).mean()

    steady = width({item: 3 + item % 2 for item in range(1, 41)})
    assert width({item: 1 + 4 * (item % 3 > 0) for item in range(1, 41)}) > steady + 0.5
    assert width({}) > steady + 0.3


def test_repeated_feedback_follows_drift_there_and_back():
    ratings = synthetic_ratings(60_000, 1200, 150)
    part = np.random.default_rng(0).integers(10, size=len(ratings))
    rec = surepick.fit(ratings.take(part < 7), "bias")
    first, second, test = (ratings.take(part == at).to_polars() for at in (7, 8, 9))

    def soured(table):
        return table.with_columns((pl.col("rating") - 1).clip(1))

    assert coverage([(rec, soured(test))], 0.9) < 0.8
    for feedback, truth in ((soured(first), soured(test)), (second, test)):
        for batch in feedback.sample(fraction=1, shuffle=True, seed=0).iter_slices(1000):
            rec.calibrate(batch.drop("timestamp"))
        rows = scored(rec, truth)
        assert 0.88 < coverage([(rec, truth)], 0.9) < 0.93
        assert p_like_error([(rec, truth)]) < 0.03
        assert abs((rows["predicted"] - rows["rating"]).mean()) < 0.06
        assert realised_risk([(rec, truth)], 0.5) <= 0.52


def test_feedback_that_the_model_has_learned_is_skipped(caplog):
    train, _ = world(0)
    rec = surepick.fit(train, "bias")
    rec.calibrate(train.to_polars())
    assert "already learned" in caplog.text
    assert rec.info()["feedback"][0] == 0


def test_an_import_of_newcomers_at_the_end_leaves_intervals_useful():
    table = world(0)[0].to_polars()
    imported = table.head(3000).with_columns(pl.col("user") + 5000, timestamp=1.9e9)
    listed = surepick.fit(pl.concat([table, imported]), "bias").recommend_all()
    assert (listed["high"] - listed["low"]).mean() < 3


def test_a_few_ratings_of_pure_chance_teach_p_like_no_pattern():
    pairs = [(user, item) for user in range(12) for item in range(12)]
    spreads = []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        rows = [(*pairs[at], int(rng.integers(1, 6))) for at in rng.permutation(144)[:60]]
        spreads.append(surepick.fit(rows).predict([*pairs, (99, 1)])["p_like"].std())
    assert np.mean(spreads) < 0.06
