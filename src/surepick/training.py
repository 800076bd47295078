"""Fitting: hold ratings out, learn, calibrate on what was held out, then learn from that too."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from surepick import holdout, trial
from surepick.arrays import Mask, stacked, taken
from surepick.confidence.bins import Bins
from surepick.confidence.calibration import Calibration
from surepick.confidence.distribution import PRIOR_WEIGHTS, Inputs, Population, ridge
from surepick.confidence.intervals import Group, Scores
from surepick.confidence.regression import BinRegression
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.forecasting import Forecaster, Items, Times
from surepick.holdout import Sample
from surepick.kernels import in_threads, one_blas_thread
from surepick.messages import progress
from surepick.models.pick import Picks
from surepick.models.protocol import BuiltIn, Model
from surepick.models.registry import unfitted


def train(
    data: Interactions, source: str | Model | None, available: Mask, refit: bool
) -> tuple[Forecaster, Rows | None]:
    """A calibrated forecaster, and the ratings that it has not learned from (none if `refit`)."""
    blank = unfitted(source)
    data = replace(data, by_user=data.by_user.packed())
    folds = [
        holdout.fold(data, number)
        for number in range(holdout.fold_count(data.n_ratings) if refit else 1)
    ]
    samples = [fold.sample for fold in folds]
    withheld = None if refit else data.by_user.filtered(folds[0].held)
    population = None
    if data.scale.span:
        tuning = np.concatenate([sample.values[sample.tune] for sample in samples])
        population = Population.of(Bins.of(data.scale), tuning)

    with one_blas_thread():
        progress(f"Learning from {folds[0].data.n_ratings:,} ratings, with the rest held out")
        # Only our own models are known to be safe to fit side by side.
        each: Any = in_threads if isinstance(blank, BuiltIn) else map
        trained = list(each(lambda fold: _fitted(unfitted(blank), fold.data, population), folds))
        del folds
        final = trained[0]
        if refit:
            progress("Learning from the held-out ratings too")
            final = _refitted(final, blank, data)

        progress("Calibrating on the held-out ratings")
        calibration = None
        if population:
            _teach_mix(final.model, trained, samples)
            trained = [replace(forecaster, mixer=final.model) for forecaster in trained]
            calibration = _calibration(population, trained, samples)
            trained = [replace(forecaster, calibration=calibration) for forecaster in trained]
        lists = stacked(
            trial.trial(forecaster, sample, available, trial.MOST_LISTS // len(samples))
            for forecaster, sample in zip(trained, samples, strict=True)
        )
        if final.picks:
            trial.teach_picks(final.picks, lists)
        if calibration:
            risk = trial.risk_control(final.picks, lists, trial.drift(trained, samples))
            calibration = replace(calibration, trial_risk=risk)
    items = replace(final.items, untried=np.flatnonzero(~available).astype(np.int32))
    return replace(final, items=items, calibration=calibration), withheld


def _fitted(model: Any, data: Interactions, population: Population | None) -> Forecaster:
    model.fit(data)
    picks = None if hasattr(model, "list_order") else Picks()
    if picks:
        picks.fit(data)
    items = Items.of(data, population)
    data.release_by_item()  # The refit comes next, and with it the peak of memory.
    return Forecaster(data, model, picks, items, population, Times.of(data.by_user))


def _refitted(trained: Forecaster, blank: Model, data: Interactions) -> Forecaster:
    if hasattr(trained.model, "refit"):
        model = trained.model.refit(data)
    else:
        model = blank
        model.fit(data)
    picks = trained.picks and trained.picks.refit(data)
    items = Items.of(data, trained.population)
    return Forecaster(data, model, picks, items, trained.population, Times.of(data.by_user))


def _asked(forecaster: Forecaster, sample: Sample) -> Sample:
    """Each row at its own time and, if that is in the past, also as a query about now."""
    if not forecaster.last.known:
        return sample
    past = taken(sample, sample.times <= forecaster.last.fitted)
    hidden = past._replace(times=np.full(len(past.times), np.nan))
    return stacked([sample, hidden])


def _teach_mix(model: Any, trained: list[Forecaster], samples: list[Sample]) -> None:
    if not hasattr(model, "learn_mix"):
        return
    lessons = []
    for forecaster, sample in zip(trained, samples, strict=True):
        rows = _asked(forecaster, taken(sample, sample.tune))
        times = forecaster.last.for_model(rows.times)
        lessons.append((forecaster.model.signals(rows.users, rows.items, times), rows.values))
    signals, truth = map(np.concatenate, zip(*lessons, strict=True))
    if len(truth):
        model.learn_mix(signals, truth)


def _calibration(
    population: Population, trained: list[Forecaster], samples: list[Sample]
) -> Calibration:
    asked = [_asked(*pair) for pair in zip(trained, samples, strict=True)]

    def described(number: int) -> Inputs:
        rows = asked[number]
        evidence = trained[number].evidence(rows.users, rows.items, rows.times)
        return population.inputs(evidence)

    terms, features, groups = stacked(in_threads(described, range(len(trained))))
    rows = stacked(asked)
    truth, tune = population.bins.index(rows.values), rows.tune
    penalty = ridge(int(tune.sum()))
    shape = BinRegression.fit(terms[tune], features[tune], truth[tune], PRIOR_WEIGHTS, penalty)

    repeated = np.concatenate(
        [
            np.arange(len(rows.users)) >= len(sample.users)
            for rows, sample in zip(asked, samples, strict=True)
        ]
    )
    groups[repeated & (groups == Group.LATER)] = Group.TIME_HIDDEN
    # Elsewhere a repeat would count one rating twice.
    scored = ~tune & (~repeated | (groups == Group.TIME_HIDDEN))
    chances = shape.probabilities(terms[scored], features[scored])
    scores = Scores.of(chances, truth[scored], groups[scored], rows.users[scored])
    return Calibration(population, shape, scores)
