"""The posterior of each row's vector, given the other side: one small ridge regression a row."""

import numpy as np

from surepick.arrays import Floats, Indices, Singles
from surepick.data.rows import Rows
from surepick.kernels import kernel, vector_kernel
from surepick.lanes import (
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

_CHUNK = 64  # Ratings gathered at a time, to stay in the first-level cache.
# Variational Bayes counts the other side's variances in full, and so prunes weak factors that
# would have helped. Only the estimate of the noise counts more than this share.
DOUBT = 0.65
# A row's noise is judged as if it had this many more ratings with the usual noise.
_STEADINESS = 40.0


@vector_kernel
def solve_rows(
    rows: Rows,
    start: int,
    stop: int,
    other: Side,
    centre: float,
    unit: float,
    noise: float,
    prior_means: Singles,
    prior_variances: Singles,
    own: Side,
    misfits: Singles,
) -> None:
    """Write all but the influences of `own`, whose slots are its rows.

    A rating's variance is `noise` over the other side's weight. `misfits` gets each row's
    expected sum of weighted squared errors.
    """
    width, size = own.means.shape[1], len(prior_variances)
    plain, weighted = aligned(_CHUNK * width), aligned(_CHUNK * width)
    matrix, moments, doubts = aligned(width * width), aligned(width), aligned(width)
    pulls, spare, ridges = aligned(width), aligned(width), aligned(width)
    weights, targets, places = (
        aligned(np.int64(_CHUNK)),
        aligned(np.int64(_CHUNK)),
        np.empty(_CHUNK, np.int32),
    )
    for column in range(size):
        ridges[column] = noise / prior_variances[column]

    for row in range(start, stop):
        for at in range(0, width * width, LANES):
            store(matrix, at, zeros())
        for at in range(0, width, LANES):
            store(moments, at, zeros())
            store(doubts, at, zeros())
        squares = target_sum = rating_sum = 0.0
        for first in range(rows.starts[row], rows.stops[row], _CHUNK):
            count = min(_CHUNK, rows.stops[row] - first)
            ids, values = rows.ids[first:], rows.values[first:]
            for entry in range(count):
                slot = other.slots[np.uint32(ids[entry])]
                rating = (values[entry] - centre) / unit
                target = rating - other.means[np.uint32(slot), 0]
                weight = other.weights[np.uint32(slot)]
                places[entry], weights[entry], targets[entry] = slot, weight, target
                squares += weight * target * target
                target_sum += weight * target
                rating_sum += rating
            _gather(other, places, weights, targets, count, plain, weighted, moments, doubts)
            _add_products(matrix, width, size, weighted, plain, count)
        # The other side's bias is part of the target, and a constant 1 takes its place.
        squares += doubts[0]
        moments[0], doubts[0] = target_sum, 0

        for column in range(size):
            matrix[column * width + column] += DOUBT * doubts[column] + ridges[column]
            pulls[column] = moments[column] + ridges[column] * prior_means[row, column]
        _invert(matrix, width, size, spare)
        for at in range(0, width, LANES):
            mean = zeros()
            for column in range(size):
                mean = add_product(mean, spread(pulls, column), load(matrix, column * width + at))
            store(own.means, row * width + at, mean)

        # The normal equations give the errors without another pass over the ratings.
        for column in range(size):
            value, variance = own.means[row, column], noise * matrix[column * width + column]
            own.variances[row, column] = variance
            strain = value * (prior_means[row, column] - value) - variance
            squares += noise + ridges[column] * strain - value * moments[column]
            squares += (1 - DOUBT) * doubts[column] * (value * value + variance)
        misfits[row] = max(squares, 0.0)
        own.counts[row] = rows.stops[row] - rows.starts[row]
        own.weights[row] = (_STEADINESS + own.counts[row]) / (_STEADINESS + misfits[row] / noise)
        own.averages[row] = rating_sum / (own.counts[row] + 2)


@kernel
def aligned(length: int | np.int64) -> Singles:
    """Uninitialised room that starts on a cache line."""
    room = np.empty(length + LANES, np.float32)
    return room[(LANES - np.int64(room.ctypes.data) // 4 % LANES) :]


@kernel
def _gather(
    other: Side,
    places: Indices,
    weights: Singles,
    targets: Singles,
    count: int,
    plain: Singles,
    weighted: Singles,
    moments: Singles,
    doubts: Singles,
) -> None:
    """Copy the vectors at `places`, with and without weights, and add to their running sums."""
    width = other.means.shape[1]
    for at in range(0, width, LANES):
        moment, doubt = load(moments, at), load(doubts, at)
        for entry in range(count):
            source, weight = places[entry] * width + at, spread(weights, entry)
            vector = load(other.means, source)
            store(plain, entry * width + at, vector)
            vector = times(weight, vector)
            store(weighted, entry * width + at, vector)
            moment = add_product(moment, spread(targets, entry), vector)
            doubt = add_product(doubt, weight, load(other.variances, source))
        store(moments, at, moment)
        store(doubts, at, doubt)
    for entry in range(count):
        plain[np.uint64(entry * width)], weighted[np.uint64(entry * width)] = 1, weights[entry]


@kernel
def _add_products(
    matrix: Singles, width: int, size: int, left: Singles, right: Singles, count: int
) -> None:
    """Add leftᵀ × right to `matrix`, in tiles of eight rows that stay in registers."""
    for top in range(0, size, 8):
        for at in range(0, width, LANES):
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = sum6 = sum7 = zeros()
            for entry in range(count):
                vector, source = load(right, entry * width + at), entry * width + top
                sum0 = add_product(sum0, spread(left, source), vector)
                sum1 = add_product(sum1, spread(left, source + 1), vector)
                sum2 = add_product(sum2, spread(left, source + 2), vector)
                sum3 = add_product(sum3, spread(left, source + 3), vector)
                sum4 = add_product(sum4, spread(left, source + 4), vector)
                sum5 = add_product(sum5, spread(left, source + 5), vector)
                sum6 = add_product(sum6, spread(left, source + 6), vector)
                sum7 = add_product(sum7, spread(left, source + 7), vector)
            place = top * width + at
            for part in (sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7):
                store(matrix, place, add_product(load(matrix, place), 1.0, part))
                place += width


@kernel
def _invert(matrix: Singles, width: int, size: int, column: Singles) -> None:
    """Gauss–Jordan elimination in place. A positive definite matrix needs no pivoting."""
    for pivot in range(size):
        for row in range(size):
            entry = np.uint64(row * width + pivot)  # Unsigned, to skip the test for wrapping.
            column[row], matrix[entry] = -matrix[entry], 0
        scale = -1 / column[pivot]
        matrix[pivot * width + pivot] = 1
        for at in range(0, width, LANES):
            lead = times(scale, load(matrix, pivot * width + at))
            for row in range(size):
                place = row * width + at
                store(matrix, place, add_product(load(matrix, place), spread(column, row), lead))
            store(matrix, pivot * width + at, lead)


@kernel
def add_up(rows: Rows, start: int, stop: int, slots: Indices, table: Singles, out: Singles) -> None:
    """To each row of `out`, add the rows of `table` that it meets."""
    width = table.shape[1]
    for row in range(start, stop):
        for first in range(rows.starts[row], rows.stops[row], _CHUNK):
            ids = rows.ids[first : min(first + _CHUNK, rows.stops[row])]
            for at in range(0, width, LANES):
                part = load(out, row * width + at)
                for entry in range(len(ids)):
                    source = slots[np.uint32(ids[entry])] * width + at
                    part = add_product(part, 1.0, load(table, source))
                store(out, row * width + at, part)


@vector_kernel
def predict_pairs(
    user_side: Side, item_side: Side, users: Indices, items: Indices, out: Floats
) -> None:
    for pair in range(len(users)):
        user, item = np.int64(user_side.slots[users[pair]]), np.int64(item_side.slots[items[pair]])
        out[pair] = expected(user_side.means, user, item_side.means, item)


@kernel
def expected(user_means: Singles, user: np.int64, item_means: Singles, item: np.int64) -> float:
    """The rating, in standard units, of the pair in these slots."""
    width, products = user_means.shape[1], zeros()
    for at in range(0, width, LANES):
        left, right = load(user_means, user * width + at), load(item_means, item * width + at)
        products = add_product(products, left, right)
    user_bias, item_bias = user_means[np.uint64(user), 0], item_means[np.uint64(item), 0]
    return float(total(products) - user_bias * item_bias + user_bias + item_bias)
