"""The M-distance model, and its two sides.

It is written for the item side: the *targets* are items, each with a profile, and a *row* holds
one user's ratings of them. The user side swaps the roles.
"""

from __future__ import annotations

from copy import copy
from typing import Self

import numpy as np

from surepick.arrays import Floats, Indices, Singles, padded
from surepick.data.interactions import Change, Interactions
from surepick.data.rows import Rows
from surepick.messages import SurepickError
from surepick.models.mdistance.profiles import Tally, fill_blanks
from surepick.models.mdistance.settings import Rule, Settings
from surepick.models.mdistance.windows import average_neighbours, weigh
from surepick.models.pairs import (
    LARGE_BATCH,
    FromRatings,
    grouped,
    in_runs,
    in_user_order,
    mean_without,
)
from surepick.models.protocol import Explanation

LONGEST_WITH_QUARTILES = 100_000
_BLOCK = 32_768


class MDistance(FromRatings):
    """The average of a row's ratings of the other targets within δ of the one asked for.

    With none, the target's mean. A target with no ratings has the global mean and no variance.
    """

    _row_is: str

    def __init__(self, chosen: Settings) -> None:
        self.chosen = chosen

    def fit(self, data: Interactions) -> None:
        self._learn(data)
        if self._rule.quartiles and self._rows.counts.max() > LONGEST_WITH_QUARTILES:
            raise SurepickError(
                f"With quartiles, every pair of one {self._row_is}'s ratings is compared, so each "
                f"{self._row_is} may have at most {LONGEST_WITH_QUARTILES:,}, and one has more. "
                "Leave the setting quartiles out."
            )

    def grid(self, data: Interactions) -> dict[str, list[float]]:
        return self.chosen.grid(data.scale)

    def _start(self, data: Interactions, rows: Rows, targets: Indices, n_targets: int) -> None:
        """`targets` runs beside `data.values`."""
        self._data, self._rows = data, rows
        self._rule = self.chosen.rule(data.scale)
        self._profiles = Tally(targets, data.values, n_targets, self._rule).profiles()
        self._strangers: Floats | None = None  # Profiles of targets that stand in no row.

    def _revised(self, data: Interactions, rows: Rows, by_target: Rows, touched: Indices) -> Self:
        model = copy(self)
        if data.scale != self._data.scale:
            model._learn(data)
            return model
        model._data, model._rows = data, rows
        model._profiles = padded(self._profiles, by_target.n_rows, np.nan)
        model._profiles[touched] = self._tally(by_target.select(touched)).profiles()
        return model

    def _tally(self, by_target: Rows) -> Tally:
        return Tally(by_target.owners(), by_target.packed().values, by_target.n_rows, self._rule)

    def _probes(self, described: Floats, targets: Indices) -> Floats:
        probes = described.take(targets, axis=0)
        fill_blanks(probes, lambda _: self._data.mean, self._rule)
        return probes

    def _answer(self, rows: Indices, targets: Indices) -> Floats:
        answers = np.empty(len(rows))
        if self._strangers is None:
            described, excluded = self._profiles, targets
        else:
            described, excluded = self._strangers, np.zeros_like(targets)

        def work(block: slice) -> None:
            queries = rows[block], self._probes(described, targets[block]), excluded[block]
            average_neighbours(self._rows, self._profiles, *queries, self._rule, answers[block])

        in_runs(work, rows, _BLOCK)
        return answers

    def _answer_all(self, rows: Indices, targets: Indices) -> Singles:
        pairs = np.repeat(rows, len(targets)), np.tile(targets, len(rows))
        return self._answer(*pairs).reshape(len(rows), len(targets)).astype(np.float32)


class ItemSide(MDistance):
    _row_is = "user"

    def _learn(self, data: Interactions) -> None:
        self._start(data, data.by_user, data.items, data.n_items)
        if data.by_user.counts.max() > _BLOCK:  # Small batches would each scan that row.
            self.pairs_at_once = LARGE_BATCH

    def predict(self, users: Indices, items: Indices) -> Floats:
        return grouped(self._answer, users, items)

    def score_all(self, users: Indices) -> Singles:
        return self._answer_all(users, np.arange(self._data.n_items, dtype=np.int32))

    def leave_one_out(self) -> Floats:
        table = self._rows.packed()
        return held_out(self._data, table, self._data.n_items, self._rule, table.ids)

    def updated(self, data: Interactions, change: Change) -> Self:
        return self._revised(data, data.by_user, data.by_item, change.items)

    def fold_in(self, people: Interactions) -> Self:
        model = copy(self)
        model._rows = people.by_user
        return model

    def explain(self, user: int, item: int) -> Explanation:
        """From the item's mean, each neighbour pulls towards the user's rating of it."""
        row, probe = self._rows.span(user), self._probes(self._profiles, np.array([item]))[0]
        others = self._rows.ids[row] != item
        items, values = self._rows.ids[row][others], self._rows.values[row][others]
        weights = np.empty(len(items))
        weigh(self._profiles[items].T.copy(), np.int64(0), -1, probe, self._rule, weights)
        baseline = float(probe[0] + self._rule.low)
        near = weights > 0
        effects = weights[near] / weights.sum() * (values[near] - baseline)
        return Explanation(baseline, items[near], effects)


class UserSide(MDistance):
    """It averages other people's ratings, so it has none of the user's own to `explain` by."""

    pairs_at_once = LARGE_BATCH
    _row_is = "item"

    def _learn(self, data: Interactions) -> None:
        self._start(data, data.by_item, data.users, data.n_users)

    def predict(self, users: Indices, items: Indices) -> Floats:
        return grouped(self._answer, items, users)

    def score_all(self, users: Indices) -> Singles:
        return self._answer_all(np.arange(self._data.n_items, dtype=np.int32), users).T.copy()

    def leave_one_out(self) -> Floats:
        data, table = self._data, self._rows.packed()
        return in_user_order(data, held_out(data, table, data.n_users, self._rule, table.ids))

    def updated(self, data: Interactions, change: Change) -> Self:
        return self._revised(data, data.by_item, data.by_user, change.users)

    def fold_in(self, people: Interactions) -> Self:
        model = copy(self)
        model._strangers = self._tally(people.by_user).profiles()
        return model


def held_out(
    data: Interactions, table: Rows, n_targets: int, rule: Rule, excluded: Indices
) -> Floats:
    """Each rating of a packed `table`, from its row less `excluded` and its target's other ratings.

    A rating is in no profile but its target's, so excluding that target is leave-one-out.
    """
    tally = Tally(table.ids, table.values, n_targets, rule)
    profiles, rows, answers = tally.profiles(), table.owners(), np.empty(len(table.ids))

    def work(block: slice) -> None:
        values = table.values[block]
        probes = tally.profiles_without(table.ids[block], values)
        fill_blanks(probes, lambda blank: mean_without(data, values[blank]), rule)
        queries = rows[block], probes, excluded[block]
        average_neighbours(table, profiles, *queries, rule, answers[block])

    in_runs(work, rows, _BLOCK)
    return answers
