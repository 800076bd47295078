"""Each feature through Python, the command and HTTP, on a small model and a large one.

python -m benchmarks.interfaces [SET ...]
"""

import copy
import http.client
import json
import shutil
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit

import numpy as np
import polars as pl

import surepick
from benchmarks import sets, startup
from benchmarks.timing import best_time, markdown
from surepick.messages import overheard
from tests.service.running import Service

MANY_PAIRS = 10_000
HISTORY = 20
FEEDBACK = 50
CALLS = 200
SECONDS_PER_CELL = 0.25


class Client:
    """One kept connection, through the standard library's client, which adds least time."""

    def __init__(self, url):
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc)

    def __call__(self, path, body=None, method=None):
        self.connection.request(method or ("POST" if body else "GET"), path, body)
        response = self.connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer


def as_body(rows):
    return json.dumps(rows).encode()


def features(rec, folder, ask):
    """For each: a Python call, the command's words and an HTTP call. Calls take a user."""
    rng, users = np.random.default_rng(0), rec.users().to_list()
    items = rec.ratings().to_polars()["item"].unique().sort().to_numpy()
    item, model = int(items[0]), folder / "model.surepick"

    def saved(name, table):
        table.write_csv(folder / name)
        return folder / name

    pairs = pl.DataFrame(
        {"user": rng.choice(users, MANY_PAIRS), "item": rng.choice(items, MANY_PAIRS)}
    )
    pairs_body, one_pair = as_body(pairs.to_dicts()), pairs.head(1)
    history = rec.history(1).select("item", "rating").head(HISTORY)
    own = dict(history.rows())
    unrated = pairs.filter(~rec.held(pairs)["held"]).with_columns(rating=4.0)
    feedback = unrated.head(FEEDBACK)
    shown = (part.to_dicts() for part in unrated.with_columns(shown=True).iter_slices(FEEDBACK))

    def rating(user):
        return [{"user": user, "item": int(items[-1]), "rating": 3}]

    return {
        "one list": (
            rec.recommend,
            ["recommend", model, "--user", 1],
            lambda user: ask(f"/users/{user}/recommendations"),
        ),
        "a list with a tag and a risk": (
            lambda user: rec.recommend(user, risk=0.2, tags="Comedy"),
            ["recommend", model, "--user", 1, "--risk", 0.2, "--tag", "Comedy"],
            lambda user: ask(f"/users/{user}/recommendations?risk=0.2&tag=Comedy"),
        ),
        f"a list for a history of {HISTORY}": (
            lambda _: rec.recommend(history=own),
            ["recommend", model, "--history", saved("history.csv", history)],
            lambda _: ask("/recommendations", as_body({"history": own})),
        ),
        "all lists": (
            lambda _: rec.recommend_all(),
            ["recommend", model, "--all", "--format", "csv"],
            None,
        ),
        "predict one pair": (
            lambda user: rec.predict([(user, item)]),
            ["predict", model, saved("pair.csv", one_pair)],
            lambda user: ask("/predictions", as_body([{"user": user, "item": item}])),
        ),
        f"predict {MANY_PAIRS:,} pairs": (
            lambda _: rec.predict(pairs),
            ["predict", model, saved("pairs.csv", pairs), "--format", "json"],
            lambda _: ask("/predictions", pairs_body),
        ),
        "explain": (
            lambda user: rec.explain(user, item),
            ["explain", model, 1, item],
            lambda user: ask(f"/users/{user}/explanations/{item}"),
        ),
        "similar": (
            lambda _: rec.similar(item),
            ["similar", model, item],
            lambda _: ask(f"/items/{item}/similar"),
        ),
        "search": (
            lambda _: rec.search("star wars"),
            ["search", model, "star wars"],
            lambda _: ask(f"/items?q={quote('star wars')}"),
        ),
        "a user's ratings": (
            rec.history,
            ["history", model, 1],
            lambda user: ask(f"/users/{user}/ratings"),
        ),
        "info": (lambda _: rec.info(), ["info", model], lambda _: ask("/info")),
        "save": (lambda _: rec.save(folder / "copy.surepick"), None, None),
        "load": (lambda _: surepick.load(model), None, None),
        "update one rating": (
            lambda user: rec.update(rating(user)),
            ["update", model, saved("rating.csv", pl.DataFrame(rating(1)))],
            lambda user: ask("/ratings", as_body(rating(user))),
        ),
        f"calibrate on {FEEDBACK} ratings": (
            lambda _: copy.copy(rec).calibrate(feedback),
            ["calibrate", model, saved("feedback.csv", feedback)],
            lambda _: ask("/ratings", as_body(next(shown))),
        ),
        "forget": (
            rec.forget,
            ["forget", model, 1],
            lambda user: ask(f"/users/{user}", method="DELETE"),
        ),
    }


def call_seconds(call, most):
    """The median, after one call to warm up. Each is for another user, so no cache helps."""
    call(1)
    times = []
    for user in range(2, most + 2):
        times.append(best_time(lambda user=user: call(user), repeats=1))
        if sum(times) > SECONDS_PER_CELL and len(times) >= 3:
            break
    return statistics.median(times)


def command_seconds(words):
    return min(startup.seconds([*startup.COMMAND, *map(str, words)]) for _ in range(2))


def rows(name, folder):
    rec = surepick.fit(sets.whole(name))
    rec.save(folder / "model.surepick")
    served = shutil.copyfile(folder / "model.surepick", folder / "served.surepick")
    with Service(served) as service, overheard():
        ask = Client(service.url)
        floor = None, ["--version"], lambda _: ask("/health/live")
        table = {"nothing (`--version`, `/health/live`)": floor, **features(rec, folder, ask)}
        for feature, (in_python, words, over_http) in table.items():
            # More feedback than this would start a refit.
            most = 10 if feature.startswith("calibrate") else CALLS
            row = {
                name: feature,
                "Python, ms": in_python and 1000 * call_seconds(in_python, most),
                "command, s": words and command_seconds(words),
            }
            with closing(ask.connection):  # The service drops one that has been idle.
                yield row | {"HTTP, ms": over_http and 1000 * call_seconds(over_http, most)}
        assert not service.metric("refitting") and not service.has_refitted()


def main(names=("ml-100k", "ml-1m")):
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            print(markdown(list(rows(name, Path(folder))), 2), end="\n\n")


if __name__ == "__main__":
    main(*filter(None, [sys.argv[1:]]))
