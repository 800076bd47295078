"""What a model must do, and what more it can offer.

Users and items are int32 indices below `data.n_users` and `data.n_items`. Any of them may have no
ratings. Queries change nothing and may run on many threads at once.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from surepick.arrays import Array, Floats, Indices, Singles
from surepick.data.interactions import Change, Interactions
from surepick.messages import SurepickError

# Arrays, JSON values, and further mappings of the same.
State: TypeAlias = Mapping[str, Any]


class Model(Protocol):
    def fit(self, data: Interactions) -> object:
        """Learn from `data`. The return value is ignored."""

    def predict(self, users: Indices, items: Indices) -> Floats:
        """The expected rating of each pair. NaN asks for a fallback; the caller clips."""


class Explanation(NamedTuple):
    """`baseline` and all the effects add up to the unclipped prediction."""

    baseline: float
    items: Indices  # From the user's own ratings.
    item_effects: Floats
    tags: Indices = np.empty(0, np.int32)
    tag_effects: Floats = np.empty(0)


class Abilities(Protocol):
    """Every optional method. A model defines those it can."""

    pairs_at_once: int  # For a model that gains from larger batches than a few thousand pairs.
    caveat: str  # What whoever fits the model must know about its figures.
    why_short: str  # Which items `list_order` rules out.

    def score_all(self, users: Indices) -> Singles:
        """`predict` for every item, as users × items, where that can be done faster."""

    def list_order(self, users: Indices) -> Singles:
        """For a model with list rules of its own: users × items, highest first, -inf never."""

    def columns(self, users: Indices, items: Indices) -> Mapping[str, Array]:
        """Further result columns."""

    def fold_in(self, people: Interactions) -> Self:
        """A model for queries alone, whose users are the rows of `people`. Items learn nothing."""

    def updated(self, data: Interactions, change: Change) -> Self:
        """A model of the changed `data`, which may have more users and items. `self` is kept."""

    def refit(self, data: Interactions) -> Self:
        """A model of `data`, which has the same indices and more ratings, starting from `self`."""

    def leave_one_out(self) -> Floats:
        """Each of `data.values`, predicted as if the model had never seen that rating."""

    def explain(self, user: int, item: int) -> Explanation:
        """What moved `predict` for one pair."""

    def state(self) -> State:
        """What was learned. The ratings are saved beside it, so leave them out."""

    def restore(self, state: State, data: Interactions) -> None:
        """Take up a `state` in place of `fit`."""

    def grid(self, data: Interactions) -> Mapping[str, list[Any]]:
        """Settings worth searching."""

    def signals(self, users: Indices, items: Indices, times: Floats) -> Array:
        """For a model that mixes members: pairs × signals. A NaN time means now.

        `predict` equals `mix` of these with NaN times. The confidence layer reads them too.
        """

    def learn_mix(self, signals: Array, truth: Floats) -> None:
        """Weigh the signals on ratings that were held out from the models that gave them."""

    def mix(self, signals: Array) -> Floats:
        """Predictions from signals, with neutral weights until `learn_mix` is called."""


class BuiltIn:
    """A model that the registry can make again from its name and settings."""

    name: str
    settings: Mapping[str, Any]

    def portable(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """`settings` as JSON values that need no other file."""
        return settings


def name_of(model: object) -> str:
    return str(getattr(model, "name", type(model).__name__))


def shaped(model: object, method: str, answer: Array, *shape: int) -> Array:
    """A model's `answer`, once it is known to fit. Kernels would read past its end."""
    if answer.shape != shape:
        raise SurepickError(
            f"`{method}` of the model {name_of(model)} gave an array of shape {answer.shape}, "
            f"where {shape} was asked for."
        )
    return answer


def able(model: object, method: str, purpose: str) -> Abilities:
    """`model`, once it is known to have an optional method."""
    if not hasattr(model, method):
        raise SurepickError(
            f"The model {name_of(model)} cannot {purpose}: it has no `{method}` method."
        )
    abilities: Any = model
    return abilities  # type: ignore[no-any-return]
