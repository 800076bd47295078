"""Connections to SQLite or PostgreSQL, such that a commit is on disk and no wait is endless."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from surepick.messages import SurepickError, require

_LOCK = 0x5352504B  # Any number that all replicas agree on.
# A replica that freezes inside a transaction must not hold the others up for long.
_POSTGRES_WRITE = (
    "SET LOCAL lock_timeout = '8s'; SET LOCAL idle_in_transaction_session_timeout = '6s'; "
    f"SELECT pg_advisory_xact_lock({_LOCK}); SELECT set_config('synchronous_commit', 'on', true) "
    "WHERE current_setting('synchronous_commit') = 'off'"
)
_POSTGRES_WAITS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "5"}


class Unavailable(Exception):
    """The request was sound, and may succeed later."""


class Database:
    def __init__(self, place: str) -> None:
        """`place` is a URL, or the path of an SQLite file."""
        url = _url(place)
        self._is_sqlite = url.drivername == "sqlite"
        self.name = str(url.database) if self._is_sqlite else url.set(query={}).render_as_string()
        self._engine = sa.create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=not self._is_sqlite,
            # Whoever gets the write lock must see what its last holder committed.
            isolation_level="SERIALIZABLE" if self._is_sqlite else "READ COMMITTED",
        )
        if self._is_sqlite:
            sa.event.listen(self._engine, "connect", _set_up_sqlite)

    def is_missing(self) -> bool:
        return self._is_sqlite and not Path(self.name).exists()

    def create(self) -> None:
        """SQLite would make a file that other users of the machine can read."""
        try:
            if self.is_missing():
                Path(self.name).touch(0o600)
        except OSError as error:
            raise SurepickError(
                f"Cannot create the database {self.name}: {error.strerror}. "
                "Give another with --database."
            ) from error

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            # Later lines of the driver's message can quote a row.
            cause = str(getattr(error, "orig", None) or type(error).__name__).partition("\n")[0]
            raise Unavailable(f"The database cannot be used: {cause.rstrip('.')}.") from None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that no other writer, in any process, overlaps."""
        with self.reading() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._is_sqlite else _POSTGRES_WRITE)
            yield connection
            connection.commit()

    def scrub(self) -> None:
        """Rewrite an SQLite file, whose pages keep stray copies of deleted rows."""
        if self._is_sqlite:
            with self.reading() as connection:
                connection.exec_driver_sql("VACUUM")

    def close(self) -> None:
        self._engine.dispose()


def _url(place: str) -> sa.URL:
    try:
        url = sa.make_url(place) if "://" in place else sa.URL.create("sqlite", database=place)
        kind = url.get_backend_name()
    except (sa.exc.ArgumentError, ValueError):
        kind = None
    if kind in ("postgres", "postgresql"):
        require("psycopg", "serve")
        return url.set(drivername="postgresql+psycopg", query=_POSTGRES_WAITS | dict(url.query))
    if kind == "sqlite" and url.database not in (None, "", ":memory:"):
        return sa.URL.create("sqlite", database=str(Path(str(url.database)).expanduser()))
    # The value is left out, since it may hold a password.
    raise SurepickError(
        "--database must be an SQLite file, such as sqlite:///events.db, or a PostgreSQL "
        "database, such as postgresql://name:password@host/database."
    )


def _set_up_sqlite(connection: Any, _: object) -> None:
    # A write-ahead log would keep erased rows for a while; the default journal does not.
    connection.execute("PRAGMA synchronous = EXTRA")
    connection.execute("PRAGMA secure_delete = ON")
