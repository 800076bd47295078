"""Items by id, by title or by an outside id. Where a name could mean two items, it means none."""

from __future__ import annotations

from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from surepick.arrays import Indices
from surepick.data.catalogue import Catalogue
from surepick.data.ids import UNKNOWN, Ids
from surepick.data.outside_ids import imdb_ids, isbns
from surepick.data.titles import TitleIndex
from surepick.messages import SurepickError

# Finders come and go with every update, while the catalogue mostly stays.
_indexes: WeakKeyDictionary[Catalogue, TitleIndex] = WeakKeyDictionary()


class ItemFinder:
    def __init__(self, item_ids: Ids, catalogue: Catalogue) -> None:
        self.item_ids, self.catalogue = item_ids, catalogue

    @cached_property
    def columns(self) -> list[pl.Series]:
        """Every item's `item` and, where the catalogue has titles, `title`."""
        ids = self.item_ids.values.alias("item")
        return [ids, self.catalogue.details["title"]] if self.catalogue.has_titles else [ids]

    def find_one(self, name: object) -> int:
        """The item with this id, or else this title."""
        if item := self.item_ids.find_one(name):
            return item
        text = str(name).encode(errors="replace").decode()
        if isinstance(name, str) and self.catalogue.has_titles:
            items = sorted(self._titles.matches(pl.Series([text]))["item"])
            if len(items) == 1:
                return int(items[0])
            if items:
                choices = " or ".join(
                    f"{self.label(item)!r} (id {self.item_ids.values[item]!r})"
                    for item in items[:8]
                )
                raise SurepickError(f"{text[:200]!r} could be {choices}. Give the year or the id.")
        near = " or ".join(map(repr, self.suggestions(text)))
        remedy = f"Did you mean {near}?" if near else "Give an item's id or title."
        raise SurepickError(f"There is no item {text[:200]!r}. {remedy}")

    def find(self, names: pl.Series) -> Indices:
        """Each name's item, or `UNKNOWN`. A bare number is an id, never the film "300"."""
        items = self.item_ids.find(names)
        if names.dtype.is_numeric() or items.all() or not self.catalogue.has_titles:
            return items
        rows = np.flatnonzero(items == UNKNOWN)
        missed = names.gather(rows).cast(pl.String)
        titles = missed.unique().drop_nulls()
        titles = titles.filter(~titles.str.contains(r"^\s*-?\d+(?:\.0)?\s*$"))
        if len(titles):
            found = missed.replace_strict(titles, self.by_title(titles), default=UNKNOWN)
            items[rows] = found.to_numpy()
        return items

    def by_title(self, titles: pl.Series, years: pl.Series | None = None) -> Indices:
        matches = self._titles.matches(titles, years).unique("row", keep="none")
        items = np.full(len(titles), UNKNOWN, np.int32)
        items[matches["row"].to_numpy()] = matches["item"].to_numpy()
        return items

    def outside_ids(self, kind: str) -> pl.Series:
        """Each item's "imdb" id or "isbn": from the catalogue, or its own id if that is one."""
        held, ids = self.catalogue.details[kind], self.item_ids.values.cast(pl.String)
        if held.null_count() < len(held):
            return held
        pattern, spelled = _OWN_IDS[kind]
        return spelled(ids.set(~ids.str.contains(pattern).fill_null(False), None))

    def by_outside_id(self, kind: str, ids: pl.Series) -> Indices:
        held = pl.DataFrame({"id": self.outside_ids(kind)}).with_row_index("item").drop_nulls()
        held = held.unique("id", keep="none")
        items = ids.replace_strict(held["id"], held["item"], default=UNKNOWN, return_dtype=pl.Int32)
        return items.to_numpy(writable=True)

    def search(self, text: str, n: int) -> Indices:
        """Up to `n` items for a search box, best first; near misses if nothing holds the words."""
        if n < 1:
            return np.empty(0, np.int32)
        items = self._titles.containing(text, n)
        if exact := self.item_ids.find_one(text):
            items = [exact, *(item for item in items if item != exact)]
        return np.array((items or self._titles.near(text, n))[:n], np.int32)

    def suggestions(self, text: str) -> list[str]:
        if not self.catalogue.has_titles and self.item_ids.values.dtype.is_integer():
            return []
        items = self._titles.near(text, 3) or self._titles.containing(text, 3)
        return [self.label(item) for item in items]

    def label(self, item: int) -> str:
        """The title, with its year, or else the id."""
        title, year = (self.catalogue.details[name][item] for name in ("title", "year"))
        if title is None:
            return str(self.item_ids.values[item])
        return title if year is None or f"({year})" in title else f"{title} ({year})"

    @property
    def _titles(self) -> TitleIndex:
        """Where there are no titles, ids serve, since people often use titles as ids."""
        if (index := _indexes.get(self.catalogue)) is None:
            details = self.catalogue.details
            titles = details["title"] if self.catalogue.has_titles else self.item_ids.values
            index = _indexes[self.catalogue] = TitleIndex(titles, details["year"])
        return index


_OWN_IDS = {"imdb": (r"^tt\d{7,8}$", imdb_ids), "isbn": (r"^(?:97[89])?\d{9}[\dXx]$", isbns)}
