"""Ayyaz, Qamar and Nawaz (2018): its three stages under its own protocol, and for all users."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from surepick import recommender
from surepick.arrays import Array, Floats, Indices, Mask
from surepick.data.interactions import Interactions
from surepick.data.ratings import Ratings
from surepick.data.scale import Scale
from surepick.evaluation.metrics import accuracy
from surepick.kernels import in_blocks
from surepick.messages import SurepickError, check_count, progress
from surepick.models import registry
from surepick.models.hcf.profiles import similarities

MAIN = "Held-out pairs that each stage would recommend: small groups, then all their users"
BEST = "The best group of each stage, chosen on the scored data as the paper's was"
GROUPS = "Every group"
LUCK = "MAE of the best group when the groups are drawn 1,000 times"
CELLS = "What any rules could reach: the least MAE is fitted on the scored ratings themselves"
SEPARATION = "Telling liked from disliked held-out items (AUC; 0.5 is chance)"

# The paper's second stage recommends only the highly rated, which is the third with no p too low.
STAGES = {"cbf": "cbf", "fuzzy": "hcf-crs:epsilon=0", "hcf-crs": "hcf-crs"}
EVERYONE, DENSE, SPARSE = "all", "3 or more ratings", "under 3 ratings"
METRICS = ("mae", "precision", "recall", "f_measure")
Printed: TypeAlias = dict[tuple[str, str], tuple[float, ...]]  # `METRICS` by (users, stage).
# The paper's best groups, by the (ratings, users) of the set. Its F-measure of 1.4 is as printed.
PRINTED: dict[tuple[int, int], Printed] = {
    (1_000_209, 6040): {
        (EVERYONE, "fuzzy"): (0.72, 0.56, 0.57, 0.55),
        (EVERYONE, "hcf-crs"): (0.50, 0.60, 0.56, 0.56),
    },
    (10_000, 3794): {
        (DENSE, "fuzzy"): (0.57, 0.74, 0.71, 1.4),
        (DENSE, "hcf-crs"): (0.45, 0.81, 0.73, 0.72),
        (SPARSE, "fuzzy"): (0.40, 0.50, 0.50, 0.50),
        (SPARSE, "hcf-crs"): (0.40,),
    },
}
_SMALLEST_GROUP, _LARGEST_GROUP = 10, 15
_DRAWS = 1000
_CELLS_AT_ONCE = 2**20


class HeldOut(NamedTuple):
    """The held-out ratings, ordered by user."""

    users: Indices
    items: Indices
    values: Floats
    good: float


class Outcome(NamedTuple):
    """Per held-out rating."""

    predicted: Floats
    kept: Mask


class Cohort(NamedTuple):
    """Users with a held-out rating, and the groups drawn from them."""

    users: Array
    groups: list[Array]


def reproduce(ratings: Ratings, seed: int = 0) -> dict[str, pl.DataFrame]:
    """Tables by heading, the main one first. Printed figures appear for the paper's own sets."""
    check_count("seed", seed, least=0)
    rng = np.random.default_rng(seed)
    held_out = rng.random(len(ratings)) < 0.1
    train = ratings.take(~held_out)
    data = train.interactions(seed)
    models: dict[str, Any] = {stage: registry.model(spec) for stage, spec in STAGES.items()}
    for model in models.values():
        model.fit(data)
    test = _test(ratings.take(held_out), models["cbf"])

    progress("Scoring the three stages")
    pairs = test.users, test.items
    outcomes = {
        stage: Outcome(model.predict(*pairs), _listed(model, test, data.n_items))
        for stage, model in models.items()
    }
    asked = ratings.user_ids.take(test.users), ratings.item_ids.take(test.items)
    default = recommender.fit(train, seed=seed).predict(pl.DataFrame(asked, ["user", "item"]))
    outcomes[registry.DEFAULT] = Outcome(
        default["predicted"].to_numpy(), np.ones(len(default), bool)
    )

    counts = np.bincount(ratings.users)
    printed = PRINTED.get((len(ratings), int(np.count_nonzero(counts))), {})
    cohorts = _cohorts(np.unique(test.users), counts, rng)
    groups = _table(_group_rows(test, outcomes, cohorts))
    confidences = {
        "p_value of hcf-crs": models["hcf-crs"].columns(*pairs)["p_value"],
        "predicted of fuzzy": outcomes["fuzzy"].predicted,
        f"p_like of {registry.DEFAULT}": default["p_like"].to_numpy(),
    }
    liked, kept = test.values >= ratings.scale.like, outcomes["fuzzy"].kept
    tables = {
        MAIN: _table(_main_rows(test, outcomes, cohorts, groups, printed)),
        BEST: _table(_best_rows(groups, printed)),
        GROUPS: groups,
        LUCK: _table(_luck_rows(test, outcomes, cohorts, printed, rng)),
        CELLS: _cells(test, models["fuzzy"], data),
        SEPARATION: _table(
            {
                "score": name,
                "all_pairs": _auc(scores, liked),
                "kept_by_fuzzy": _auc(scores[kept], liked[kept]),
            }
            for name, scores in confidences.items()
        ),
    }
    if printed:
        return tables
    return {heading: table.select(pl.exclude("^.*printed.*$")) for heading, table in tables.items()}


def good_rating(scale: Scale) -> float:
    """The paper's 3 of 5, so 6 of 10; the middle of a scale on which that means nothing."""
    good = 3 * scale.high / 5
    return good if 0 <= scale.low < good else scale.low + scale.span / 2


def score(test: HeldOut, outcome: Outcome, rows: Mask) -> dict[str, float | None]:
    """MAE over the kept pairs. A good item that was not kept counts against recall."""
    truth, predicted, kept = test.values[rows], outcome.predicted[rows], outcome.kept[rows]
    offered = np.where(kept, predicted.round(9), test.good - 1)
    scores = accuracy(truth, offered, test.good)
    scores["mae"] = accuracy(truth[kept], predicted[kept], test.good)["mae"]
    share = _ratio(kept.sum(), len(truth))
    return {"pairs": len(truth), "kept": share, **{name: scores[name] for name in METRICS}}


def _test(held: Ratings, model: Any) -> HeldOut:
    """The paper has no answer for a user with no profile, so their ratings are left out."""
    users, rows = np.unique(held.users, return_inverse=True)
    held = held.take(model.profiles(users).sizes[rows] > 0)
    if len(held) == 0 or held.scale.span == 0:
        raise SurepickError(
            "There is nothing to score: the protocol holds out a tenth of the ratings, and needs "
            "users with a tagged item left. Give more ratings, and ratings that differ."
        )
    held = held.take(held.users.argsort(kind="stable"))
    return HeldOut(held.users, held.items, held.values, good_rating(held.scale))


def _listed(model: Any, test: HeldOut, n_items: int) -> Mask:
    users, rows = np.unique(test.users, return_inverse=True)

    def block(start: int, stop: int) -> Mask:
        pairs = slice(*rows.searchsorted([start, stop]))
        order: Floats = model.list_order(users[start:stop])
        return order[rows[pairs] - start, test.items[pairs]] > -np.inf

    return np.concatenate(in_blocks(block, len(users), max(1, _CELLS_AT_ONCE // n_items)))


def _cohorts(users: Array, counts: Array, rng: np.random.Generator) -> dict[str, Cohort]:
    """Five groups; or, where both kinds abound, two of sparse users and two of the others."""
    kinds = {DENSE: users[counts[users] >= 3], SPARSE: users[counts[users] < 3]}
    if min(map(len, kinds.values())) < 2 * _LARGEST_GROUP:
        return {EVERYONE: Cohort(users, _groups(users, 5, rng))}
    cohorts = {name: Cohort(members, _groups(members, 2, rng)) for name, members in kinds.items()}
    return cohorts | {EVERYONE: Cohort(users, [])}


def _groups(users: Array, count: int, rng: np.random.Generator) -> list[Array]:
    ends = rng.integers(_SMALLEST_GROUP, _LARGEST_GROUP + 1, count).cumsum()
    drawn = rng.choice(users, min(ends[-1], len(users)), replace=False)
    return [group for group in np.split(drawn, ends[:-1]) if len(group)]


def _group_rows(
    test: HeldOut, outcomes: dict[str, Outcome], cohorts: dict[str, Cohort]
) -> Iterator[dict[str, Any]]:
    for users, cohort in cohorts.items():
        for name, outcome in outcomes.items():
            for number, group in enumerate(cohort.groups, 1):
                scores = score(test, outcome, np.isin(test.users, group))
                yield {"users": users, "model": name, "group": number, "size": len(group), **scores}


def _main_rows(
    test: HeldOut,
    outcomes: dict[str, Outcome],
    cohorts: dict[str, Cohort],
    groups: pl.DataFrame,
    printed: Printed,
) -> Iterator[dict[str, Any]]:
    for users, cohort in cohorts.items():
        for name, outcome in outcomes.items():
            errors = groups.filter(users=users, model=name)["mae"]
            yield {
                "users": users,
                "model": name,
                "printed_mae": printed.get((users, name), [None])[0],
                "best_group_mae": errors.min(),
                "worst_group_mae": errors.max(),
                **score(test, outcome, np.isin(test.users, cohort.users)),
            }


def _best_rows(groups: pl.DataFrame, printed: Printed) -> Iterator[dict[str, Any]]:
    for rows in groups.partition_by("users", "model"):
        ours = rows.sort("mae", nulls_last=True, maintain_order=True).row(0, named=True)
        theirs = dict(zip(METRICS, printed.get((ours["users"], ours["model"]), ()), strict=False))
        row = {key: ours[key] for key in ("users", "model", "group")}
        for metric in METRICS:
            row |= {metric: ours[metric], f"printed_{metric}": theirs.get(metric)}
        yield row


def _luck_rows(
    test: HeldOut,
    outcomes: dict[str, Outcome],
    cohorts: dict[str, Cohort],
    printed: Printed,
    rng: np.random.Generator,
) -> Iterator[dict[str, Any]]:
    for users, cohort in cohorts.items():
        if not cohort.groups:
            continue
        draws = [_groups(cohort.users, len(cohort.groups), rng) for _ in range(_DRAWS)]
        for name, (predicted, kept) in outcomes.items():
            errors = np.bincount(test.users, np.abs(test.values - predicted) * kept)
            counts = np.bincount(test.users, kept)
            by_group = (
                [_ratio(errors[group].sum(), counts[group].sum()) for group in draw]
                for draw in draws
            )
            best = pl.Series(by_group, dtype=pl.List(pl.Float64)).list.min()
            target = printed.get((users, name), [None])[0]
            yield {
                "users": users,
                "model": name,
                **{f"{share:.0%}": best.quantile(share) for share in (0.05, 0.5, 0.95)},
                "printed": target,
                "share_reaching_printed": target and (best <= target + 1e-9).sum() / _DRAWS,
            }


def _cells(test: HeldOut, model: Any, data: Interactions) -> pl.DataFrame:
    """The paper's terms tell inputs apart only up to 3, and dissimilarity only from 1."""
    users, rows = np.unique(test.users, return_inverse=True)
    profiles = model.profiles(users)
    shared = similarities(profiles, rows.astype(np.int32), test.items, data.tags)
    unmatched = profiles.sizes[rows] + data.tags.counts[test.items] - 2 * shared
    pairs = pl.DataFrame(
        {
            "similarity": np.array(["0", "1", "2", "3+"])[shared.clip(0, 3)],
            "dissimilarity": np.array(["0-1", "0-1", "2", "3+"])[unmatched.clip(0, 3)],
            "rating": test.values,
            "fuzzy": model.predict(test.users, test.items),
        }
    )
    inputs, rating = ["similarity", "dissimilarity"], pl.col("rating")
    pairs = pairs.with_columns(least=(rating - rating.median().over(inputs)).abs())
    both = pl.concat([pairs, pairs.with_columns(pl.lit("any").alias(name) for name in inputs)])
    summary = both.group_by(inputs).agg(
        pairs=pl.len(),
        mean_rating=rating.mean(),
        fuzzy_rating=pl.col("fuzzy").mean(),
        mae=(rating - pl.col("fuzzy")).abs().mean(),
        least_mae=pl.col("least").mean(),
    )
    return summary.sort(inputs)


def _auc(scores: Floats, liked: Mask) -> float | None:
    ranks, n_liked = pl.Series(scores).rank().to_numpy(), int(liked.sum())
    return _ratio(
        ranks[liked].sum() - n_liked * (n_liked + 1) / 2, n_liked * (len(liked) - n_liked)
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _table(rows: Iterator[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})
