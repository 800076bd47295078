"""Leave-one-out errors of the first paper's methods, and the search for their best settings."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from surepick.arrays import Floats
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows
from surepick.kernels import in_threads
from surepick.models.mdistance.ensemble import Ensemble
from surepick.models.mdistance.model import ItemSide, held_out
from surepick.models.mdistance.settings import rescaled
from surepick.models.pairs import in_user_order
from surepick.models.registry import model

# A model's predictions of `data.values`.
Procedure: TypeAlias = Callable[[Any, Interactions], Floats]

# For ratings of 1 to 5. They take in the paper's best values, δ = 0.01 and σ = 0.0001.
SWEEPS = {
    "delta": [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 2.0],
    "alpha": [0.01, 0.03, 0.1, 0.3, 1.0],
    "sigma": [0.00001, 0.0001, 0.001, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0],
}


class Trial(NamedTuple):
    mae: float
    rmse: float
    seconds: float
    settings: Mapping[str, Any]

    @property
    def spelled(self) -> str:
        return ",".join(f"{name}={value:.3g}" for name, value in self.settings.items())


def leave_one_out(unfitted: Any, data: Interactions) -> Floats:
    unfitted.fit(data)
    predictions: Floats = unfitted.leave_one_out()
    return predictions


def own_neighbour(unfitted: Any, data: Interactions) -> Floats:
    """Leave-one-out with a deliberate leak, as a diagnostic: it measures no model's accuracy.

    The held-out rating leaves its target's mean and variance, but stays among the neighbours.
    """
    rule = unfitted.chosen.rule(data.scale)

    def leaking(table: Rows, n_targets: int) -> Floats:
        return held_out(data, table, n_targets, rule, excluded=np.zeros_like(table.ids))

    sides = []
    if isinstance(unfitted, ItemSide | Ensemble):
        sides.append(leaking(data.by_user.packed(), data.n_items))
    if not isinstance(unfitted, ItemSide):
        sides.append(in_user_order(data, leaking(data.by_item.packed(), data.n_users)))
    predictions: Floats = np.mean(sides, axis=0)
    return predictions


def trial(
    name: str, settings: Mapping[str, Any], data: Interactions, procedure: Procedure = leave_one_out
) -> Trial:
    start = time.perf_counter()
    predictions = procedure(model(name, **settings), data)
    seconds = time.perf_counter() - start
    errors = predictions.clip(data.scale.low, data.scale.high) - data.values
    return Trial(np.abs(errors).mean(), np.sqrt(np.square(errors).mean()), seconds, settings)


def best_trial(name: str, data: Interactions, procedure: Procedure = leave_one_out) -> Trial:
    """The least MAE found by sweeping one setting at a time until none helps."""
    unfitted: Any = model(name)
    sweeps = dict(unfitted.grid(data))
    for setting in sweeps.keys() & SWEEPS.keys():
        sweeps[setting] = [rescaled(data.scale, **{setting: v})[setting] for v in SWEEPS[setting]]
    tried: dict[tuple[Any, ...], Trial] = {}

    def scored(settings: Mapping[str, Any]) -> Trial:
        key = tuple(settings.values())
        if key not in tried:
            tried[key] = trial(name, settings, data, procedure)
        return tried[key]

    best = scored({setting: values[len(values) // 2] for setting, values in sweeps.items()})
    while True:
        before = best
        for setting, values in sweeps.items():
            others = in_threads(scored, [{**best.settings, setting: value} for value in values])
            best = min([best, *others], key=lambda found: found.mae)
        if best is before:
            return best
