"""Each item's mean rating, and its standing when a list has a tie."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surepick.arrays import Array, Floats, Indices, Offsets, padded
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.data.scale import Scale
from surepick.kernels import kernel

PRIOR_RATINGS = 5  # In a standing, so that one lone top mark does not head every list.
_SUM, _RATINGS, _VIEWS = range(3)


def ticks_per_point(scale: Scale) -> float:
    """Ratings are added and compared as whole ticks, at most a billion from zero.

    Sums are then exact in any order, so ties stay ties and an update leaves no residue.
    """
    return 10.0 ** (9 - math.ceil(math.log10(max(abs(scale.low), abs(scale.high)) or 1)))


def in_ticks(values: Floats, scale: Scale) -> Offsets:
    ticks: Offsets = np.rint(values * ticks_per_point(scale)).astype(np.int64)
    return ticks


@dataclass(frozen=True, eq=False)
class ItemRatings:
    scale: Scale
    totals: Offsets  # Per item: the sum of its ratings in ticks, their count, and its views.

    @classmethod
    def of(cls, data: Interactions) -> ItemRatings:
        totals = np.zeros((data.n_items, 3), np.int64)
        _add(data.by_user, data.seen, ticks_per_point(data.scale), 1, totals)
        return cls(data.scale, totals)

    def updated(self, before: Interactions, after: Interactions, users: Indices) -> ItemRatings:
        totals = padded(self.totals, after.n_items)
        for data, sign in ((before, -1), (after, 1)):
            rows = users[users < data.n_users]
            rated, seen = data.by_user.select(rows), data.seen.select(rows)
            _add(rated, seen, ticks_per_point(self.scale), sign, totals)
        return ItemRatings(self.scale, totals)

    @cached_property
    def means(self) -> Floats:
        """An item with no ratings has the mean of all ratings."""
        return self._means(self.totals[:, _SUM], self.totals[:, _RATINGS], self._overall())

    @cached_property
    def mean_ticks(self) -> Offsets:
        return in_ticks(self.means, self.scale)

    @cached_property
    def standings(self) -> Indices:
        """Higher is better: by damped mean, then by ratings and views, then the lower index."""
        sums, counts, views = self.totals.T
        overall = np.rint(self._overall() * ticks_per_point(self.scale))
        above_overall = (sums - counts * overall) / (counts + PRIOR_RATINGS)
        best_first = np.lexsort((-(counts + views), -above_overall))
        standings = np.empty(len(best_first), np.int32)
        standings[best_first[::-1]] = np.arange(len(best_first))
        return standings

    def means_without(self, items: Indices, values: Floats) -> Floats:
        """The mean of each item, had it never been given that rating."""
        ticks = in_ticks(values, self.scale)
        sums, counts = self.totals[items, _SUM] - ticks, self.totals[items, _RATINGS] - 1
        return self._means(sums, counts, self._overall(ticks, 1))

    def _overall(self, less_ticks: Offsets | int = 0, less_ratings: int = 0) -> Floats:
        total, count, _ = self.totals.sum(axis=0)
        middle = np.array(self.scale.low + self.scale.span / 2)
        return self._means(total - less_ticks, count - less_ratings, middle)

    def _means(self, sums: Array, counts: Array, fallback: Floats) -> Floats:
        means = sums / (np.maximum(counts, 1) * ticks_per_point(self.scale))
        return np.where(counts > 0, means, fallback)


@kernel
def _add(rated: Rows, seen: Rows, ticks: float, sign: int, totals: Offsets) -> None:
    for user in range(len(rated.starts)):
        for at in range(rated.starts[user], rated.stops[user]):
            totals[rated.ids[at], _SUM] += sign * round(rated.values[at] * ticks)
            totals[rated.ids[at], _RATINGS] += sign
        for at in range(seen.starts[user], seen.stops[user]):
            totals[seen.ids[at], _VIEWS] += sign
