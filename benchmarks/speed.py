"""Queries on ml-1m with the default model and its confidence, beside Surprise and implicit."""

import copy
import itertools

import numpy as np
import polars as pl
import scipy.sparse
import surprise
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

import surepick
from benchmarks import sets
from benchmarks.timing import best_time, markdown

PEOPLE = range(1, 1001)
ROUNDS = 10


def fitted_svd(train):
    table = train.to_polars().select("user", "item", "rating").to_pandas()
    data = surprise.Dataset.load_from_df(table, surprise.Reader(rating_scale=(1, 5)))
    return surprise.SVD(random_state=0).fit(data.build_full_trainset())


def fitted_als(train):
    liked = train.take(train.values >= train.scale.like)
    shape = len(train.user_ids), len(train.item_ids)
    matrix = scipy.sparse.csr_matrix((np.ones(len(liked), "f"), (liked.users, liked.items)), shape)
    als = AlternatingLeastSquares(factors=64, alpha=2, random_state=0)
    als.fit(matrix, show_progress=False)
    return als, matrix


def compared(job, peer, ours, theirs, count=1):
    """The sides take turns, so that a slow spell of the machine hits both."""
    rounds = [[best_time(side, 1) for side in (ours, theirs)] for _ in range(ROUNDS)]
    ours, theirs = 1000 * np.min(rounds, axis=0) / count
    return {"job": job, "peer": peer, "ours, ms": ours, "peer, ms": theirs, "ratio": theirs / ours}


def queries(rec, train, test):
    svd, pairs = fitted_svd(train), test.select("user", "item").head(100_000)

    def predicting(job, pairs):
        plain = pairs.rows()
        ours, theirs = lambda: rec.predict(pairs), lambda: [svd.predict(*pair) for pair in plain]
        return compared(job, "Surprise SVD", ours, theirs)

    yield predicting("predict 100,000 pairs", pairs)
    yield predicting("predict 10,000 pairs, a few for each user", pairs.sample(10_000, seed=0))
    with threadpool_limits(1, "blas"):  # As implicit asks.
        als, matrix = fitted_als(train)
        everyone = np.arange(1, matrix.shape[0])
        yield compared(
            "ten items for every user",
            "implicit ALS",
            rec.recommend_all,
            lambda: als.recommend(everyone, matrix[everyone]),
        )
        yield compared(
            "ten items for one user",
            "implicit ALS",
            lambda: [rec.recommend(user) for user in PEOPLE],
            lambda: [als.recommend(user, matrix[user]) for user in PEOPLE],
            len(PEOPLE),
        )
        yield compared(
            "the same at risk 0.1",
            "implicit ALS",
            lambda: [rec.lists(user, risk=0.1) for user in PEOPLE],
            lambda: [als.recommend(user, matrix[user]) for user in PEOPLE],
            len(PEOPLE),
        )
        histories = [dict(rec.history(user).select("item", "rating").rows()) for user in PEOPLE]
        yield compared(
            "ten items for a new history",
            "implicit ALS",
            lambda: [rec.recommend(history=history) for history in histories],
            lambda: [als.recommend(0, matrix[user], recalculate_user=True) for user in PEOPLE],
            len(PEOPLE),
        )


def updates(rec, train, test):
    live, items = copy.copy(rec), itertools.cycle(train.to_polars()["item"].sample(997, seed=0))

    def rate_and_list():
        for user in PEOPLE[:200]:
            live.update([(user, next(items), 4)])
            live.recommend(user)

    one_rating, refit = best_time(rate_and_list) / 200, best_time(rec.refitted, 1)
    late = pl.col("user") % 10 == 0
    table, theirs = train.to_polars(), test.filter(late)
    grown = surepick.fit(train.take(table.select(~late).to_series().to_numpy()))
    grown.update(table.filter(late))
    added, full = (
        ((model.predict(theirs)["predicted"] - theirs["rating"]) ** 2).mean() ** 0.5
        for model in (grown, rec)
    )
    return {
        "one rating and the next list, ms": 1000 * one_rating,
        "refit, s": refit,
        "ratio": round(refit / one_rating),
        "RMSE of a tenth of users added by update": added,
        "after a full fit": full,
    }


def main():
    train, test = sets.standard_split("ml-1m")
    rec = surepick.fit(train)
    print(markdown(list(queries(rec, train, test)), 3), end="\n\n")
    print(markdown([updates(rec, train, test)]))


if __name__ == "__main__":
    main()
