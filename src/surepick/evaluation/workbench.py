"""`evaluate` and `compare`: from what the user asked for to a study."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from surepick.cluster import spread
from surepick.data import splits
from surepick.data.ratings import Ratings
from surepick.data.reading import read_ratings
from surepick.data.splits import Split
from surepick.evaluation import trials
from surepick.evaluation.study import Study
from surepick.evaluation.trials import Outcome, Questions, Trial
from surepick.messages import SurepickError, check_count, check_share, did_you_mean
from surepick.models.protocol import BuiltIn, name_of
from surepick.models.registry import unfitted
from surepick.ranking import check_order

SPLITS = ("loo", "kfold", "random", "last", "time")
_CHARTED_RISKS = (0.05, 0.1, 0.2, 0.3)


def evaluate(
    ratings: Any,
    models: Any = None,
    split: str | None = None,
    *,
    test: Any = None,
    n: int = 10,
    coverage: float = 0.9,
    risk: float | None = 0.1,
    like: float | None = None,
    rank_by: str | None = None,
    folds: int = 5,
    test_share: float = 0.1,
    last: int = 1,
    seed: int = 0,
    intervals: bool = False,
    report: str | Path | None = None,
    client: Any = None,
) -> pl.DataFrame:
    """Score models on ratings that they never saw: one row for each model.

    `models` is a spec or an object, a list of them, or {label: model}. `split` is loo, kfold,
    random (the default), last or time; or give a `test` table. A metric that the data cannot
    support is null, and `notes` says why. `intervals` adds a 95% bootstrap interval over users to
    each metric, `report` writes an HTML page, and a Dask `client` shares the fits out.
    """
    questions = Questions(n, coverage, (), rank_by, seed)
    shape = {"folds": folds, "test_share": test_share, "last": last}
    study = _study(ratings, models, split, test, questions, risk, like, shape, report, client)
    study.announce(intervals)
    return study.table(intervals)


def compare(
    ratings: Any,
    models: Any,
    split: str | None = None,
    *,
    test: Any = None,
    n: int = 10,
    coverage: float = 0.9,
    risk: float | None = 0.1,
    like: float | None = None,
    rank_by: str | None = None,
    folds: int = 5,
    test_share: float = 0.1,
    last: int = 1,
    seed: int = 0,
    report: str | Path | None = None,
    client: Any = None,
) -> pl.DataFrame:
    """Like `evaluate`, but gives `model` less `against` for each pair of models and each metric.

    `low` to `high` is a 95% interval from resampling the same users for both.
    """
    if len(labelled(models)) < 2:
        raise SurepickError("A comparison needs at least two models, such as ['blend', 'bias'].")
    questions = Questions(n, coverage, (), rank_by, seed)
    shape = {"folds": folds, "test_share": test_share, "last": last}
    study = _study(ratings, models, split, test, questions, risk, like, shape, report, client)
    study.announce(intervals=True)
    return study.differences()


def labelled(models: Any) -> dict[str, Any]:
    """Unfitted models of our own, by distinct labels."""
    if isinstance(models, Mapping):
        given = list(models.items())
    else:
        given = [
            (None, each) for each in (models if isinstance(models, list | tuple) else [models])
        ]
    if not given:
        raise SurepickError("There are no models to evaluate. Name one, or leave `models` out.")
    found: dict[str, Any] = {}
    for label, source in given:
        model = unfitted(source)
        label = stem = spec_of(source, model) if label is None else str(label)
        for number in range(2, len(given) + 2):
            label = f"{stem} ({number})" if label in found else label
        found[label] = model
    return found


def spec_of(source: Any, model: Any) -> str:
    """The text that the user gave, or else the model's name and its settings that fit a line."""
    if isinstance(source, str):
        return source.strip()
    settings = getattr(model, "settings", {}) if isinstance(model, BuiltIn) else {}
    written = [f"{key}={value}" for key, value in settings.items() if value is not None]
    return f"{name_of(model)}:{','.join(filter(str.isprintable, written))}".rstrip(":")


def outcomes_of(
    procedure: Callable[[Trial, Any], Outcome],
    models: Mapping[str, Any],
    data: Split | Ratings,
    questions: Questions,
    client: Any,
) -> dict[str, Outcome]:
    """Every model on every fold. One that refuses the data stops nothing, unless they all do."""
    count = data.n_folds if isinstance(data, Split) else 1
    tasks = [
        Trial(procedure, label, model, questions, fold)
        for label, model in models.items()
        for fold in range(count)
    ]
    done = spread(partial(trials.run, data=data), tasks, client)
    outcomes = [Outcome.pooled(list(islice(done, count))) for _ in models]
    if all(outcome.failure for outcome in outcomes):
        raise SurepickError(outcomes[0].failure)
    return dict(zip(models, outcomes, strict=True))


def _study(
    source: Any,
    models: Any,
    kind: str | None,
    test: Any,
    questions: Questions,
    risk: float | None,
    like: float | None,
    shape: Mapping[str, Any],
    report: str | Path | None,
    client: Any,
) -> Study:
    _check(kind, test, questions, risk)
    named = labelled(models)
    if kind == "loo":
        _check_leave_one_out(named)
    if report is not None:
        from surepick.evaluation import report as page

        page.check_ready(report)
    ratings = read_ratings(source)
    ratings = replace(ratings, scale=ratings.scale.liking(like))
    if risk is not None:
        charted = () if report is None else (each for each in _CHARTED_RISKS if each != risk)
        questions = questions._replace(risks=(*charted, risk))

    if kind != "loo":
        split = _split(ratings, kind, test, questions.seed, **shape)
        outcomes = outcomes_of(trials.whole_recommender, named, split, questions, client)
        study = Study(split.rows, split, questions, risk, outcomes)
    elif ratings.scale.span and len(ratings) > 1:
        outcomes = outcomes_of(trials.leave_one_out, named, ratings, questions, client)
        study = Study(ratings, None, questions, risk, outcomes)
    elif ratings.scale.span:
        raise SurepickError(f"Leave-one-out needs at least 2 ratings, not {len(ratings)}.")
    else:
        study = Study(ratings, None, questions, risk, dict.fromkeys(named, Outcome()))
    if report is not None:
        page.write(study, report, Path(source).name if isinstance(source, str | Path) else None)
    return study


def _check(kind: str | None, test: Any, questions: Questions, risk: float | None) -> None:
    if kind is not None and test is not None:
        raise SurepickError(f"Give either a test table or the split {kind!r}, not both.")
    if kind is not None and kind not in SPLITS:
        raise SurepickError(
            f"There is no split {kind!r}.{did_you_mean(str(kind), SPLITS)} "
            f"The splits: {', '.join(SPLITS)}."
        )
    check_order(questions.rank_by)
    check_count("n", questions.n)
    check_count("seed", questions.seed, least=0)
    check_share("coverage", questions.coverage)
    if risk is not None:
        check_share("risk", risk)


def _check_leave_one_out(models: Mapping[str, Any]) -> None:
    unable = [label for label, model in models.items() if not hasattr(model, "leave_one_out")]
    if unable:
        raise SurepickError(
            f"There is no exact leave-one-out (no `leave_one_out` method) for {', '.join(unable)}. "
            "Use k-fold instead (split='kfold' in Python, --split kfold in the command), "
            "or a model that has one, such as ewvmbr."
        )


def _split(
    ratings: Ratings,
    kind: str | None,
    test: Any,
    seed: int,
    folds: int,
    test_share: float,
    last: int,
) -> Split:
    if test is not None:
        return splits.with_test(ratings, read_ratings(test))
    if kind == "kfold":
        return splits.in_folds(ratings, folds, seed)
    if kind == "last":
        return splits.last_of_each_user(ratings, last, seed)
    if kind == "time":
        return splits.by_time(ratings, test_share)
    return splits.at_random(ratings, test_share, seed)
