"""Leave-one-out with the M-distance models, beside the paper's loop compiled with Numba.

Our time is the whole of `surepick.evaluate` on loaded ratings. The loop is given its ratings
already grouped, visits only the ratings that exist, and runs on one thread. A second table
shows how the time grows with one very long row.
"""

import math

import numba
import numpy as np
import polars as pl

import surepick
from benchmarks import sets
from benchmarks.timing import best_time, markdown

# Model: its sides, δ, α and σ (0 for no weights).
CASES = {
    "mbr": (["item"], 0.3, 0.0, 0.0),
    "ewvmbr": (["item", "user"], 0.5, 0.1, 0.5),
}


@numba.njit(cache=True)
def direct_loop(starts, stops, ids, values, n_targets, delta, alpha, sigma):
    """Algorithm 1 of the paper, with its equations 5 to 7, for each rating in turn."""
    counts, sums, squares = np.zeros(n_targets), np.zeros(n_targets), np.zeros(n_targets)
    for at in range(len(ids)):
        counts[ids[at]] += 1
        sums[ids[at]] += values[at]
        squares[ids[at]] += values[at] ** 2
    means = sums / np.maximum(counts, 1)
    variances = (squares - sums * means) / np.maximum(counts - 1, 1)
    everything, predicted = sums.sum(), np.empty(len(ids))
    for row in range(len(starts)):
        for held in range(starts[row], stops[row]):
            target, value = ids[held], values[held]
            count, rest = counts[target] - 1, sums[target] - value
            mean = rest / count if count else (everything - value) / (len(ids) - 1)
            spread = squares[target] - value**2 - rest * mean
            variance = spread / (count - 1) if count > 1 else 0.0
            mass = total = 0.0
            for other in range(starts[row], stops[row]):
                distance = abs(mean - means[ids[other]])
                if alpha:
                    distance += alpha * abs(variance - variances[ids[other]])
                if other != held and distance <= delta + 1e-9:
                    weight = math.exp(-distance / sigma**2) if sigma else 1.0
                    mass += weight
                    total += weight * values[other]
            predicted[held] = total / mass if mass else mean
    return predicted


def compare(ratings, name):
    sides, *settings = CASES[name]
    data = ratings.interactions()
    tables = {"item": (data.by_user, data.n_items), "user": (data.by_item, data.n_users)}
    found = {}

    def loop():
        for side in sides:
            table, n_targets = tables[side]
            found[side] = direct_loop(*table[:4], n_targets, *settings)

    def ours():
        found["ours"] = surepick.evaluate(ratings, [name], split="loo")["mae"].item()

    direct_loop(*data.by_user.select(np.arange(2))[:4], data.n_items, *settings)
    ours()
    loop_seconds, our_seconds = best_time(loop, 2), best_time(ours, 7)
    if "user" in sides:
        found["user"] = found["user"][np.lexsort((data.by_item.owners(), data.by_item.ids))]
    errors = np.mean([found[side] for side in sides], axis=0) - data.values
    return {
        "model": name,
        "loop MAE": np.abs(errors).mean(),
        "our MAE": found["ours"],
        "loop seconds": loop_seconds,
        "our seconds": our_seconds,
        "times faster": round(loop_seconds / our_seconds),
    }


def with_long_row(length, owner, other):
    """One `owner` has `length` random ratings, and 2,000 more owners share twice as many."""
    rng = np.random.default_rng(0)
    others = rng.integers(1, 1001, (2, length)) + np.array([[0], [1000]])  # No pair repeats.
    owners = np.r_[np.zeros(length, int), others.ravel()]
    table = {owner: owners, other: np.tile(np.arange(length), 3)}
    return surepick.read_ratings(pl.DataFrame({**table, "rating": rng.integers(1, 6, 3 * length)}))


def growth(name, owner, other, lengths):
    before = None
    for length in lengths:
        ratings = with_long_row(length, owner, other)
        seconds = surepick.evaluate(ratings, [name], split="loo")["seconds"].item()
        yield {
            "model": name,
            "long row": f"one {owner}, {length:,} ratings",
            "seconds": seconds,
            "times the row above": before and seconds / before,
        }
        before = seconds


def main():
    ratings = sets.whole("ml-1m")
    print("Leave-one-out on ml-1m\n")
    print(markdown([compare(ratings, name) for name in CASES]))

    surepick.evaluate(with_long_row(60_000, "item", "user"), ["wvmbr-u"], split="loo")  # Compiles.
    by_user = growth("wvmbr-i", "user", "item", [50_000, 100_000])
    by_item = growth("ewvmbr", "item", "user", [100_000, 200_000, 400_000])
    print("\nLeave-one-out as one row doubles: linear is 2 times, and quadratic 4\n")
    print(markdown([*by_user, *by_item], 2))


if __name__ == "__main__":
    main()
