from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

import surepick
from surepick import Ratings, SurepickError
from surepick.data.scale import Scale
from surepick.data.synthetic import synthetic_ratings
from surepick.evaluation.papers import hcf_crs
from tests.models.hcf_twin import Twin


@pytest.fixture(scope="module")
def ratings():
    return synthetic_ratings(2500, 90, 80, seed=1)


@pytest.fixture(scope="module")
def tables(ratings):
    return hcf_crs.reproduce(ratings, seed=3)


@pytest.fixture(scope="module")
def held_out(ratings):
    """The twin of the training rows, and the (user, item, rating) that have a profile."""
    held = np.random.default_rng(3).random(len(ratings)) < 0.1
    twin = Twin(ratings.take(~held).interactions())
    rows = zip(ratings.users[held], ratings.items[held], ratings.values[held], strict=True)
    return twin, [row for row in rows if twin.profile(row[0])]


@pytest.mark.parametrize("stage", hcf_crs.STAGES)
def test_all_users_agree_with_the_twin_and_scikit_learn(tables, held_out, stage):
    twin, rows = held_out
    listed = twin.highly_rated if stage == "fuzzy" else partial(twin.listed, stage)
    lists = {user: listed(user) for user in {row[0] for row in rows}}
    kept = np.array([item in lists[user] for user, item, _ in rows])
    truth = np.array([value for *_, value in rows])
    predicted = np.array(
        [
            float(twin.mean(item) if stage == "cbf" else twin.rating(twin.profile(user), item))
            for user, item, _ in rows
        ]
    )
    offered = kept & (predicted >= 3)
    expected = precision_recall_fscore_support(truth >= 3, offered, average="binary")[:3]
    row = tables[hcf_crs.MAIN].filter(model=stage).row(0, named=True)
    assert 0 < row["kept"] == pytest.approx(kept.mean())
    assert row["mae"] == pytest.approx(np.abs(truth - predicted)[kept].mean())
    assert [row["precision"], row["recall"], row["f_measure"]] == pytest.approx(expected)


def test_the_evidence_agrees_with_the_twin_and_scikit_learn(tables, held_out):
    twin, rows = held_out
    p_values = {user: twin.p_values(user) for user in {row[0] for row in rows}}
    scores = [float(p_values[user][item]) for user, item, _ in rows]
    auc = roc_auc_score([value >= 4 for *_, value in rows], scores)
    assert tables[hcf_crs.SEPARATION]["all_pairs"][0] == pytest.approx(auc)

    cells = {}
    for user, item, value in rows:
        similarity, dissimilarity = twin.features(twin.profile(user), item)
        cells.setdefault((min(similarity, 3), np.clip(dissimilarity, 1, 3)), []).append(value)
    least = sum(np.abs(np.subtract(cell, np.median(cell))).sum() for cell in cells.values())
    assert tables[hcf_crs.CELLS]["least_mae"][-1] == pytest.approx(least / len(rows))


def test_five_groups_their_best_and_the_default_model_last(tables):
    main, groups = next(iter(tables.values())), tables[hcf_crs.GROUPS]
    assert main["model"].to_list() == ["cbf", "fuzzy", "hcf-crs", "blend"]
    assert not [name for table in tables.values() for name in table.columns if "printed" in name]
    assert main["kept"][-1] == 1
    assert groups["group"].to_list() == [1, 2, 3, 4, 5] * 4
    assert groups["size"].is_between(10, 15).all()
    errors = groups["mae"].to_numpy().reshape(4, 5)
    assert main["best_group_mae"].to_list() == list(np.nanmin(errors, 1))
    assert main["worst_group_mae"].to_list() == list(np.nanmax(errors, 1))
    assert tables[hcf_crs.BEST]["group"].to_list() == list(np.nanargmin(errors, 1) + 1)
    assert tables[hcf_crs.LUCK]["50%"][0] < 0.9 * main["mae"][0]  # The best of five flatters.


def test_a_seed_repeats(ratings, tables):
    again = hcf_crs.reproduce(ratings, seed=3)
    assert all(again[heading].equals(table) for heading, table in tables.items())


def test_an_empty_list_is_not_scored_as_perfect():
    test = hcf_crs.HeldOut(np.int32([1, 1]), np.int32([1, 2]), np.array([5.0, 1.0]), 3)
    nothing = hcf_crs.Outcome(np.array([5.0, 1.0]), np.zeros(2, bool))
    scores = hcf_crs.score(test, nothing, np.ones(2, bool))
    assert [scores[name] for name in ("kept", "mae", "precision", "recall")] == [0, None, None, 0]


@pytest.mark.parametrize(
    ("low", "high", "good"), [(1, 5, 3), (0.5, 5, 3), (0, 10, 6), (-10, 10, 0), (90, 100, 95)]
)
def test_a_good_rating(low, high, good):
    assert hcf_crs.good_rating(Scale(low, high, None, high)) == good


def test_unusable_data_is_refused(ratings):
    with pytest.raises(SurepickError, match="needs item tags"):
        hcf_crs.reproduce(Ratings.build(ratings.to_polars()))
    with pytest.raises(SurepickError, match="seed must be"):
        hcf_crs.reproduce(ratings, seed=-1)
    equal = replace(ratings, values=np.ones(len(ratings)), scale=Scale.of(np.ones(1)))
    for unusable in (equal, ratings.take(np.arange(1))):
        with pytest.raises(SurepickError, match="nothing to score"):
            hcf_crs.reproduce(unusable)


def test_movietweetings_has_sparse_groups_and_the_printed_figures(shared):
    folder = shared / "data" / "movietweetings-10k"
    tables = hcf_crs.reproduce(surepick.read_ratings(folder / "ratings.dat", folder / "movies.dat"))
    stages = tables[hcf_crs.MAIN].drop_nulls("printed_mae")
    assert stages["users"].to_list() == [hcf_crs.DENSE] * 2 + [hcf_crs.SPARSE] * 2
    assert stages["printed_mae"].to_list() == [0.57, 0.45, 0.4, 0.4]
    assert stages["mae"].is_between(1.4, 2.1).all()
    # With one rating to compare with, no p-value is below a half, so the last stage drops nothing.
    assert stages["kept"][2] == stages["kept"][3]
    assert tables[hcf_crs.GROUPS].filter(pl.col("model") == "cbf")["group"].to_list() == [
        1,
        2,
        1,
        2,
    ]
