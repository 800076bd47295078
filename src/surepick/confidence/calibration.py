"""Everything that calibration learned, as one small object."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from surepick.arrays import Floats, Indices, Singles
from surepick.confidence.bins import Bins
from surepick.confidence.distribution import Evidence, Population
from surepick.confidence.feedback import Correction, Feedback
from surepick.confidence.intervals import Group, Scores, run_ends
from surepick.confidence.regression import BinRegression
from surepick.confidence.risk import RiskControl
from surepick.kernels import one_blas_thread


class Forecast(NamedTuple):
    predicted: Floats
    chances: Singles  # Pairs × bins.
    p_like: Singles
    groups: Indices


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
            before, chances = (
                chances,
                self.correction.chances(chances, evidence.affinity, self.bins),
            )
            predicted = predicted + self.bins.mean(chances - before)
            predicted = predicted.clip(self.bins.lows[0], self.bins.highs[-1])
        p_like = np.minimum(chances[:, self.bins.first_liked :].sum(axis=1), 1)
        return Forecast(predicted, chances, p_like, groups)

    def interval(
        self, chances: Singles, groups: Indices, coverage: float
    ) -> tuple[Floats, Floats, list[str]]:
        """Low and high ends, and the groups that got the whole scale for want of data."""
        limits, lacking = _thresholds(self.scores, self.correction, coverage)
        first, last = run_ends(chances, limits[groups])
        counts = np.bincount(groups, minlength=len(Group))
        unsupported = [Group(group).label for group in lacking if counts[group]]
        return self.bins.lows[first], self.bins.highs[last], unsupported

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
def _thresholds(
    scores: Scores, correction: Correction | None, coverage: float
) -> tuple[Floats, list[int]]:
    """Each group's λ, and the groups that have none."""
    limits = scores.thresholds(coverage)
    if correction:
        limits = correction.thresholds(coverage, limits)
    return limits, np.flatnonzero(limits[: Group.TIME_HIDDEN] == 0).tolist()
