"""The promise on lists: at most a stated share of the listed items that get rated are disliked.

Lists admit an item only if its chance of being liked is above a floor. Trial lists are made at each
floor in `FLOORS`, and scored on ratings that nothing has learned from. The disliked share need not
fall as the floor rises, so floors are tested in a fixed sequence from strict to loose, stopping at
the first failure (learn then test). One person's ratings go together, so each bound counts them
as only as many independent ratings as their spread between people supports.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Indices, Mask, Singles

FLOORS = np.r_[0, 0.2, 0.3, 0.4, 0.45, np.linspace(0.5, 0.9875, 40)]
TESTED_LENGTH = 10
LONGEST_TRIAL = 20
_CERTAINTY = 0.9
_FEWEST_PEOPLE = 10
# About what real lists show over time. The last stretch is too short and thin to rule it out.
_LEAST_DRIFT = 1.25
_STANDARD_ERRORS = NormalDist().inv_cdf(_CERTAINTY)


class Tally(NamedTuple):
    """Listed items that were rated, as people × floors."""

    rated: Array
    disliked: Array
    claimed: Array  # The sum of their chances of being disliked.


class Terms(NamedTuple):
    """How to keep a promise. Either one is enough."""

    floor: float | None  # For lists like the trial's, which balance each other out.
    budget: float  # The chance of dislike that any other list may claim by itself.


@dataclass(frozen=True, eq=False)
class RiskControl:
    bounds: Floats  # By floor: the lowest risk that the test passes at, or inf.
    claims: Floats  # By floor: the risk that the rated items claimed.
    expected: Floats  # Lengths × floors: the risk that whole trial lists claim. May have no rows.
    drift: float  # See `drift_of`.

    @classmethod
    def of(cls, tally: Tally, expected: Floats, drift: float = 1.0) -> RiskControl:
        from scipy.special import betaincinv

        rated = np.maximum(tally.rated.sum(axis=0), 1)
        risks, claims = tally.disliked.sum(axis=0) / rated, tally.claimed.sum(axis=0) / rated
        people = np.count_nonzero(tally.rated, axis=0)
        between = ((tally.disliked - risks * tally.rated) ** 2).sum(axis=0)
        between *= people / np.maximum(people - 1, 1)
        independent = rated / np.maximum(between / np.maximum(rated * risks * (1 - risks), 1e-9), 1)

        def upper(share: Floats, count: Floats) -> Floats:
            bound = betaincinv(share * count + 1, np.maximum((1 - share) * count, 1e-9), _CERTAINTY)
            return np.where(people >= _FEWEST_PEOPLE, bound, np.inf)

        # The sequence starts where the claims promise the best bound; outcomes have no say.
        start = int(upper(claims, rated).argmin())
        bounds = np.full(len(FLOORS), np.inf)
        worst = np.maximum(upper(risks, independent), drift * claims)
        bounds[start::-1] = np.maximum.accumulate(worst[start::-1])
        return cls(bounds, claims, expected, drift)

    @property
    def lowest(self) -> float | None:
        """The lowest risk that can be promised, rounded up."""
        lowest = math.ceil(min(self.bounds.min(), 1) * 1000) / 1000
        return lowest if lowest < 1 else None

    def terms(self, risk: float, length: int) -> Terms | None:
        passed = np.flatnonzero(self.bounds <= risk)
        if len(passed) == 0:
            return None
        at = passed[0]
        slack = (risk - self.bounds[at]) / self.drift
        budget = float(self.claims[at] + slack)
        if length > len(self.expected):
            return Terms(None, budget)
        # Other lengths take the floor at which their lists claim no more than the tested ones.
        allowed = self.expected[TESTED_LENGTH - 1, at] + slack
        fitting = at + np.flatnonzero(self.expected[length - 1, at:] <= allowed)
        return Terms(FLOORS[fitting[0]] if len(fitting) else None, budget)


def drift_of(p_like: Singles, affinity: Singles, disliked: Mask, users: Indices) -> float:
    """How many times the claimed risk the future may bring, from ratings made after the fit.

    Trial lists catch too few of those to judge by, so those most like listed items stand in: the
    safest half of the third most likely to be picked. Data without times has none to give.
    """
    if len(users) == 0:
        return 1.0
    likeliest = np.argsort(-affinity, kind="stable")[: len(affinity) // 3]
    safest = likeliest[np.argsort(-p_like[likeliest], kind="stable")[: len(likeliest) // 2]]
    people = np.unique(users[safest], return_inverse=True)[1]
    real, claimed = np.bincount(people, disliked[safest]), np.bincount(people, 1 - p_like[safest])
    if len(real) < _FEWEST_PEOPLE:
        return _LEAST_DRIFT
    total = max(claimed.sum(), 1.0)
    ratio = real.sum() / total
    error = np.sqrt(((real - ratio * claimed) ** 2).sum()) / total
    return max(_LEAST_DRIFT, float(ratio + _STANDARD_ERRORS * error))
