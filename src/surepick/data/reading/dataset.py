"""Ratings together with their items and views."""

from dataclasses import replace
from typing import Any

import polars as pl

from surepick.data.ratings import Indexed, Ratings
from surepick.data.reading.bulk import read_in_bulk
from surepick.data.reading.columns import Columns, checked, given_names
from surepick.data.reading.files import Folder
from surepick.data.reading.items import item_table
from surepick.data.reading.rated import Bounds, rating_roles, read_rated, view_table
from surepick.data.reading.sources import ITEM_FILES, RATING_FILES, file_in, opened, table_of
from surepick.data.reading.sql import query_table
from surepick.data.reading.table import Table
from surepick.data.rows import ABSENT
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
    views = None if seen is None else view_table(seen, columns)

    if isinstance(source, Ratings):
        ratings = source if scale is None else replace(source, scale=Scale.of(source.values, scale))
    else:
        names = given_names(columns)
        table = (
            table_of(source, RATING_FILES, names) if query is None else query_table(source, query)
        )
        ratings = _read(table, columns, scale)
        if len(ratings) + ratings.seen.counts.sum() == 0 and (views is None or views.is_empty()):
            raise SurepickError(f"{table.name} has no ratings. Give rows of user, item and rating.")
    ratings = ratings.extended(described, views)
    if described is not None:
        _check_overlap(ratings, described)
    return ratings


def _read(table: Table, columns: Columns, scale: Bounds) -> Ratings:
    roles = rating_roles(table, columns)
    rows, skipped = read_in_bulk(table, roles, scale), 0
    if rows is None:
        cells, skipped = read_rated(table, roles, columns, scale)
        rows = Indexed.of(cells)
    ratings = Ratings.of(rows, scale)
    facts = {
        "format": table.format,
        "columns": ", ".join(f"{role}={table.label(at)}" for role, at in roles.items()),
        "title_rows": table.title_rows,
        "skipped": skipped,
        "merged": len(rows.users) - len(ratings) - int(ratings.seen.counts.sum()),
    }
    return replace(ratings, source=facts)


def _checked_scale(scale: Any) -> Bounds:
    if scale is None:
        return None
    try:
        stated = tuple(map(float, scale.split(",") if isinstance(scale, str) else scale))
    except (TypeError, ValueError):
        stated = (scale,)
    Scale.of(ABSENT, stated)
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
