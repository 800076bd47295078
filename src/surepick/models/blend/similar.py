"""The user's residuals on similar items: the part of their taste that is not linear in the factors.

A rated item's weight is ((1 + cosine) / 2)¹⁶, between the items' half-whitened vectors.
"""

import numpy as np

from surepick.arrays import Indices, Offsets, Singles
from surepick.kernels import vector_kernel
from surepick.models.blend.signals import SIMILAR, Source
from surepick.models.factor.lanes import (
    LANES,
    add_product,
    load,
    spread,
    store,
    times,
    total,
    zeros,
)
from surepick.models.factor.side import Side
from surepick.models.factor.solve import aligned, expected

MOST_COMPARED = 1024  # Of a longer history, this many evenly spaced ratings are read.
_TILE = 4 * LANES
_SHRINK = 1.0  # As if one identical item had no residual.


def whitening(items: Side) -> Singles:
    """Weak factors say more about which items are alike than their size suggests."""
    means = items.means[items.slots[items.counts[items.slots] > 0]]
    sizes = np.sqrt(np.square(means).sum(axis=0) / max(len(means), 1))
    return np.asarray((sizes + sizes.max() / 100 + 1e-9) ** -0.5, np.float32)


@vector_kernel
def similar_signals(
    source: Source, users: Indices, items: Indices, pairs: Offsets, out: Singles, parts: Singles
) -> None:
    """For rows `pairs`, which keep each user together. Reads the prediction from `out`.

    `parts`, of `MOST_COMPARED` values, is left with each rating's part in the last residual.
    """
    user_side, item_side, history, gauge = source.users, source.items, source.history, source.gauge
    width = len(source.axes)
    direction = aligned(width)
    # The history's directions, in tiles whose rows are columns of the vectors.
    tiles = aligned(MOST_COMPARED * width)
    weights, residuals = aligned(MOST_COMPARED), aligned(MOST_COMPARED)
    predictions = aligned(MOST_COMPARED)
    present, count, mass = -1, 0, np.float32(0)

    for pair in pairs:
        if users[pair] != present:
            present = users[pair]
            user, start = np.int64(user_side.slots[present]), history.starts[present]
            length = history.stops[present] - start
            count = min(length, MOST_COMPARED)
            for entry in range(count):
                at = start + (entry if count == length else entry * length // count)
                item = np.int64(item_side.slots[history.ids[at]])
                standard = expected(user_side.means, user, item_side.means, item)
                fitted = gauge.offset + gauge.stretch * standard
                predictions[entry], weights[entry] = fitted, item_side.weights[item]
                residuals[entry] = (history.values[at] - gauge.middle) / gauge.quarter - fitted
                _point(direction, item_side.means, item, source.axes)
                place = entry // _TILE * _TILE * width + entry % _TILE
                for column in range(width):
                    tiles[np.uint64(place + column * _TILE)] = direction[column]
            for entry in range(count, -(-count // _TILE) * _TILE):
                weights[entry] = residuals[entry] = predictions[entry] = 0
                place = entry // _TILE * _TILE * width + entry % _TILE
                for column in range(width):
                    tiles[np.uint64(place + column * _TILE)] = 0

        _point(direction, item_side.means, np.int64(item_side.slots[items[pair]]), source.axes)
        masses = residual = prediction = zeros()
        for first in range(0, count, _TILE):
            sum0 = sum1 = sum2 = sum3 = zeros()
            for column in range(width):
                along, at = spread(direction, column), first * width + column * _TILE
                sum0 = add_product(sum0, along, load(tiles, at))
                sum1 = add_product(sum1, along, load(tiles, at + LANES))
                sum2 = add_product(sum2, along, load(tiles, at + 2 * LANES))
                sum3 = add_product(sum3, along, load(tiles, at + 3 * LANES))
            at = first
            for cosine in (sum0, sum1, sum2, sum3):
                weight = add_product(0.5, 0.5, cosine)
                for _ in range(4):
                    weight = times(weight, weight)
                weight = times(weight, load(weights, at))
                part = times(weight, load(residuals, at))
                store(parts, at, part)
                masses, residual = (
                    add_product(masses, 1.0, weight),
                    add_product(residual, 1.0, part),
                )
                prediction = add_product(prediction, weight, load(predictions, at))
                at += LANES
        mass = total(masses)
        out[pair, SIMILAR] = total(residual) / (mass + _SHRINK)
        out[pair, SIMILAR + 1] = (total(prediction) - mass * out[pair, 0]) / (mass + _SHRINK)
    for entry in range(count):
        parts[entry] /= mass + _SHRINK


@vector_kernel
def _point(direction: Singles, means: Singles, slot: int, axes: Singles) -> None:
    """The item's whitened vector, at unit length."""
    width, squares = len(axes), zeros()
    for at in range(0, width, LANES):
        vector = times(load(means, slot * width + at), load(axes, at))
        squares = add_product(squares, vector, vector)
    scale = np.float32(1) / np.sqrt(total(squares) + np.float32(1e-12))
    for at in range(0, width, LANES):
        store(direction, at, times(scale, times(load(means, slot * width + at), load(axes, at))))
