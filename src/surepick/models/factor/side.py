"""What is known about all the users, or all the items."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from surepick.arrays import Array, Indices, Singles, appended, padded


class Side(NamedTuple):
    """Row `r` is at `slots[r]` of every other array, so that one row can change without a copy.

    Column 0 of a vector is a bias, and the rest are factors, padded with zeros to whole lanes.
    Ratings are in standard units.
    """

    slots: Indices
    means: Singles
    variances: Singles
    influences: Singles  # What this row adds to the prior mean of each row that it meets.
    weights: Singles  # The precision of this row's ratings, relative to the usual.
    counts: Singles  # How many ratings it was solved from.
    averages: Singles  # Of those ratings, drawn a little towards 0.

    @classmethod
    def blank(cls, n_rows: int, width: int) -> Side:
        tables = [np.zeros((n_rows, width), np.float32) for _ in range(3)]
        columns = [np.ones(n_rows, np.float32), *(np.zeros(n_rows, np.float32) for _ in range(2))]
        return cls(np.arange(n_rows, dtype=np.int32), *tables, *columns)

    def packed(self) -> Side:
        """In row order, with nothing stale."""
        if len(self.means) == len(self.slots) and (np.diff(self.slots) == 1).all():
            return self
        columns = (column[self.slots] for column in self[1:])
        return Side(np.arange(len(self.slots), dtype=np.int32), *columns)

    def grown(self, n_rows: int) -> Side:
        """New rows share the slot of row 0, the unknown one."""
        if n_rows == len(self.slots):
            return self
        return self._replace(slots=padded(self.slots, n_rows, self.slots[0]))

    def replaced(self, rows: Array, contents: Side) -> Side:
        """With `rows[k]` holding slot `k` of `contents`."""
        slots = self.slots.copy()
        slots[rows] = len(self.means) + contents.slots
        side = Side(slots, *map(appended, self[1:], contents[1:]))
        return side.packed() if len(side.means) > 2 * len(slots) else side
