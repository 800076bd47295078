# /// script
# requires-python = ">=3.12.5"
# dependencies = ["lenskit==2026.4.*", "numpy", "pandas"]
# ///
"""LensKit's BiasedMF with its defaults.

Run by `benchmarks.accuracy`, with the paths of its question and of the answer.
"""

import sys
import time

import numpy as np
import pandas as pd
from lenskit.als import BiasedMFScorer
from lenskit.data import ItemList, from_interactions_df
from lenskit.training import TrainingOptions


def main(question, answer):
    data = dict(np.load(question))
    columns = {"user_id": data["users"], "item_id": data["items"], "rating": data["values"]}
    train = from_interactions_df(pd.DataFrame(columns))
    seconds = []
    for _ in range(2):  # The first run warms up.
        start, model = time.perf_counter(), BiasedMFScorer()
        model.train(train, TrainingOptions(rng=0))
        seconds.append(time.perf_counter() - start)

    predicted = np.empty(len(data["test_users"]))
    for user, rows in pd.Series(predicted).groupby(data["test_users"]).indices.items():
        items = ItemList(item_ids=data["test_items"][rows])
        scores = model(int(user), items).scores()
        fallback, _ = model.bias.compute_for_items(items, int(user))
        predicted[rows] = np.where(np.isnan(scores), fallback, scores)
    np.savez(answer, predicted=predicted, seconds=min(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
