"""One side while it learns: its posterior, and the ridge regression behind its prior."""

from copy import deepcopy

import numpy as np

from surepick.arrays import Array, Singles
from surepick.data.rows import Rows
from surepick.lanes import whole_lanes
from surepick.models.factor.features import Links, evidence, gram
from surepick.models.factor.prior import Prior, Units, activity, solve
from surepick.models.factor.side import Side

# Variances are in units of the ratings' own. Each learned one is drawn towards its usual value.
_BIAS_VARIANCE, _FIRST_VARIANCE, _USUAL_VARIANCE, _USUAL_ROWS = 0.2, 0.1, 0.05, 50
_USUAL_PENALTY, _USUAL_FEATURES = 60, 5
_INTERCEPT = 5.0  # A large feature is hardly penalised.
_PACE = 0.7  # A step treats the columns as independent, so a full one can overshoot.


class Learner:
    """Tables have a column for the bias, one for each factor, and padding."""

    def __init__(self, rows: Rows, links: list[Links], rank: int) -> None:
        self.rows, self.links, self.size = rows, links, rank + 1
        self.side = Side.blank(rows.n_rows, whole_lanes(self.size))
        self.evidence, self.active = evidence(rows), (rows.counts > 0).astype(np.float32)
        logs = np.log1p(rows.counts[rows.counts > 0] if self.active.any() else rows.counts)
        self.activity_range = np.array([logs.min(), logs.max()])
        self._make_features()

        self.prior_means = np.zeros_like(self.side.means)
        self.variances = self._by_column(_FIRST_VARIANCE)
        # A coefficient's penalty is its column's, times that of its octave of the features.
        self.coefficients = np.zeros((len(self.energies), self.side.means.shape[1]), np.float32)
        self.penalties: Array = np.full(self.size, _USUAL_PENALTY, np.float32)
        self.tilt = np.ones_like(self.energies)

    def _make_features(self) -> None:
        """Centred and uncorrelated, which makes the regression a division. The weakest is first."""
        activities = activity(self.rows.counts, self.activity_range)
        trend = np.stack([np.ones_like(self.active), activities], 1)
        raw = np.concatenate([trend, *(link.pooled() for link in self.links)], axis=1)
        self.ends = np.cumsum([2, *(link.vectors.shape[1] for link in self.links)])
        # A new row that is asked about is more likely to turn out busy than quiet.
        chances = self.rows.counts.astype(np.float32) ** 0.75
        self.centres = chances @ raw / max(chances.sum(), 1)
        products = gram(raw, self.evidence)
        spreads = np.maximum(np.diag(products) - products[0] ** 2, 0)
        scales = np.r_[_INTERCEPT, np.ones(len(spreads) - 1)]
        for group in map(slice, self.ends, self.ends[1:]):
            # Features in which all rows agree, but for rounding, must not be magnified.
            alike = spreads[group].sum() <= 1e-4 * np.diag(products)[group].sum()
            scales[group] = 0 if alike else 1 / np.sqrt(spreads[group].sum() + 1e-6)
        basis = np.diag(scales)
        basis[0, 1:] = -products[0, 1:] * scales[1:]
        energies, turn = np.linalg.eigh(basis.T @ products @ basis)
        kept = energies > 1e-6
        self.basis = (basis @ turn[:, kept]).astype(np.float32)
        self.energies = energies[kept, None].astype(np.float32)
        # A rated row's features @ it is 1.
        self.constant = (turn[0, kept] / _INTERCEPT).astype(np.float32)
        raw *= self.active[:, None]  # Unrated rows would add only their rounding errors.
        self.features = raw @ self.basis

    def resume(self, side: Side, prior: Prior, links: list[Links]) -> None:
        """Start from an earlier fit, whose prior is projected onto the present features."""
        self.side = deepcopy(side.packed())
        self.variances, self.penalties = prior.variances, prior.penalties
        wanted = prior.means(self.rows, links) * self.evidence[:, None]
        self.coefficients = self.features.T @ wanted / self.energies
        self.prior_means = self.features @ self.coefficients

    def solve(self, other: Side, units: Units) -> float:
        """Update the posterior, and return the weighted sum of squared errors."""
        misfits = solve(self.side, self.rows, other, self.prior_means, self.variances, units)
        return float(misfits @ self.side.weights)

    def regress(self, settled: bool) -> None:
        """A Newton step on the prior mean, with the rows' own vectors integrated out.

        Regressing on the vectors as if they were data would crawl wherever ratings are few.
        """
        firmness, penalties = np.ones((2, self.side.means.shape[1]), np.float32)
        firmness[: self.size], penalties[: self.size] = 1 / self.variances, self.penalties
        penalties = penalties * self.tilt
        inertia = self.side.variances * firmness  # How far a row follows its prior mean.
        freedom = np.maximum(1 - inertia, 0)
        free_rows = self.active @ freedom

        slope = self.features.T @ self.gaps() * firmness - penalties * self.coefficients
        support = self.energies * (free_rows * firmness)
        step = slope / (support + penalties)
        shift = self.features @ step
        curvature = np.einsum("rk,rk,rk->k", freedom, shift, shift) * firmness
        curvature += (penalties * step * step).sum(axis=0)
        length = _PACE * (slope * step).sum(axis=0) / (curvature + np.float32(1e-12))
        self.coefficients += step * length
        shift *= length
        self.prior_means += shift
        shift *= inertia
        self.side.means[:] += shift
        if settled:
            spent = support / (support + penalties)
            self._reweigh(free_rows[: self.size], spent[:, : self.size])

    def _reweigh(self, free_rows: Singles, spent: Array) -> None:
        """MacKay's updates: a sum of squares over the degrees of freedom that it took."""
        gaps = self.gaps()
        squares = np.einsum("rk,rk->k", gaps, gaps)[: self.size]
        left = np.maximum(free_rows * (1 - spent.sum(axis=0) / max(self.active.sum(), 1)), 0)
        usual = self._by_column(_USUAL_VARIANCE)
        self.variances = (squares + _USUAL_ROWS * usual) / (left + _USUAL_ROWS)

        sizes = np.square(self.coefficients[:, : self.size])
        self.penalties = (spent.sum(axis=0) + _USUAL_FEATURES) / (
            (sizes * self.tilt).sum(axis=0) + _USUAL_FEATURES / _USUAL_PENALTY
        )
        octaves = np.log2(np.arange(len(sizes), 0, -1) + 1).astype(int)
        tilt = (np.bincount(octaves, spent.sum(axis=1)) + _USUAL_FEATURES) / (
            np.bincount(octaves, sizes @ self.penalties) + _USUAL_FEATURES
        )
        self.tilt = tilt[octaves, None].astype(np.float32)

    def gaps(self) -> Singles:
        return self.side.means - self.prior_means

    def moments(self) -> tuple[Array, Array]:
        """The factors' mean over the rows, and the Cholesky root of their covariance."""
        means, factors = self.side.means, slice(1, self.size)
        centre = (self.evidence @ means).astype(np.float64)
        spread = gram(means, self.evidence) - np.outer(centre, centre)
        spread += np.diag(self.evidence @ self.side.variances + 1e-6)
        return centre[factors], np.linalg.cholesky(spread[factors, factors])

    def change_axes(self, turn: Array, offset: Array) -> None:
        """Replace each vector x by (x + offset) @ turn."""
        size, wide = self.size, np.eye(self.side.means.shape[1], dtype=np.float32)
        wide[:size, :size] = turn
        offset = (offset @ wide[:size]).astype(np.float32)
        means, self.prior_means = self.side.means @ wide, self.prior_means @ wide
        means += offset
        self.prior_means += offset
        self.coefficients = self.coefficients @ wide + np.outer(self.constant, offset)
        squared = wide * wide
        self.side = self.side._replace(means=means, variances=self.side.variances @ squared)
        self.variances = self.variances @ squared[:size, :size]
        self.penalties = 1 / (1 / self.penalties @ squared[:size, :size])

    def result(self) -> tuple[Prior, list[Singles]]:
        """The prior, and the influence of each id of each link."""
        trend, *slopes = np.split(self.basis @ self.coefficients, self.ends[:-1])
        influences = [link.vectors @ part for link, part in zip(self.links, slopes, strict=True)]
        typical = self.centres[: self.ends[1]] @ np.concatenate([trend, slopes[0]])
        prior = Prior(self.activity_range, trend, typical, self.variances, self.penalties)
        return prior, influences

    def _by_column(self, factor_variance: float) -> Singles:
        return np.array([_BIAS_VARIANCE] + [factor_variance] * (self.size - 1), np.float32)


def align(users: Learner, items: Learner) -> None:
    """Choose the axes on which a variance per column best stands in for a covariance.

    Both sides' factors become centred, uncorrelated and equally large. No prediction changes.
    """
    sides = (users, items)
    (user_centre, user_root), (item_centre, item_root) = (side.moments() for side in sides)
    left, strengths, right = np.linalg.svd(user_root.T @ item_root)
    turns = [item_root @ right.T / np.sqrt(strengths), user_root @ left / np.sqrt(strengths)]
    centres = [user_centre, item_centre]

    # With p and q measured from their centres s and t, the biases take up p·t, q·s and s·t.
    for side, factors, own, other in zip(sides, turns, centres, centres[::-1], strict=True):
        turn = np.eye(side.size)
        turn[1:, 0], turn[1:, 1:] = other, factors
        side.change_axes(turn, np.r_[own @ other / 2, -own])
