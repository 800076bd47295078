"""The user's residuals on similar items: the part of their taste that is not linear in the factors.

A rated item's weight is ((1 + cosine) / 2)¹⁶, between the items' half-whitened vectors. Only
the bias and the leading factors are compared: one run of lanes, which stays in registers.
"""

from typing import Any

import numpy as np

from surepick.arrays import Indices, Offsets, Singles
from surepick.kernels import vector_kernel
from surepick.lanes import (
    LANES,
    add_product,
    load,
    spread,
    store,
    times,
    total,
    transpose,
    zeros,
)
from surepick.models.blend.signals import SIMILAR, Source, factor_signals
from surepick.models.factor.side import Side
from surepick.models.factor.solve import aligned, expected

MOST_COMPARED = 1024  # Of a longer history, this many evenly spaced ratings are read.
_SHRINK = 1.0  # As if one identical item had no residual.


def whitening(items: Side) -> Singles:
    """Weak factors say more about which items are alike than their size suggests."""
    means = items.means[items.slots[items.counts[items.slots] > 0], :LANES]
    sizes = np.sqrt(np.square(means).sum(axis=0) / max(len(means), 1))
    return np.asarray((sizes + sizes.max() / 100 + 1e-9) ** -0.5, np.float32)


@vector_kernel
def untimed_signals(
    source: Source, users: Indices, items: Indices, pairs: Offsets, out: Singles, parts: Singles
) -> None:
    """The factors' signals and then these, for rows `pairs`, which keep each user together.

    `parts` is empty, or has `MOST_COMPARED` places for each rating's part in the last residual.
    """
    factor_signals(source, users, items, pairs, out)
    means, slots, room = source.items.means, source.items.slots, np.int64(MOST_COMPARED)
    directions, tiles = aligned(LANES * LANES), aligned(MOST_COMPARED * LANES)
    weights, residuals = aligned(room), aligned(room)
    predictions = aligned(room)
    present, count, mass = -1, 0, np.float32(0)

    for pair in pairs:
        if users[pair] != present:
            present = users[pair]
            count = _read(source, present, directions, tiles, weights, residuals, predictions)
        vector = load(means, slots[items[pair]] * means.shape[1])
        store(directions, 0, times(0.5, _direction(vector, source.axes)))
        masses = residual = prediction = zeros()
        for first in range(0, count, LANES):
            even = odd = zeros()  # Two sums, so that each addition waits half as long.
            for column in range(0, LANES, 2):
                at = (first + column) * LANES
                even = add_product(even, spread(directions, column), load(tiles, at))
                odd = add_product(odd, spread(directions, column + 1), load(tiles, at + LANES))
            weight = add_product(even, 1.0, add_product(0.5, 1.0, odd))
            for _ in range(4):
                weight = times(weight, weight)
            weight = times(weight, load(weights, first))
            masses = add_product(masses, 1.0, weight)
            residual = add_product(residual, weight, load(residuals, first))
            prediction = add_product(prediction, weight, load(predictions, first))
            if len(parts):
                store(parts, first, times(weight, load(residuals, first)))
        mass = total(masses)
        out[pair, SIMILAR] = total(residual) / (mass + _SHRINK)
        out[pair, SIMILAR + 1] = (total(prediction) - mass * out[pair, 0]) / (mass + _SHRINK)
    for entry in range(min(count, len(parts))):
        parts[entry] /= mass + _SHRINK


@vector_kernel
def _read(
    source: Source,
    person: int,
    directions: Singles,
    tiles: Singles,
    weights: Singles,
    residuals: Singles,
    predictions: Singles,
) -> int:
    """Lay out a history, padded to whole lanes. A tile has sixteen directions as its columns."""
    user_side, item_side, history, gauge = source.users, source.items, source.history, source.gauge
    user, width = np.int64(user_side.slots[person]), item_side.means.shape[1]
    start, length = history.starts[person], history.stops[person] - history.starts[person]
    count = min(length, MOST_COMPARED)
    for first in range(0, count, LANES):
        for lane in range(LANES):
            entry = np.uint64(first + lane)  # Unsigned, to skip the test for wrapping.
            if first + lane >= count:
                weights[entry] = residuals[entry] = predictions[entry] = 0
                store(directions, lane * LANES, zeros())
                continue
            place = first + lane if count == length else (first + lane) * length // count
            at = np.uint64(start + place)
            item = np.int64(np.uint32(item_side.slots[np.uint32(history.ids[at])]))
            standard = expected(user_side.means, user, item_side.means, item)
            predictions[entry] = fitted = gauge.offset + gauge.stretch * standard
            weights[entry] = item_side.weights[item]
            residuals[entry] = (history.values[at] - gauge.middle) / gauge.quarter - fitted
            vector = load(item_side.means, item * width)
            store(directions, lane * LANES, _direction(vector, source.axes))
        transpose(directions, tiles, first * LANES)
    return int(count)


@vector_kernel
def _direction(vector: Any, axes: Singles) -> Any:
    """Whitened, and at unit length."""
    vector = times(vector, load(axes, 0))
    return times(np.float32(1) / np.sqrt(total(times(vector, vector)) + np.float32(1e-12)), vector)
