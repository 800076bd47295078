"""Who picked what, ratings and views alike, in the forms that fitting reads."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Floats, Indices, Offsets, Singles
from surepick.data.interactions import Interactions

_BLOCK = 1_000_000  # Picks unpacked at a time.
_RECENT_SHARE = 0.02
_TREND_PRIOR = 2.0  # Added to the expected picks, so that one or two make no trend.
_TREND_GAIN = 2.5  # Tune this and not the mixer's weight, which saved models rely on.


class Trails(NamedTuple):
    """User `u` picked the items of rank `ranks[bounds[u]:bounds[u + 1]]`."""

    bounds: Offsets
    ranks: Indices
    votes: Singles  # What each user's word is worth.


def picks_of(data: Interactions, users: Array) -> tuple[Indices, Indices, Floats]:
    """Each pick's position in `users`, its item, and its time or NaN."""
    rated, seen = data.by_user.select(users).packed(), data.seen.select(users).packed()
    times = np.full(len(rated.ids) + len(seen.ids), np.nan)
    times[: len(rated.times)] = rated.times
    owners = np.concatenate([rated.owners(), seen.owners()])
    return owners, np.concatenate([rated.ids, seen.ids]), times


def item_totals(data: Interactions) -> Floats:
    """For each item: its picks, the log activity of its pickers, and their votes."""
    activity, votes = np.log1p(_lengths(data)), _votes(data)
    totals = np.zeros((3, data.n_items))
    for users, items, _ in _blocks(data):
        for total, addend in zip(totals, (None, activity[users], votes[users]), strict=True):
            total += np.bincount(items, addend, data.n_items)
    return totals


def trends(data: Interactions) -> Floats:
    """Grows with the log of each item's recent picks over its usual share; 0 without times.

    Never negative: marking quiet items down costs people with older tastes more than it gains.
    """
    timed, recent = np.zeros((2, data.n_items))
    if not data.has_times:
        return recent
    step = data.n_ratings // _BLOCK + 1
    sample = np.concatenate([times[~np.isnan(times)][::step].copy() for *_, times in _blocks(data)])
    since = np.quantile(sample, 1 - _RECENT_SHARE) if len(sample) else np.inf
    for _, items, times in _blocks(data):
        timed += np.bincount(items, ~np.isnan(times), data.n_items)
        recent += np.bincount(items, times >= since, data.n_items)
    expected = timed * recent.sum() / max(timed.sum(), 1)
    return np.asarray(_TREND_GAIN * np.log(np.maximum(recent / (expected + _TREND_PRIOR), 1)))


def trails(data: Interactions, ranks: Indices, *, in_time: bool = False) -> Trails:
    """Every pick; or, `in_time`, those that have a time, earliest first."""
    lengths = np.zeros(data.n_users, np.int64)
    picked = np.empty(_lengths(data).sum(), np.int32)
    filled = 0
    for users, items, times in _blocks(data):
        if in_time:
            order = np.lexsort((times, users))
            order = order[~np.isnan(times[order])]
        else:
            order = np.argsort(users, kind="stable")
        lengths += np.bincount(users[order], minlength=data.n_users)
        picked[filled : filled + len(order)] = ranks[items[order]]
        filled += len(order)
    votes = np.ones(data.n_users, np.float32) if in_time else _votes(data)
    return Trails(np.r_[0, np.cumsum(lengths)], picked[:filled], votes)


def _lengths(data: Interactions) -> Offsets:
    return data.by_user.counts + data.seen.counts


def _votes(data: Interactions) -> Singles:
    """Two picks by someone who picks everything say little. The mean over picks is one."""
    lengths = _lengths(data)
    votes = (lengths + 10.0) ** -0.5
    return np.asarray(votes * (lengths.sum() + 1) / (votes @ lengths + 1), np.float32)


def _blocks(data: Interactions) -> Iterator[tuple[Array, Indices, Floats]]:
    """The users, items and times of all picks, a run of whole users at a time."""
    ends = np.cumsum(_lengths(data))
    cuts = np.searchsorted(ends, np.arange(_BLOCK, ends[-1], _BLOCK))
    for start, stop in pairwise([0, *cuts.tolist(), data.n_users]):
        owners, items, times = picks_of(data, np.arange(start, stop))
        yield owners + start, items, times
