"""Everything that calibration learned, as one small object."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from surepick.arrays import Floats, Indices, Offsets, Singles
from surepick.confidence.bins import Bins
from surepick.confidence.distribution import Evidence, Population
from surepick.confidence.feedback import Correction, Feedback
from surepick.confidence.intervals import Scores, run_ends
from surepick.confidence.regression import BinRegression
from surepick.confidence.risk import RiskControl
from surepick.kernels import kernel, one_blas_thread

FIGURES = "predicted", "low", "high", "p_like"


class Forecast(NamedTuple):
    predicted: Floats
    chances: Singles  # Pairs × bins.
    p_like: Singles
    groups: Indices


class Figures(NamedTuple):
    """What a user is told of some pairs."""

    values: Floats  # Pairs × `FIGURES`.
    wanting: Indices  # 0, or 1 + the group of a pair that gets the whole scale for want of data.


@dataclass(frozen=True, eq=False)
class Calibration:
    population: Population
    shape: BinRegression
    scores: Scores
    trial_risk: RiskControl | None = None
    feedback: Feedback | None = None
    correction: Correction | None = None

    @property
    def bins(self) -> Bins:
        return self.population.bins

    @property
    def risk(self) -> RiskControl | None:
        return (self.correction and self.correction.risk) or self.trial_risk

    def forecast(self, evidence: Evidence) -> Forecast:
        terms, features, groups = self.population.inputs(evidence)
        predicted, chances = evidence.predicted, self.shape.probabilities(terms, features)
        if self.correction:
            before = chances
            chances = self.correction.chances(before, evidence.affinity, self.bins)
            predicted = predicted + self.bins.mean(chances - before)
            predicted = predicted.clip(self.bins.lows[0], self.bins.highs[-1])
        return Forecast(predicted, chances, _liked(chances, self.bins.first_liked), groups)

    def figures(self, forecast: Forecast, rows: Offsets, coverage: float) -> Figures:
        limits, bins = _thresholds(self.scores, self.correction, coverage), self.bins
        return Figures(*_figures(*forecast, rows, limits, bins.lows, bins.highs))

    def with_feedback(self, feedback: Feedback | None) -> Calibration:
        with one_blas_thread():
            correction = None if feedback is None else Correction.of(feedback, self.bins)
        return replace(self, feedback=feedback, correction=correction)

    def feedback_on(self, evidence: Evidence, users: Indices, values: Floats) -> Feedback:
        _, chances, _, groups = replace(self, correction=None).forecast(evidence)
        truth = self.bins.index(values)
        return Feedback(users, evidence.items, truth, chances, evidence.affinity, groups)

    def state(self) -> dict[str, Any]:
        correction = self.correction
        return {
            "shares": self.population.shares,
            "shape": asdict(self.shape),
            "scores": asdict(self.scores),
            "risk": self.trial_risk and asdict(self.trial_risk),
            "feedback": self.feedback and self.feedback._asdict(),
            "correction": correction and asdict(correction),
        }

    @classmethod
    def restore(cls, state: dict[str, Any], bins: Bins) -> Calibration:
        correction = state["correction"]
        return cls(
            Population(bins, state["shares"]),
            BinRegression(**state["shape"]),
            Scores(**state["scores"]),
            state["risk"] and RiskControl(**state["risk"]),
            state["feedback"] and Feedback(**state["feedback"]),
            correction
            and Correction(
                BinRegression(**correction["tilt"]),
                Scores(**correction["scores"]),
                correction["risk"] and RiskControl(**correction["risk"]),
            ),
        )


@lru_cache(maxsize=8)
def _thresholds(scores: Scores, correction: Correction | None, coverage: float) -> Floats:
    """Each group's λ."""
    limits = scores.thresholds(coverage)
    return correction.thresholds(coverage, limits) if correction else limits


@kernel
def _liked(chances: Singles, first_liked: int) -> Singles:
    p_like = np.empty(len(chances), np.float32)
    for row in range(len(chances)):
        total = np.float32(0)
        for at in range(first_liked, chances.shape[1]):
            total += chances[row, at]
        p_like[row] = min(total, np.float32(1))
    return p_like


@kernel
def _figures(
    predicted: Floats,
    chances: Singles,
    p_like: Singles,
    groups: Indices,
    rows: Offsets,
    limits: Floats,
    lows: Floats,
    highs: Floats,
) -> tuple[Floats, Indices]:
    values, wanting = np.empty((len(rows), len(FIGURES))), np.empty(len(rows), np.int32)
    own_limits = np.empty(len(rows))
    for place, row in enumerate(rows):
        own_limits[place] = limits[groups[row]]
        wanting[place] = 0 if own_limits[place] else 1 + groups[row]
    first, last = run_ends(chances, rows, own_limits)
    for place, row in enumerate(rows):
        values[place, 0], values[place, 3] = predicted[row], p_like[row]
        values[place, 1], values[place, 2] = lows[first[place]], highs[last[place]]
    return values, wanting
