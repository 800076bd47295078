"""What the blend knows about a pair. Ratings are in quarters of the scale, from its middle."""

from typing import NamedTuple, Self

import numpy as np

from surepick.arrays import Indices, Offsets, Singles
from surepick.data.rows import Rows
from surepick.data.scale import Scale
from surepick.kernels import vector_kernel
from surepick.lanes import LANES, add_product, load, times, total, zeros
from surepick.models.factor.learning import Learned
from surepick.models.factor.side import Side
from surepick.models.factor.solve import expected

NAMES = (
    "prediction",  # Of the factors.
    "curve",  # Its cube, which lets the mix bend near the ends of the scale.
    "user average",
    "item average",
    "doubt",  # The posterior deviation of the prediction.
    "noise",  # About the logarithm of this user's and item's residual variance over the usual.
    "user novelty",  # 1 without ratings, falling towards 0.
    "item novelty",
    "similar residual",  # The user's mean residual on items like this one.
    "similar contrast",  # How those items' predictions differ from this one's.
    "seconds residual",  # The same for what the user rated around the pair's time; 0 without one.
    "minutes residual",
    "days residual",
    "seconds contrast",
    "seconds mass",  # How much the user rated around that time, from 0 towards 1.
    "days mass",
)
SIMILAR, TIMED = NAMES.index("similar residual"), NAMES.index("seconds residual")


class Gauge(NamedTuple):
    """A rating is `middle + quarter × signal`; a signal is `offset + stretch × standard units`."""

    middle: float
    quarter: float
    offset: float
    stretch: float

    @classmethod
    def of(cls, scale: Scale, learned: Learned) -> Self:
        """Models of different rows agree on the scale, so their signals can be pooled."""
        middle, quarter, units = scale.low + scale.span / 2, scale.span / 4 or 1.0, learned.units
        return cls(middle, quarter, (units.centre - middle) / quarter, units.unit / quarter)


class Source(NamedTuple):
    """All that the signals' kernels read."""

    users: Side
    items: Side
    history: Rows
    gauge: Gauge
    axes: Singles  # What each column of an item's vector is multiplied by to compare items.


@vector_kernel
def factor_signals(
    source: Source, users: Indices, items: Indices, pairs: Offsets, out: Singles
) -> None:
    """The columns before `SIMILAR`, for these rows of `users`, `items` and `out`."""
    user_side, item_side, gauge = source.users, source.items, source.gauge
    width = user_side.means.shape[1]
    for pair in pairs:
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

        standard = expected(user_side.means, user, item_side.means, item)
        prediction = min(max(gauge.offset + gauge.stretch * standard, -2.5), 2.5)
        weight = user_side.weights[user] * item_side.weights[item]
        out[pair, 0] = prediction
        out[pair, 1] = prediction * prediction * prediction / 4
        out[pair, 2] = gauge.offset + gauge.stretch * user_side.averages[user]
        out[pair, 3] = gauge.offset + gauge.stretch * item_side.averages[item]
        out[pair, 4] = gauge.stretch * np.sqrt(max(variance, 0.0))
        out[pair, 5] = 2 * (1 - weight) / (1 + weight)
        out[pair, 6] = 1 / np.sqrt(1 + user_side.counts[user] / 4)
        out[pair, 7] = 1 / np.sqrt(1 + item_side.counts[item] / 4)
