"""What a distribution over the scale is built from, whichever model gave the prediction."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surepick.arrays import Floats, Indices, Mask, Offsets, Singles
from surepick.confidence.bins import Bins
from surepick.confidence.intervals import FEW_RATINGS, RARE_BELOW, Group
from surepick.data.rows import Rows
from surepick.kernels import kernel, unchecked

# A row of habits: these summaries of someone's ratings, then how much they favour each bin.
COUNT, LOG_COUNT, NOVELTY, MEAN, LOG_SPREAD, LIKING, _SUMMARIES = range(7)
_PRIOR_RATINGS = 4.0

# Before any evidence: the overall shares of the bins, leaning towards the prediction.
PRIOR_WEIGHTS = np.array([0, -0.25, 0, 0, 1, 0, 0, 0, 0, 0])
_RIDGE = 60.0
_FEW_ROWS = 10_000  # At which the ridge is doubled.
_OWN_FEATURES = 22

_USUAL, _LATER, _FEW, _NEW_USER, _NEW_ITEM, _RARE_ITEM, _ = map(int, Group)


class Evidence(NamedTuple):
    """What is known about some pairs. `people` and `items` are rows of the two habit tables."""

    predicted: Floats
    signals: Singles
    affinity: Singles  # How likely the user is to pick the item at all.
    later: Mask
    people: Indices
    user_habits: Singles
    items: Indices
    item_habits: Singles


class Inputs(NamedTuple):
    terms: Singles
    features: Singles
    groups: Indices


@dataclass(frozen=True, eq=False)
class Population:
    """How everyone together uses the scale. Ratings are measured against its mean and spread."""

    bins: Bins
    shares: Floats

    @classmethod
    def of(cls, bins: Bins, values: Floats) -> Population:
        counts = np.bincount(bins.index(values), minlength=len(bins)) + 1.0
        return cls(bins, counts / counts.sum())

    @cached_property
    def mean(self) -> float:
        return float(self.shares @ self.bins.centres)

    @cached_property
    def spread(self) -> float:
        return math.sqrt(self.shares @ (self.bins.centres - self.mean) ** 2)

    @cached_property
    def _standard(self) -> Floats:
        return (self.bins.centres - self.mean) / self.spread

    def habits(self, ratings: Rows, rows: Indices) -> Singles:
        """The habits of these users or items, shrunk towards the population."""
        bins = self.bins
        return _habits(
            ratings.starts,
            ratings.stops,
            ratings.values,
            rows,
            bins.cuts,
            self._standard,
            self.shares,
            bins.first_liked,
        )

    def inputs(self, evidence: Evidence) -> Inputs:
        count = len(evidence.predicted)
        inputs = Inputs(
            np.empty((count, len(PRIOR_WEIGHTS), len(self.shares)), np.float32),
            np.empty((count, _OWN_FEATURES + evidence.signals.shape[1]), np.float32),
            np.empty(count, np.int32),
        )
        liked = self.bins.first_liked
        unchecked(_describe)(
            evidence, self.mean, self.spread, self._standard, self.shares, liked, inputs
        )
        return inputs


def ridge(n_rows: int) -> float:
    """A few rows come from fewer people still, and would teach the shape their quirks."""
    return _RIDGE * (1 + _FEW_ROWS / max(n_rows, 1))


@kernel
def _habits(
    starts: Offsets,
    stops: Offsets,
    ratings: Floats,
    rows: Indices,
    cuts: Floats,
    standard: Floats,
    shares: Floats,
    first_liked: int,
) -> Singles:
    counts = np.empty(len(shares))
    habits = np.empty((len(rows), _SUMMARIES + len(shares)), np.float32)
    for row in range(len(rows)):
        values = ratings[starts[rows[row]] : stops[rows[row]]]
        count = len(values)
        remaining = count
        for at in range(len(cuts)):
            above = 0
            for entry in range(count):
                above += values[entry] >= cuts[at]
            counts[at], remaining = remaining - above, above
        counts[-1] = remaining

        mean = square = liking = 0.0
        for at in range(len(shares)):
            share = (counts[at] + _PRIOR_RATINGS * shares[at]) / (count + _PRIOR_RATINGS)
            habits[row, _SUMMARIES + at] = math.log(share / shares[at])
            mean += share * standard[at]
            square += share * standard[at] ** 2
            liking += share * (at >= first_liked)
        habits[row, COUNT] = count
        habits[row, LOG_COUNT] = math.log1p(count)
        habits[row, NOVELTY] = 1 / math.sqrt(1 + count)
        habits[row, MEAN] = mean
        habits[row, LOG_SPREAD] = math.log(square - mean**2 + 1e-3) / 2
        habits[row, LIKING] = liking
    return habits


@kernel
def _describe(
    evidence: Evidence,
    mean: float,
    spread: float,
    standard: Floats,
    shares: Floats,
    first_liked: int,
    inputs: Inputs,
) -> None:
    terms, features, groups = inputs
    users, items, signals = evidence.user_habits, evidence.item_habits, evidence.signals
    n_bins = len(shares)
    log_shares = np.empty(n_bins)
    for at in range(n_bins):
        log_shares[at] = math.log(shares[at])
    for row in range(len(groups)):
        user, item, later = evidence.people[row], evidence.items[row], evidence.later[row]
        predicted, affinity = (evidence.predicted[row] - mean) / spread, evidence.affinity[row]
        for at in range(n_bins):
            miss = standard[at] - predicted
            terms[row, 0, at] = miss
            terms[row, 1, at] = miss * miss
            terms[row, 2, at] = abs(miss)
            terms[row, 3, at] = miss * abs(miss)
            terms[row, 4, at] = log_shares[at]
            terms[row, 5, at] = users[user, _SUMMARIES + at]
            terms[row, 6, at] = items[item, _SUMMARIES + at]
            terms[row, 7, at] = at >= first_liked
            terms[row, 8, at] = at == 0
            terms[row, 9, at] = at == n_bins - 1

        features[row, 0] = 1
        features[row, 1] = predicted
        features[row, 2] = predicted * predicted
        features[row, 3] = affinity
        features[row, 4] = affinity * affinity
        features[row, 5] = affinity * predicted
        features[row, 6] = later
        features[row, 7] = users[user, COUNT] == 0
        features[row, 8] = items[item, COUNT] == 0
        features[row, 9] = predicted * users[user, LOG_SPREAD]
        features[row, 10] = later * users[user, NOVELTY]
        features[row, 11] = later * items[item, NOVELTY]
        for at in range(LOG_COUNT, _SUMMARIES):
            features[row, 11 + at] = users[user, at]
            features[row, 16 + at] = items[item, at]
        for at in range(signals.shape[1]):
            features[row, _OWN_FEATURES + at] = signals[row, at]

        if users[user, COUNT] == 0:
            groups[row] = _NEW_USER
        elif items[item, COUNT] == 0:
            groups[row] = _NEW_ITEM
        elif users[user, COUNT] < FEW_RATINGS:
            groups[row] = _FEW
        elif later:
            groups[row] = _LATER
        else:
            groups[row] = _RARE_ITEM if items[item, COUNT] < RARE_BELOW else _USUAL
