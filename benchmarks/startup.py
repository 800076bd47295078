"""What a whole process costs: one list from a saved model, and the first run's compiling."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import surepick
from benchmarks import sets
from benchmarks.timing import best_time, markdown

COMMAND = [str(Path(sys.executable).with_name("surepick"))]
IMPORTS = [sys.executable, "-c", "import numba, polars, scipy"]


def seconds(words, **environment):
    # Python may keep its bytecode, as it has after an ordinary install.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment
    return best_time(
        lambda: subprocess.run(words, env=environment, stdout=subprocess.PIPE, check=True),
        repeats=1,
    )


def warm_start(folder, rounds=5):
    """The jobs take turns, so that a slow spell of the machine falls on all of them."""
    model = str(folder / "ml-1m.surepick")
    surepick.fit(sets.whole("ml-1m")).save(model)
    jobs = {
        "importing Numba, Polars and SciPy": IMPORTS,
        "`surepick recommend --user` on ml-1m": [*COMMAND, "recommend", model, "--user", "1"],
        "`surepick --help`": [*COMMAND, "--help"],
    }
    times = [[seconds(words) for words in jobs.values()] for _ in range(rounds)]
    best = [min(column) for column in zip(*times, strict=True)]
    return [
        {"whole process": name, "seconds": taken, "over the imports": taken / best[0]}
        for name, taken in zip(jobs, best, strict=True)
    ]


def first_run(folder):
    """The same commands with an empty cache of compiled code, then with a full one."""
    model, cache = str(folder / "first.surepick"), str(folder / "cache")
    ratings = str(folder / "ratings.parquet")
    sets.whole("ml-100k").to_polars().write_parquet(ratings)
    jobs = {
        "`surepick fit` on ml-100k": [*COMMAND, "fit", ratings, "-o", model],
        "then `surepick recommend --user`": [*COMMAND, "recommend", model, "--user", "1"],
    }
    cold, warm = ([seconds(job, NUMBA_CACHE_DIR=cache) for job in jobs.values()] for _ in range(2))
    return [
        {"first run": name, "seconds": first, "second run": second, "compiling": first - second}
        for name, first, second in zip(jobs, cold, warm, strict=True)
    ]


def main():
    with tempfile.TemporaryDirectory() as folder:
        print(markdown(warm_start(Path(folder)), 2), end="\n\n")
        print(markdown(first_run(Path(folder)), 1))


if __name__ == "__main__":
    main()
