"""Cells as ids, text, numbers and flags. A blank cell becomes null; a wrong one is refused."""

import polars as pl

from surepick.data.ids import as_ids
from surepick.data.reading.limits import MOST_FIELD
from surepick.data.reading.table import Part
from surepick.data.writing import FORMULA, ROUNDED_ID

# What tools write for a missing number or date. Never applied to ids: NA may be someone's.
BLANKS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "-", "?"]

_YES = ["true", "t", "yes", "y", "x", "available", "in stock", "active", "ja", "wahr"]
_NO = ["false", "f", "no", "n", "unavailable", "out of stock", "inactive", "nein", "falsch"]
_FLAGS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


def read_text(part: Part, position: int) -> pl.Series:
    column = part.column(position)
    if column.dtype.is_nested():
        part.refuse(column.is_not_null(), column, "a list or record stands where one value should.")
        return pl.Series([None] * len(column), dtype=pl.String)
    if column.dtype == pl.Object:
        column = pl.Series([None if value is None else str(value) for value in column])
    if column.dtype == pl.Binary:  # Such as UUIDs from a database.
        column = column.bin.encode("hex")
    text = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
    too_long = f"{{}} is longer than {MOST_FIELD:,} bytes, the limit. Check the quote marks."
    part.refuse(text.str.len_bytes() > MOST_FIELD, text, too_long)
    text = text.str.strip_chars()
    if part.escaped and text.str.contains("^[=']").any():
        text = text.str.replace(r'^="([^"]*)"$', "$1").str.replace(f"^'({FORMULA})", "$1")
    empty = text == ""
    return text.set(empty, None) if empty.any() else text


def read_ids(part: Part, position: int) -> pl.Series:
    column = part.column(position)
    if column.dtype.is_integer():
        return as_ids(column)
    if column.dtype == pl.String:
        integers = column.cast(pl.Int64, strict=False)
        if integers.null_count() == column.null_count() and _spelled_plainly(integers, column):
            return as_ids(integers)
        if column.str.contains(_TIDY_ID).all() and column.str.len_bytes().le(MOST_FIELD).all():
            return column if integers.null_count() > column.null_count() else as_ids(column)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        exact = 2.0 ** (24 if column.dtype == pl.Float32 else 53)
        part.refuse(column.abs() > exact, column, _ROUNDED)
        if (column == column.floor()).all():
            return column.cast(pl.Int64)
    if column.dtype == pl.Decimal and (column == column.round()).all():
        return as_ids(column.cast(pl.Int128))
    if part.escaped:
        part.refuse(column.str.contains(f"^ *{ROUNDED_ID}"), column, _ROUNDED)
    return as_ids(read_text(part, position))


_TIDY_ID = r"^[0-9A-Za-z_][0-9A-Za-z_-]*$"  # Nothing to strip, unescape or refuse.
_ROUNDED = "the id {} has lost digits by being kept as a number. Export the ids again, as text."


def _spelled_plainly(integers: pl.Series, text: pl.Series) -> bool:
    """With no plus sign or leading zero. Those sort below "1", as do 0 and negative numbers."""
    odd = text < "1"
    return not odd.any() or (integers.filter(odd).cast(pl.String) == text.filter(odd)).all()


def read_numbers(part: Part, position: int) -> pl.Series:
    column = part.column(position)
    if column.dtype == pl.Float32:
        numbers = column.cast(pl.String).cast(pl.Float64)  # So that 3.7 stays 3.7.
    elif column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        numbers = column.cast(pl.Float64)
    else:
        text = column if column.dtype == pl.String else read_text(part, position)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count():
            numbers = _untidy_numbers(part, read_text(part, position))
    if numbers.is_finite().all():
        return numbers
    part.refuse(numbers.is_infinite(), column, "{} is not a finite number. Correct or remove it.")
    return numbers.fill_nan(None)


def _untidy_numbers(part: Part, text: pl.Series) -> pl.Series:
    tidy = text.str.normalize("NFKC").str.replace("−", "-", literal=True).str.to_lowercase()
    if tidy.is_in(["true", "false", *BLANKS]).all():  # A column of booleans, saved as text.
        tidy = tidy.replace({"true": "1", "false": "0"})
    commas = tidy.str.contains(",", literal=True)
    if tidy.filter(commas).str.contains(r"^[-+]?[1-9]\d{0,2},\d{3}$").all():
        problem = "the comma in {} could mark decimals or thousands. Write it with no comma."
        part.refuse(commas, text, problem)
    numbers = tidy.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    wrong = numbers.is_null() & ~tidy.is_in(BLANKS)
    part.refuse(wrong, text, "{} is not a number. Correct it, or leave the cell empty.")
    return numbers


def read_flags(part: Part, position: int) -> pl.Series:
    text = read_text(part, position).str.to_lowercase()
    words = text.str.replace_all("_", " ", literal=True)
    flags = words.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)  # 1 or 0, or copies in stock.
    flags = flags.fill_null(numbers > 0)
    problem = "{} is neither yes nor no. Write true or false, or 1 or 0."
    part.refuse(flags.is_null() & ~text.is_in(BLANKS), text, problem)
    return flags


def read_years(part: Part, position: int) -> pl.Series:
    """The year in a year or a date. It only helps to match titles, so nothing is refused."""
    return read_text(part, position).str.extract(r"\b(\d{4})\b").cast(pl.Int32, strict=False)
