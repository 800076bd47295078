"""Sweeps that learn both sides, their priors and the noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Singles
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.kernels import in_threads
from surepick.messages import progress
from surepick.models.factor.features import Links, embedded, gram
from surepick.models.factor.lanes import whole_lanes
from surepick.models.factor.prior import Prior, Units, activity, solve
from surepick.models.factor.side import Side

_LONG_FIT = 3_000_000  # Ratings from which each sweep is reported.
TAGS = 1.0
FLAT = 5.0
VAR0 = 0.03
PSEUDO = 5.0
HOLD = 3
TURN = 1
PEN0 = 2.0
DOUBT = 1.0
FLOOR = 0.0


class Learned(NamedTuple):
    users: Side
    items: Side
    user_prior: Prior
    item_prior: Prior
    tag_influences: Singles
    units: Units

    def user_links(self, rated: Rows, seen: Rows) -> list[Links]:
        return [Links([rated, seen], self.items.slots, self.items.influences)]

    def item_links(self, raters: Rows, tags: Rows) -> list[Links]:
        every_tag = np.arange(len(self.tag_influences), dtype=np.int32)
        return [
            Links([raters], self.users.slots, self.users.influences),
            Links([tags], every_tag, self.tag_influences),
        ]


def learn(
    data: Interactions, rank: int, n_features: int, sweeps: int, start: Learned | None = None
) -> Learned:
    rng = np.random.default_rng(data.seed)
    users, items = _learners(data, rank, n_features, rng)
    if start is None:
        units = Units(data.mean, _deviation(data), 0.7)
        shape = (data.n_items, rank)
        items.side.means[:, 1 : rank + 1] = rng.standard_normal(shape, np.float32) * VAR0**0.5
    else:
        units = start.units
        users.resume(start.users, start.user_prior, start.user_links(data.by_user, data.seen))
        items.resume(start.items, start.item_prior, start.item_links(data.by_item, data.tags))

    for sweep in range(sweeps):
        if data.n_ratings >= _LONG_FIT:
            progress(f"Learning factors: sweep {sweep + 1} of {sweeps}")
        settled = start is not None or sweep >= HOLD
        users.solve(items.side, units)
        users.regress(settled)
        misfit = items.solve(users.side, units)
        items.regress(settled)
        units = units._replace(noise=(misfit + 10) / (data.n_ratings + 10))
        if TURN and sweep % TURN == 0 and sweep < sweeps - 2:
            _align(users, items)
    users.solve(items.side, units)  # Last, so that each user is what folding in would make them.

    (user_prior, (of_items,)), (item_prior, (of_users, of_tags)) = users.result(), items.result()
    sides = users.side._replace(influences=of_users), items.side._replace(influences=of_items)
    return Learned(*sides, user_prior, item_prior, of_tags, units)


def _deviation(data: Interactions) -> float:
    values, mean = data.values, data.mean
    blocks = np.array_split(values, len(values) // 1_000_000 + 1)
    squares = sum(float(np.square(block - mean).sum()) for block in blocks)
    return float(np.sqrt(squares / max(len(values), 1))) or data.scale.span / 4 or 1.0


def _learners(
    data: Interactions, rank: int, n_features: int, rng: np.random.Generator
) -> list[_Learner]:
    by_user, by_item, by_tag = (
        data.by_user,
        data.by_item,
        data.tags.transposed(len(data.tag_names) + 1),
    )
    user_rng, item_rng = rng.spawn(2)

    def links(tables: list[Rows], vectors: Singles) -> Links:
        return Links(tables, np.arange(len(vectors), dtype=np.int32), vectors)

    def users() -> _Learner:
        picks = links([by_user, data.seen], embedded(by_user, by_item, n_features, user_rng))
        return _Learner(by_user, [picks], [1.0], rank)

    def items() -> _Learner:
        raters = links([by_item], embedded(by_item, by_user, n_features, item_rng))
        tags = links([data.tags], embedded(data.tags, by_tag, n_features, item_rng))
        return _Learner(by_item, [raters, tags], [1.0, TAGS], rank)

    return in_threads(lambda make: make(), [users, items])


class _Learner:
    """One side while it learns: its posterior, and the ridge regression behind its prior."""

    def __init__(self, rows: Rows, links: list[Links], sizes: list[float], rank: int) -> None:
        self.rows, self.links, self.size = rows, links, rank + 1
        self.side = Side.blank(rows.n_rows, whole_lanes(self.size))
        counts = rows.counts
        self.active = (counts > 0).astype(np.float32)
        logs = np.log1p(counts[counts > 0] if counts.any() else counts)
        self.activity_range = np.array([logs.min(), logs.max()])

        # Roughly how much each row's ratings say about its vector.
        self.evidence = (counts / (counts + 30)).astype(np.float32)
        trend = np.stack([np.ones_like(self.active), activity(rows, self.activity_range)], axis=1)
        raw = np.concatenate([trend, *(link.pooled() for link in links)], axis=1)
        self.ends = np.cumsum([2, *(link.vectors.shape[1] for link in links)])
        products = gram(raw, self.evidence) / max(self.evidence.sum(), 1e-9)
        spreads = np.maximum(np.diag(products) - products[0] ** 2, 0)
        scales = np.repeat([FLAT, 0.0, 0.0][: len(self.ends)], np.diff(self.ends, prepend=0))
        scales[1] = 1
        for size, first, last in zip(sizes, self.ends, self.ends[1:], strict=False):
            scales[first:last] = size / np.sqrt(spreads[first:last].sum() + 1e-6)
        # Centred, uncorrelated features make the regression a division.
        basis = np.diag(scales)
        basis[0, 1:] = -products[0, 1:] * scales[1:]
        energies, turn = np.linalg.eigh(basis.T @ products @ basis)
        kept = energies > 1e-6
        self.basis = (basis @ turn[:, kept]).astype(np.float32)
        self.energies = energies[kept, None].astype(np.float32)
        self.features = raw @ self.basis

        self.coefficients = np.zeros((kept.sum(), self.side.means.shape[1]), np.float32)
        self.prior_means = np.zeros_like(self.side.means)
        self.variances = np.r_[0.2, np.full(rank, VAR0)].astype(np.float32)
        self.penalties = np.full(self.size, 100, np.float32)

    def resume(self, side: Side, prior: Prior, links: list[Links]) -> None:
        self.side = Side(*(column.copy() for column in side.packed()))
        self.variances, self.penalties = prior.variances, prior.penalties
        wanted = prior.means(self.rows, links) * self.evidence[:, None]
        self.coefficients = self.features.T @ wanted / (self.energies * self.evidence.sum())
        self.prior_means = self.features @ self.coefficients

    def solve(self, other: Side, units: Units) -> float:
        """Update the posterior, and return the weighted sum of squared errors."""
        if DOUBT != 1:
            other = other._replace(variances=other.variances * np.float32(DOUBT))
        misfits = solve(self.side, self.rows, other, self.prior_means, self.variances, units)
        return float(misfits @ self.side.weights)

    def regress(self, settled: bool) -> None:
        """One Newton step on the prior mean, with the rows' own vectors integrated out."""
        size, width = self.size, self.side.means.shape[1]
        firmness, penalties = np.zeros((2, width), np.float32)
        firmness[:size], penalties[:size], penalties[size:] = 1 / self.variances, self.penalties, 1
        inertia = self.side.variances * firmness  # How far a row follows its prior mean.
        learned = np.maximum(1 - inertia, 0)
        gaps = self.side.means - self.prior_means
        freedom = self.active @ learned

        slope = self.features.T @ gaps * firmness - penalties * self.coefficients
        support = self.energies * (freedom * firmness)
        step = slope / (support + penalties)
        shift = self.features @ step
        curvature = np.einsum("rk,rk,rk->k", learned, shift, shift) * firmness
        curvature += penalties * np.square(step).sum(axis=0)
        length = (slope * step).sum(axis=0) / (curvature + np.float32(1e-12))
        self.coefficients += step * length
        shift *= length
        self.prior_means += shift
        self.side.means[:] += inertia * shift
        if not settled:
            return

        # MacKay's updates, which settle far sooner than expectation-maximisation.
        gaps = self.side.means - self.prior_means
        spent = (support / (support + penalties)).sum(axis=0)
        squares = np.einsum("rk,rk->k", gaps, gaps)
        usual = np.r_[0.2, np.full(size - 1, VAR0)]
        free = np.maximum(freedom - spent * freedom / max(self.active.sum(), 1), 0)
        variances = (squares[:size] + PSEUDO * usual) / (free[:size] + PSEUDO)
        self.variances = np.maximum(variances, FLOOR).astype(np.float32)
        sizes = np.square(self.coefficients).sum(axis=0)
        self.penalties = ((spent + PEN0) / (sizes + PEN0 / 100))[:size].astype(np.float32)

    def moments(self) -> Array:
        """The factors' second moments over the rows, as the other side meets them."""
        weights = self.evidence / max(self.evidence.sum(), 1e-9)
        moments = gram(self.side.means, weights) + np.diag(weights @ self.side.variances + 1e-9)
        return np.asarray(moments[1 : self.size, 1 : self.size])

    def turn(self, factors: Array) -> None:
        """Change the factors' axes."""
        turn = np.eye(self.side.means.shape[1], dtype=np.float32)
        turn[1 : self.size, 1 : self.size] = factors
        squared = turn * turn
        self.side = self.side._replace(
            means=self.side.means @ turn, variances=self.side.variances @ squared
        )
        self.prior_means, self.coefficients = self.prior_means @ turn, self.coefficients @ turn
        squared = squared[: self.size, : self.size]
        self.variances, self.penalties = (
            self.variances @ squared,
            1 / (1 / self.penalties @ squared),
        )

    def result(self) -> tuple[Prior, list[Singles]]:
        """The prior, and the influence of each id of each link."""
        trend, *slopes = np.split(self.basis @ self.coefficients, self.ends[:-1])
        influences = [link.vectors @ part for link, part in zip(self.links, slopes, strict=True)]
        return Prior(self.activity_range, trend, self.variances, self.penalties), influences


def _align(users: _Learner, items: _Learner) -> None:
    """Turn to the axes on which both sides' factors are uncorrelated and equally large.

    Predictions stay as they are. On these axes a variance per factor stands in for a covariance.
    """
    user_root, item_root = (np.linalg.cholesky(side.moments()) for side in (users, items))
    left, strengths, right = np.linalg.svd(user_root.T @ item_root)
    users.turn(item_root @ right.T / np.sqrt(strengths))
    items.turn(user_root @ left / np.sqrt(strengths))
