"""What each kind of change does to a recommender."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from surepick.recommender import Recommender
from surepick.service.log import Rating, digest

_RATINGS = pl.Schema(
    {"user": pl.String, "item": pl.String, "rating": pl.Float64, "timestamp": pl.Float64}
)
_ITEMS = pl.Schema(
    {
        **dict.fromkeys(["item", "title", "imdb", "isbn"], pl.String()),
        **{"year": pl.Int32(), "tags": pl.List(pl.String), "available": pl.Boolean()},
    }
)

_CLOCKS_DIFFER = 60  # Seconds, between replicas.


def erase(recommender: Recommender, bodies: Sequence[str]) -> bool:
    """Whether anyone was held."""
    erasures = [body.partition(" ") for body in bodies]
    digests = {hashed for hashed, _, _ in erasures}
    everyone = recommender.user_ids.values.drop_nulls().cast(pl.String)
    users = {hashed: user for user in everyone.to_list() if (hashed := digest(user)) in digests}
    for hashed, _, item in erasures:
        if hashed in users and (not item or recommender.finder.item_ids.find_one(item)):
            recommender.forget(users[hashed], item or None)
    return bool(users)


def describe(recommender: Recommender, rows: Sequence[dict[str, Any]]) -> None:
    items: dict[str, dict[str, Any]] = {}
    for row in rows:
        items.setdefault(row["item"], {}).update(row)
    if items:
        recommender.update(items=pl.DataFrame(list(items.values()), _ITEMS))


def learn(recommender: Recommender, rows: Sequence[Rating]) -> None:
    news = _news(recommender, rows)
    rated = [row for row in news if row.rating is not None]
    seen = [row for row in news if row.rating is None]
    if feedback := [row for row in rated if row.shown and recommender.scale.span]:
        recommender.calibrate(_table(feedback))
    if news:
        recommender.update(
            _table(rated) if rated else None, seen=_table(seen)[:, :2] if seen else None
        )


def one_per_pair(rows: Sequence[Rating]) -> list[Rating]:
    """For one request. A rating outranks a view, then the latest wins; one with no time is now."""

    def rank(row: Rating) -> tuple[bool, float]:
        return row.rating is not None, math.inf if row.timestamp is None else row.timestamp

    return list({row[:2]: row for row in sorted(rows, key=rank)}.values())


def outdating(recommender: Recommender, rows: Sequence[Rating]) -> list[Rating]:
    """On arrival, an undated rating replaces even one that is dated in the future."""
    held = recommender.held(_table(rows)[:, :2])
    if "timestamp" not in held.columns:
        return list(rows)
    return [
        row._replace(timestamp=then)
        if row.timestamp is None and (then or 0) > row.received
        else row
        for row, then in zip(rows, held["timestamp"], strict=True)
    ]


def with_promises(recommender: Recommender, rows: Sequence[Rating]) -> list[Rating]:
    """A shown rating that names no risk was promised the one in its `p_like`."""
    marked = [row._replace(promised=None) for row in rows]
    # Backwards, so that the first rating of a pair is the one that counts.
    firsts = {
        row[:2]: at
        for at, row in reversed(list(enumerate(rows)))
        if row.shown and row.rating is not None
    }
    if firsts and recommender.scale.span:
        pairs = _table([rows[at] for at in firsts.values()])[:, :2]
        before, chances = recommender.held(pairs)["rating"], recommender.predict(pairs)["p_like"]
        for at, earlier, p_like in zip(firsts.values(), before, chances, strict=True):
            if earlier is None:
                marked[at] = rows[at]._replace(promised=rows[at].promised or 1 - p_like)
    return marked


def _news(recommender: Recommender, rows: Sequence[Rating]) -> list[Rating]:
    """Each pair's last row, dated, unless it repeats what is held or is older.

    Rows count one after another, so that the outcome does not depend on how they were batched.
    """
    held = recommender.held(_table(rows)[:, :2])
    keeps_times = "timestamp" in held.columns
    news: dict[tuple[str, str], Rating] = {}
    for row, before in zip(rows, held.iter_rows(named=True), strict=True):
        known, rating, then = before["held"], before["rating"], before.get("timestamp")
        if earlier := news.get(row[:2]):
            known, rating, then = True, earlier.rating, earlier.timestamp
        repeats = row.rating == rating
        if row.rating is None:
            is_news, when = not known, None
        elif not keeps_times:
            is_news, when = not repeats, None
        elif row.timestamp is None:
            # A log can be replayed on a model that holds later ratings.
            when = max(row.received, then or 0)
            is_news = not repeats and when <= row.received + _CLOCKS_DIFFER
        else:
            when = row.timestamp
            is_news = then is None or when > then or (when == then and not repeats)
        if is_news:
            shown = row.shown or bool(earlier and earlier.shown)
            news[row[:2]] = row._replace(timestamp=when, shown=shown)
    return list(news.values())


def _table(rows: Sequence[Rating]) -> pl.DataFrame:
    return pl.DataFrame([row[:4] for row in rows], _RATINGS, orient="row")
