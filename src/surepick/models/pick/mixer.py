"""The reranker: a small network that corrects the affinity, learned on held-out picks."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Mask, Singles
from surepick.kernels import unchecked, vector_kernel
from surepick.models.pick.scoring import N_SIGNALS, SIGNALS

HIDDEN = 32
STEPS = 1000
BATCH = 512
RATE = 0.01
DECAY = 2e-4
PRIOR = 5.0  # Further decay, divided by the number of rows: little data moves the network little.
FEWEST_PICKED = 30
MISSES_PER_PICK = 8
MOST_PICKED = 50_000
_LANES = 64

# Held-out picks lie in the past, but a list is for now. So the trend's weight cannot be learned
# from them, and the network sees the chance of liking in its place.
TREND_WEIGHT = 0.3
_TREND = SIGNALS.index("trend")


class Mixer(NamedTuple):
    """The log odds of a pick are the affinity, plus the trend, plus the network's output."""

    # Inputs are held to the range that was learned on, so that nothing is extrapolated.
    lows: Singles
    highs: Singles
    # The last row holds the biases. Column 0 is a linear unit, and the others are rectified.
    first: Singles
    second: Singles

    @classmethod
    def neutral(cls) -> Mixer:
        ends = np.zeros(N_SIGNALS, np.float32)
        first = np.zeros((N_SIGNALS + 1, HIDDEN), np.float32)
        return cls(ends, ends, first, np.zeros(HIDDEN, np.float32))

    @classmethod
    def learn(cls, signals: Singles, p_like: Array, picked: Mask, seed: int) -> Mixer:
        hits, misses = np.flatnonzero(picked), np.flatnonzero(~picked)
        if min(len(hits), len(misses)) < FEWEST_PICKED:
            return cls.neutral()
        rng = np.random.default_rng(seed)
        odds = len(hits) / len(misses)
        hits = rng.choice(hits, min(len(hits), MOST_PICKED), replace=False)
        misses = rng.choice(misses, min(len(misses), MISSES_PER_PICK * len(hits)), replace=False)
        rows = np.sort(np.concatenate([hits, misses]))

        inputs = signals[rows]
        inputs[:, _TREND] = p_like[rows]
        lows, highs = inputs.min(axis=0), inputs.max(axis=0)
        centres = inputs.mean(axis=0, dtype=np.float64)
        spreads = inputs.std(axis=0, dtype=np.float64) + 1e-3
        standard = np.column_stack([(inputs - centres) / spreads, np.ones(len(rows))])
        sampled_odds = len(hits) / len(misses)
        shift = math.log(sampled_odds) - centres[0]
        offsets = inputs[:, 0] + np.float32(shift)
        first, second = _train(standard.astype(np.float32), offsets, picked[rows], rng)

        first[:-1] /= spreads[:, None]
        first[-1] -= centres @ first[:-1]
        first[-1, 0] += shift + math.log(odds / sampled_odds)
        return cls(lows, highs, first, second)

    def chances(self, signals: Singles, p_like: Array) -> Singles:
        chances = np.empty(len(signals), np.float32)
        inputs = np.ascontiguousarray(signals, np.float32), np.ascontiguousarray(p_like, np.float32)
        unchecked(_forward)(self, *inputs, chances)
        return chances


def _train(
    inputs: Singles, offsets: Singles, picked: Mask, rng: np.random.Generator
) -> tuple[Singles, Singles]:
    """Adam on the logistic loss, with a step that falls to nothing."""
    weights = np.zeros((inputs.shape[1] + 1, HIDDEN), np.float32)
    first, second = weights[:-1], weights[-1]
    first[:, 1:] = rng.normal(0, 0.5 / math.sqrt(len(first)), first[:, 1:].shape)
    gradient, momentum, power = (np.zeros_like(weights) for _ in range(3))
    decay = DECAY + PRIOR / len(inputs)
    for step, rows in enumerate(rng.integers(len(inputs), size=(STEPS, BATCH))):
        batch = inputs.take(rows, axis=0)
        sums = batch @ first
        hidden = np.maximum(sums, 0)
        odds = offsets[rows] + sums[:, 0] + hidden @ second
        errors = ((1 + np.tanh(odds / 2)) / 2 - picked[rows]) / BATCH
        gradient[:-1] = (batch.T * errors) @ np.sign(hidden) * second
        gradient[:-1, 0] = errors @ batch
        gradient[-1, 1:] = errors @ hidden[:, 1:]
        gradient += decay * weights
        momentum += 0.1 * (gradient - momentum)
        power += max(0.01, 1 / (step + 1)) * (gradient**2 - power)
        weights -= RATE * (1 - step / STEPS) * momentum / (np.sqrt(power) + 1e-6)
    return first.copy(), second.copy()


@vector_kernel
def _forward(mixer: Mixer, signals: Singles, p_like: Singles, chances: Singles) -> None:
    """Rows go through in whole batches, side by side, so each gets the same arithmetic."""
    lows, highs, first, second = mixer
    inputs = np.zeros((N_SIGNALS, _LANES), np.float32)
    outputs = np.empty(_LANES, np.float32)
    for start in range(0, len(signals), _LANES):
        rows = range(start, min(start + _LANES, len(signals)))
        for row in rows:
            for column in range(N_SIGNALS):
                value = p_like[row] if column == _TREND else signals[row, column]
                inputs[column, row - start] = min(max(value, lows[column]), highs[column])
        for lane in range(_LANES):
            outputs[lane] = 0
        for unit in range(HIDDEN):
            least, weight = (-np.inf, 1) if unit == 0 else (0.0, second[unit])
            for lane in range(_LANES):
                total = first[N_SIGNALS, unit]
                for column in range(N_SIGNALS):
                    total += inputs[column, lane] * first[column, unit]
                outputs[lane] += max(total, np.float32(least)) * np.float32(weight)
        for row in rows:
            odds = signals[row, 0] + TREND_WEIGHT * signals[row, _TREND] + outputs[row - start]
            chances[row] = 1 / (1 + math.exp(-odds))
