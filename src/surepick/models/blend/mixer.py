"""A correction to the first signal: a quadratic in all of them, by Bayesian ridge regression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Singles
from surepick.kernels import in_blocks, kernel
from surepick.lanes import LANES, add_product, load, spread, times, total
from surepick.models.blend.signals import NAMES

_BLOCK = 8192
_FEWEST_ROWS = 200  # Fewer cannot tell a correction from chance.
_ROUNDS = 12
_NOISE, _NOVELTY = NAMES.index("noise"), NAMES.index("user novelty")
_USUAL_WEIGHTS = np.array([0.02, 0.01, 0.002])  # By degree, as a share of the errors' deviation.


class Mixer(NamedTuple):
    """With x the signals held between `low` and `high`, the correction is c + l·x + x·Qx."""

    low: Singles
    high: Singles
    constant: float
    linear: Singles
    quadratic: Singles

    @classmethod
    def neutral(cls) -> Mixer:
        width = len(NAMES)
        low, high, linear = np.zeros((3, width), np.float32)
        return cls(low, high, 0.0, linear, np.zeros((width, width), np.float32))

    @classmethod
    def learned(cls, signals: Singles, truth: Floats) -> Mixer:
        n_rows, width = signals.shape
        if n_rows < _FEWEST_ROWS:
            return cls.neutral()
        centres = signals.mean(axis=0, dtype=np.float64)
        deviations = signals.std(axis=0, dtype=np.float64)
        scales = np.where(deviations > 1e-4, 1 / np.maximum(deviations, 0.05), 0)
        left, right = np.triu_indices(width)
        # A new user's errors all lean the same way, so each of their rows says less.
        precisions = np.exp(-signals[:, _NOISE]) / (1 + 10 * signals[:, _NOVELTY] ** 4)
        errors, roots = truth - signals[:, 0], np.sqrt(precisions / precisions.mean())

        def products(start: int, stop: int) -> Array:
            plain = ((signals[start:stop] - centres) * scales).T.astype(np.float32, order="C")
            ends = np.stack([np.ones(stop - start), errors[start:stop]]).astype(np.float32)
            terms = np.concatenate([ends[:1], plain, plain[left] * plain[right], ends[1:]])
            terms *= roots[start:stop]
            return np.asarray(terms @ terms.T, np.float64)

        degrees = np.repeat([0, 1, 2], [1, width, len(left)])
        weights = _ridge(np.asarray(sum(in_blocks(products, n_rows, _BLOCK))), degrees, n_rows)
        linear, quadratic = weights[degrees == 1] * scales, np.zeros((width, width))
        quadratic[left, right] = weights[degrees == 2] * scales[left] * scales[right]
        return cls(
            signals.min(axis=0),
            signals.max(axis=0),
            float(weights[0] - linear @ centres + centres @ quadratic @ centres),
            (linear - (quadratic + quadratic.T) @ centres).astype(np.float32),
            quadratic.astype(np.float32),
        )

    def slopes(self, signals: Singles) -> Singles:
        """Of the correction, at one pair's signals."""
        held = np.clip(signals, self.low, self.high)
        slopes = self.linear + (self.quadratic + self.quadratic.T) @ held
        return slopes * np.float32(_trust(signals[_NOVELTY]))


def _ridge(products: Array, degrees: Array, n_rows: int) -> Floats:
    """From the products of the terms and, last, the target. MacKay's updates set the penalties."""
    gram, moments, squares = products[:-1, :-1], products[:-1, -1], products[-1, -1]
    noise = squares / n_rows + 1e-9
    usual = _USUAL_WEIGHTS**2 * noise
    variances = usual
    for _ in range(_ROUNDS):
        penalties = noise / variances[degrees]
        inverse = np.linalg.inv(gram + np.diag(penalties))
        weights = inverse @ moments
        spent = np.bincount(degrees, 1 - penalties * np.diag(inverse))
        variances = (np.bincount(degrees, weights**2) + usual) / (spent + 1)
    return np.asarray(weights)


@kernel
def _trust(novelty: float) -> float:
    """The share of the correction that is applied. For new users it rests on few people."""
    return 1 - 0.6 * novelty**4


@kernel
def mix_rows(mixer: Mixer, signals: Singles, middle: float, quarter: float, out: Floats) -> None:
    width = signals.shape[1]
    held = np.empty(width, np.float32)
    for row in range(len(signals)):
        for column in range(width):
            held[column] = min(max(signals[row, column], mixer.low[column]), mixer.high[column])
        correction = mixer.constant
        for at in range(0, width, LANES):
            slopes = load(mixer.linear, at)
            for column in range(width):
                line = load(mixer.quadratic, column * width + at)
                slopes = add_product(slopes, spread(held, column), line)
            correction += total(times(slopes, load(held, at)))
        out[row] = middle + quarter * (
            signals[row, 0] + _trust(signals[row, _NOVELTY]) * correction
        )
