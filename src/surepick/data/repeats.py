"""Pairs that are given more than once."""

import numpy as np

from surepick.arrays import Floats, Indices, Mask, Offsets, for_kernel
from surepick.data.rows import positions_by
from surepick.kernels import kernel


def latest_of_pairs(users: Indices, items: Indices, times: Floats) -> Mask:
    """Keeps each pair once: its latest time, where NaN is the earliest, or else its last row."""
    kept = np.ones(len(users), np.bool_)
    if len(kept) > 1:
        holders = np.full(int(items.max()) + 1, -1, np.int32)
        items, times = for_kernel(items, np.int32), for_kernel(times, np.float64)
        _strike_earlier(*positions_by(users), items, times, holders, kept)
    return kept


@kernel
def _strike_earlier(
    order: Indices, stops: Offsets, items: Indices, times: Floats, holders: Indices, kept: Mask
) -> None:
    """An item's holder is a place in `order`. One before the user's `start` is someone else's."""
    start = 0
    for stop in stops:
        for place in range(start, stop):
            row = np.uint32(order[np.uint64(place)])
            item = np.uint32(items[row])
            if holders[item] >= start:
                held = np.uint32(order[holders[item]])
                if len(times) and not (times[row] >= times[held] or np.isnan(times[held])):
                    kept[row] = False
                    continue
                kept[held] = False
            holders[item] = place
        start = stop
