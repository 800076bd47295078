"""A softmax over bins whose shape depends on each row's features.

A row has `terms` (terms × bins), such as each bin's squared distance from the prediction. A bin's
logit is their weighted sum, and each weight is linear in the row's features. The loss is convex.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from surepick.arrays import Array, Floats, Indices, Singles
from surepick.kernels import in_blocks, vector_kernel
from surepick.lanes import LANES, add_product, load, spread, store, zeros

_BLOCK = 8192
_MOST_STEPS = 40
_CURVATURE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class BinRegression:
    weights: Singles  # At most 16 terms × features. The first feature is the constant 1.
    limits: Singles  # 2 × features. Features are clipped to what training saw.

    @classmethod
    def fit(
        cls, terms: Singles, features: Singles, truth: Indices, prior: Floats, ridge: float
    ) -> BinRegression:
        """Weights shrink towards `prior` (one per term), which is also the answer without rows."""
        start = np.zeros((len(prior), features.shape[1]))
        start[:, 0] = prior
        if len(truth) == 0:
            return cls(start.astype(np.float32), np.ones((2, features.shape[1]), np.float32))

        limits = np.stack([features.min(axis=0), features.max(axis=0)])
        centre, width = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
        centre[0], width[0] = 0, 1
        width[width < 1e-5 * (1 + np.abs(centre))] = np.inf
        standard = ((features - centre) / width).astype(np.float32)
        unlimited = np.array([[-np.inf], [np.inf]], np.float32).repeat(features.shape[1], axis=1)
        weights = cls(start.astype(np.float32), unlimited)._descend(terms, standard, truth, ridge)

        weights /= width
        weights[:, 0] -= weights @ centre
        return cls(weights.astype(np.float32), limits)

    def probabilities(self, terms: Singles, features: Singles) -> Singles:
        result = np.empty((len(terms), terms.shape[2]), np.float32)
        _softmax(terms, features, self.weights, self.limits, result)
        return result

    def _descend(self, terms: Singles, features: Singles, truth: Indices, ridge: float) -> Floats:
        from scipy.optimize import minimize

        # The curvature is close to (covariance of terms) ⊗ (covariance of features). In that
        # product's eigenbasis the problem is nearly round, and few steps are needed.
        sample = slice(None, None, len(truth) // _CURVATURE_ROWS + 1)
        term_scales, term_axes = np.linalg.eigh(self._term_covariance(terms, features, sample))
        feature_scales, feature_axes = np.linalg.eigh((features.T @ features).astype(float))
        stiffness = np.sqrt(np.outer(term_scales, feature_scales).clip(0) + ridge)

        def shift_of(point: Floats) -> Array:
            shift: Array = term_axes @ (point.reshape(stiffness.shape) / stiffness) @ feature_axes.T
            return shift

        def objective(point: Floats) -> tuple[float, Array]:
            shift = shift_of(point)
            trial = replace(self, weights=(self.weights + shift).astype(np.float32))
            loss, slope = trial._loss(terms, features, truth)
            slope = term_axes.T @ (slope + ridge * shift) @ feature_axes / stiffness
            return loss + ridge * float((shift**2).sum()) / 2, slope.ravel()

        options = {"maxiter": _MOST_STEPS, "ftol": 1e-5}
        best = minimize(
            objective, np.zeros(stiffness.size), jac=True, method="L-BFGS-B", options=options
        )
        return np.asarray(self.weights + shift_of(best.x), np.float64)

    def _term_covariance(self, terms: Singles, features: Singles, sample: slice) -> Array:
        terms = terms[sample].copy()
        chances = self.probabilities(terms, features[sample].copy())[:, None, :].astype(float)
        deviations = terms - (terms * chances).sum(axis=2, keepdims=True)
        return np.tensordot(deviations * chances / len(terms), deviations, ([0, 2], [0, 2]))

    def _loss(self, terms: Singles, features: Singles, truth: Indices) -> tuple[float, Array]:
        def block(start: int, stop: int) -> tuple[float, Array]:
            rows = slice(start, stop)
            chances = self.probabilities(terms[rows], features[rows])
            surprises = np.empty(terms[rows].shape[:2], np.float32)
            loss = _surprise(terms[rows], chances, truth[rows], surprises)
            return loss, (surprises.T @ features[rows]).astype(float)

        losses, slopes = zip(*in_blocks(block, len(truth), _BLOCK), strict=True)
        return sum(losses), np.sum(slopes, axis=0)


@vector_kernel
def _softmax(
    terms: Singles, features: Singles, weights: Singles, limits: Singles, chances: Singles
) -> None:
    n_terms, n_features = weights.shape
    n_bins = chances.shape[1]
    clipped, strengths = np.empty(n_features, np.float32), np.empty(LANES, np.float32)
    by_feature = np.zeros((n_features, LANES), np.float32)
    for term in range(n_terms):
        for at in range(n_features):
            by_feature[at, term] = weights[term, at]
    for row in range(len(chances)):
        for at in range(n_features):
            clipped[at] = min(max(features[row, at], limits[0, at]), limits[1, at])
        even = odd = zeros()  # Two sums, so that each addition waits half as long.
        for at in range(n_features):
            even, odd = odd, add_product(even, spread(clipped, at), load(by_feature, at * LANES))
        store(strengths, 0, add_product(even, 1.0, odd))
        largest = np.float32(-np.inf)
        for at in range(n_bins):
            logit = np.float32(0)
            for term in range(n_terms):
                logit += strengths[term] * terms[row, term, at]
            chances[row, at] = logit
            largest = max(largest, logit)
        total = np.float32(0)
        for at in range(n_bins):
            # The floor keeps every outcome possible, and its logarithm finite.
            chances[row, at] = math.exp(max(chances[row, at] - largest, np.float32(-60)))
            total += chances[row, at]
        for at in range(n_bins):
            chances[row, at] /= total


@vector_kernel
def _surprise(terms: Singles, chances: Singles, truth: Indices, surprises: Singles) -> float:
    """The log-loss. `surprises` gets each term's expected value less its value at the truth."""
    loss = 0.0
    for row in range(len(truth)):
        loss -= math.log(chances[row, truth[row]])
        for term in range(terms.shape[1]):
            expected = np.float32(0)
            for at in range(terms.shape[2]):
                expected += chances[row, at] * terms[row, term, at]
            surprises[row, term] = expected - terms[row, term, truth[row]]
    return loss
