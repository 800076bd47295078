"""The order of every item for a block of profiles."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from surepick.arrays import Indices, Offsets, Singles
from surepick.data.ids import UNKNOWN
from surepick.data.rows import Rows
from surepick.kernels import kernel
from surepick.models.hcf.items import ItemRatings, in_ticks
from surepick.models.hcf.profiles import Profiles

# Positive floats sort as their bits do. Counting in bits gives a billion distinct places in a
# float32, where counting in whole numbers gives 16 million: too few for levels × items.
_FIRST_PLACE = int(np.float32(1).view(np.int32))
_PLACES = int(np.float32(np.inf).view(np.int32)) - _FIRST_PLACE
UNLISTED = -1


class Grades(NamedTuple):
    """Tables by (similarity, dissimilarity). Larger inputs read the last row or column."""

    levels: Offsets  # A higher one is listed first, and `UNLISTED` never.
    ticks: Offsets  # The rating.
    symmetric: bool  # Whether a profile's unmatched tags add to the dissimilarity.


class TagIndex:
    """What follows from the tags alone, worked out when first needed."""

    def __init__(self, tags: Rows, names: tuple[str, ...]) -> None:
        self._tags, self._names = tags, names

    @cached_property
    def items_by_tag(self) -> Rows:
        return self._tags.transposed(len(self._names))

    @cached_property
    def alphabet(self) -> Offsets:
        return np.argsort(sorted(range(len(self._names)), key=self._names.__getitem__))


def list_order(
    profiles: Profiles,
    limits: Offsets,
    grades: Grades,
    tags: Rows,
    items_by_tag: Rows,
    items: ItemRatings,
) -> Singles:
    """Profiles × items: by level, then standing.

    A candidate shares a tag with the profile, and has a mean within the limit of its rating. For an
    empty profile every item is a candidate, and its merit is its rating.
    """
    standings = items.standings
    stride = min(len(standings), _PLACES // max(1, int(grades.levels.max()) + 1))
    if stride < len(standings):  # Thousands of levels in a huge catalogue: neighbours then tie.
        standings = (standings.astype(np.int64) * stride // len(standings)).astype(np.int32)
    order = np.full((len(limits), len(standings)), -np.inf, np.float32)
    places, shared = order.view(np.int32), np.zeros(len(standings), np.int32)
    means = items.mean_ticks
    _place(profiles, limits, grades, tags, items_by_tag, means, standings, stride, shared, places)
    if not profiles.sizes.all():
        empty = profiles.sizes == 0
        within = np.abs(means - in_ticks(items.merits, items.scale)) <= limits[empty, None]
        order[empty] = np.where(within, (_FIRST_PLACE + standings).view(np.float32), -np.inf)
        order[:, UNKNOWN] = -np.inf
    return order


@kernel
def _place(
    profiles: Profiles,
    limits: Offsets,
    grades: Grades,
    tags: Rows,
    by_tag: Rows,
    means: Offsets,
    standings: Indices,
    stride: int,
    shared: Indices,
    places: Indices,
) -> None:
    last_row, last_column = grades.levels.shape[0] - 1, grades.levels.shape[1] - 1
    for user in range(len(limits)):
        profile = profiles.tags[user][: profiles.sizes[user]]
        for tag in profile:
            for item in by_tag.ids[by_tag.starts[tag] : by_tag.stops[tag]]:
                shared[item] += 1
        for tag in profile:
            for item in by_tag.ids[by_tag.starts[tag] : by_tag.stops[tag]]:
                similarity = shared[item]
                if similarity == 0:  # Placed under an earlier tag.
                    continue
                shared[item] = 0
                dissimilarity = tags.stops[item] - tags.starts[item] - similarity
                if grades.symmetric:
                    dissimilarity += len(profile) - similarity
                cell = min(similarity, last_row), min(dissimilarity, last_column)
                level = grades.levels[cell]
                if level != UNLISTED and abs(means[item] - grades.ticks[cell]) <= limits[user]:
                    places[user, item] = _FIRST_PLACE + level * stride + standings[item]
