"""Slope One and item-based kNN: each of a user's ratings votes on the item asked for."""

from __future__ import annotations

from copy import copy
from typing import Self

import numpy as np

from surepick.arrays import Floats, Indices, Singles, one
from surepick.data.interactions import Change, Interactions
from surepick.data.rows import ABSENT
from surepick.messages import SurepickError
from surepick.models.baselines.votes import COSINE, PEARSON, SLOPE_ONE, Ballot, Tables, vote
from surepick.models.pairs import (
    LARGE_BATCH,
    FromRatings,
    check_positive,
    grouped,
    in_runs,
    in_user_order,
    mean_without,
)
from surepick.models.protocol import Explanation, name_of

LONGEST_HISTORY = 35_000
_BLOCK = 8_192


class ItemBased(FromRatings):
    """With no vote: the user's mean, failing that the item's, failing that the global one.

    Nothing is stored about pairs of items. What an item shares with the others is gathered when it
    is asked for, once for all the queries on it.
    """

    pairs_at_once = LARGE_BATCH

    def __init__(self, method: int, k: int, min_support: int) -> None:
        check_positive(k=k, min_support=min_support)
        most = np.iinfo(np.int32).max
        self._choices = method, min(k, most), min(min_support, most)

    def fit(self, data: Interactions) -> None:
        if data.by_user.counts.max() > LONGEST_HISTORY:
            raise SurepickError(
                f"The model {name_of(self)} compares every pair of a user's items, so it takes at "
                f"most {LONGEST_HISTORY:,} ratings from one user, and someone has more. "
                "Leave such users out, or choose another model, such as blend or ewvmbr."
            )
        self._learn(data)

    def predict(self, users: Indices, items: Indices) -> Floats:
        return grouped(self._answer, items, users)

    def score_all(self, users: Indices) -> Singles:
        items = np.arange(self._data.n_items, dtype=np.int32)
        answers = self._answer(np.repeat(items, len(users)), np.tile(users, len(items)))
        return answers.reshape(len(items), len(users)).T.astype(np.float32, order="C")

    def leave_one_out(self) -> Floats:
        raters = self._data.by_item.packed()
        answers = self._votes(raters.owners(), raters.ids, raters.values)
        alone = np.isnan(answers)
        answers[alone] = mean_without(self._data, raters.values[alone])
        return in_user_order(self._data, answers)

    def explain(self, user: int, item: int) -> Explanation:
        """From the user's mean, each of their ratings pulls towards its vote."""
        users, items = one(user), one(item)
        tables, askers = self._tables(users)
        answer = np.empty(1)
        weights, opinions = vote(tables, self._ballot(), items, askers, ABSENT, answer)
        row, voted = self._rows.span(user), weights > 0
        baseline = self._rows.values[row].mean() if voted.any() else self.predict(users, items)[0]
        effects = weights[voted] / weights.sum() * (opinions[voted] - baseline)
        return Explanation(float(baseline), self._rows.ids[row][voted], effects)

    def fold_in(self, people: Interactions) -> Self:
        model = copy(self)
        model._rows = people.by_user
        return model

    def updated(self, data: Interactions, change: Change) -> Self:
        model = copy(self)
        model._learn(data)
        return model

    def _learn(self, data: Interactions) -> None:
        self._data, self._rows = data, data.by_user

    def _answer(self, items: Indices, users: Indices) -> Floats:
        answers = self._votes(items, users, ABSENT)
        answers[np.isnan(answers)] = self._data.mean
        return answers

    def _votes(self, items: Indices, users: Indices, withheld: Floats) -> Floats:
        (tables, askers), ballot = self._tables(users), self._ballot()
        answers = np.empty(len(items))

        def work(block: slice) -> None:
            vote(tables, ballot, items[block], askers[block], withheld[block], answers[block])

        in_runs(work, items, _BLOCK)
        return answers

    def _ballot(self) -> Ballot:
        scale = self._data.scale
        origin = 0.0 if self._choices[0] == COSINE else float(scale.low)
        largest = max(abs(scale.low - origin), abs(scale.high - origin))
        return Ballot(*self._choices, origin, 1e-12 * largest**2)

    def _tables(self, users: Indices) -> tuple[Tables, Indices]:
        """The ratings of only those items that can vote, which for one user are a small part."""
        askers, places = _renumbered(users, self._rows.n_rows)
        histories = self._rows.select(askers).packed()
        voters, ids = _renumbered(histories.ids, self._data.n_items)
        by_item = self._data.by_item
        by_user = by_item.select(voters).transposed(self._data.n_users)
        return Tables(by_item, by_user, histories._replace(ids=ids), voters), places


class SlopeOne(ItemBased):
    """Weighted Slope One (Lemire and Maclachlan 2005)."""

    def __init__(self, min_support: int = 1) -> None:
        super().__init__(SLOPE_ONE, 1, min_support)

    def grid(self, data: Interactions) -> dict[str, list[int]]:
        return {"min_support": [1, 2, 3, 5]}


class NearestItems(ItemBased):
    """The `k` most similar items that the user rated, by similarity (Sarwar et al. 2001)."""

    def grid(self, data: Interactions) -> dict[str, list[int]]:
        return {"k": [10, 20, 40, 80], "min_support": [1, 5, 20]}


def knn_cosine(k: int = 40, min_support: int = 1) -> NearestItems:
    return NearestItems(COSINE, k, min_support)


def knn_pearson(k: int = 40, min_support: int = 1) -> NearestItems:
    return NearestItems(PEARSON, k, min_support)


def _renumbered(indices: Indices, bound: int) -> tuple[Indices, Indices]:
    """`np.unique(indices, return_inverse=True)`, with no sort."""
    used = np.zeros(bound, np.bool_)
    used[indices] = True
    return np.flatnonzero(used).astype(np.int32), np.cumsum(used, dtype=np.int32)[indices] - 1
