from dataclasses import replace

import numpy as np
import pytest

from surepick import SurepickError, evaluate, tune
from surepick.data.synthetic import synthetic_ratings
from tests.evaluation.outside_models import Constant, ItemMean

RATINGS = synthetic_ratings(1500, 60, 60)


def test_the_models_own_grid_gives_specs_to_paste():
    found = tune(RATINGS, "wmbr-i:delta=0.5")
    assert found.columns == ["model", "sigma", "validation_rmse", "test_rmse", "seconds"]
    assert found["validation_rmse"].is_sorted()
    assert found["model"].to_list() == [f"wmbr-i:delta=0.5,sigma={each}" for each in found["sigma"]]
    assert found["test_rmse"][0] == evaluate(RATINGS, found["model"][0])["rmse"][0]
    assert found["test_rmse"].null_count() == len(found) - 1 > 0


def test_the_planted_best_setting_of_an_outside_model_wins():
    model = Constant(0.0)
    found = tune(RATINGS, model, {"value": np.array([1, RATINGS.values.mean().round(1), 5])})
    assert found["value"][0] == RATINGS.values.mean().round(1)
    assert model.value == 0


def test_a_setting_scores_the_same_whatever_was_tried_before_it():
    class Centring(ItemMean):
        def fit(self, data):
            super().fit(data)
            data.values[:] -= data.mean

    for model, key in ((Centring(), "damping"), ("bias", "item_damping")):
        alone, after = (tune(RATINGS, model, {key: tried}) for tried in ([2.0], [1e6, 2.0]))
        assert alone["validation_rmse"][0] == after["validation_rmse"][0]


def test_the_search_never_sees_the_test_rows():
    held = np.random.default_rng(0).random(len(RATINGS)) < 0.1
    spoiled = replace(RATINGS, values=np.where(held, 6 - RATINGS.values, RATINGS.values))
    grid = {"delta": ["0.1", "1"]}  # As the command line gives it.
    first, second = (tune(each, "mbr:delta=9", grid, metric="mae") for each in (RATINGS, spoiled))
    assert first[:, :3].equals(second[:, :3])
    assert first["test_mae"][0] < second["test_mae"][0]
    assert set(first.select("model", "delta").rows()) == {
        ("mbr:delta=0.1", 0.1),
        ("mbr:delta=1", 1),
    }


def test_the_highest_wins_where_higher_is_better():
    found = tune(RATINGS, Constant(0.0), {"value": [1.0, 5.0]}, metric="recall")
    assert found.select("value", "validation_recall").rows() == [(5, 1), (1, 0)]


def test_a_setting_that_the_metric_cannot_see_is_pointed_out(caplog):
    tune(RATINGS, "hcf-crs", {"k": [1, 3], "epsilon": [0.2, 0.7], "sparse_below": [3]})
    assert [said.split()[0] for said in caplog.messages if "no difference" in said] == ["epsilon"]


def test_a_viewing_history_is_tuned_on_its_lists():
    views = RATINGS.to_polars().select("user", "item")
    with pytest.raises(SurepickError, match=r"viewing history.*ndcg"):
        tune(views, "bias")
    found = tune(views, ItemMean(), {"damping": [1.0]}, metric="ndcg")
    assert 0 < found["validation_ndcg"][0] != found["test_ndcg"][0] > 0


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (ItemMean(), {}, "no `grid` method"),
        ("mbr:delta=0.3", {}, "all its settings fixed"),
        (ItemMean(), {"grid": {"dampng": [1]}}, "no attribute 'dampng'"),
        ("mbr", {"grid": {"sigma": [1]}}, "no setting 'sigma'"),
        ("mbr", {"grid": {"delta": 0.3}}, "list of values for 'delta'"),
        ("mbr", {"grid": {}}, "A grid is"),
        ("mbr", {"metric": "rsme"}, "Did you mean 'rmse'"),
        ("mbr", {"metric": "coverage"}, "Cannot tune for 'coverage'"),
    ],
)
def test_bad_arguments(model, arguments, message):
    with pytest.raises(SurepickError, match=message):
        tune(RATINGS, model, **arguments)
