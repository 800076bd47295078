"""Python's own objects, and other libraries' tables, as a table."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from surepick.data.reading.limits import check_shape
from surepick.data.reading.names import ROLE_OF, plain_name
from surepick.data.reading.table import Part, Table, numbered, shown
from surepick.messages import SurepickError

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray, pl.Series, range)

_PLAIN_TYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bool: pl.Boolean}
_FIELDS = {"rating", "title", "tags", "available"}  # Roles whose names are unlikely ids.
_UNNAMED = re.compile(r"(?:column_?)?\d+")


def memory_table(source: Any, name: str = "The table") -> Table:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return frame_table(source, name, "Polars table")
    if isinstance(source, pl.Series):
        return _table(name, "list", None, [source])
    if is_pandas(source):
        return _from_pandas(source, name)
    if hasattr(source, "tocoo") and source.ndim == 2:
        entries = source.tocoo()
        frame = pl.DataFrame({"user": entries.row, "item": entries.col, "rating": entries.data})
        return frame_table(frame, name, "sparse matrix")
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        if hasattr(source, "type"):  # A single column.
            return _table(name, "list", None, [pl.Series(source)])
        return frame_table(pl.DataFrame(source), name, "Arrow table")
    if isinstance(source, np.ndarray) and source.dtype.names:
        source = {field: source[field] for field in source.dtype.names}
    elif isinstance(source, np.ndarray) and source.ndim in (1, 2):
        columns = source.T if source.ndim == 2 else [source]
        return _table(name, "array", None, [series_of(column) for column in columns])
    if isinstance(source, Mapping):
        return _from_mapping(source, name)
    if isinstance(source, Iterable) and not isinstance(source, str | bytes | np.ndarray):
        return _from_rows(list(source), name)
    raise SurepickError(
        f"{name} cannot be read from {shown(source)}, of type {type(source).__name__}. "
        "Give a path, a table or a list of rows."
    )


def is_pandas(source: Any) -> bool:
    """A frame or a series, told without importing pandas."""
    return hasattr(type(source), "iloc")


def has_keys(source: Any) -> bool:
    """Whether a pandas frame or series is indexed by something other than row numbers."""
    return any(source.index.names) or source.index.inferred_type == "string"


def frame_table(frame: pl.DataFrame, name: str, format: str, unit: str = "row") -> Table:
    return Table.of(Part(name, frame, numbered(unit)), format, _header(frame.columns))


def series_of(values: Any) -> pl.Series:
    """A column of one type. Where the values differ in type, they become text."""
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        return pl.Series(values)
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        return pl.Series(values.astype("datetime64[us]"))
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    types = set(map(type, values)) - {type(None)}
    if len(types) == 1 and (dtype := _PLAIN_TYPES.get(next(iter(types)))):
        try:
            return pl.Series(values, dtype=dtype)
        except (OverflowError, TypeError, ValueError):  # Too long an integer, or broken Unicode.
            pass
    if any(issubclass(kind, (*COLLECTIONS, Mapping)) for kind in types):
        return pl.Series([_texts(value) for value in values], dtype=pl.List(pl.String))
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _text(value: object) -> str | None:
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return None
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas's own missing values.
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    text = value.isoformat() if isinstance(value, date) else str(value)
    return text.encode(errors="backslashreplace").decode()


def _texts(value: Any) -> Sequence[str | None] | None:
    """A cell in a column of lists, where some may be written as text."""
    if isinstance(value, COLLECTIONS):
        return [_text(inner) for inner in value]
    return None if (text := _text(value)) is None else text.split("|")


def _header(names: Iterable[object]) -> list[str] | None:
    """Libraries number the columns of a table that came with no names."""
    header = [str(_text(name)) for name in names]
    return None if all(_UNNAMED.fullmatch(name) for name in header) else header


def _table(name: str, format: str, header: list[str] | None, columns: list[pl.Series]) -> Table:
    if len(set(map(len, columns))) > 1:
        raise SurepickError(f"{name} has columns of different lengths. Make them equally long.")
    cells = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
    return Table.of(Part(name, cells, numbered("row")), format, header)


def _from_pandas(source: Any, name: str) -> Table:
    """Column by column through NumPy, because `pl.from_pandas` needs pyarrow."""
    if source.ndim == 1 and not has_keys(source):
        return _table(name, "list", None, [_pandas_column(source)])
    if source.ndim == 1:
        keys = source.index.to_frame().items()
        columns = [*(_pandas_column(key) for _, key in keys), _pandas_column(source)]
        names = [*source.index.names, source.name]
        return _table(name, "pandas series", _header(names) if all(names) else None, columns)
    if has_keys(source) and not set(source.index.names) & set(source.columns):
        source = source.reset_index()
    columns = [_pandas_column(column) for _, column in source.items()]
    return _table(name, "pandas table", _header(source.columns), columns)


def _pandas_column(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        return series_of(column.to_numpy("datetime64[us]"))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return series_of(column.to_numpy())
    if column.dtype.kind == "f":
        return series_of(column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan))
    if (
        hasattr(column.array, "__arrow_array__")
        and getattr(column.dtype, "storage", "") == "pyarrow"
    ):
        return pl.Series(column.array.__arrow_array__())
    return series_of(np.where(column.isna(), None, column.astype(object)))


def _from_mapping(source: Mapping[Any, Any], name: str) -> Table:
    """Columns by name; records by id; {user: {item: rating}}; or {item: rating}."""
    values = list(source.values())
    if all(isinstance(value, Mapping) for value in values):
        if "item" in _roles(source) and _roles(source) & {"user", *_FIELDS}:  # pandas's to_dict().
            rows = dict.fromkeys(row for column in values for row in column)
            columns = [series_of([column.get(row) for row in rows]) for column in values]
            return _table(name, "columns", _header(source), columns)
        if values and _roles(values[0]) & _FIELDS:
            return _from_rows([{"id": key, **record} for key, record in source.items()], name)
        triples = [(user, *rated) for user, ratings in source.items() for rated in ratings.items()]
        return _from_rows(triples, name)
    if all(hasattr(value, "__len__") and not isinstance(value, str) for value in values):
        if all(str(key).isdecimal() for key in source):
            raise SurepickError(
                f"{name} has lists under numbers, which could be ids or columns. Give a list of "
                "rows, or name the columns, as in {'user': [...], 'item': [...]}."
            )
        return _table(name, "columns", _header(source), [series_of(value) for value in values])
    return _from_rows(list(source.items()), name)


def _roles(keys: Iterable[object]) -> set[str | None]:
    """Single letters are more often ids than names."""
    return {ROLE_OF.get(plain_name(key)) for key in keys if isinstance(key, str) and len(key) > 1}


def _from_rows(rows: Sequence[Any], name: str) -> Table:
    if rows and hasattr(rows[0], "_asdict"):
        rows = [row._asdict() if hasattr(row, "_asdict") else row for row in rows]
    kinds = set(map(type, rows))
    if rows and all(issubclass(kind, Mapping) for kind in kinds):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        _check_density(name, rows, len(keys))
        columns = [series_of([row.get(key) for row in rows]) for key in keys]
        if not keys:
            raise SurepickError(f"{name} has only empty rows. Give each its fields.")
        return _table(name, "records", [str(_text(key)) for key in keys], columns)
    if any(issubclass(kind, Mapping) for kind in kinds):
        raise SurepickError(f"{name} mixes records with other rows. Give them all in one form.")
    rows = [row if isinstance(row, tuple | list | np.ndarray) else (row,) for row in rows]
    width = max(1, *map(len, rows)) if rows else 0
    _check_density(name, rows, width)
    cells = ([row[at] if at < len(row) else None for row in rows] for at in range(width))
    return _table(name, "list", None, [series_of(column) for column in cells])


def _check_density(name: str, rows: Sequence[Any], width: int) -> None:
    """Rows that each bring their own fields would make a table quadratic in their size."""
    check_shape(name, len(rows), width)
    if width > 50 and len(rows) * width > 50 * sum(map(len, rows)) + 100_000:
        raise SurepickError(f"{name} has {width:,} different fields. Give its rows the same ones.")
