"""Items' tags, from lists, delimited text or 0/1 columns, as (row, tag) pairs."""

from collections.abc import Sequence

import polars as pl

from surepick.data.reading.table import Part
from surepick.data.reading.values import BLANKS, read_text

_PLACEHOLDERS = ["", "(no genres listed)", "no genres listed", "unknown", "(none)"]
_MISSING = sorted(set(BLANKS) - {"na", "nat"})  # As a whole cell. NA may be North America.
_ON, _OFF = {"1", "1.0", "true"}, {"0", "0.0", "false", ""}


def listed_tags(part: Part, position: int, one_to_a_row: bool) -> pl.DataFrame:
    """A row with an empty list is there with a null tag, and a row with a blank cell is not."""
    column = part.column(position)
    if column.dtype in (pl.List, pl.Array):
        pairs = _exploded(column.cast(pl.List(column.dtype.inner)))  # type: ignore[attr-defined]
        while pairs["tag"].dtype == pl.List:  # Paths of categories.
            pairs = pairs.explode("tag", empty_as_null=True)
        if pairs["tag"].dtype == pl.Struct and "name" in pairs["tag"].struct.fields:
            pairs = pairs.with_columns(tag=pairs["tag"].struct.field("name"))
        tags = Part(part.name, pairs, lambda row: part.place(pairs["row"][row]))
        return pairs.with_columns(tag=read_text(tags, 1))
    text = read_text(part, position)
    missing = text.str.to_lowercase().is_in(_MISSING).fill_null(False)
    return _exploded(_split(text.set(missing, None), one_to_a_row))


def is_flag_column(column: pl.Series) -> bool:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        return False
    cells = {str(cell).strip().lower() for cell in column.unique().drop_nulls().head(20)}
    return bool(cells) and cells <= _ON | _OFF | {"nan"}


def flagged_tags(part: Part, positions: Sequence[int], names: Sequence[str]) -> pl.DataFrame:
    flags = part.cells[:, list(positions)]
    on = pl.all().cast(pl.String).str.strip_chars().str.to_lowercase().is_in(list(_ON))
    rows = pl.concat(flags.select(on.arg_true().implode()).get_columns())
    pairs = pl.DataFrame({"row": rows, "tag": names}).explode("row").drop_nulls()
    every_row = pl.select(
        row=pl.int_range(len(flags), dtype=pl.UInt32), tag=pl.lit(None, pl.String)
    )
    return pl.concat([every_row, pairs])


def tags_by_item(pairs: pl.DataFrame, items: pl.Series) -> pl.DataFrame:
    """Columns item and tags. Spellings that differ only in case become the commonest of them."""
    tag = pl.col("tag").str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()
    pairs = pairs.select(tag, item=items.gather(pairs["row"]))
    spellings = pairs.group_by("tag").len().sort("len", "tag", descending=[True, False])
    folded = pl.col("tag").str.to_lowercase()
    spellings = spellings.select(
        "tag", usual=pl.when(~folded.is_in(_PLACEHOLDERS)).then(pl.col("tag").first().over(folded))
    )
    pairs = pairs.join(spellings, "tag", "left", maintain_order="left")
    return pairs.group_by("item").agg(tags=pl.col("usual").drop_nulls().unique(maintain_order=True))


def _exploded(lists: pl.Series) -> pl.DataFrame:
    rows = lists.alias("tag").to_frame().with_row_index("row").drop_nulls()
    return rows.explode("tag", empty_as_null=True)


def _split(text: pl.Series, one_to_a_row: bool) -> pl.Series:
    filled = text.drop_nulls()
    if len(filled) and filled.str.contains(r"""^\[\s*(?:\]$|["'{\[])""").all():
        # A list as Python or JSON prints it, perhaps of records with a name.
        quoted = r"""(?:"[^"]*"|'[^']*')"""
        key = r"""["']name["']:\s*""" if filled.str.contains(r"^\[\s*\{").any() else ""
        inner = pl.element().str.replace(f"^{key}", "").str.slice(1).str.head(-1)
        return text.str.extract_all(key + quoted).list.eval(inner)
    marks = "|" if one_to_a_row else "|;,"
    mark = next((mark for mark in marks if filled.str.contains(mark, literal=True).any()), "|")
    return text.str.split(mark)
