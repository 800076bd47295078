"""EASE among the most picked items: each is a ridge regression on all the others."""

from __future__ import annotations

import numpy as np

from surepick.arrays import Array, Floats, Singles
from surepick.kernels import in_blocks, kernel
from surepick.models.pick.trails import Trails

FEWEST_PICKS = 3
SMALLEST, LARGEST = 1024, 4096
RIDGE = 100.0
RIDGE_PER_VOTE = 1.0  # Like dropout, this stops popular items from explaining everything.


def head_size(counts: Floats) -> int:
    """How many items the data can afford to treat densely."""
    affordable = np.clip(1.25 * np.sqrt(counts.sum()), SMALLEST, LARGEST)
    return int(min(affordable, np.count_nonzero(counts >= FEWEST_PICKS)))


def stiffness(votes: Array) -> Array:
    """The diagonal of the penalised Gram matrix."""
    return RIDGE + (1 + RIDGE_PER_VOTE) * votes


def solve_head(trails: Trails, votes: Floats) -> tuple[Array, Singles]:
    """Weights from picked item to scored item as bytes, and what one is worth in each column."""
    from scipy.linalg import lapack  # Slow to import, and queries never need it.

    size = len(votes)
    if size == 0:
        return np.zeros((0, 0), np.int8), np.zeros(0, np.float32)

    def pairs_among(start: int, stop: int) -> Singles:
        pairs = np.zeros((size, size), np.float32)
        _count_pairs(trails, start, stop, pairs)
        return pairs

    n_users = len(trails.votes)
    gram = np.add(*in_blocks(pairs_among, n_users, (n_users + 1) // 2))
    gram += gram.T
    np.fill_diagonal(gram, stiffness(votes))
    factor, _ = lapack.spotrf(gram.T, overwrite_a=True)
    upper, _ = lapack.spotri(factor, overwrite_c=True)
    weights = np.ascontiguousarray(upper + upper.T)
    weights /= -upper.diagonal()
    np.fill_diagonal(weights, 0)
    units = np.abs(weights).max(axis=0) / 127 + np.float32(1e-12)
    weights /= units
    return weights.round().astype(np.int8), units


@kernel
def _count_pairs(trails: Trails, start: int, stop: int, pairs: Singles) -> None:
    """Add each user's vote for each pair of their head items, on one side of the diagonal."""
    found = np.empty(len(pairs), np.uint32)
    for user in range(start, stop):
        vote, n_found = trails.votes[user], 0
        for at in range(trails.bounds[user], trails.bounds[user + 1]):
            rank = trails.ranks[at]
            if rank < len(pairs):
                row = pairs[rank]
                for earlier in range(n_found):
                    row[found[earlier]] += vote
                found[n_found] = rank
                n_found += 1
