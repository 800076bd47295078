"""RMSE and fit time of the default model, beside Surprise's SVD, myFM and LensKit's BiasedMF.

myFM and LensKit need a newer Python than Surepick does, so uv runs each in an environment of its
own, described at the top of its script in `peers/`. LensKit's holds PyTorch and takes several GB.
"""

import argparse
import logging
import subprocess
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import numpy as np
import surprise
from uv import find_uv_bin

import surepick
from benchmarks import sets
from benchmarks.timing import best_time, markdown
from surepick.data.synthetic import synthetic_ratings
from surepick.kernels import one_blas_thread

PLOT = Path(__file__).parents[1] / "docs" / "images" / "accuracy.png"
LOW_RANKS = ("factor:rank=7,sweeps=5", "factor:rank=15,sweeps=8", "factor")


def rmse(predicted, train, test):
    inside = np.clip(np.asarray(predicted), train.scale.low, train.scale.high)
    return float(np.sqrt(np.mean((inside - test["rating"].to_numpy()) ** 2)))


def indexed(train, test):
    """The test table's users, items and times, as a model sees them."""
    times = np.full(len(test), np.nan)
    if "timestamp" in test.columns:
        times = test["timestamp"].cast(float).to_numpy(writable=True)
    return train.user_ids.find(test["user"]), train.item_ids.find(test["item"]), times


def ours(train, test, model=None):
    """Like every contestant here, gives its predictions and the seconds that it took to fit."""
    fits = []
    seconds = best_time(lambda: fits.append(surepick.fit(train, model)))
    return fits[0].predict(test.drop("rating"))["predicted"], seconds


def model_alone(train, test, spec):
    """Without the hold-out, confidence and lists, which the peers do not make either."""
    model = surepick.model(spec)
    with one_blas_thread():
        seconds = best_time(lambda: model.fit(train.interactions()))
    return model.predict(*indexed(train, test)[:2]), seconds


def surprise_svd(train, test):
    reader = surprise.Reader(rating_scale=(train.scale.low, train.scale.high))
    table = train.to_polars().select("user", "item", "rating").to_pandas()
    trainset = surprise.Dataset.load_from_df(table, reader).build_full_trainset()
    model = surprise.SVD(random_state=0)
    seconds = best_time(lambda: model.fit(trainset))
    return [model.predict(*pair).est for pair in test.select("user", "item").rows()], seconds


def outside(script, train, test):
    test_users, test_items, test_times = indexed(train, test)
    catalogue = train.catalogue
    with TemporaryDirectory() as folder:
        question, answer = Path(folder, "question.npz"), Path(folder, "answer.npz")
        np.savez(
            question,
            shape=[len(train.user_ids), len(train.item_ids), len(catalogue.tag_names)],
            users=train.users,
            items=train.items,
            values=train.values,
            times=train.times if len(train.times) else np.full(len(train), np.nan),
            tagged=catalogue.tags.owners(),
            tags=catalogue.tags.packed().ids,
            test_users=test_users,
            test_items=test_items,
            test_times=test_times,
        )
        path = Path(__file__).parent / "peers" / script
        command = [find_uv_bin(), "run", "--script", path, question, answer]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode:
            raise SystemExit(f"{script} failed:\n{finished.stderr}")
        with np.load(answer) as result:
            return result["predicted"], float(result["seconds"])


PEERS = {
    "surprise": ("Surprise SVD", surprise_svd),
    "myfm": ("myFM", partial(outside, "myfm_fit.py")),
    "lenskit": ("LensKit BiasedMF", partial(outside, "lenskit_fit.py")),
}


def contest(name, train, test, contestants):
    row = {"set": name}
    for label, run in contestants.items():
        predicted, seconds = run(train, test)
        row |= {label: rmse(predicted, train, test), f"{label}, s": seconds}
    return row


def standard(names, peers):
    rows = [contest(name, *sets.standard_split(name), {"Surepick": ours} | peers) for name in names]
    if "myFM" in peers:
        for row in rows:
            row["RMSE over myFM's"] = row["Surepick"] / row["myFM"]
            row["times faster"] = row["myFM, s"] / row["Surepick, s"]
    print(f"### RMSE and fit time on the standard splits\n\n{markdown(rows)}\n")
    if "myFM" in peers:
        ratios = [row["RMSE over myFM's"] for row in rows]
        print(f"RMSE over myFM's: mean {mean(ratios):.3f}, most {max(ratios):.3f}.\n")
    return {row["set"]: row for row in rows}


def without_timestamps(names):
    rows = []
    for name in names:
        train, test = sets.standard_split(name)
        predicted = surepick.fit(train).predict(test.select("user", "item"))["predicted"]
        rows.append({"set": name, "Surepick": rmse(predicted, train, test)})
    print(f"### RMSE on the standard splits, asked without timestamps\n\n{markdown(rows)}\n")


def by_time(names, peers):
    contestants = {"Surepick": ours, "bias": partial(ours, model="bias")} | peers
    rows = [contest(name, *sets.time_split(name), contestants) for name in names]
    print(f"### RMSE and fit time with the last tenth in time as the test\n\n{markdown(rows)}\n")


def low_ranks(peers):
    train, test = sets.standard_split("ml-1m")
    contestants = {f"`{spec}`": partial(model_alone, spec=spec) for spec in LOW_RANKS} | peers
    rows = []
    for label, run in contestants.items():
        predicted, seconds = run(train, test)
        rows.append({"model": label, "RMSE": rmse(predicted, train, test), "fit, s": seconds})
    print(f"### The factors alone on ml-1m\n\n{markdown(rows)}\n")
    return {row["model"].strip("`"): (row["fit, s"], row["RMSE"]) for row in rows}


def plot(points):
    """`points` maps a label to its seconds and RMSE on ml-1m."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes, peers = figure.subplots(), [label for label, _ in PEERS.values()]
    for label, point in points.items():
        colour = "#666666" if label in peers else "#0072B2"
        axes.scatter(*point, color=colour, s=45)
        offset, side = (-7, "right") if label.startswith("LensKit") else (7, "left")  # By Surprise.
        placed = {"textcoords": "offset points", "ha": side, "va": "center"}
        axes.annotate(label, point, (offset, 0), color=colour, **placed)
    axes.set(xscale="log", xlabel="seconds to fit on two cores", ylabel="RMSE on held-out ratings")
    axes.set_xlim(right=4 * max(seconds for seconds, _ in points.values()))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_title("MovieLens 1M: lower and further left is better", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PLOT, dpi=110)


def warm_up():
    logging.getLogger("surepick").setLevel(logging.ERROR)
    surepick.fit(synthetic_ratings(5000, 200, 100))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="default: all")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    names = options.sets or list(sets.FILES)

    def peers(*wanted):
        return dict(PEERS[peer] for peer in wanted if peer in options.peers)

    warm_up()
    found = standard(names, peers("surprise", "myfm"))
    if timed := [name for name in names if name in sets.TIMED]:
        without_timestamps(timed)
        by_time(timed, peers("surprise", "myfm"))
    if "ml-1m" in names:
        points, row = low_ranks(peers("lenskit")), found["ml-1m"]
        if set(options.peers) == set(PEERS):
            for name in "Surprise SVD", "myFM", "Surepick":
                points[name] = row[f"{name}, s"], row[name]
            points["Surepick's default, with lists and confidence"] = points.pop("Surepick")
            plot(points)


if __name__ == "__main__":
    main()
