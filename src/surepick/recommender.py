"""The public object: ids in, tables out."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import polars as pl

from surepick import archive, browsing, holdings, listing, results
from surepick.arrays import one
from surepick.cluster import spread
from surepick.data.histories import History, read_history
from surepick.data.ids import UNKNOWN, Ids, is_one_id
from surepick.data.naming import ItemFinder
from surepick.data.ratings import Ratings
from surepick.data.reading import item_table, pair_table, rating_table, read_ratings, view_table
from surepick.data.scale import Scale
from surepick.explaining import explanation
from surepick.filters import Filters, Tags
from surepick.messages import SurepickError, check_count, notice
from surepick.models.protocol import Model, name_of
from surepick.results import Asker, Lists
from surepick.snapshot import Snapshot

_ROWS_AT_ONCE = 500_000
_TASKS_FOR_A_CLUSTER = 64


def fit(
    ratings: Any,
    model: str | Model | None = None,
    *,
    like: float | None = None,
    seed: int = 0,
    refit: bool = True,
) -> Recommender:
    """Fit a model and calibrate its confidence on held-out ratings.

    A rating of `like` or more counts as liking. With `refit`, the model then learns from the
    held-out ratings too; without it, the split-conformal theorem holds until the first update.
    """
    from surepick.training import train

    check_count("seed", seed, least=0)
    held = read_ratings(ratings)
    data = replace(held, scale=held.scale.liking(like)).interactions(int(seed))
    user_ids, item_ids, catalogue = held.user_ids, held.item_ids, held.catalogue
    del held  # A second copy of every rating, if we read them ourselves.
    forecaster, withheld = train(data, model, catalogue.available, refit)
    if forecaster.calibration and hasattr(forecaster.model, "caveat"):
        notice(forecaster.model.caveat)
    return Recommender(Snapshot(user_ids, item_ids, catalogue, forecaster, withheld))


def load(path: str | Path, model: Model | None = None) -> Recommender:
    """Open a saved recommender. One built on your own model needs an unfitted `model`."""
    return Recommender(archive.load(path, model))


class Recommender:
    """Made by `fit` or `load`. Queries are safe from many threads, also during a change.

    `copy.copy` is instant and gives a recommender that changes independently.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._changing = threading.Lock()

    def __reduce__(self) -> tuple[type[Recommender], tuple[Snapshot]]:
        return Recommender, (self._snapshot,)

    def __repr__(self) -> str:
        return f"<Recommender: {name_of(self.model)}, {self._snapshot.held.n_ratings:,} ratings>"

    @property
    def model(self) -> Any:
        return self._snapshot.forecaster.model

    @property
    def scale(self) -> Scale:
        return self._snapshot.data.scale

    @property
    def finder(self) -> ItemFinder:
        return self._snapshot.finder

    @property
    def user_ids(self) -> Ids:
        return self._snapshot.user_ids

    @property
    def bookmark(self) -> str:
        """How far into a service's log the ratings reach. Saved, and kept by every change."""
        return self._snapshot.bookmark

    @bookmark.setter
    def bookmark(self, bookmark: str) -> None:
        self._change(lambda snapshot: replace(snapshot, bookmark=bookmark))

    def predict(self, pairs: Any, coverage: float = 0.9, *, history: Any = None) -> pl.DataFrame:
        """One row for each (user, item) pair, in order. With a `history`, items alone will do."""
        if is_one_id(pairs) and not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
            raise SurepickError(
                f"predict takes pairs and then a coverage between 0 and 1, not {coverage!r}. "
                "For one pair, write predict([(user, item)])."
            )
        return self._asker(history).predictions(pair_table(pairs, history is None), coverage)

    def distribution(self, pairs: Any, *, history: Any = None) -> pl.DataFrame:
        """For each pair, one row for each possible rating with its probability, and the median."""
        return self._asker(history).distributions(pair_table(pairs, history is None))

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        risk: float | None = None,
        *,
        history: Any = None,
        tags: Tags = None,
        only: Any = None,
        exclude: Any = None,
        rank_by: str | None = None,
        fill: bool = False,
        coverage: float = 0.9,
    ) -> pl.DataFrame:
        """The best `n` unseen items for one user, several, or someone with this `history`.

        With `risk`, at most that share of the listed items that get rated fall below `like`. Lists
        are cut short to keep that promise, unless `fill` pads them with rows marked as unpromised.
        An item must have all of `tags`, be in `only` and not be in `exclude`.
        """
        filters = {"tags": tags, "only": only, "exclude": exclude}
        style: dict[str, Any] = {"rank_by": rank_by, "fill": fill, "coverage": coverage}
        lists = self.lists(users, n, risk, history=history, **filters, **style)
        _report(lists.asked, lists.short, lists.reason, fill and risk is not None)
        return lists.table

    def recommend_all(self, n: int = 10, risk: float | None = None, **options: Any) -> pl.DataFrame:
        """`recommend` for every user who has rated or seen something. `client` is Dask's."""
        return pl.concat(self.recommend_batches(n, risk, **options))

    def recommend_batches(
        self, n: int = 10, risk: float | None = None, *, client: Any = None, **options: Any
    ) -> Iterator[pl.DataFrame]:
        """`recommend_all` as a stream of tables, for results too large to hold."""
        snapshot = self._snapshot
        asker, request = Asker.of(snapshot, None), listing.request(snapshot, n, risk, **options)
        everyone, size = snapshot.active_users(), max(1, _ROWS_AT_ONCE // int(n))
        if client is not None:
            size = min(size, len(everyone) // _TASKS_FOR_A_CLUSTER + 1)

        def batch(start: int) -> Lists:
            users = everyone[start : start + size]
            return asker.lists(request, users, snapshot.user_ids.take(users).alias("user"))

        short, reason = 0, None
        for lists in spread(batch, range(0, max(1, len(everyone)), size), client):
            short, reason = short + lists.short, reason or lists.reason
            yield lists.table
        _report(len(everyone), short, reason, request.fill)

    def lists(
        self,
        users: Any = None,
        n: int = 10,
        risk: float | None = None,
        *,
        history: Any = None,
        **options: Any,
    ) -> Lists:
        """`recommend`, with the reason for short lists returned in place of a notice."""
        if (users is None) == (history is None):
            raise SurepickError("Give either users or a history. For everyone, use recommend_all.")
        asker = self._asker(history, options.get("rank_by"))
        snapshot, request = asker.snapshot, listing.request(asker.snapshot, n, risk, **options)
        if history is not None:
            return asker.lists(request, one(1), results.nobody(snapshot, 1))
        return asker.lists(request, *results.named_users(snapshot, users))

    def explain(
        self, user: Any = None, item: Any = None, *, history: Any = None, n: int = 10
    ) -> pl.DataFrame:
        """The `n` own ratings and tags that moved a prediction most. `effect` sums to it."""
        if history is not None and item is None:
            user, item = None, user
        if item is None or (user is None) == (history is None):
            raise SurepickError("Give an item, and either a user or a history.")
        check_count("n", n)
        asker = self._asker(history)
        index = 1 if history is not None else asker.snapshot.find_user(user)
        if index == UNKNOWN:
            notice(f"There is no user {user!r}, so this is the prediction for a new user.")
        return explanation(asker, index, asker.snapshot.finder.find_one(item), n)

    def similar(
        self, item: Any, n: int = 10, *, tags: Tags = None, only: Any = None, exclude: Any = None
    ) -> pl.DataFrame:
        """The items most like this one, by who picked them and by their tags."""
        check_count("n", n)
        snapshot = self._snapshot
        index, filters = snapshot.finder.find_one(item), Filters.of(snapshot, tags, only, exclude)
        return browsing.similar(snapshot, index, n, filters.for_anyone())

    def search(self, text: str, n: int = 10) -> pl.DataFrame:
        """Items whose title or id matches `text`, with their tags and availability."""
        check_count("n", n)
        return browsing.search(self._snapshot, str(text), n)

    def history(self, user: Any) -> pl.DataFrame:
        """All that is held on someone: item, rating (null if only seen) and timestamp."""
        return holdings.history(self._snapshot, self._snapshot.find_user(user))

    def held(self, pairs: Any) -> pl.DataFrame:
        """For each pair: `held`, `rating` and, if the model keeps times, `timestamp`."""
        return holdings.held(self._snapshot, pair_table(pairs))

    def users(self) -> pl.Series:
        """Everyone who has rated or seen something."""
        snapshot = self._snapshot
        return snapshot.user_ids.take(snapshot.active_users()).alias("user")

    def ratings(self) -> Ratings:
        """Every rating held, with the views and the catalogue."""
        return self._snapshot.ratings()

    def info(self) -> pl.DataFrame:
        """One row on the ratings held, the model and its calibration."""
        return holdings.summary(self._snapshot)

    def update(self, ratings: Any = None, *, seen: Any = None, items: Any = None) -> None:
        """Take in ratings, views and changes to the catalogue at once, with no refit."""
        tables = [] if ratings is None else [rating_table(ratings)]
        if seen is not None:
            tables.append(view_table(seen))
        catalogues = [] if items is None else [item_table(items)]
        if isinstance(ratings, Ratings):
            tables.append(ratings.view_table())
            described = ratings.item_table()
            catalogues.insert(
                0, described.filter(pl.any_horizontal(pl.exclude("item").is_not_null()))
            )

        def change(snapshot: Snapshot) -> Snapshot:
            for table in catalogues:
                snapshot = snapshot.described(table)
            for table in tables:
                snapshot = snapshot.updated(table)
            return snapshot

        self._change(change)

    def forget(self, user: Any, item: Any = None) -> None:
        """Erase all that is held on someone, or their rating or view of one item."""
        if user is None or not is_one_id(user):
            raise SurepickError(
                f"forget takes one user's id, not a {type(user).__name__}. Call it for each user."
            )

        def change(snapshot: Snapshot) -> Snapshot:
            index = snapshot.user_ids.find_one(user)
            if index == UNKNOWN:
                notice(f"Nothing is held on the user {user!r}.")
                return snapshot
            return snapshot.without(index, None if item is None else snapshot.finder.find_one(item))

        self._change(change)

    def calibrate(self, feedback: Any) -> None:
        """Recalibrate on ratings of what was really shown. The model does not learn them."""
        table = rating_table(feedback)
        self._change(lambda snapshot: snapshot.calibrated(table))

    def refitted(self) -> Recommender:
        """A fresh fit of the same model on all that is held. Feedback carries over."""
        snapshot = self._snapshot
        old = snapshot.forecaster
        fresh = fit(snapshot.ratings(), old.model, seed=old.data.seed)._snapshot
        if old.calibration and fresh.forecaster.calibration and fresh.data.scale == old.data.scale:
            calibration = fresh.forecaster.calibration.with_feedback(old.calibration.feedback)
            fresh = replace(fresh, forecaster=replace(fresh.forecaster, calibration=calibration))
        return Recommender(replace(fresh, bookmark=snapshot.bookmark))

    def save(self, path: str | Path) -> None:
        """Write one file that holds everything. An interrupted save leaves the old file whole."""
        archive.save(self._snapshot, path)

    def _asker(self, history: Any, rank_by: str | None = None) -> Asker:
        snapshot = self._snapshot
        if history is not None and not isinstance(history, History):
            history = read_history(history, snapshot.finder, snapshot.data.scale)
        return Asker.of(snapshot, history, rank_by)

    def _change(self, change: Callable[[Snapshot], Snapshot]) -> None:
        with self._changing:
            self._snapshot = change(self._snapshot)


def _report(asked: int, short: int, reason: str | None, filled: bool) -> None:
    if short:
        which = "The list is" if asked == 1 else f"{short:,} of {asked:,} lists are"
        notice(f"{which} short{' of promised items' if filled else ''}. {reason}")
