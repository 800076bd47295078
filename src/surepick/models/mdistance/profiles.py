"""Profiles: what describes an item (or a user), laid out so that distance is a plain L1 norm.

The columns are the mean above the bottom of the scale, α × the variance and, where asked for, the
four quartile means times a quarter of their weight. No ratings give a mean of NaN.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from surepick.arrays import Array, Floats, Indices
from surepick.data.rows import ABSENT
from surepick.kernels import kernel
from surepick.models.mdistance.settings import Rule

_QUARTERS = np.arange(5) / 4


class Tally:
    """Enough of each group's ratings to give its profile, with or without any one of them."""

    def __init__(self, groups: Indices, values: Floats, n_groups: int, rule: Rule) -> None:
        self._rule = rule
        self._moments = np.zeros((n_groups, 3))
        _add_moments(groups, values, rule.low, self._moments)
        if rule.quartiles:
            self._counts = self._moments[:, :1]
            self._starts = np.cumsum(self._counts)[:, None] - self._counts
            self._ranked = np.append(values[np.lexsort((values, groups))] - rule.low, 0)
            self._running = np.cumsum(self._ranked) - self._ranked

    def profiles(self) -> Floats:
        groups = np.arange(len(self._moments), dtype=np.int32)
        profiles = self._means_and_variances(groups, ABSENT)
        if self._rule.quartiles:
            sums = self._lowest(groups, self._counts * _QUARTERS)
            profiles[:, 2:] = self._quartile_means(sums, self._counts)
        return profiles

    def profiles_without(self, groups: Indices, values: Floats) -> Floats:
        """For each rating, the profile of its group's other ratings."""
        profiles = self._means_and_variances(groups, values)
        if self._rule.quartiles:
            counts = self._counts[groups] - 1
            cuts = counts * _QUARTERS
            # The first sum is right below the rating's place and the second above it, and the
            # right one is always the larger.
            skipping = self._lowest(groups, cuts + 1) - (values[:, None] - self._rule.low)
            sums = np.maximum(self._lowest(groups, cuts), skipping)
            profiles[:, 2:] = self._quartile_means(sums, counts)
        return profiles

    def _means_and_variances(self, groups: Indices, withheld: Floats) -> Floats:
        profiles = np.empty((len(groups), 6 if self._rule.quartiles else 2))
        _describe(self._moments, groups, withheld, self._rule.low, self._rule.alpha, profiles)
        return profiles

    def _lowest(self, groups: Indices, how_many: Floats) -> Floats:
        """The sum of a group's lowest ratings. A rating that a cut runs through counts in part."""
        starts = self._starts[groups].astype(np.int64)
        whole = starts + how_many.astype(np.int64)
        sums: Floats = self._running[whole] - self._running[starts]
        sums += how_many % 1 * self._ranked[whole]
        return sums

    def _quartile_means(self, sums: Floats, counts: Floats) -> Floats:
        return self._rule.quartiles * np.diff(sums) / np.maximum(counts, 1)


def fill_blanks(profiles: Floats, mean_for: Callable[[Array], Floats | float], rule: Rule) -> None:
    """Give each profile that has no ratings that of one rating, `mean_for(their positions)`."""
    blank = np.isnan(profiles[:, 0]).nonzero()[0]
    if len(blank):
        shares = np.array([1, 0, *[rule.quartiles / 4] * (profiles.shape[1] - 2)])
        profiles[blank] = np.outer(mean_for(blank) - rule.low, shares)


@kernel
def _add_moments(groups: Indices, values: Floats, low: float, moments: Floats) -> None:
    for entry in range(len(groups)):
        group, value = np.uint32(groups[entry]), values[entry] - low
        moments[group, 0] += 1
        moments[group, 1] += value
        moments[group, 2] += value * value


@kernel
def _describe(
    moments: Floats, groups: Indices, withheld: Floats, low: float, alpha: float, profiles: Floats
) -> None:
    for entry in range(len(groups)):
        group = np.uint32(groups[entry])
        count, total, squares = moments[group, 0], moments[group, 1], moments[group, 2]
        if len(withheld):
            value = withheld[entry] - low
            count, total, squares = count - 1, total - value, squares - value * value
        mean = total / count if count else np.nan
        varies = alpha > 0 and count > 1
        profiles[entry, 0] = mean
        profiles[entry, 1] = alpha * (squares - total * mean) / (count - 1) if varies else 0.0
