# /// script
# requires-python = ">=3.12"
# dependencies = ["myfm==0.5.*", "numpy", "scipy"]
# ///
"""myFM's regression with both sides' who-rated-what, the day and the tags.

Run by `benchmarks.accuracy`, with the paths of its question and of the answer.
"""

import sys
import time

import numpy as np
from myfm import MyFMRegressor, RelationBlock
from scipy import sparse

SWEEPS = 200
BURN_IN = 5


def indicator(rows, columns, shape):
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), shape)


def normalised(matrix):
    return sparse.diags(np.maximum(matrix.getnnz(axis=1), 1) ** -0.5) @ matrix


def days(train_times, times):
    """One column for each day of the training rows; none without times."""
    known = np.unique(train_times[~np.isnan(train_times)] // 86_400)
    rows = np.flatnonzero(np.isin(times // 86_400, known))
    return indicator(rows, np.searchsorted(known, times[rows] // 86_400), (len(times), len(known)))


def main(question, answer):
    data = dict(np.load(question))
    n_users, n_items, n_tags = data["shape"]
    start = time.perf_counter()
    rated = indicator(data["users"], data["items"], (n_users, n_items))
    tags = indicator(data["tagged"], data["tags"], (n_items, n_tags))
    user_parts = [sparse.identity(n_users), normalised(rated)]
    item_parts = [sparse.identity(n_items), normalised(rated.T.tocsr()), tags]
    sides = [sparse.hstack(parts, format="csr") for parts in (user_parts, item_parts)]

    def features(users, items, times):
        blocks = [RelationBlock(*pair) for pair in zip((users, items), sides, strict=True)]
        return days(data["times"], times), blocks

    day, blocks = features(data["users"], data["items"], data["times"])
    model = MyFMRegressor(rank=32 if len(data["values"]) > 800_000 else 10).fit(
        day,
        data["values"],
        X_rel=blocks,
        n_iter=SWEEPS,
        n_kept_samples=SWEEPS - BURN_IN,
        group_shapes=[part.shape[1] for part in [day, *user_parts, *item_parts] if part.shape[1]],
    )
    seconds = time.perf_counter() - start
    asked = features(data["test_users"], data["test_items"], data["test_times"])
    np.savez(answer, predicted=model.predict(*asked), seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
