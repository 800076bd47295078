"""What each member of the blend adds to its accuracy, and what it costs.

Each variant is trained as `surepick.fit` trains the blend: the mix is learned on hold-outs of the
training rows, and the test rows are read only to score it.
"""

import argparse
from dataclasses import replace
from statistics import mean
from unittest.mock import patch

import numpy as np

import surepick
from benchmarks import sets
from benchmarks.accuracy import indexed, rmse, warm_up
from benchmarks.timing import best_time, markdown
from surepick import holdout
from surepick.kernels import one_blas_thread
from surepick.lanes import LANES
from surepick.models.blend.signals import NAMES, SIMILAR, TIMED, factor_signals
from surepick.models.blend.similar import untimed_signals
from surepick.models.blend.sitting import sitting_signals

GROUPS = {
    "averages, counts and noise": slice(1, SIMILAR),
    "similar items": slice(SIMILAR, TIMED),
    "nearby times": slice(TIMED, len(NAMES)),
}
CANDIDATES = ("mbr", "ewvmbr", "fuzzy")
COST_SET, COST_PAIRS = "ml-100k", 100_000


def fitted(spec, data):
    model = surepick.model(spec)
    model.fit(data)
    return model


class Trial:
    """One set's hold-outs, with a blend fitted to each."""

    def __init__(self, train, test):
        self.train, self.test, self.asked = train, test, indexed(train, test)
        self.data = data = train.interactions()
        self.folds = [holdout.fold(data, k) for k in range(holdout.fold_count(data.n_ratings))]
        self.blends = [fitted("blend", fold.data) for fold in self.folds]
        self.final = self.blends[0].refit(data)

    def score(self, predicted):
        return rmse(predicted, self.train, self.test)

    def blend(self, without=slice(0), member=None):
        def signals(blend, users, items, times):
            columns = blend.signals(users, items, times)
            columns[:, without] = 0
            if member is None:
                return columns
            gauge, extra = blend.source.gauge, np.zeros((len(users), LANES), np.float32)
            opinion = fitted(member, blend.factor.data).predict(users, items)
            extra[:, 0] = np.nan_to_num((opinion - gauge.middle) / gauge.quarter - columns[:, 0])
            return np.c_[columns, extra]

        lessons = []
        for blend, (_, _, sample) in zip(self.blends, self.folds, strict=True):
            users, items, values, times = (column[sample.tune] for column in sample[:4])
            lessons.append((signals(blend, users, items, times), values))
        self.final.learn_mix(*map(np.concatenate, zip(*lessons, strict=True)))
        return self.score(self.final.mix(signals(self.final, *self.asked)))

    def alone(self, spec):
        return self.score(fitted(spec, self.data).predict(*self.asked[:2]))


def no_features():
    def nothing(rows, transposed, size, rng):
        return np.zeros((transposed.n_rows, LANES), np.float32)

    return patch("surepick.models.factor.learning.embedded", nothing)


def errors(name):
    trial = Trial(*sets.standard_split(name))
    found = {"blend": trial.blend()}
    found |= {f"without {label}": trial.blend(without=group) for label, group in GROUPS.items()}
    for member in CANDIDATES:
        if member != "fuzzy" or trial.data.tag_names:
            found[f"with `{member}`"] = trial.blend(member=member)
    found["`factor` alone"] = trial.alone("factor")
    with no_features():
        found["`factor` without side features"] = trial.alone("factor")
    found["`bias` alone"] = trial.alone("bias")
    return found


def costs():
    data = sets.whole(COST_SET).interactions()
    users, items, times = data.users, data.items, data.by_user.times
    blend, pairs = fitted("blend", data), np.arange(len(users))
    source, out, no_parts = blend.source, blend.signals(users, items, times), np.empty(0, "f")
    queries = (
        lambda: factor_signals(source, users, items, pairs, out),
        lambda: untimed_signals(source, users, items, pairs, out, no_parts),
        lambda: sitting_signals(source, users, times, pairs, out),
    )

    def row(label, fit, query):
        per_pairs = best_time(query) * COST_PAIRS / len(users)
        return {"member": label, "fit, ms": 1000 * fit, "100,000 pairs, ms": 1000 * per_pairs}

    def model_row(label, spec):
        model = fitted(spec, data)
        seconds = best_time(lambda: fitted(spec, replace(data)))
        return row(label, seconds, lambda: model.predict(users, items))

    rows = [model_row(f"`{spec}`", spec) for spec in ("bias", "factor", *CANDIDATES)]
    with no_features():
        rows.append(model_row("`factor` without side features", "factor"))
    rows += [row(label, 0.0, query) for label, query in zip(GROUPS, queries, strict=True)]
    rows[-2]["100,000 pairs, ms"] -= rows[-3][
        "100,000 pairs, ms"
    ]  # Its kernel runs that one first.
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="default: all")
    names = parser.parse_args().sets or list(sets.FILES)
    warm_up()
    with one_blas_thread():
        found = {name: errors(name) for name in names}
        spent = costs()

    rows = []
    for variant in list(max(found.values(), key=len))[1:]:
        scored = {name: by for name, by in found.items() if variant in by}
        changes = {name: 100 * (by[variant] / by["blend"] - 1) for name, by in scored.items()}
        cells = dict.fromkeys(names) | changes
        rows.append({"variant": variant, **cells, "mean": mean(changes.values())})
    print(f"### Change in RMSE from the whole blend's, in percent\n\n{markdown(rows, 2)}\n")
    print(f"### What the members cost on {COST_SET}\n\n{markdown(spent, 1)}\n")


if __name__ == "__main__":
    main()
