"""The item side and the user side, averaged."""

from __future__ import annotations

from copy import copy
from typing import Self

import numpy as np

from surepick.arrays import Array, Floats, Indices, Singles, one
from surepick.data.interactions import Change, Interactions
from surepick.models.mdistance.model import ItemSide, UserSide
from surepick.models.mdistance.settings import Settings
from surepick.models.protocol import BuiltIn, Explanation, State


class Ensemble(BuiltIn):
    """The sides weigh the same until `learn_mix` weighs each by 1/MAE on held-out ratings."""

    pairs_at_once = UserSide.pairs_at_once

    def __init__(self, chosen: Settings) -> None:
        self.chosen = chosen
        self._item_side, self._user_side = ItemSide(chosen), UserSide(chosen)

    def fit(self, data: Interactions) -> None:
        self._item_side.fit(data)
        self._user_side.fit(data)
        self.item_share = 0.5

    def predict(self, users: Indices, items: Indices) -> Floats:
        return self.mix(self.signals(users, items, np.empty(0)))

    def signals(self, users: Indices, items: Indices, times: Floats) -> Array:
        sides = self._item_side, self._user_side
        return np.column_stack([side.predict(users, items) for side in sides])

    def learn_mix(self, signals: Array, truth: Floats) -> None:
        item_error, user_error = np.abs(signals - truth[:, None]).sum(axis=0)
        both = item_error + user_error
        self.item_share = float(user_error / both) if both else 0.5

    def mix(self, signals: Array) -> Floats:
        return self._mixed(signals[:, 0], signals[:, 1])

    def score_all(self, users: Indices) -> Singles:
        return self._mixed(self._item_side.score_all(users), self._user_side.score_all(users))

    def leave_one_out(self) -> Floats:
        """With equal weights, since learned ones would have seen the held-out rating."""
        return (self._item_side.leave_one_out() + self._user_side.leave_one_out()) / 2

    def explain(self, user: int, item: int) -> Explanation:
        """What other people's ratings contribute is part of the baseline."""
        own = self._item_side.explain(user, item)
        others = self._user_side.predict(one(user), one(item))
        baseline = self._mixed(np.array([own.baseline]), others).item()
        return Explanation(baseline, own.items, self.item_share * own.item_effects)

    def fold_in(self, people: Interactions) -> Self:
        return self._with(self._item_side.fold_in(people), self._user_side.fold_in(people))

    def updated(self, data: Interactions, change: Change) -> Self:
        sides = self._item_side.updated(data, change), self._user_side.updated(data, change)
        return self._with(*sides)

    def refit(self, data: Interactions) -> Self:
        model = self._with(ItemSide(self.chosen), UserSide(self.chosen))
        model.fit(data)
        model.item_share = self.item_share
        return model

    def state(self) -> State:
        return {"item_share": self.item_share}

    def restore(self, state: State, data: Interactions) -> None:
        self._item_side.restore({}, data)
        self._user_side.restore({}, data)
        self.item_share = float(state["item_share"])

    def grid(self, data: Interactions) -> dict[str, list[float]]:
        return self.chosen.grid(data.scale)

    def _mixed(self, item_side: Array, user_side: Array) -> Array:
        return self.item_share * item_side + (1 - self.item_share) * user_side

    def _with(self, item_side: ItemSide, user_side: UserSide) -> Self:
        model = copy(self)
        model._item_side, model._user_side = item_side, user_side
        return model
