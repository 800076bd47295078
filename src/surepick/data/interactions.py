"""What a model learns from: ratings, views and tags, by integer index."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Indices
from surepick.data.rows import ABSENT, Rows
from surepick.data.scale import Scale


class Change(NamedTuple):
    """What an update touched, each as distinct ascending indices."""

    users: Indices  # Their ratings or views changed.
    items: Indices  # Their ratings changed.
    retagged: Indices


@dataclass(frozen=True, eq=False)
class Interactions:
    """An immutable snapshot. Any user or item may have no ratings, and index 0 never has any."""

    by_user: Rows  # Items, ratings and, where known, times in seconds (NaN for a missing one).
    seen: Rows  # Each user's items with no rating.
    tags: Rows  # Each item's tags.
    tag_names: tuple[str, ...]
    scale: Scale
    seed: int = 0

    @property
    def n_users(self) -> int:
        return self.by_user.n_rows

    @property
    def n_items(self) -> int:
        return self.tags.n_rows

    @property
    def has_times(self) -> bool:
        return len(self.by_user.times) > 0

    @property
    def users(self) -> Indices:
        """With `items` and `values`: every rating, ordered by user and then item."""
        return self.by_user.owners()

    @property
    def items(self) -> Indices:
        return self.by_user.packed().ids

    @property
    def values(self) -> Floats:
        return self.by_user.packed().values

    @cached_property
    def by_item(self) -> Rows:
        """Each item's users and ratings."""
        return self.by_user.transposed(self.n_items)

    def release_by_item(self) -> None:
        """It is built again if it is needed."""
        vars(self).pop("by_item", None)

    @cached_property
    def n_ratings(self) -> int:
        return int(self.by_user.counts.sum())

    @cached_property
    def total(self) -> float:
        return float(self.values.sum())

    @property
    def mean(self) -> float:
        """The mean rating, or the middle of the scale if there are none."""
        if self.n_ratings == 0:
            return self.scale.low + self.scale.span / 2
        return self.total / self.n_ratings

    def edited(
        self,
        users: Indices,
        items: Indices,
        values: Floats,
        times: Floats,
        n_users: int,
        *,
        erase: bool = False,
    ) -> tuple[Interactions, Change]:
        """Set, or `erase`, distinct pairs, at a cost that follows the rows touched.

        A NaN value is a view, which never replaces a rating. Give new items `tags` rows first.
        """
        rated = np.ones(len(users), np.bool_) if erase else ~np.isnan(values)
        table, keeps_times = self.by_user, self.has_times
        if self.n_ratings == 0 and not np.isnan(times).all():
            # Erased ratings leave stale entries, which may have no times to run beside.
            table, keeps_times = Rows.empty(self.n_users), True
        new = (values[rated], times[rated] if keeps_times else ABSENT)
        by_user = _edit(table, users[rated], items[rated], n_users, *new, erase=erase)

        viewed = ~rated & (by_user.positions(users, items) < 0)
        seen = _edit(self.seen, users[rated], items[rated], n_users, erase=True)
        seen = _edit(seen, users[viewed], items[viewed], n_users)

        touched = np.unique(users)
        after = replace(self, by_user=by_user, seen=seen)
        # Carry the cached values over: working them out again would read every rating.
        before = self.by_user.select(touched[touched < self.n_users]).packed()
        gained = by_user.select(touched).packed().values.sum() - before.values.sum()
        vars(after)["total"] = self.total + float(gained)
        if "by_item" in vars(self):
            vars(after)["by_item"] = _edit(
                self.by_item, items[rated], users[rated], self.n_items, new[0], erase=erase
            )
        return after, Change(touched, np.unique(items[rated]), np.empty(0, np.int32))

    def retagged(self, tags: Rows, tag_names: tuple[str, ...]) -> Interactions:
        """With other tags, and perhaps more items."""
        after = replace(self, tags=tags, tag_names=tag_names)
        vars(after)["total"] = self.total
        if "by_item" in vars(self):
            nothing = np.empty(0, np.int32)
            vars(after)["by_item"] = _edit(self.by_item, nothing, nothing, tags.n_rows)
        return after


def _edit(
    table: Rows,
    rows: Indices,
    ids: Indices,
    n_rows: int,
    values: Floats = ABSENT,
    times: Floats = ABSENT,
    *,
    erase: bool = False,
) -> Rows:
    if n_rows > table.n_rows:
        table = table.replaced(rows[:0], Rows.empty(0), n_rows)
    if len(rows) == 0 or (erase and len(table.ids) == 0):
        return table
    touched, local = np.unique(rows, return_inverse=True)
    old = table.select(touched).packed()
    kept = np.ones(len(old.ids), np.bool_)
    replaced = old.positions(local.astype(np.int32), ids)
    kept[replaced[replaced >= 0]] = False
    columns = [column[kept] if len(column) else column for column in (old.owners(), *old.entries)]
    if not erase:
        new: list[Array] = [local, ids, values, times]
        columns = [np.concatenate(pair) for pair in zip(columns, new, strict=True)]
    order = np.lexsort((columns[1], columns[0]))
    owners, ids, values, times = (column[order] if len(column) else column for column in columns)
    return table.replaced(touched, Rows.of(owners, ids, len(touched), values, times), n_rows)
