"""Every change, in one order that all replicas share.

An entry's position counts the rows logged up to its end. Writers take turns, so entries commit in
the order of their positions and a reader can never pass one that is still to come.
"""

import hashlib
import secrets
import time
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from surepick.messages import SurepickError
from surepick.service.database import Database

SCHEMA_VERSION = 1


class Kind(StrEnum):
    RATINGS = "ratings"
    ITEMS = "items"  # The body is the rows, as JSON.
    ERASURE = "erasure"  # The body is the user's `digest`, then perhaps a space and one item.
    REFIT = "refit"


class Mark(NamedTuple):
    """The token tells a place in this log from one in another, or in a restored copy."""

    position: int = 0
    token: str = ""


class Entry(NamedTuple):
    position: int
    token: str
    kind: str
    body: str
    received: float

    @property
    def mark(self) -> Mark:
        return Mark(self.position, self.token)


class Rating(NamedTuple):
    user: str
    item: str
    rating: float | None
    timestamp: float | None
    received: float
    shown: bool
    promised: float | None  # The risk that it was shown under. Only a first rating has one.


_tables = sa.MetaData()
_schema = sa.Table("surepick_schema", _tables, sa.Column("version", sa.Integer, nullable=False))
_entries = sa.Table(
    "surepick_entries",
    _tables,
    sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("received", sa.Double, nullable=False),
    sa.Index("surepick_entries_by_kind", "kind", "position"),
)
_ratings = sa.Table(
    "surepick_ratings",
    _tables,
    sa.Column("position", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("user", sa.Text, nullable=False, index=True),
    sa.Column("item", sa.Text, nullable=False),
    sa.Column("rating", sa.Double),
    sa.Column("timestamp", sa.Double),
    sa.Column("received", sa.Double, nullable=False),
    sa.Column("shown", sa.Boolean, nullable=False),
    sa.Column("promised", sa.Double),
)
_has_promise = _ratings.c.promised.is_not(None)
sa.Index(
    "surepick_ratings_promised",
    _ratings.c.position,
    sqlite_where=_has_promise,
    postgresql_where=_has_promise,
)
_HEAD = (
    sa.select(_entries.c.position, _entries.c.token).order_by(_entries.c.position.desc()).limit(1)
)
_VERSION = sa.select(_schema.c.version)


def digest(user: str) -> str:
    """An erasure is logged under this, so that the id itself is gone too."""
    return hashlib.sha256(user.encode()).hexdigest()


def schema_version(database: Database) -> int | None:
    with database.reading() as connection:
        exists = sa.inspect(connection).has_table(_schema.name)
        return connection.scalar(_VERSION) if exists else None


class Log:
    def __init__(self, database: Database) -> None:
        self._database = database
        database.create()
        if (version := schema_version(database)) is None:
            with database.writing() as connection:
                _tables.create_all(connection)
                if connection.scalar(_VERSION) is None:
                    connection.execute(_schema.insert().values(version=SCHEMA_VERSION))
        elif version > SCHEMA_VERSION:
            raise SurepickError(
                f"The database {database.name} has schema {version}, from a newer Surepick; "
                f"this one reads up to {SCHEMA_VERSION}. Upgrade Surepick."
            )

    def append(self, kind: Kind, body: str, ratings: Sequence[Rating] = ()) -> tuple[Mark, Entry]:
        """Commit an entry. Also gives what it follows."""
        with self._database.writing() as connection:
            head, entry = _add_entry(connection, kind, body, len(ratings) or 1)
            if ratings:
                numbered = enumerate(ratings, head.position + 1)
                rows = [{"position": position, **row._asdict()} for position, row in numbered]
                connection.execute(_ratings.insert(), rows)
        return head, entry

    def erase(self, user: str, item_names: Sequence[str] = ()) -> tuple[Mark, Entry]:
        """Delete someone's rows: all, or those on one item, whose id leads its names."""
        body, doomed = " ".join([digest(user), *item_names[:1]]), _ratings.c.user == user
        if item_names:
            doomed &= _ratings.c.item.in_(item_names)
        same = _entries.select().where(_entries.c.kind == Kind.ERASURE, _entries.c.body == body)
        with self._database.writing() as connection:
            is_retry = connection.execute(same.limit(1)).first()  # Its scrub may have failed.
            deleted = connection.execute(_ratings.delete().where(doomed)).rowcount
            added = _add_entry(connection, Kind.ERASURE, body, 1)
        if deleted or is_retry:
            self._database.scrub()
        return added

    def has_erased(self, user: str, after: int) -> bool:
        later = _entries.select().where(
            _entries.c.kind == Kind.ERASURE, _entries.c.position > after
        )
        query = later.where(_entries.c.body.startswith(digest(user))).limit(1)
        with self._database.reading() as connection:
            return connection.execute(query).first() is not None

    def items_of(self, user: str) -> Sequence[str]:
        query = sa.select(_ratings.c.item).where(_ratings.c.user == user).distinct()
        with self._database.reading() as connection:
            return connection.scalars(query).all()

    def head(self) -> Mark:
        with self._database.reading() as connection:
            return _head(connection)

    def has(self, mark: Mark) -> bool:
        query = sa.select(_entries.c.token).where(_entries.c.position == mark.position)
        with self._database.reading() as connection:
            return bool((connection.scalar(query) or "") == mark.token)

    def last_refit(self) -> int:
        query = sa.select(sa.func.max(_entries.c.position)).where(_entries.c.kind == Kind.REFIT)
        with self._database.reading() as connection:
            return connection.scalar(query) or 0

    def after(self, position: int, most: int) -> tuple[list[Entry], dict[int, Rating]]:
        """The entries that end in the next `most` rows, and their ratings by position."""
        with self._database.reading() as connection:

            def between(table: sa.Table, stop: int) -> sa.Result[*tuple[object, ...]]:
                wanted = table.c.position.between(position + 1, stop)
                return connection.execute(table.select().where(wanted).order_by(table.c.position))

            entries = [Entry._make(row) for row in between(_entries, position + most)]
            rows = between(_ratings, entries[-1].position if entries else position)
            return entries, {row._mapping["position"]: Rating._make(row[1:]) for row in rows}

    def risks(self, like: float, window: int) -> tuple[int, float | None, float | None]:
        """Of the latest shown ratings: their count, mean promised risk and share below `like`."""
        query = _ratings.select().where(_has_promise)
        latest = query.order_by(_ratings.c.position.desc()).limit(window).subquery()
        # A retry may reach a replica that has not yet read the first attempt.
        firsts = sa.select(sa.func.min(latest.c.position)).group_by(latest.c.user, latest.c.item)
        rows = _ratings.select().where(_ratings.c.position.in_(firsts)).subquery()
        disliked = sa.cast(sa.case((rows.c.rating < like, 1), else_=0), sa.Double)
        means = sa.select(sa.func.count(), sa.func.avg(rows.c.promised), sa.func.avg(disliked))
        with self._database.reading() as connection:
            count, promised, realised = connection.execute(means).one()
        return count, promised, realised


def _head(connection: sa.Connection) -> Mark:
    return Mark(*connection.execute(_HEAD).first() or ())


def _add_entry(connection: sa.Connection, kind: Kind, body: str, rows: int) -> tuple[Mark, Entry]:
    head = _head(connection)
    entry = Entry(head.position + rows, secrets.token_hex(8), kind, body, time.time())
    connection.execute(_entries.insert(), entry._asdict())
    return head, entry
