"""Which ratings a fit holds out, so that it is calibrated in the conditions of its use."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Indices, Mask, Offsets
from surepick.confidence.intervals import FEW_RATINGS
from surepick.data.interactions import Interactions
from surepick.data.rows import Rows

_RANDOM_SHARE = 0.1
_WANTED_ROWS = 60_000  # Held out at random, over all folds.
_MOST_FOLDS = 5
_MOST_ROWS = 150_000  # Held out at random in one fold.
_LAST_SHARE = 0.02  # Of the ratings, by time. Each further fold goes back that much again.
_NEWCOMER_SHARE = 0.03  # Of users: they lose all their ratings, or all but a few.
_NEW_ITEM_SHARE = 0.01
_MOST_WHOLE = 600  # Users, or items, held out whole in one fold.
# So that one prolific user or popular item does not speak for all newcomers.
_ROWS_PER_USER = 100
_ROWS_PER_ITEM = 30


class Sample(NamedTuple):
    """Held-out ratings. `tune` rows teach the mixes and the distribution; the rest calibrate."""

    users: Indices
    items: Indices
    values: Floats
    times: Floats
    tune: Mask
    at_random: Mask


class Fold(NamedTuple):
    data: Interactions
    held: Mask  # Over the entries of the whole data's `by_user`.
    sample: Sample


def fold_count(n_ratings: int) -> int:
    """Small sets are held out several times over, to have enough ratings to calibrate on."""
    return min(_MOST_FOLDS, math.ceil(_WANTED_ROWS / max(1, _RANDOM_SHARE * n_ratings)))


def fold(data: Interactions, number: int) -> Fold:
    """One hold-out of packed `data`. Which rows it takes never depends on their values."""
    rows, total = data.by_user, data.n_ratings
    # Every fold makes the same draws, so folds do not overlap and a row has one role in all.
    rng = np.random.default_rng([data.seed, 1])
    lots = rng.integers(round(1 / _RANDOM_SHARE), size=total, dtype=np.uint8)
    tune = rng.integers(2, size=total, dtype=np.bool_)
    user_lots, item_lots = rng.random(data.n_users), rng.random(data.n_items)
    users = rows.owners()

    asked = rng.random(data.n_users) * _RANDOM_SHARE * total < _MOST_ROWS
    at_random = (lots == number) & asked[users]
    whole = _drawn(item_lots, _NEW_ITEM_SHARE, number)[rows.ids]
    by_item = _capped(np.flatnonzero(whole), rows.ids, _ROWS_PER_ITEM, rng)

    newcomers = np.flatnonzero(_drawn(user_lots, _NEWCOMER_SHARE, number))
    arriving = _arrivals(rows, newcomers, rng)
    whole[arriving] = True
    late = _last_stretch(rows, number)
    whole[late] = True

    special = np.r_[by_item, _capped(np.union1d(arriving, late), users, _ROWS_PER_USER, rng)]
    at_random &= ~whole
    used = np.union1d(np.flatnonzero(at_random), special)
    times = rows.times[used] if data.has_times else np.full(len(used), np.nan)
    # Those made new on purpose stand for people and items yet to come, who differ from past ones.
    times[np.isin(used, np.r_[by_item, arriving])] = np.nan
    sample = Sample(
        users[used], rows.ids[used], rows.values[used], times, tune[used], at_random[used]
    )
    held = whole | at_random
    return Fold(replace(data, by_user=rows.filtered(~held)), held, sample)


def _drawn(lots: Floats, share: float, number: int) -> Mask:
    drawn: Mask = lots // min(share, _MOST_WHOLE / len(lots)) == number
    return drawn


def _arrivals(rows: Rows, newcomers: Array, rng: np.random.Generator) -> Offsets:
    """All the ratings of half of the newcomers, and all but a few of the others'."""
    entries = [np.empty(0, np.int64)]
    for user in newcomers:
        kept = rng.integers(2) * rng.integers(1, FEW_RATINGS)
        entries.append(rng.permutation(np.arange(rows.starts[user], rows.stops[user]))[kept:])
    return np.concatenate(entries)


def _last_stretch(rows: Rows, number: int) -> Offsets:
    times = rows.times[:: len(rows.times) // _MOST_ROWS + 1]
    times = times[~np.isnan(times)]
    if len(times) == 0:
        return np.empty(0, np.int64)
    share = min(_LAST_SHARE, _MOST_ROWS / len(rows.times)) * (number + 1)
    return np.flatnonzero(rows.times > np.quantile(times, 1 - share, method="higher"))


def _capped(entries: Offsets, owners: Indices, most: int, rng: np.random.Generator) -> Offsets:
    """A random part of `entries`, with up to about `most` for each owner."""
    counts = np.bincount(owners[entries])[owners[entries]]
    return entries[rng.random(len(entries)) * counts < most]
