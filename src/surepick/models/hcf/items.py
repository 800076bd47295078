"""Each item's mean rating, and its standing when a list has a tie."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surepick.arrays import Floats, Indices, Offsets, padded
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.data.scale import Scale
from surepick.kernels import kernel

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
    """An item with no ratings has the mean of all ratings."""

    scale: Scale
    totals: Offsets  # Per item: the sum of its ratings in ticks, their count, and its views.
    damping: int  # How many ratings at the overall mean join an item's own in its merit.

    @classmethod
    def of(cls, data: Interactions, damping: int) -> ItemRatings:
        totals = np.zeros((data.n_items, 3), np.int64)
        _add(data.by_user, data.seen, ticks_per_point(data.scale), 1, totals)
        return cls(data.scale, totals, damping)

    def updated(self, before: Interactions, after: Interactions, users: Indices) -> ItemRatings:
        if after.scale != self.scale:
            return self.of(after, self.damping)
        totals = padded(self.totals, after.n_items)
        for data, sign in ((before, -1), (after, 1)):
            rows = users[users < data.n_users]
            rated, seen = data.by_user.select(rows), data.seen.select(rows)
            _add(rated, seen, ticks_per_point(self.scale), sign, totals)
        return replace(self, totals=totals)

    @cached_property
    def mean_ticks(self) -> Offsets:
        return in_ticks(self._means(slice(None), 0), self.scale)

    @cached_property
    def merits(self) -> Floats:
        return self._means(slice(None), self.damping)

    @cached_property
    def standings(self) -> Indices:
        """Higher is better: by merit, then by ratings and views, then the lower index."""
        best_first = np.lexsort((-self.totals[:, _RATINGS] - self.totals[:, _VIEWS], -self.merits))
        standings = np.empty(len(best_first), np.int32)
        standings[best_first[::-1]] = np.arange(len(best_first))
        return standings

    def merits_without(self, items: Indices, values: Floats) -> Floats:
        """The merit of each item, had it never been given that rating."""
        return self._means(items, self.damping, in_ticks(values, self.scale), 1)

    def _means(
        self, items: Indices | slice, damping: int, less_sum: Offsets | int = 0, less_count: int = 0
    ) -> Floats:
        sums, counts = self.totals[:, _SUM], self.totals[:, _RATINGS]
        overall = in_ticks(np.array(self.scale.low + self.scale.span / 2), self.scale)
        if counts.sum() > less_count:
            overall = np.rint((sums.sum() - less_sum) / (counts.sum() - less_count))
        sums, counts = sums[items] - less_sum, counts[items] - less_count
        added = np.where(counts > 0, damping, 1)
        means: Floats = (sums + added * overall) / ((counts + added) * ticks_per_point(self.scale))
        return means


@kernel
def _add(rated: Rows, seen: Rows, ticks: float, sign: int, totals: Offsets) -> None:
    for user in range(len(rated.starts)):
        for at in range(rated.starts[user], rated.stops[user]):
            totals[rated.ids[at], _SUM] += sign * round(rated.values[at] * ticks)
            totals[rated.ids[at], _RATINGS] += sign
        for at in range(seen.starts[user], seen.stops[user]):
            totals[seen.ids[at], _VIEWS] += sign
