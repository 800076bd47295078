"""The three stages through the public API."""

import polars as pl
import pytest

import surepick
from surepick.data.synthetic import synthetic_ratings
from surepick.models.hcf.rules import DEFAULT_RULES

ITEMS = pl.DataFrame({"item": [1, 2, 3, 4], "genres": ["noir", "noir|crime", "farce", "noir"]})


@pytest.fixture(scope="module")
def ratings():
    return synthetic_ratings(3000, 100, 120)


def test_lists_hold_only_p_values_above_epsilon_in_the_order_of_the_fuzzy_rating(ratings):
    lists = surepick.fit(ratings, "hcf-crs:epsilon=0.6").recommend_all(120)
    wider = surepick.fit(ratings, "hcf-crs:epsilon=0").recommend_all(120)
    columns = ["user", "item", "predicted", "p_value"]
    assert 0 < len(lists) < len(wider)
    assert lists[columns].equals(wider.filter(pl.col("p_value") > 0.6)[columns])
    assert lists.select(pl.col("predicted").diff().over("user").max()).item() <= 0


def test_a_model_file_needs_no_rules_file(ratings, tmp_path):
    path = tmp_path / "own.fcl"
    path.write_text(DEFAULT_RULES.read_text().replace("TRIAN 0.4 0.6 0.8", "TRIAN 0.5 0.7 0.9"))
    fitted = surepick.fit(ratings, f"hcf-crs:rules={path}")
    fitted.save(tmp_path / "model.surepick")
    path.unlink()
    loaded = surepick.load(tmp_path / "model.surepick")
    assert loaded.recommend_all(5).equals(fitted.recommend_all(5))
    loaded.update(items=pl.DataFrame({"item": [999], "genres": ["kind 1|new"]}))
    for recommender in (loaded, loaded.refitted()):
        listed = recommender.recommend(history={999: 4})
        assert listed["predicted"].to_list() == pytest.approx([3.8] * 10)


@pytest.mark.parametrize("stage", ["cbf", "fuzzy", "hcf-crs"])
def test_a_viewing_history_is_enough_and_ties_go_to_the_most_seen(stage):
    views = pl.DataFrame({"user": [1, 2, 3], "item": [1, 3, 4]})
    recommender = surepick.fit(surepick.read_ratings(views, items=ITEMS), stage)
    assert recommender.recommend(1)["item"].to_list() == [4, 2]


@pytest.mark.parametrize("rated", [True, False])
def test_fuzzy_lists_poorly_rated_candidates_last_and_hcf_crs_leaves_them_out(rated):
    genres = ["noir", "noir|a|b|c|d", "noir|crime", "farce", "crime"]
    items = pl.DataFrame({"item": [1, 2, 3, 4, 5], "genres": genres})
    table = pl.DataFrame({"user": [1, 2, 2], "item": [1, 4, 5], "rating": [4, 5, 1]})
    ratings = surepick.read_ratings(table if rated else table.drop("rating"), items=items)
    assert surepick.fit(ratings, "fuzzy").recommend(1)["item"].to_list() == [3, 2]
    assert surepick.fit(ratings, "hcf-crs").recommend(1)["item"].to_list() == [3]


def test_the_user_is_told_why_a_list_is_empty_and_what_predicted_is(caplog):
    items = pl.DataFrame({"item": [1, 2, 3], "genres": ["noir", "noir|a|b|c|d", "farce"]})
    table = pl.DataFrame({"user": [1, 2, 2], "item": [1, 2, 3], "rating": [4, 5, 1]})
    recommender = surepick.fit(surepick.read_ratings(table, items=items), "hcf-crs")
    assert caplog.text.count("often lies outside") == 1
    assert recommender.recommend(1).is_empty()
    assert "two of the user's most frequent" in caplog.text
