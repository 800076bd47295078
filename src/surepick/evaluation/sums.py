"""Per-user sums. Every metric is a formula of their totals, so one bootstrap serves them all."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from surepick.arrays import Array, Floats, Indices, Mask, Offsets, for_kernel
from surepick.kernels import vector_kernel

# Arrays whose first axis is the user.
Sums: TypeAlias = dict[str, Array]

BINS = 10
_ERROR_SUMS = ("ratings", "absolute", "squared", "liked", "called_liked", "rightly_called")


class Listing(NamedTuple):
    """The rows of some lists. Ranks start at 1."""

    users: Indices
    ranks: Array
    items: Indices
    liked: Mask  # The user liked it in the test rows.


def error_sums(
    counts: Offsets, truth: Floats, predicted: Floats, like: float, low: float, high: float
) -> Sums:
    """Rows are ordered by user, `counts` of each. Predictions are clipped to `low` and `high`."""
    sums = np.empty((len(_ERROR_SUMS), len(counts)))
    truth, predicted = (for_kernel(each, np.float64) for each in (truth, predicted))
    _sum_errors(counts, truth, predicted, float(like), float(low), float(high), sums)
    return dict(zip(_ERROR_SUMS, sums, strict=True))


def by_user(users: Indices, n_users: int, **values: Array | None) -> Sums:
    """Each of `values`, summed by user. None counts the rows."""
    return {name: np.bincount(users, each, n_users).astype(float) for name, each in values.items()}


def calibration_sums(name: str, users: Indices, n_users: int, chances: Array, liked: Mask) -> Sums:
    """Users × equal-count bins × (rows, claimed, liked). Equal chances share a bin."""
    edges = np.quantile(chances, np.arange(1, BINS) / BINS) if len(chances) else np.empty(0)
    cells = users.astype(np.int64) * BINS + np.searchsorted(edges, chances)
    sums = [np.bincount(cells, each, n_users * BINS) for each in (None, chances, liked)]
    return {name: np.stack(sums, axis=1, dtype=float).reshape(n_users, BINS, 3)}


def ranking_sums(listing: Listing, wanted: Array, n: int) -> Sums:
    """`wanted` counts each user's liked test rows. Users with none are not judged."""
    hit = listing.liked & (listing.ranks <= n)
    gains = 1 / np.log2(listing.ranks[hit] + 1.0)
    found = by_user(listing.users[hit], len(wanted), hits=None, gain=gains)
    reachable = np.clip(wanted, 1, n).astype(int)
    ideal = np.cumsum(1 / np.log2(np.arange(reachable.max(initial=1)) + 2))[reachable - 1]
    return {
        "judged": (wanted > 0).astype(float),
        "ndcg": found["gain"] / ideal,
        "precision_at_n": found["hits"] / n,
        "recall_at_n": found["hits"] / np.maximum(wanted, 1),
    }


def variety_sums(listing: Listing, asked: Mask, popularity: Floats, catalogue: int) -> Sums:
    """`popularity` is the share of users who have each item; `catalogue` counts listable items."""
    # Those who were shown an item share the credit for it, which makes a distinct count a sum.
    credit = 1 / np.bincount(listing.items)[listing.items]
    surprise = -np.log2(popularity[listing.items])
    sums = by_user(listing.users, len(asked), listed=None, distinct=credit, surprise=surprise)
    return {**sums, "catalogue": asked * (catalogue / asked.sum())}


@vector_kernel
def _sum_errors(
    counts: Offsets,
    truth: Floats,
    predicted: Floats,
    like: float,
    low: float,
    high: float,
    sums: Floats,
) -> None:
    # An average of ratings that is exactly `like` may be rounded to just under it.
    nearly, start = like - 1e-9 * abs(like), 0
    for user in range(len(counts)):
        stop = start + counts[user]
        real, guessed = truth[start:stop], predicted[start:stop]
        absolute = squared = 0.0
        liked = called = rightly = 0
        for at in range(len(real)):
            guess = low if guessed[at] < low else guessed[at]
            guess = high if guess > high else guess
            absolute += abs(guess - real[at])
            squared += (guess - real[at]) ** 2
            liked += real[at] >= like
            called += guess >= nearly
            rightly += (real[at] >= like) & (guess >= nearly)
        sums[0, user], sums[1, user], sums[2, user] = len(real), absolute, squared
        sums[3, user], sums[4, user], sums[5, user] = liked, called, rightly
        start = stop
