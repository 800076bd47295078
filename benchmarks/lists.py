"""nDCG@10 of the default model's lists, beside EASE and implicit's ALS tuned on the test rows."""

import argparse
import logging
from statistics import mean

import numpy as np
import polars as pl
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

import surepick
from benchmarks import sets
from benchmarks.timing import markdown
from surepick.evaluation.metrics import list_quality

LENGTH = 10
PENALTIES = (100, 300, 1000)
FACTORS = (16, 32, 64, 128)
RECENT_SHARES = (0.01, 0.03, 0.1)
SPLITS = {
    "standard": sets.standard_split,
    "validation": sets.validation_split,
    "time": sets.time_split,
}


def matrix(train, kept):
    pairs = train.users[kept], train.items[kept]
    shape = len(train.user_ids), len(train.item_ids)
    return sparse.csr_matrix((np.ones(len(pairs[0]), np.float32), pairs), shape)


def ease(picks, penalty):
    """The dense closed form. Like every peer here, it gives a function from users to scores."""
    gram = (picks.T @ picks).toarray(order="F")
    gram[np.diag_indices(len(gram))] += penalty
    upper, _ = lapack.spotri(lapack.spotrf(gram, overwrite_a=True)[0], overwrite_c=True)
    weights = np.ascontiguousarray(upper + upper.T)
    weights /= -upper.diagonal()
    np.fill_diagonal(weights, 0)
    return lambda users: picks[users] @ weights


def als(picks, factors):
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, regularization=20, alpha=2, random_state=0)
        model.fit(picks, show_progress=False)
    return lambda users: model.user_factors[users] @ model.item_factors.T


def popularity(picks):
    counts = np.asarray(picks.sum(axis=0))
    return lambda users: counts.repeat(len(users), axis=0)


def peer_lists(scorer, train, rated, users):
    """The best unrated items for each of `users`, which are indices."""
    best = []
    for block in np.array_split(users, len(users) // 1000 + 1):
        scores = scorer(block)
        scores[rated[block].nonzero()] = scores[:, 0] = -np.inf
        top = np.argpartition(-scores, LENGTH)[:, :LENGTH]
        best.append(np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1))
    columns = {
        "user": train.user_ids.take(users.repeat(LENGTH)),
        "rank": np.tile(np.arange(1, LENGTH + 1), len(users)),
        "item": train.item_ids.take(np.concatenate(best).ravel()),
    }
    return pl.DataFrame(columns).drop_nulls()


def recent_charts(train):
    for share in RECENT_SHARES:
        recent = train.times >= np.quantile(train.times, 1 - share)
        yield f"chart of the last {share:.0%}", popularity(matrix(train, recent))


def compare(train, test, model, by_time):
    # The peers have no list for a stranger, so nobody is given one.
    users = np.intersect1d(train.user_ids.find(test["user"]), train.users)
    rated, liked = matrix(train, slice(None)), matrix(train, train.values >= train.scale.like)

    def ndcg(lists):
        return list_quality(lists, test, train.scale.like, LENGTH)["ndcg"]

    def peer(scorer):
        return ndcg(peer_lists(scorer, train, rated, users))

    by_ease = {
        f"EASE {label} {penalty}": peer(ease(picks, penalty))
        for label, picks in (("all", rated), ("liked", liked))
        for penalty in PENALTIES
    }
    by_als = {f"ALS {factors}": peer(als(liked, factors)) for factors in FACTORS}
    charts = {name: peer(chart) for name, chart in recent_charts(train)} if by_time else {}
    peers = by_ease | by_als | charts
    ours = ndcg(surepick.fit(train, model).recommend(train.user_ids.take(users), LENGTH))
    return {
        "popularity": peer(popularity(liked)),
        **({"best chart": max(charts.values())} if charts else {}),
        "best EASE": max(by_ease.values()),
        "best ALS": max(by_als.values()),
        "best peer": max(peers, key=peers.get),
        "Surepick": ours,
        "ratio": ours / max(peers.values()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="default: all that have the split")
    parser.add_argument("--split", choices=SPLITS, default="standard")
    parser.add_argument("--model")
    options = parser.parse_args()
    logging.getLogger("surepick").setLevel(logging.ERROR)

    split, by_time = SPLITS[options.split], options.split == "time"
    names = options.sets or (sets.TIMED if by_time else sets.FILES)
    rows = [{"set": name} | compare(*split(name), options.model, by_time) for name in names]
    ratios = [row["ratio"] for row in rows]
    print(f"### nDCG@10 on the {options.split} splits\n\n{markdown(rows)}\n")
    print(f"Over the best peer: mean {mean(ratios):.3f}×, least {min(ratios):.3f}×.")


if __name__ == "__main__":
    main()
