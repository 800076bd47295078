"""How well the confidence holds, beside crepes around Surprise's SVD.

python -m benchmarks.confidence [--model SPEC] [--validation] [--no-peer] [SET ...]
"""

import argparse
import logging

import numpy as np
import polars as pl

import surepick
from benchmarks import sets
from benchmarks.timing import markdown
from surepick.evaluation import metrics

RISKS = (0.05, 0.1, 0.2)
TEXT_IDS = pl.col("user", "item").cast(pl.String)
COVERED = pl.col("rating").is_between("low", "high")


def scored(rec, test, coverage=0.9):
    return rec.predict(test, coverage).with_columns(test["rating"])


def calibration_error(rows, like):
    return metrics.calibration_error(rows["p_like"], rows["rating"] >= like)


def error_and_chance(rows, like):
    """The calibration error, and its mean if the outcomes were drawn from `p_like` itself."""
    rng, p_like = np.random.default_rng(0), rows["p_like"].to_numpy()
    drawn = [metrics.calibration_error(p_like, rng.random(len(rows)) < p_like) for _ in range(20)]
    return f"{calibration_error(rows, like):.3f} (by chance {np.mean(drawn):.3f})"


def taken_up(lists, test):
    held = test.select(TEXT_IDS, "rating")
    return lists.with_columns(TEXT_IDS).join(held, on=["user", "item"])


def worst_group(rows, train):
    """The least covered quarter of users or items, or new ones, and its number of ratings."""
    rows, train = rows.with_columns(TEXT_IDS), train.to_polars().with_columns(TEXT_IDS)
    groups = {}
    for side in ("user", "item"):
        counts = train.group_by(side).len().sort("len", side)
        quarters = counts.select(side, quarter=pl.int_range(pl.len()) * 4 // pl.len() + 1)
        for (quarter,), part in rows.join(quarters, on=side, how="left").group_by("quarter"):
            groups[f"{side}s, quarter {quarter}" if quarter else f"new {side}s"] = part
    groups = {name: part for name, part in groups.items() if len(part) >= 20}
    shares = {name: part.select(COVERED.mean()).item() for name, part in groups.items()}
    # By the shortfall in standard errors, or the smallest group would usually be the worst.
    name = min(groups, key=lambda name: (shares[name] - 0.9) * len(groups[name]) ** 0.5)
    return f"{shares[name]:.3f} ({name}, {len(groups[name]):,})"


def crepes_width(train, test):
    import surprise
    from crepes import ConformalRegressor

    table, scale = train.to_polars().with_columns(TEXT_IDS), train.scale
    held = np.random.default_rng(0).random(len(table)) < 0.1
    frame = table.filter(~held).select("user", "item", "rating").to_pandas()
    reader = surprise.Reader(rating_scale=(scale.low, scale.high))
    svd = surprise.SVD(random_state=0)
    svd.fit(surprise.Dataset.load_from_df(frame, reader).build_full_trainset())

    def predicted(rows):
        return np.array([svd.predict(*pair).est for pair in rows.select(TEXT_IDS).iter_rows()])

    residuals = table.filter(held)["rating"].to_numpy() - predicted(table.filter(held))
    ends = (
        ConformalRegressor()
        .fit(residuals)
        .predict_int(predicted(test), confidence=0.9, y_min=scale.low, y_max=scale.high)
    )
    if scale.step:
        steps = (ends - scale.low) / scale.step
        ends = np.c_[np.ceil(steps[:, 0] - 1e-9), np.floor(steps[:, 1] + 1e-9)] * scale.step
    return float(np.mean(np.maximum(ends[:, 1] - ends[:, 0], 0)))


def intervals(rec, train, test, peer):
    rows = scored(rec, test)
    width = (rows["high"] - rows["low"]).mean()
    row = {f"{c:.0%}": scored(rec, test, c).select(COVERED.mean()).item() for c in (0.8, 0.9, 0.95)}
    row |= {"worst group at 90%": worst_group(rows, train), "width": width}
    if peer:
        row["crepes"] = crepes_width(train, test)
        row["ratio"] = width / row["crepes"]
    listed = taken_up(rec.recommend_all(), test)
    row["p_like error"] = error_and_chance(rows, rec.scale.like)
    row["on lists"] = error_and_chance(listed, rec.scale.like)
    return row


def promise(rec, lists, test, wanted):
    """The realised risk, the ratings behind it, and how full the lists are."""
    rated = taken_up(lists, test)
    risk = f"{(rated['rating'] < rec.scale.like).mean():.3f}" if len(rated) else "none"
    return f"{risk} ({len(rated):,}), {len(lists) / wanted:.0%}"


def risks(rec, test, users):
    return {
        f"risk {risk}": promise(rec, rec.recommend(users, risk=risk), test, 10 * len(users))
        for risk in RISKS
    }


def other_lists(rec, train, test, model):
    """At risk 0.1, lists that are unlike the trial lists."""
    users, table = rec.users(), train.to_polars()
    items = table["item"].unique().sort()
    requests = {
        "n=1": {"n": 1},
        "n=20": {"n": 20},
        "n=50": {"n": 50},
        "a fifth of the items": {"n": 10, "only": items[::5]},
    }
    row = {
        name: promise(rec, rec.recommend(users, risk=0.1, **ask), test, ask["n"] * len(users))
        for name, ask in requests.items()
    }
    # Strangers, known by up to ten of their ratings. All their other ratings judge their lists.
    strangers = pl.col("user").is_in(users[::5].implode())
    theirs = table.filter(strangers).sample(fraction=1, shuffle=True, seed=0)
    rec = surepick.fit(train.take(table.select(~strangers).to_series().to_numpy()), model)
    histories = theirs.group_by("user", maintain_order=True).head(10).partition_by("user")[:1000]
    lists = pl.concat(
        rec.recommend(
            history=dict(own.select("item", "rating").iter_rows()), risk=0.1
        ).with_columns(user=pl.lit(str(own["user"][0])))
        for own in histories
    )
    return row | {"histories": promise(rec, lists, theirs, 10 * len(histories))}


def the_future(name, model):
    train, test = sets.time_split(name)
    rec = surepick.fit(train, model)
    rows = scored(rec, test)
    return {
        "set": name,
        "90%": rows.select(COVERED.mean()).item(),
        "new users' share": rows["basis"].str.contains("user").mean(),
        "p_like error": calibration_error(rows, rec.scale.like),
        **risks(rec, test, test["user"].unique().sort()),
    }


def coat(model):
    """Fitted on items that people chose, and judged on items assigned to them at random."""
    rec = surepick.fit(sets.folder("coat") / "train.csv", model)
    assigned = pl.read_csv(sets.folder("coat") / "test.csv").sample(
        fraction=1, shuffle=True, seed=0
    )
    feedback, test = assigned[::2], assigned[1::2]
    for stage in ("as fitted", "after calibrate"):
        rows = scored(rec, test)
        yield {
            "coat": stage,
            "90%": rows.select(COVERED.mean()).item(),
            "claimed liking": rows["p_like"].mean(),
            "real liking": (rows["rating"] >= rec.scale.like).mean(),
            "p_like error": error_and_chance(rows, rec.scale.like),
        }
        rec.calibrate(feedback)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*sets.FILES, "coat"])
    parser.add_argument("--model")
    parser.add_argument("--validation", action="store_true", help="leave the test rows alone")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    logging.getLogger("surepick").setLevel(logging.ERROR)

    names = [name for name in options.sets if name != "coat"]
    tables = {"Intervals and `p_like`": [], "Lists of ten": [], "Other lists at risk 0.1": []}
    for name in names:
        train, test = (sets.validation_split if options.validation else sets.standard_split)(name)
        rec = surepick.fit(train, options.model)
        rows = (
            intervals(rec, train, test, not options.no_peer),
            risks(rec, test, rec.users()) | {"lowest risk": rec.info()["lowest_risk"][0]},
            other_lists(rec, train, test, options.model),
        )
        for table, row in zip(tables.values(), rows, strict=True):
            table.append({"set": name} | row)
    if not options.validation:
        timed = [name for name in names if name in sets.TIMED]
        tables["The last tenth in time"] = [the_future(name, options.model) for name in timed]
        tables["Feedback"] = list(coat(options.model)) if "coat" in options.sets else []
    for heading, rows in tables.items():
        if rows:
            print(f"### {heading}\n\n{markdown(rows, 3)}\n")


if __name__ == "__main__":
    main()
