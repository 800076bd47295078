"""Ways to hold ratings out, so that a model is scored on what it never saw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from surepick.arrays import Array, Floats, Indices, Mask, padded
from surepick.data.catalogue import Catalogue
from surepick.data.ids import UNKNOWN, Ids
from surepick.data.ratings import Ratings
from surepick.data.rows import ABSENT, Rows
from surepick.messages import SurepickError, check_count, check_share, notice

_NEVER = -1


@dataclass(frozen=True, eq=False)
class Split:
    """`fold_of` says in which fold each of `rows` is a test row, if in any.

    `rows` holds each pair once. Where views are being split, they stand in it with a NaN rating.
    """

    rows: Ratings
    fold_of: Array
    description: str

    def __post_init__(self) -> None:
        sizes = np.bincount(self.fold_of[self.fold_of != _NEVER])
        if len(sizes) == 0:
            raise SurepickError(
                f"This split ({self.description}) leaves nothing to test on among "
                f"{len(self.rows):,} rows. Hold out more, or choose the split kfold or loo."
            )
        if sizes.max() == len(self.rows):
            raise SurepickError(
                f"This split ({self.description}) leaves nothing to learn from among "
                f"{len(self.rows):,} rows. Hold out less, or give more ratings."
            )

    @property
    def n_folds(self) -> int:
        return int(self.fold_of.max()) + 1

    def test(self, fold: int = 0) -> Ratings:
        """A fold's test rows, ordered by user, with the indices of `rows`."""
        at = np.flatnonzero(self.fold_of == fold)
        return self.rows.take(at[np.argsort(self.rows.users[at], kind="stable")])

    def train(self, fold: int = 0) -> Ratings:
        """The rest, with the same scale, and without the ids that only test rows brought."""
        rest, seen = self.rows.take(self.fold_of != fold), self.rows.seen.packed()
        users = _among(len(rest.user_ids), rest.users, seen.owners())
        items = _among(len(rest.item_ids), rest.items, seen.ids) | _in_item_table(self.rows)
        user_at, item_at = (np.cumsum(kept, dtype=np.int32) - 1 for kept in (users, items))

        viewed = np.isnan(rest.values)
        viewers = user_at[np.r_[seen.owners(), rest.users[viewed]]]
        views = Rows.of(viewers, item_at[np.r_[seen.ids, rest.items[viewed]]], int(users.sum()))
        rest, catalogue = rest.take(~viewed) if viewed.any() else rest, rest.catalogue
        return Ratings(
            Ids.restore(rest.user_ids.values.filter(users)),
            Ids.restore(rest.item_ids.values.filter(items)),
            user_at[rest.users],
            item_at[rest.items],
            rest.values,
            ABSENT if np.isnan(rest.times).all() else rest.times,
            views,
            rest.scale,
            Catalogue(
                catalogue.details.filter(items),
                catalogue.tag_names,
                catalogue.tags.select(np.flatnonzero(items)).packed(),
                catalogue.available[items],
            ),
        )

    def first(self, n_folds: int) -> Split:
        """Only the first folds."""
        return replace(self, fold_of=np.where(self.fold_of < n_folds, self.fold_of, _NEVER))


def at_random(ratings: Ratings, test_share: float = 0.1, seed: int = 0) -> Split:
    check_share("test_share", test_share)
    rows = _events(ratings)
    held = np.random.default_rng(seed).random(len(rows)) < test_share
    return _single(rows, held, f"a random {100 * test_share:g}%")


def in_folds(ratings: Ratings, folds: int = 5, seed: int = 0) -> Split:
    check_count("folds", folds, least=2)
    rows = _events(ratings)
    if folds > len(rows):
        raise SurepickError(f"{len(rows)} ratings cannot fill {folds} folds. Ask for fewer folds.")
    fold_of = np.random.default_rng(seed).permutation(len(rows)) % folds
    return Split(rows, fold_of.astype(np.int32), f"{folds}-fold cross-validation")


def last_of_each_user(ratings: Ratings, last: int = 1, seed: int = 0) -> Split:
    """Someone with `last` ratings or fewer is not tested. Equal times are ordered at random."""
    check_count("last", last)
    times = _times(ratings, "last")
    # Files are often sorted by item, so their order would make the highest ids the latest.
    order = np.lexsort((np.random.default_rng(seed).random(len(times)), times, ratings.users))
    counts, users = np.bincount(ratings.users), ratings.users[order]
    from_end = np.cumsum(counts)[users] - np.arange(len(order))
    held = np.zeros(len(order), np.bool_)
    held[order] = (from_end <= last) & (counts[users] > last) & np.isfinite(times[order])
    which = "rating" if last == 1 else f"{last} ratings"
    return _single(ratings, held, f"each user's last {which}")


def by_time(ratings: Ratings, test_share: float = 0.1) -> Split:
    """Everything after one moment. Ratings made at that very moment stay in training."""
    check_share("test_share", test_share)
    times = _times(ratings, "time")
    cut = np.quantile(times[np.isfinite(times)], 1 - test_share, method="nearest")
    return _single(ratings, times > cut, f"the last {100 * test_share:g}% in time")


def with_test(ratings: Ratings, test: Ratings) -> Split:
    """All of `ratings` for training, and those rows of `test` whose pairs are not among them."""
    train, test = _events(ratings), _events(test)
    user_names, item_names = test.user_ids.take(test.users), test.item_ids.take(test.items)
    user_ids, item_ids = train.user_ids.including(user_names), train.item_ids.including(item_names)
    users, items = user_ids.find(user_names), item_ids.find(item_names)

    seen = train.seen.replaced(users[:0], Rows.empty(0), len(user_ids))
    rated = Rows.of(train.users, train.items, len(user_ids))
    fresh = (rated.positions(users, items) < 0) & (seen.positions(users, items) < 0)
    if not fresh.any():
        raise SurepickError(
            f"All {len(test):,} test pairs are in the training data too. Give a test table of "
            "other pairs, or leave it out to have the ratings split."
        )
    if not fresh.all():
        notice(
            f"{np.count_nonzero(~fresh):,} of {len(test):,} test pairs are in the training data "
            "too, so they are not scored."
        )
    before, after = (padded(side.times, len(side), np.nan) for side in (train, test))
    rows = Ratings(
        user_ids,
        item_ids,
        np.r_[train.users, users[fresh]],
        np.r_[train.items, items[fresh]],
        np.r_[train.values, test.values[fresh]],
        np.r_[before, after[fresh]] if len(train.times) or len(test.times) else ABSENT,
        seen,
        train.scale,
        train.catalogue.grown(len(item_ids)),
    )
    return _single(rows, np.arange(len(rows)) >= len(train), "a given test table")


def _single(rows: Ratings, held: Mask, description: str) -> Split:
    return Split(rows, np.where(held, np.int8(0), np.int8(_NEVER)), description)


def _events(ratings: Ratings) -> Ratings:
    """What there is to split: the ratings or, if there are none, the views."""
    if len(ratings):
        return ratings
    seen = ratings.seen.packed()
    views, nothing = np.full(len(seen.ids), np.nan), Rows.empty(seen.n_rows)
    return replace(ratings, users=seen.owners(), items=seen.ids, values=views, seen=nothing)


def _times(ratings: Ratings, split: str) -> Floats:
    """A rating with no time counts as old, so it is never a test row."""
    if np.isnan(ratings.times).all():
        raise SurepickError(
            f"The split {split!r} needs ratings with timestamps, and these have none. "
            "Add a timestamp column, or choose the split random or kfold."
        )
    return np.where(np.isnan(ratings.times), -np.inf, ratings.times)


def _among(bound: int, *indices: Indices) -> Mask:
    found: Mask = np.arange(bound) == UNKNOWN
    for some in indices:
        found[some] = True
    return found


def _in_item_table(ratings: Ratings) -> Mask:
    """Items that are described, or that no rating can have brought into the catalogue."""
    catalogue = ratings.catalogue
    signs = [column.is_not_null().to_numpy() for column in catalogue.details]
    signs += [catalogue.tags.counts > 0, ~_among(len(catalogue), ratings.items)]
    listed: Mask = reduce(np.logical_or, signs)
    return listed
