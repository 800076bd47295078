"""Conformal intervals from a distribution over bins.

An interval is the run of bins around the mode that maximises probability − λ × width. These runs
are nested in λ, so each bin has a level: the largest λ at which it is inside. The level of the true
rating is the conformal score, and λ is a quantile of the scores of the query's own group.

One λ for all would be narrowest, but at the cost of the hardest queries. So a row's λ is scaled
by how peaked its distribution is, the root of its summed squares.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from surepick.arrays import Floats, Indices, Offsets, Singles
from surepick.kernels import kernel

FEW_RATINGS = 10  # For a user.
RARE_BELOW = 32  # Ratings of an item.


class Group(IntEnum):
    """Queries that are calibrated apart, because they are not equally hard."""

    USUAL = 0
    LATER = 1  # Than every rating that the model was fitted on.
    FEW_RATINGS = 2
    NEW_USER = 3
    NEW_ITEM = 4
    RARE_ITEM = 5  # Counts among the usual too.
    TIME_HIDDEN = 6  # Past ratings asked about as if they were later. No query falls here.

    @property
    def label(self) -> str:
        return (
            "known users and items",
            "queries about the future",
            f"users with under {FEW_RATINGS} ratings",
            "new users",
            "new items",
            f"items with under {RARE_BELOW} ratings",
            "queries without a time",
        )[self]


# By group. New users differ most, since nothing is known of them.
_STANDARD_ERRORS = np.array([0, 1, 1, 2, 1, 0, 0])


@dataclass(frozen=True, eq=False)
class Scores:
    """Each group's conformal scores, ascending."""

    by_group: list[Singles]
    people: list[int]  # Behind each group's scores.

    @classmethod
    def of(cls, chances: Singles, truth: Indices, groups: Indices, users: Indices) -> Scores:
        scores = levels(chances)[np.arange(len(truth)), truth]
        members = [groups == group for group in Group]
        members[Group.USUAL] |= members[Group.RARE_ITEM]
        people = [len(np.unique(users[rows])) for rows in members]
        return cls([np.sort(scores[rows]) for rows in members], people)

    def thresholds(self, coverage: float) -> Floats:
        """λ for each group. It is 0, the whole scale, where the scores are too few to say."""
        # Newcomers and the future bring other people than those scored, and people differ about
        # as much in their miss rate as that rate is large. Allow for that standard error.
        caution = _STANDARD_ERRORS * np.maximum(self.people, 1) ** -0.5
        aims = coverage + (1 - coverage) * np.minimum(caution, 1)
        limits = np.array(list(map(threshold, self.by_group, aims)))
        limits[Group.RARE_ITEM] = min(limits[Group.RARE_ITEM] or np.inf, limits[Group.USUAL])
        # The last stretch of time holds few people, so it may look easy by luck. If it holds too
        # few to say, the hardest of the other groups stands in.
        if limits[Group.TIME_HIDDEN]:
            later = limits[Group.LATER] or limits[limits > 0].min()
            limits[Group.LATER] = min(later, limits[Group.TIME_HIDDEN])
        return limits


def threshold(ascending: Singles, coverage: float) -> float:
    misses = math.floor((1 - coverage) * (len(ascending) + 1) + 1e-9)
    return float(ascending[min(misses, len(ascending)) - 1]) if misses and len(ascending) else 0.0


def levels(chances: Singles) -> Singles:
    return _levels(chances, np.arange(len(chances)))


@kernel
def run_ends(chances: Singles, rows: Offsets, limits: Floats) -> tuple[Offsets, Offsets]:
    """The first and last bin of the interval of each of `rows`, given the λ of each."""
    levels = _levels(chances, rows)
    first, last = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    for row in range(len(rows)):
        last[row] = chances.shape[1] - 1
        while first[row] < last[row] and levels[row, first[row]] < limits[row]:
            first[row] += 1
        while first[row] < last[row] and levels[row, last[row]] < limits[row]:
            last[row] -= 1
    return first, last


@kernel
def _levels(chances: Singles, rows: Offsets) -> Singles:
    """Going out from the mode, a dip is pooled with the rise behind it, and shares its level."""
    n_bins = chances.shape[1]
    masses, sizes = np.empty(n_bins), np.empty(n_bins, np.int64)
    levels = np.empty((len(rows), n_bins), np.float32)
    for place, row in enumerate(rows):
        mode, squares = 0, 0.0
        for at in range(n_bins):
            squares += chances[row, at] ** 2
            if chances[row, at] > chances[row, mode]:
                mode = at
        levels[place, mode] = 1
        peak = math.sqrt(squares)
        for direction in (-1, 1):
            pools, at = 0, mode + direction
            while 0 <= at < n_bins:
                mass, size = float(chances[row, at]), 1
                while pools and masses[pools - 1] * size < mass * sizes[pools - 1]:
                    pools -= 1
                    mass, size = mass + masses[pools], size + sizes[pools]
                masses[pools], sizes[pools] = mass, size
                pools, at = pools + 1, at + direction
            at = mode
            for pool in range(pools):
                for _ in range(sizes[pool]):
                    at += direction
                    levels[place, at] = masses[pool] / sizes[pool] / peak
    return levels
