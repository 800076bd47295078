"""The user's residuals around a moment: ratings made together share a mood.

A rating `gap` seconds away has the weight (span / (span + gap))².
"""

import numpy as np

from surepick.arrays import Floats, Indices, Offsets, Singles
from surepick.kernels import vector_kernel
from surepick.models.blend.signals import TIMED, Source
from surepick.models.factor.solve import expected

SPANS = np.array([10.0, 150.0, 500_000.0])  # Seconds, minutes and days.
SHRINKS = np.array([3.0, 6.0, 12.0])  # As if this much weight had no residual.
WINDOW = 2048  # Of a longer history, this many ratings around the moment are read.
_NO_ORDER: Offsets = np.empty(0, np.int64)


def sitting_signals(
    source: Source, users: Indices, moments: Floats, pairs: Offsets, out: Singles
) -> None:
    """For those of rows `pairs` that have a time. `pairs` keep each user together."""
    history, pairs = source.history, pairs[np.isfinite(moments[pairs])]
    people = users[pairs]
    long = history.stops[people] - history.starts[people] > WINDOW
    _weigh(source, users, moments, pairs[~long], _NO_ORDER, out)
    if long.any():
        for own in np.split(pairs[long], np.flatnonzero(np.diff(people[long])) + 1):
            by_time = np.argsort(history.times[history.span(users[own[0]])], kind="stable")
            _weigh(source, users, moments, own, by_time, out)


@vector_kernel
def _weigh(
    source: Source,
    users: Indices,
    moments: Floats,
    pairs: Offsets,
    by_time: Offsets,
    out: Singles,
) -> None:
    """`by_time` orders one user's history. It is empty if every history fits in the window."""
    user_side, item_side, history, gauge = source.users, source.items, source.history, source.gauge
    room = max(WINDOW, len(by_time))
    stamps, gaps = np.empty(room, np.float64), np.empty(room, np.float32)
    predictions, residuals = np.empty(room, np.float32), np.empty(room, np.float32)
    present, count = -1, 0

    for pair in pairs:
        if users[pair] != present:
            present, count = users[pair], 0
            user, start = np.int64(user_side.slots[present]), history.starts[present]
            for entry in range(history.stops[present] - start):
                at = start + (by_time[entry] if len(by_time) else entry)
                if np.isfinite(history.times[at]):
                    item = np.int64(item_side.slots[history.ids[at]])
                    standard = expected(user_side.means, user, item_side.means, item)
                    fitted = gauge.offset + gauge.stretch * standard
                    stamps[count], predictions[count] = history.times[at], fitted
                    residuals[count] = (history.values[at] - gauge.middle) / gauge.quarter - fitted
                    count += 1

        moment, low, high, size = moments[pair], 0, count - WINDOW, min(count, WINDOW)
        while low < high:  # Centre the window on the moment.
            half = (low + high) >> 1
            if stamps[half + WINDOW // 2] < moment:
                low = half + 1
            else:
                high = half
        near_stamps, near, near_predictions = stamps[low:], residuals[low:], predictions[low:]
        for at in range(size):
            gaps[at] = abs(near_stamps[at] - moment)
        for level in range(len(SPANS)):
            span = np.float32(SPANS[level])
            mass = residual = prediction = np.float32(0)
            for at in range(size):
                weight = span / (span + gaps[at])
                weight *= weight
                mass += weight
                residual += weight * near[at]
                prediction += weight * near_predictions[at]
            shrunk = mass + SHRINKS[level]
            out[pair, TIMED + level] = residual / shrunk
            if level == 0:
                out[pair, TIMED + 3] = (prediction - mass * out[pair, 0]) / shrunk
            if level != 1:
                out[pair, TIMED + 4 + level // 2] = mass / shrunk
