"""Slope One and item-based kNN beside Surprise: fit on ml-1m, then predict its test pairs.

Each side starts from ratings loaded in its own form and ends with bare predictions. Surprise's
Slope One is the unweighted form, so its error differs a little; the kNN settings are equal.
"""

import time

import numpy as np
import surprise

import surepick
from benchmarks import sets
from benchmarks.timing import best_time, markdown


def peer_of(name):
    if name == "slope-one":
        return surprise.SlopeOne()
    options = {"name": name.removeprefix("knn-"), "user_based": False}
    return surprise.KNNBasic(k=40, sim_options=options, verbose=False)


def compare(name, train, test):
    truth, found = test["rating"].to_numpy(), {}

    def ours():
        model = surepick.model(name)
        model.fit(train.interactions())
        pairs = train.user_ids.find(test["user"]), train.item_ids.find(test["item"])
        found["ours"] = model.predict(*pairs).clip(train.scale.low, train.scale.high)

    our_seconds = best_time(ours)

    table = train.to_polars().select("user", "item", "rating").to_pandas()
    reader = surprise.Reader(rating_scale=(train.scale.low, train.scale.high))
    trainset = surprise.Dataset.load_from_df(table, reader).build_full_trainset()
    rows = test.select("user", "item", "rating").rows()
    start = time.perf_counter()
    theirs = [answer.est for answer in peer_of(name).fit(trainset).test(rows)]
    their_seconds = time.perf_counter() - start
    return {
        "model": name,
        "Surprise RMSE": np.sqrt(np.mean((theirs - truth) ** 2)),
        "our RMSE": np.sqrt(np.mean((found["ours"] - truth) ** 2)),
        "Surprise seconds": their_seconds,
        "our seconds": our_seconds,
        "times faster": round(their_seconds / our_seconds),
    }


def main():
    train, test = sets.standard_split("ml-1m")
    print("Fit and predict on ml-1m\n")
    names = ["slope-one", "knn-cosine", "knn-pearson"]
    print(markdown([compare(name, train, test) for name in names]))


if __name__ == "__main__":
    main()
