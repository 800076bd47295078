"""The result of a query as a table. The connection is read-only."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from surepick.data.reading.limits import check_shape
from surepick.data.reading.memory import series_of
from surepick.data.reading.table import SAMPLE_ROWS, Part, Table, numbered
from surepick.messages import SurepickError, require

_BATCH = 200_000


def query_table(source: object, query: str) -> Table:
    """`source` is an SQLite file, or a URL such as postgresql://user@host/database."""
    if not isinstance(source, str | Path):
        raise SurepickError("A query needs the path of an SQLite file or a database URL.")
    address = str(source).removeprefix("sqlite:///")
    run = _on_server if "://" in address else _on_sqlite
    name, parts, count = "The query's result", list[Part](), 0
    with run(address, query) as (header, cursor):
        while (rows := cursor.fetchmany(_BATCH)) or not parts:
            cells = {str(at): series_of([row[at] for row in rows]) for at in range(len(header))}
            parts.append(Part(name, pl.DataFrame(cells), numbered("row", count + 1)))
            count += len(rows)
            check_shape(name, count)
    return Table(name, "SQL query", header, parts[0].cells.head(SAMPLE_ROWS), lambda: parts)


@contextmanager
def _on_sqlite(path: str, query: str) -> Iterator[tuple[list[str], Any]]:
    address = Path(path).expanduser().resolve().as_uri() + "?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            cursor = connection.execute(query)
            yield [column[0] for column in cursor.description or ()], cursor
    except sqlite3.Error as error:
        raise _failure(path, error) from error


@contextmanager
def _on_server(address: str, query: str) -> Iterator[tuple[list[str], Any]]:
    sqlalchemy = require("sqlalchemy", "serve")
    shown = "the database"  # Never the address as given, which may hold a password.
    try:
        url = sqlalchemy.make_url(address.replace("postgres://", "postgresql://", 1))
        shown = url.set(query={}).render_as_string(hide_password=True)
        if url.drivername == "postgresql":
            url = url.set(drivername="postgresql+psycopg")
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as connection:
            connection.execution_options(
                postgresql_readonly=True, stream_results=True, no_parameters=True
            )
            result = connection.exec_driver_sql(query)
            yield list(result.keys()), result
    except ImportError as error:
        raise SurepickError(
            f"{shown} needs a driver that is not installed ({error.name or error}). "
            "For PostgreSQL, run: pip install 'psycopg[binary]'"
        ) from error
    except SurepickError:
        raise
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        raise _failure(shown, getattr(error, "orig", error)) from None


def _failure(database: str, error: object) -> SurepickError:
    reason = str(error).partition("\n")[0]
    return SurepickError(f"The query on {database} failed: {reason}. Check the address and query.")
