"""Keeping the best few of many, inside kernels.

An entry is one integer: a float32's bits above the complement of an index. Entries therefore order
by value and then by lower index. `EMPTY` is below them all, and 0 below all but negative ones.
"""

from typing import Any

import numpy as np

from surepick.arrays import Indices, Offsets, Singles
from surepick.kernels import kernel

_INDEX_MASK = 2**31 - 1
EMPTY = -(2**63) + 1


@kernel
def entry(value: np.float32, index: np.int64) -> Any:
    bits = np.int64(np.float32(value).view(np.int32))
    ordered = bits ^ (bits >> 31 & _INDEX_MASK)  # A negative float's bits run backwards.
    return ordered << 32 | _INDEX_MASK - index


@kernel
def value_of(held: int) -> Any:
    """For a value that is not negative. That of `EMPTY` is 0."""
    return np.int32(held >> 32).view(np.float32)


@kernel
def replace_least(heap: Offsets, size: int, new: int) -> None:
    """In `heap[:size]`, drop the least entry, which comes first, for `new`."""
    at, child = 0, 1
    while child < size:
        if child + 1 < size:
            child += heap[child + 1] < heap[child]
        if heap[child] >= new:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = new


@kernel
def drain(heap: Offsets, indices: Indices, padding: np.int64) -> None:
    """Move the entries' indices out, best first, and leave the heap `EMPTY`."""
    for place in range(len(heap) - 1, -1, -1):
        indices[place] = padding if heap[0] == EMPTY else ~heap[0] & _INDEX_MASK
        replace_least(heap, place, heap[place])
        heap[place] = EMPTY


def unpacked(entries: Offsets) -> tuple[Singles, Indices]:
    """For values that are not negative."""
    values = (entries >> 32).astype(np.int32).view(np.float32)
    return values, (~entries & _INDEX_MASK).astype(np.int32)
