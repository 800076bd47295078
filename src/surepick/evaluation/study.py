"""Several models' outcomes on one split, and the tables that are made from them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from surepick.arrays import Array
from surepick.data.ratings import Ratings
from surepick.data.splits import Split
from surepick.evaluation import bootstrap
from surepick.evaluation.metrics import (
    NEITHER,
    OF_PREDICTIONS,
    Metric,
    Totals,
    all_metrics,
    measured,
    totalled,
)
from surepick.evaluation.trials import Outcome, Questions
from surepick.messages import notice

_DIFFERENCES = pl.Schema(
    dict.fromkeys(["model", "against", "metric"], pl.String)
    | dict.fromkeys(["difference", "low", "high"], pl.Float64)
)


@dataclass(frozen=True, eq=False)
class Study:
    rows: Ratings
    split: Split | None  # None for leave-one-out.
    questions: Questions
    risk: float | None
    outcomes: Mapping[str, Outcome]

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return OF_PREDICTIONS if self.split is None else all_metrics(self.risk)

    @cached_property
    def values(self) -> dict[str, dict[str, float | None]]:
        return {label: measured(self.metrics, totals) for label, totals in self._totals.items()}

    @cached_property
    def _totals(self) -> dict[str, Totals]:
        return {label: totalled(outcome.sums) for label, outcome in self.outcomes.items()}

    @cached_property
    def tested(self) -> Array:
        """How many test rows each user has."""
        users = self.rows.users if self.split is None else self.rows.users[self.split.fold_of >= 0]
        return np.bincount(users, minlength=len(self.rows.user_ids))

    @cached_property
    def activity(self) -> Array:
        """How many of each user's rows were learned from when one of the others was scored."""
        counts = np.bincount(self.rows.users, minlength=len(self.tested))
        folds = 1 if self.split is None else self.split.n_folds
        return counts - (np.minimum(counts, 1) if self.split is None else -(-self.tested // folds))

    @property
    def headline(self) -> str:
        """The metric that models are first judged by."""
        rated = any("squared" in outcome.sums for outcome in self.outcomes.values())
        return "rmse" if rated or self.split is None else "ndcg"

    @cached_property
    def resamples(self) -> dict[str, Totals]:
        sums = [outcome.sums for outcome in self.outcomes.values()]
        totals = bootstrap.resampled(sums, self.tested > 0, self.questions.seed)
        return dict(zip(self.outcomes, totals, strict=True))

    def estimate(self, label: str, metric: Metric) -> tuple[float | None, ...]:
        """A metric's value, and the ends of its interval."""
        value = metric.value(self._totals[label])
        low, high = bootstrap.interval(value, metric.of(self.resamples[label]), 0, metric.most)
        # No resample can show a miss if the sample has none, and that must not read as certainty.
        return (
            (value, None, None) if metric.better == NEITHER and low == high else (value, low, high)
        )

    def risk_ratings(self, label: str) -> int | None:
        """How many test ratings stand behind the realised risk."""
        rated = self.outcomes[label].sums.get(f"rated at {self.risk}")
        return None if rated is None else int(rated.sum())

    def table(self, intervals: bool = False) -> pl.DataFrame:
        rows = [self._row(label, intervals) for label in self.outcomes]
        kinds = dict.fromkeys(["model", "rank_by", "notes"], pl.String) | {"risk_ratings": pl.Int64}
        return pl.DataFrame(rows, {name: kinds.get(name, pl.Float64) for name in rows[0]})

    def differences(self) -> pl.DataFrame:
        """Each model less each one before it."""
        rows = [
            (label, against, name, *self.difference(label, against, name))
            for against, label in combinations(self.outcomes, 2)
            for name in self.metrics
        ]
        return pl.DataFrame(rows, _DIFFERENCES, orient="row")

    def difference(self, label: str, against: str, name: str) -> tuple[float | None, ...]:
        one, other = self.values[label][name], self.values[against][name]
        if one is None or other is None:
            return None, None, None
        metric = self.metrics[name]
        draws = metric.of(self.resamples[label]) - metric.of(self.resamples[against])
        return one - other, *bootstrap.interval(one - other, draws)

    def notes(self, intervals: bool) -> list[str]:
        """Each distinct note once, naming its models unless it holds for them all."""
        whose: dict[str, list[str]] = {}
        for label in self.outcomes:
            for note in self._notes(label, intervals):
                whose.setdefault(note, []).append(label)
        return [
            note if len(labels) == len(self.outcomes) else f"{', '.join(labels)}: {note}"
            for note, labels in whose.items()
        ]

    def announce(self, intervals: bool) -> None:
        for note in self.notes(intervals):
            notice(note)

    def _row(self, label: str, intervals: bool) -> dict[str, Any]:
        outcome = self.outcomes[label]
        row: dict[str, Any] = {"model": label}
        for name, value in self.values[label].items():
            row[name] = value
            if name == "realised_risk":
                row["risk_ratings"] = self.risk_ratings(label)
        ran = bool(outcome.sums)
        if self.split is not None:
            row |= {"rank_by": outcome.rank_by, "fit_seconds": outcome.fit_seconds if ran else None}
        if intervals:
            for name, metric in self.metrics.items():
                _, row[f"{name}_low"], row[f"{name}_high"] = self.estimate(label, metric)
        notes = " ".join(self._notes(label, intervals)) or None
        return row | {"seconds": outcome.seconds if ran else None, "notes": notes}

    def _notes(self, label: str, intervals: bool) -> Iterator[str]:
        outcome, values = self.outcomes[label], self.values[label]
        if outcome.failure:
            yield outcome.failure
            return
        empty: dict[str, list[str]] = {}
        for name, metric in self.metrics.items():
            if values[name] is None and metric.needs in outcome.sums:
                empty.setdefault(outcome.reasons.get(name, metric.if_empty), []).append(name)
        if "ratings" not in outcome.sums:
            yield self._why_no_errors()
        for reason, names in empty.items():
            yield f"No {', '.join(names)}: {reason[0].lower()}{reason[1:]}"
        if intervals and (
            vague := [
                name
                for name, metric in self.metrics.items()
                if values[name] is not None and self.estimate(label, metric)[1] is None
            ]
        ):
            yield f"No interval for {', '.join(vague)}: the test rows are too few or too alike."
        yield from outcome.notices

    def _why_no_errors(self) -> str:
        if self.rows.scale.span:
            return "The test table has no ratings, so only lists are scored."
        reason = "This is a viewing history, with no ratings that differ, so "
        if self.split is None:
            return reason + "there is no error to measure. The split random scores its lists."
        return reason + "only lists are scored."
