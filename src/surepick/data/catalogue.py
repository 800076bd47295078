"""What is known about the items."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from surepick.arrays import Indices, Mask, padded
from surepick.data.rows import Rows

# An item table has `item`, and any of `tags` (lists of text), `available` and these.
DETAILS = pl.Schema({"title": pl.String, "year": pl.Int32, "imdb": pl.String, "isbn": pl.String})


@dataclass(frozen=True, eq=False)
class Catalogue:
    """One row per item index in `details`, `tags` and `available`."""

    details: pl.DataFrame
    tag_names: tuple[str, ...]
    tags: Rows
    available: Mask

    @classmethod
    def blank(cls) -> Catalogue:
        """Holds only the unknown item, which is never available."""
        return cls(DETAILS.to_frame().clear(1), (), Rows.empty(1), np.zeros(1, np.bool_))

    def __len__(self) -> int:
        return len(self.available)

    @cached_property
    def has_titles(self) -> bool:
        return self.details["title"].null_count() < len(self)

    def tags_of(self, item: int) -> list[str]:
        return [self.tag_names[tag] for tag in self.tags.ids[self.tags.span(item)]]

    def grown(self, n_items: int) -> Catalogue:
        """With room for new items, which are available and otherwise undescribed."""
        if n_items == len(self):
            return self
        details = pl.concat([self.details, self.details.clear(n_items - len(self))], rechunk=True)
        tags = self.tags.replaced(np.empty(0, np.int32), Rows.empty(0), n_items)
        return Catalogue(details, self.tag_names, tags, padded(self.available, n_items, True))

    def described(self, items: Indices, table: pl.DataFrame) -> Catalogue:
        """With row `k` of an item table applied to `items[k]`. A null changes nothing."""
        catalogue = self
        for name in table.columns:
            given = table[name].is_not_null().to_numpy()
            at, column = items[given], table[name].drop_nulls()
            if column.is_empty():
                continue
            if name == "tags":
                catalogue = catalogue._tagged(at, column)
            elif name == "available":
                available = catalogue.available.copy()
                available[at] = column.to_numpy()
                catalogue = replace(catalogue, available=available)
            elif name in DETAILS:
                source = np.arange(len(self))
                source[at] = len(self) + np.arange(len(at))
                merged = pl.concat([self.details[name], column.cast(DETAILS[name])]).gather(source)
                catalogue = replace(catalogue, details=catalogue.details.with_columns(merged))
        return catalogue

    def _tagged(self, items: Indices, tags: pl.Series) -> Catalogue:
        pairs = pl.DataFrame({"tag": tags.cast(pl.List(pl.String))}).with_row_index("row")
        pairs = pairs.explode("tag").drop_nulls().unique()
        names = self.tag_names + tuple(sorted(set(pairs["tag"].unique()) - set(self.tag_names)))
        codes = pairs["tag"].cast(pl.Enum(names)).to_physical().to_numpy()
        contents = Rows.of(pairs["row"].to_numpy(), codes, len(items))
        return replace(self, tag_names=names, tags=self.tags.replaced(items, contents, len(self)))
