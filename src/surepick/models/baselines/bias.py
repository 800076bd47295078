"""An item's damped mean, plus how far above such means the user rates."""

from __future__ import annotations

from copy import copy
from typing import Self

import numpy as np

from surepick.arrays import Array, Floats, Indices, Singles, padded
from surepick.data.interactions import Change, Interactions
from surepick.data.rows import Rows
from surepick.kernels import kernel
from surepick.models.pairs import FromRatings, check_positive, grouped, mean_without
from surepick.models.protocol import Explanation


class Bias(FromRatings):
    """Each damping is a number of imagined ratings, at the global mean or at no offset.

    Only the items' counts and sums are kept. A user's offset is worked out when asked for, so it
    is up to date however the items change.
    """

    def __init__(self, item_damping: float = 3.0, user_damping: float = 3.0) -> None:
        check_positive(item_damping=item_damping, user_damping=user_damping)
        self.item_damping, self.user_damping = float(item_damping), float(user_damping)

    def predict(self, users: Indices, items: Indices) -> Floats:
        return grouped(self._answer, users, items)

    def score_all(self, users: Indices) -> Singles:
        # Item 0 has no ratings, so its mean is the global one.
        offsets = self.predict(users, np.zeros_like(users)) - self._data.mean
        means = self._item_means(np.arange(self._data.n_items))
        return offsets.astype(np.float32)[:, None] + means.astype(np.float32)

    def leave_one_out(self) -> Floats:
        """A rating moves the global mean, and every item's mean by a known share of that."""
        data = self._data
        users, items, values = data.users, data.items, data.values
        counts, sums = self._tallies[items].T
        overall = mean_without(data, values)
        means = (sums - values + self.item_damping * overall) / (counts - 1 + self.item_damping)

        def over_others(terms: Floats) -> Floats:
            return np.bincount(users, terms)[users] - terms

        shares = self.item_damping / (counts + self.item_damping)
        excess = over_others(values - self._item_means(items))
        excess = excess - over_others(shares) * (overall - data.mean)
        held_out: Floats = means + excess / (self._rows.counts[users] - 1 + self.user_damping)
        return held_out

    def explain(self, user: int, item: int) -> Explanation:
        """From the item's damped mean, each rating adds its part of the user's offset."""
        row = self._rows.span(user)
        items, values = self._rows.ids[row], self._rows.values[row]
        effects = (values - self._item_means(items)) / (len(items) + self.user_damping)
        return Explanation(self._item_means(np.array([item])).item(), items, effects)

    def fold_in(self, people: Interactions) -> Self:
        model = copy(self)
        model._rows = people.by_user
        return model

    def updated(self, data: Interactions, change: Change) -> Self:
        touched = data.by_item.select(change.items).packed()
        model = copy(self)
        model._data, model._rows = data, data.by_user
        model._tallies = padded(self._tallies, data.n_items)
        model._tallies[change.items] = _tallies(touched.owners(), touched.values, touched.n_rows)
        return model

    def grid(self, data: Interactions) -> dict[str, list[float]]:
        return {name: [1.0, 3.0, 10.0, 25.0] for name in ("item_damping", "user_damping")}

    def _learn(self, data: Interactions) -> None:
        self._data, self._rows = data, data.by_user
        self._tallies = _tallies(data.items, data.values, data.n_items)

    def _item_means(self, items: Array) -> Floats:
        counts, sums = self._tallies[items].T
        means: Floats = (sums + self.item_damping * self._data.mean) / (counts + self.item_damping)
        return means

    def _answer(self, users: Indices, items: Indices) -> Floats:
        answers = np.empty(len(users))
        priors = self._data.mean, self.item_damping, self.user_damping
        _predict(self._rows, self._tallies, priors, users, items, answers)
        return answers


def _tallies(items: Indices, values: Floats, n_items: int) -> Floats:
    columns = np.bincount(items, minlength=n_items), np.bincount(items, values, n_items)
    return np.column_stack(columns).astype(np.float64)


@kernel
def _predict(
    table: Rows,
    tallies: Floats,
    priors: tuple[float, float, float],
    users: Indices,
    items: Indices,
    answers: Floats,
) -> None:
    overall, item_damping, user_damping = priors

    def mean_of(item: int) -> float:
        return float(
            (tallies[item, 1] + item_damping * overall) / (tallies[item, 0] + item_damping)
        )

    offset = 0.0
    for query in range(len(users)):
        if query == 0 or users[query] != users[query - 1]:
            start, stop = table.starts[users[query]], table.stops[users[query]]
            offset = 0.0
            for at in range(start, stop):
                offset += table.values[at] - mean_of(table.ids[at])
            offset /= stop - start + user_damping
        answers[query] = mean_of(items[query]) + offset
