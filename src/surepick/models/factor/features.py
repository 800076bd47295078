"""Side features: whom or what a row meets, how many, and its tags."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from surepick.arrays import Array, Indices, Offsets, Singles
from surepick.data.rows import Rows
from surepick.kernels import in_blocks, kernel
from surepick.lanes import whole_lanes
from surepick.models.factor.solve import add_up

_BLOCK_ENTRIES = 40_000
_BLOCK_ROWS = 4096
_POWER_STEPS = 2
_ACTIVE = 30  # Ratings at which a row counts for half in averages over rows.


class Links(NamedTuple):
    """A row's entries in any of `tables`, and a vector for each id, at `slots[id]` of `vectors`."""

    tables: Sequence[Rows]
    slots: Indices
    vectors: Singles

    @classmethod
    def of(cls, tables: Sequence[Rows], vectors: Singles) -> Self:
        return cls(tables, np.arange(len(vectors), dtype=np.int32), vectors)

    @property
    def counts(self) -> Array:
        return reduce(np.add, [table.counts for table in self.tables])

    def pooled(self) -> Singles:
        """For each row, the sum of its ids' vectors over the root of their number."""
        sums = _sums(self.tables, self.slots, self.vectors)
        _over_roots(sums, self.counts)
        return sums


def over_rows(work: Callable[[int, int], None], rows: Rows) -> None:
    """`work(start, stop)` on blocks of rows that are worth a thread."""
    # Sizing up one history would take longer than its work.
    entries = int(rows.counts.sum()) + 10 * rows.n_rows if rows.n_rows > 2 else 0
    in_blocks(work, rows.n_rows, rows.n_rows // min(entries // _BLOCK_ENTRIES + 1, 16) + 1)


def evidence(rows: Rows) -> Singles:
    """Weights that add up to 1: roughly how much each row's ratings say about its vector."""
    weights = rows.counts / (rows.counts + _ACTIVE)
    return np.asarray(weights / max(weights.sum(), 1e-9), np.float32)


def gram(table: Singles, weights: Singles | None = None) -> Array:
    """tableᵀ × table with weighted rows, in double precision and without a copy of `table`."""

    def part(start: int, stop: int) -> Array:
        block = table[start:stop]
        if weights is not None:
            block = block * np.sqrt(weights[start:stop, None])
        return np.asarray(block.T @ block, np.float64)

    return np.asarray(sum(in_blocks(part, len(table), _BLOCK_ROWS)))


def embedded(rows: Rows, transposed: Rows, size: int, rng: np.random.Generator) -> Singles:
    """A vector for each id: its place on the leading singular axes of who meets what.

    Randomised subspace iteration. Busy rows and popular ids are damped, or they would be the axes.
    """
    damping = ((transposed.counts[:, None] + 5) ** -0.25).astype(np.float32)
    shares = (1 / np.maximum(rows.counts, 1)[:, None]).astype(np.float32)
    ids, owners = (np.arange(table.n_rows, dtype=np.int32) for table in (transposed, rows))
    width = whole_lanes(min(size, rows.n_rows, transposed.n_rows))
    axes = rng.random((transposed.n_rows, width), np.float32) - np.float32(0.5)
    for _ in range(_POWER_STEPS + 1):
        axes *= damping
        sums = _sums([rows], ids, axes)
        sums *= shares
        axes = _sums([transposed], owners, sums)
        axes *= damping
        values, turn = np.linalg.eigh(gram(axes))
        scales = np.where(values > values[-1] * 1e-7, np.maximum(values, 1e-30) ** -0.5, 0)
        axes = axes @ (turn * scales).astype(np.float32)
    axes *= damping
    return axes


def _sums(tables: Sequence[Rows], slots: Indices, vectors: Singles) -> Singles:
    sums = np.zeros((tables[0].n_rows, vectors.shape[1]), np.float32)

    def work(start: int, stop: int) -> None:
        for table in tables:
            add_up(table, start, stop, slots, vectors, sums)

    over_rows(work, tables[0])
    return sums


@kernel
def _over_roots(sums: Singles, counts: Offsets) -> None:
    for row in range(len(sums)):
        share = np.float32(1 / np.sqrt(max(counts[row], 1)))
        for column in range(sums.shape[1]):
            sums[row, column] *= share
