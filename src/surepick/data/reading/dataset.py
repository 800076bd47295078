"""Ratings together with their items and views."""

from dataclasses import replace
from typing import Any

import polars as pl

from surepick.data.ratings import Ratings
from surepick.data.reading.columns import Columns, checked
from surepick.data.reading.files import Folder
from surepick.data.reading.items import item_table
from surepick.data.reading.pairs import pair_table
from surepick.data.reading.rated import NO_RATINGS, Rated, rating_source, read_rated
from surepick.data.reading.sources import ITEM_FILES, file_in, opened
from surepick.data.reading.sql import query_table
from surepick.data.reading.table import Table
from surepick.data.scale import Scale
from surepick.messages import SurepickError, notice


def read_ratings(
    source: Any = None,
    items: Any = None,
    seen: Any = None,
    scale: tuple[float, ...] | None = None,
    columns: Columns | None = None,
    query: str | None = None,
) -> Ratings:
    """Read ratings from a file, a folder, a named set, a table, a sparse matrix or a database.

    `items` describes the items, and `seen` is (user, item) pairs with no rating. `scale` is
    (low, high) or (low, high, step), where the ratings do not show it. `columns` maps a role to a
    column's name or its position from 1, such as {"rating": "score"}. With `query`, the source is
    an SQLite file or a database URL.
    """
    columns, scale = checked(columns), _checked_scale(scale)
    if source is None and seen is None:
        raise SurepickError("There is nothing to read. Give ratings, or views as --seen (seen=).")
    if source is None:
        source, seen, columns = seen, None, {**columns, "rating": None}
    source = source if query is not None else opened(source)
    if items is None and isinstance(source, Folder):
        items = file_in(source, ITEM_FILES) if len(source.files) > 1 else None
    described = None if items is None else item_table(items, columns)
    views = None if seen is None else pair_table(seen)

    if isinstance(source, Ratings):
        ratings = source if scale is None else replace(source, scale=Scale.of(source.values, scale))
        ratings = ratings.extended(described, views)
    else:
        table = rating_source(source, columns) if query is None else query_table(source, query)
        ratings = _built(table, read_rated(table, columns, scale), described, views, scale)
    if described is not None:
        _check_overlap(ratings, described)
    return ratings


def _built(
    table: Table,
    rated: Rated,
    items: pl.DataFrame | None,
    seen: pl.DataFrame | None,
    scale: tuple[float, ...] | None,
) -> Ratings:
    rows = rated.rows
    if rows.is_empty() and (seen is None or seen.is_empty()):
        raise SurepickError(f"{table.name} has no ratings. Give rows of user, item and rating.")
    if "rating" in rows.columns:
        ratings = Ratings.build(rows, items, seen, scale)
        merged = len(rows) - len(ratings)
    else:
        ratings = Ratings.build(NO_RATINGS, None, rows, scale)
        merged = len(rows) - int(ratings.seen.counts.sum())
        ratings = ratings.extended(items, seen)
    facts = {
        "format": table.format,
        "columns": ", ".join(f"{role}={table.label(at)}" for role, at in rated.roles.items()),
        "title_rows": table.title_rows,
        "skipped": rated.skipped,
        "merged": merged,
    }
    return replace(ratings, source=facts)


def _checked_scale(scale: Any) -> tuple[float, ...] | None:
    if scale is None:
        return None
    try:
        stated = tuple(map(float, scale.split(",") if isinstance(scale, str) else scale))
    except (TypeError, ValueError):
        stated = (scale,)
    Scale.of(NO_RATINGS["rating"].to_numpy(), stated)
    return stated


def _check_overlap(ratings: Ratings, items: pl.DataFrame) -> None:
    """An item table keyed on something else would otherwise be of no effect, unnoticed."""
    if len(ratings) and len(items):
        described = pl.Series(ratings.item_ids.find(items["item"])).implode()
        if not pl.Series(ratings.items[:100_000]).is_in(described).any():
            rated = ratings.item_ids.values[int(ratings.items[0])]
            notice(
                f"The item table describes none of the rated items: it has ids such as "
                f"{items['item'][0]!r}, and the ratings have ids such as {rated!r}."
            )
