"""What is believed of a user or an item before reading their ratings."""

from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Singles
from surepick.data.rows import Rows
from surepick.models.factor.features import Links, over_rows
from surepick.models.factor.side import Side
from surepick.models.factor.solve import solve_rows

# A row's noise is judged as if it had this many more ratings with the usual noise.
_STEADINESS = 40.0


class Units(NamedTuple):
    """A rating is `centre + unit × (prediction + error)`, and `noise` is the error's variance."""

    centre: float
    unit: float
    noise: float


class Prior(NamedTuple):
    """A row's prior mean is linear in its activity and in the vectors of its links.

    The first link is whom or what the row meets, and any other is its tags.
    """

    activity_range: Floats  # Of log(1 + ratings) in training. Nothing is known beyond it.
    trend: Singles  # The intercept, and the slope on activity.
    typical: Singles  # The mean over the rows, tags apart.
    variances: Singles  # Around the mean, of the bias and each factor.
    penalties: Singles  # On the regression, kept for a warm start.

    def means(self, rows: Rows, links: list[Links], patience: float = 0) -> Singles:
        """A short history may be the start of a long one: at `patience` entries it counts half."""
        means = links[0].pooled()
        means += activity(rows, self.activity_range)[:, None] * self.trend[1]
        means += self.trend[0] - self.typical
        if patience:
            counts = links[0].counts[:, None]
            means *= counts / (counts + patience)
        means += self.typical
        for link in links[1:]:
            means += link.pooled()
        return means


def activity(rows: Rows, known: Floats) -> Singles:
    logs = np.minimum(np.maximum(np.log1p(rows.counts), known[0]), known[1])
    return np.asarray(logs - (known[0] + known[1]) / 2, np.float32)


def solve(
    own: Side, rows: Rows, other: Side, means: Singles, variances: Singles, units: Units
) -> Array:
    """Write the posterior and the weights of `rows` into `own`, and return their misfits.

    A noisy row counts for less on the other side. Its own prior is taken to be as much wider as
    its noise, so its own weight cancels.
    """
    misfits = np.empty(rows.n_rows, np.float32)

    def work(start: int, stop: int) -> None:
        solve_rows(rows, start, stop, other, *units, means, variances, own, misfits)

    over_rows(work, rows)
    own.weights[:] = (_STEADINESS + own.counts) / (_STEADINESS + misfits / units.noise)
    return misfits
