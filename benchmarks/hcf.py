"""HCF-CRS beside Surprise's SVD. With `--plot`, draws the membership functions for the docs."""

import sys
from pathlib import Path

import numpy as np

import surepick
from benchmarks.sets import whole
from benchmarks.timing import best_time, markdown
from surepick.models.hcf.rules import DEFAULT_RULES, rating_system

PLOT = Path(__file__).parents[1] / "docs" / "images" / "hcf-crs-membership.png"


def main():
    import surprise

    ratings = whole("ml-1m")
    table = ratings.to_polars().select("user", "item", "rating").to_pandas()
    reader = surprise.Reader(rating_scale=(1, 5))
    trainset = surprise.Dataset.load_from_df(table, reader).build_full_trainset()

    def ours():
        return surepick.fit(ratings, model="hcf-crs").recommend_all(10)

    lists = ours()
    seconds = best_time(ours)
    peer = best_time(lambda: surprise.SVD(random_state=0).fit(trainset), repeats=2)
    row = {
        "job on ml-1m": "hcf-crs: fit, calibrate, and list ten items for every user",
        "rows": len(lists),
        "seconds": seconds,
        "Surprise SVD fit, seconds": peer,
        "times faster": peer / seconds,
    }
    print(markdown([row], 2))


def plot():
    from matplotlib.figure import Figure

    system = rating_system(DEFAULT_RULES.read_text())
    figure = Figure(figsize=(10, 2.7), layout="constrained")
    variables = {**system.inputs, **system.outputs}
    for axes, (name, variable) in zip(figure.subplots(1, 3), variables.items(), strict=True):
        is_input = name in system.inputs
        values = np.linspace(0, 4 if is_input else 1, 401)
        for term, colour in zip(variable.terms, ["#D55E00", "#0072B2", "#009E73"], strict=True):
            degrees = variable.degree(term, values)
            axes.plot(
                values, np.where(np.convolve(degrees, [1, 1, 1], "same"), degrees, np.nan), colour
            )
            axes.fill_between(values, degrees, color=colour, alpha=0.12, linewidth=0)
            axes.text(values[degrees > 0.999].mean(), 1.05, term, color=colour, ha="center")
        axes.set(xlim=values[[0, -1]], ylim=(0, 1.18), yticks=[0, 0.5, 1])
        axes.set_xticks(range(5) if is_input else [0, 0.3, 0.6, 0.8, 1])
        axes.set_xlabel(f"{name} (tags)" if is_input else "rating (share of the scale)")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("membership")
    figure.savefig(PLOT, dpi=110)


if __name__ == "__main__":
    plot() if "--plot" in sys.argv else main()
