"""What the blend knows about a pair. Ratings are in quarters of the scale, from its middle."""

import numpy as np

from surepick.arrays import Floats, Indices, Offsets, Singles
from surepick.data.rows import Rows
from surepick.kernels import in_blocks, vector_kernel
from surepick.models.factor.lanes import LANES, add_product, load, times, total, zeros
from surepick.models.factor.side import Side
from surepick.models.factor.solve import expected

NAMES = (
    "prediction",  # Of the factors, held to the scale.
    "curve",  # Its cube, which lets the mix bend near the ends of the scale.
    "user average",
    "item average",
    "doubt",  # The posterior deviation of the prediction.
    "user noise",  # The logarithm of their residual variance, over the usual.
    "item noise",
    "user novelty",  # 1 without ratings, falling towards 0.
    "item novelty",
    "residual, seconds",  # The user's mean residual around the pair's time; 0 without a time.
    "residual, minutes",
    "residual, hours",
    "residual, weeks",
    "contrast",  # How the predictions of the items rated within seconds differ from this one.
    "mass, seconds",  # How much was rated around that time, from 0 towards 1.
    "mass, hours",
)
FIRST_TIMED = NAMES.index("residual, seconds")

_SPANS = (10.0, 200.0, 20_000.0, 2_000_000.0)  # Seconds at which a rating's weight is a quarter.
_SHRINKS = (2.0, 4.0, 8.0, 16.0)
_WINDOW = 2048  # A longer history is sorted by time, and only this many neighbours are read.


@vector_kernel
def timeless_signals(
    user_side: Side,
    item_side: Side,
    offset: float,
    stretch: float,
    users: Indices,
    items: Indices,
    out: Singles,
) -> None:
    """`offset + stretch × x` takes the factors' standard units to the signals'."""
    width = user_side.means.shape[1]
    for pair in range(len(users)):
        user, item = np.int64(user_side.slots[users[pair]]), np.int64(item_side.slots[items[pair]])
        spread = zeros()
        for at in range(0, width, LANES):
            left, right = user * width + at, item * width + at
            user_mean, item_mean = load(user_side.means, left), load(item_side.means, right)
            item_variance = load(item_side.variances, right)
            item_square = add_product(item_variance, item_mean, item_mean)
            spread = add_product(spread, load(user_side.variances, left), item_square)
            spread = add_product(spread, item_variance, times(user_mean, user_mean))
        # Biases add where factors multiply.
        user_bias, item_bias = user_side.means[user, 0], item_side.means[item, 0]
        user_doubt, item_doubt = user_side.variances[user, 0], item_side.variances[item, 0]
        variance = total(spread) + user_doubt * (1 - item_doubt - item_bias * item_bias)
        variance += item_doubt * (1 - user_bias * user_bias)

        prediction = offset + stretch * expected(user_side.means, user, item_side.means, item)
        prediction = min(max(prediction, -2.5), 2.5)
        out[pair, 0] = prediction
        out[pair, 1] = prediction * prediction * prediction / 4
        out[pair, 2] = offset + stretch * user_side.averages[user]
        out[pair, 3] = offset + stretch * item_side.averages[item]
        out[pair, 4] = stretch * np.sqrt(max(variance, 0.0))
        out[pair, 5] = 2 * (1 - user_side.weights[user]) / (1 + user_side.weights[user])
        out[pair, 6] = 2 * (1 - item_side.weights[item]) / (1 + item_side.weights[item])
        out[pair, 7] = 1 / np.sqrt(1 + user_side.counts[user] / 4)
        out[pair, 8] = 1 / np.sqrt(1 + item_side.counts[item] / 4)
        for column in range(FIRST_TIMED, LANES):
            out[pair, column] = 0


def add_timed_signals(
    sides: tuple[Side, Side],
    history: Rows,
    units: tuple[float, float, float, float],
    users: Indices,
    moments: Floats,
    out: Singles,
) -> None:
    """Fill the timed columns of the pairs that have a time.

    `units` is the signals' `offset` and `stretch`, then the scale's middle and quarter.
    """
    timed = np.flatnonzero(np.isfinite(moments))
    order = timed[np.argsort(users[timed], kind="stable")]
    people, firsts = np.unique(users[order], return_index=True)
    bounds = np.append(firsts, len(order))
    long = history.stops[people] - history.starts[people] > _WINDOW

    def work(rows: Rows, groups: Offsets) -> None:
        pairs = (people[groups], bounds[groups], bounds[groups + 1], order, moments)
        _timed_signals(*sides, rows, *units, *pairs, out)

    short = np.flatnonzero(~long)
    in_blocks(lambda a, b: work(history.select(people[short[a:b]]), short[a:b]), len(short), 256)
    for group in np.flatnonzero(long):
        span = history.span(people[group])
        by_time = span.start + np.argsort(history.times[span], kind="stable")
        ends = np.array([0, len(by_time)])
        rows = Rows(ends[:1], ends[1:], *(column[by_time] for column in history.entries))
        work(rows, np.array([group]))


@vector_kernel
def _timed_signals(
    user_side: Side,
    item_side: Side,
    rows: Rows,
    offset: float,
    stretch: float,
    middle: float,
    quarter: float,
    people: Indices,
    firsts: Offsets,
    lasts: Offsets,
    order: Offsets,
    moments: Floats,
    out: Singles,
) -> None:
    """Row `k` is the history of `people[k]`, whose pairs are `order[firsts[k]:lasts[k]]`."""
    for group in range(len(people)):
        start, user = rows.starts[group], np.int64(user_side.slots[people[group]])
        length, count = rows.stops[group] - start, 0
        stamps, gaps = np.empty(length, np.float64), np.empty(length, np.float32)
        predictions, residuals = np.empty(length, np.float32), np.empty(length, np.float32)
        for at in range(start, start + length):
            if not np.isnan(rows.times[at]):
                item = np.int64(item_side.slots[rows.ids[at]])
                fitted = offset + stretch * expected(user_side.means, user, item_side.means, item)
                stamps[count], predictions[count] = rows.times[at], fitted
                residuals[count] = (rows.values[at] - middle) / quarter - fitted
                count += 1

        for place in range(firsts[group], lasts[group]):
            pair = order[place]
            moment, low, high, size = moments[pair], 0, count - _WINDOW, min(count, _WINDOW)
            while low < high:  # Centre the window on the moment.
                half = (low + high) >> 1
                if stamps[half + _WINDOW // 2] < moment:
                    low = half + 1
                else:
                    high = half
            near_stamps, near, near_predictions = stamps[low:], residuals[low:], predictions[low:]
            for at in range(size):
                gaps[at] = abs(near_stamps[at] - moment)
            for level in range(len(_SPANS)):
                span = np.float32(_SPANS[level])
                mass = residual = prediction = np.float32(0)
                for at in range(size):
                    weight = span / (span + gaps[at])
                    weight *= weight
                    mass += weight
                    residual += weight * near[at]
                    prediction += weight * near_predictions[at]
                shrunk = mass + _SHRINKS[level]
                out[pair, FIRST_TIMED + level] = residual / shrunk
                if level == 0:
                    out[pair, FIRST_TIMED + 4] = (prediction - mass * out[pair, 0]) / shrunk
                if level % 2 == 0:
                    out[pair, FIRST_TIMED + 5 + level // 2] = mass / shrunk
