"""One model on one fold: the jobs that evaluation and tuning are made of."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from surepick.arrays import Indices
from surepick.data import splits
from surepick.data.interactions import Interactions
from surepick.data.ratings import Ratings
from surepick.data.splits import Split
from surepick.data.synthetic import synthetic_ratings
from surepick.evaluation.scoring import Exam
from surepick.evaluation.sums import Sums, error_sums
from surepick.kernels import one_blas_thread
from surepick.messages import SurepickError, overheard, progress
from surepick.models.pairs import mean_without
from surepick.models.protocol import BuiltIn, shaped
from surepick.models.registry import unfitted

_rehearsed: set[tuple[str, type]] = set()
# A search fits many settings on each fold, and most fits are quicker than making the fold.
_prepared: WeakKeyDictionary[Split, dict[int, _Fold]] = WeakKeyDictionary()


class Questions(NamedTuple):
    """What a fitted recommender is asked."""

    n: int = 10
    coverage: float = 0.9
    risks: tuple[float, ...] = ()  # The last is the one that the table reports.
    rank_by: str | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Outcome:
    sums: Sums = field(default_factory=dict)
    seconds: float = 0.0
    fit_seconds: float = 0.0
    rank_by: str | None = None
    reasons: dict[str, str] = field(default_factory=dict)  # For metrics that may be empty.
    notices: tuple[str, ...] = ()
    failure: str | None = None  # Why the model refused these ratings.

    @classmethod
    def pooled(cls, folds: Sequence[Outcome]) -> Outcome:
        """Sums are added, and times are those of an average fold."""
        if len(folds) == 1 or any(fold.failure for fold in folds):
            return max(folds, key=lambda fold: fold.failure is not None)
        return cls(
            {name: np.sum([fold.sums[name] for fold in folds], axis=0) for name in folds[0].sums},
            float(np.mean([fold.seconds for fold in folds])),
            float(np.mean([fold.fit_seconds for fold in folds])),
            folds[0].rank_by,
            {name: reason for fold in folds for name, reason in fold.reasons.items()},
            tuple(dict.fromkeys(said for fold in folds for said in fold.notices)),
        )


@dataclass(frozen=True, eq=False)
class Trial:
    procedure: Callable[[Trial, Any], Outcome]  # One of the three functions below `run`.
    label: str
    model: Any
    questions: Questions
    fold: int = 0


class _Fold(NamedTuple):
    train: Interactions
    test: Ratings
    users: Indices  # With `items`: the test pairs, by the indices of `train`.
    items: Indices

    @classmethod
    def of(cls, split: Split, fold: int) -> _Fold:
        train, test = split.train(fold), split.test(fold)
        users = train.user_ids.find(test.user_ids.values)[test.users]
        items = train.item_ids.find(test.item_ids.values)[test.items]
        return cls(train.interactions(), test, users, items)


def run(trial: Trial, data: Split | Ratings) -> Outcome:
    folded = isinstance(data, Split) and data.n_folds > 1
    progress(f"Evaluating {trial.label}" + (f" on fold {trial.fold + 1}" if folded else ""))
    with overheard():
        _rehearse(trial, data)
    with overheard() as notices:
        try:
            return replace(trial.procedure(trial, data), notices=tuple(dict.fromkeys(notices)))
        except SurepickError as error:
            return Outcome(failure=str(error))


def whole_recommender(trial: Trial, split: Split) -> Outcome:
    """Fit as a user would, then score predictions, confidence and lists."""
    from surepick.ranking import default_order
    from surepick.recommender import fit

    n, coverage, risks, rank_by, seed = trial.questions
    train, start = split.train(trial.fold), time.perf_counter()
    recommender = fit(train, trial.model, seed=seed)
    fit_seconds = time.perf_counter() - start

    exam = Exam(recommender, train, split.test(trial.fold))
    sums = exam.lists(n, rank_by)
    if exam.has_ratings:
        sums |= exam.predictions(coverage)
        for risk in risks:
            sums |= exam.promises(n, risk, rank_by)
    own_order = default_order(trial.model)
    order = own_order if train.scale.span == 0 and own_order == "pick" else rank_by or own_order
    return Outcome(sums, fit_seconds + exam.seconds, fit_seconds, order, exam.reasons)


def bare_model(trial: Trial, split: Split) -> Outcome:
    """Predictions alone, with no calibration and no lists."""
    # Only our own models are known to leave their data as they found it.
    folds = _prepared.setdefault(split, {}) if isinstance(trial.model, BuiltIn) else {}
    if trial.fold not in folds:
        folds[trial.fold] = _Fold.of(split, trial.fold)
    train, test, users, items = folds[trial.fold]
    model, data = unfitted(trial.model), replace(train, seed=trial.questions.seed)
    start = time.perf_counter()
    with one_blas_thread():
        model.fit(data)
    predicted = shaped(model, "predict", np.asarray(model.predict(users, items), float), len(test))
    seconds = time.perf_counter() - start
    predicted = np.where(np.isnan(predicted), data.mean, predicted)
    counts, scale = np.bincount(test.users, minlength=len(test.user_ids)), test.scale
    sums = error_sums(counts, test.values, predicted, scale.like, scale.low, scale.high)
    return Outcome(sums, seconds)


def leave_one_out(trial: Trial, ratings: Ratings) -> Outcome:
    model: Any = unfitted(trial.model)
    start = time.perf_counter()
    data = ratings.interactions(trial.questions.seed)
    model.fit(data)
    predicted = np.asarray(model.leave_one_out(), float)
    shaped(model, "leave_one_out", predicted, len(ratings))
    seconds = time.perf_counter() - start

    counts, truth, scale = data.by_user.counts, data.values, data.scale
    sums = error_sums(counts, truth, predicted, scale.like, scale.low, scale.high)
    if np.isnan(sums["absolute"]).any():
        predicted = np.where(np.isnan(predicted), mean_without(data, truth), predicted)
        sums = error_sums(counts, truth, predicted, scale.like, scale.low, scale.high)
    return Outcome(sums, seconds)


def _rehearse(trial: Trial, data: Split | Ratings) -> None:
    """Load the compiled code on made-up rows, or the first model's time would include that."""
    key = trial.procedure.__name__, type(trial.model)  # Models of one class share their kernels.
    if key in _rehearsed or not isinstance(trial.model, BuiltIn):
        return
    _rehearsed.add(key)
    few = synthetic_ratings(600, 30, 60)  # A sample of `data` would bring its whole catalogue.
    with suppress(SurepickError):
        sample = splits.at_random(few) if isinstance(data, Split) else few
        trial.procedure(replace(trial, fold=0), sample)
