"""A search over a model's settings, with the winner scored on ratings the search never saw."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from surepick.data import splits
from surepick.data.ratings import Ratings
from surepick.data.reading import read_ratings
from surepick.evaluation import trials
from surepick.evaluation.metrics import (
    HIGHER,
    OF_PREDICTIONS,
    OF_RANKING,
    OF_VARIETY,
    Metric,
    all_metrics,
    totalled,
)
from surepick.evaluation.trials import Outcome, Questions
from surepick.evaluation.workbench import outcomes_of, spec_of
from surepick.messages import SurepickError, check_count, did_you_mean, notice
from surepick.models import registry
from surepick.models.protocol import BuiltIn, name_of

_RISK = 0.1
_FEWEST_ROWS = 30
_FOLDS = 10
_MOST_FOLDS_USED = 5
_ENOUGH_VALIDATION_ROWS = 15_000


def tune(
    ratings: Any,
    model: Any,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    metric: str = "rmse",
    seed: int = 0,
    client: Any = None,
) -> pl.DataFrame:
    """Try every combination in `grid`, or in the model's own: one row for each, best first.

    `model` holds a spec to paste. A tenth of the ratings is set aside before the search, and only
    the winner is scored on it, in `test_<metric>`. Settings given with the model stay fixed.
    """
    check_count("seed", seed, least=0)
    measure, blank = _metric(metric), registry.unfitted(model)
    outer = splits.at_random(read_ratings(ratings), seed=seed)
    if outer.rows.scale.span == 0 and metric not in OF_RANKING | OF_VARIETY:
        raise SurepickError(
            f"This is a viewing history, so it has no {metric}. Tune for the metric ndcg."
        )
    train = outer.train()
    if len(outer.rows) < _FEWEST_ROWS:
        raise SurepickError(
            f"Tuning needs at least {_FEWEST_ROWS} ratings, and there are {len(outer.rows)}. "
            "Keep the model's defaults."
        )
    grid = _proposed(blank, train) if grid is None else grid
    models = {_spec(spec_of(model, blank), each): _with(blank, each) for each in _points(grid)}

    inner = splits.in_folds(train, _FOLDS, seed)
    wanted = math.ceil(_ENOUGH_VALIDATION_ROWS * _FOLDS / len(inner.rows))
    inner = inner.first(min(wanted, _MOST_FOLDS_USED))
    questions = Questions(risks=(_RISK,) if metric == "fill" else (), seed=seed)
    procedure = trials.bare_model if metric in OF_PREDICTIONS else trials.whole_recommender
    outcomes = outcomes_of(procedure, models, inner, questions, client)

    searched = f"validation_{metric}"
    table = pl.DataFrame(
        [
            pl.Series("model", list(models)),
            *(
                pl.Series(key, [_setting(each, key) for each in models.values()], strict=False)
                for key in grid
            ),
            pl.Series(searched, [_value(measure, each) for each in outcomes.values()], pl.Float64),
            pl.Series("seconds", [each.seconds for each in outcomes.values()]),
        ]
    )
    table = table.sort(
        searched, descending=measure.better == HIGHER, nulls_last=True, maintain_order=True
    )
    if table[searched][0] is None:
        raise SurepickError(f"No setting has a {metric}. {measure.if_empty} Choose another metric.")
    for spec, outcome in outcomes.items():
        if outcome.failure:
            notice(f"{spec}: {outcome.failure}")
    for key in _without_effect(table, list(grid), searched):
        notice(f"{key} made no difference to {metric}, so its first value stands as the winner.")

    winner = table["model"][0]
    final = outcomes_of(
        trials.whole_recommender, {winner: models[winner]}, outer, questions, client
    )
    tested = [_value(measure, final[winner])] + [None] * (len(table) - 1)
    return table.insert_column(table.width - 1, pl.Series(f"test_{metric}", tested, pl.Float64))


def _metric(name: str) -> Metric:
    metrics = {key: each for key, each in all_metrics(_RISK).items() if each.better}
    if name not in metrics:
        raise SurepickError(
            f"Cannot tune for {name!r}.{did_you_mean(str(name), metrics)} "
            f"The metrics: {', '.join(metrics)}."
        )
    return metrics[name]


def _without_effect(table: pl.DataFrame, keys: list[str], score: str) -> list[str]:
    """The settings that were varied, and never moved the score."""

    def moves(key: str) -> bool:
        others = [pl.col(other) for other in keys if other != key] or [pl.lit(0)]
        return bool(table.select((pl.col(score).n_unique().over(others) > 1).any()).item())

    return [key for key in keys if table[key].n_unique() > 1 and not moves(key)]


def _value(metric: Metric, outcome: Outcome) -> float | None:
    return metric.value(totalled(outcome.sums))


def _proposed(model: Any, train: Ratings) -> Mapping[str, Iterable[Any]]:
    grid = model.grid(train.interactions()) if hasattr(model, "grid") else {}
    fixed = getattr(model, "settings", {}) if isinstance(model, BuiltIn) else {}
    free = {key: values for key, values in grid.items() if fixed.get(key) is None}
    if not free:
        why = "has all its settings fixed" if grid else "has no `grid` method"
        raise SurepickError(
            f"The model {name_of(model)} {why}, so there is nothing to search. "
            "Give a grid, as {setting: [values]}."
        )
    return free


def _points(grid: Any) -> list[dict[str, Any]]:
    if not isinstance(grid, Mapping) or not grid:
        raise SurepickError(f"A grid is {{setting: [values]}}, not {grid!r}.")
    columns = []
    for key, given in grid.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if not values:
            raise SurepickError(f"The grid needs a list of values for {key!r}, not {given!r}.")
        columns.append([each.item() if isinstance(each, np.generic) else each for each in values])
    return [dict(zip(grid, values, strict=True)) for values in product(*columns)]


def _spec(base: str, point: Mapping[str, Any]) -> str:
    name, _, written = base.partition(":")
    kept = [each for each in written.split(",") if each.partition("=")[0].strip() not in point]
    tried = [f"{key}={value}" for key, value in point.items() if value is not None]
    return f"{name}:{','.join(filter(None, kept + tried))}".rstrip(":")


def _setting(model: Any, key: str) -> Any:
    """As the model took it: a grid from the command line holds text."""
    value = getattr(model, "settings", {}).get(key, getattr(model, key, None))
    return value if value is None or isinstance(value, str | Real) else str(value)


def _with(blank: Any, point: Mapping[str, Any]) -> Any:
    """An outside model's settings are its attributes."""
    if isinstance(blank, BuiltIn) and hasattr(blank, "settings"):
        return registry.model(blank.name, **{**blank.settings, **point})
    model = registry.unfitted(blank)
    for key, value in point.items():
        if not hasattr(model, key):
            raise SurepickError(f"The model {name_of(model)} has no attribute {key!r} to set.")
        setattr(model, key, value)
    return model
