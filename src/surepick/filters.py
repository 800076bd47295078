"""Which items may be listed: availability, tags, and allow and deny lists."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surepick.arrays import Mask
from surepick.data.ids import UNKNOWN, Ids
from surepick.data.reading import item_list
from surepick.data.rows import Rows
from surepick.messages import SurepickError, counted, did_you_mean, notice
from surepick.snapshot import Snapshot

Tags = str | Iterable[str] | None


@dataclass(frozen=True, eq=False)
class PerUser:
    """Items by user. The users need not be known to the model."""

    user_ids: Ids
    items: Rows

    def rows(self, users: pl.Series) -> Rows:
        return self.items.select(self.user_ids.find(users))


@dataclass(frozen=True, eq=False)
class Filters:
    allowed: Mask  # For everyone.
    only: PerUser | None = None
    exclude: PerUser | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, tags: Tags, only: Any, exclude: Any) -> Filters:
        allowed = snapshot.catalogue.available
        for tag in tag_list(tags):
            allowed = allowed & _tagged(snapshot, tag)
        personal: list[PerUser | None] = [None, None]
        for at, (source, listed_means) in enumerate([(only, True), (exclude, False)]):
            if source is None:
                continue
            table = item_list(source)
            items = snapshot.finder.find(table["item"])
            unknown = table["item"].filter(items == UNKNOWN).unique(maintain_order=True)
            if len(unknown):
                examples = ", ".join(map(repr, unknown.head(3)))
                notice(
                    f"The catalogue lacks {counted(len(unknown), 'item')} of a filter: {examples}."
                )
            if "user" in table.columns:
                user_ids = Ids.of(table["user"])
                pairs = np.unique(np.c_[user_ids.find(table["user"]), items], axis=0)
                personal[at] = PerUser(user_ids, Rows.of(pairs[:, 0], pairs[:, 1], len(user_ids)))
            else:
                listed = np.bincount(items, minlength=len(allowed)) > 0
                allowed = allowed & (listed == listed_means)
        return cls(allowed, *personal)

    def for_anyone(self) -> Mask:
        """The mask, for a query that is about no stored user."""
        if self.only or self.exclude:
            raise SurepickError(
                "This query has no user, so `only` and `exclude` must list items without users."
            )
        return self.allowed


def tag_list(tags: object) -> tuple[str, ...]:
    if tags is None:
        return ()
    if isinstance(tags, Iterable) and not isinstance(tags, str):
        return tuple(map(str, tags))
    return (str(tags),)


def _tagged(snapshot: Snapshot, tag: str) -> Mask:
    catalogue = snapshot.catalogue
    if not catalogue.tag_names:
        raise SurepickError(
            f"Cannot filter by the tag {tag!r}: the items have no tags. "
            "Give an item table with tags (items= in Python, --items in the command)."
        )
    wanted = np.array([name.casefold() == tag.strip().casefold() for name in catalogue.tag_names])
    if not wanted.any():
        raise SurepickError(f"No item has the tag {tag!r}.{did_you_mean(tag, catalogue.tag_names)}")
    tags = catalogue.tags.packed()
    return np.bincount(tags.owners()[wanted[tags.ids]], minlength=len(catalogue)) > 0
