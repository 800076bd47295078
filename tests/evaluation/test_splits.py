import numpy as np
import polars as pl
import pytest

from surepick import Ratings, SurepickError, read_ratings
from surepick.data import splits
from surepick.data.synthetic import synthetic_ratings

RATINGS = synthetic_ratings(1500, 60, 80)


def pairs(ratings):
    return set(ratings.to_polars().select("user", "item").rows())


def table(*rows):
    return pl.DataFrame(rows, ["user", "item", "rating", "timestamp"][: len(rows[0])], orient="row")


@pytest.mark.parametrize(
    "make", [splits.at_random, splits.in_folds, splits.last_of_each_user, splits.by_time]
)
def test_every_rating_is_on_exactly_one_side(make):
    split = make(RATINGS)
    for fold in range(split.n_folds):
        train, test = split.train(fold), split.test(fold)
        assert not pairs(train) & pairs(test)
        both = pl.concat([train.to_polars(), test.to_polars()])
        assert both.sort("user", "item").equals(RATINGS.to_polars().sort("user", "item"))
        assert train.scale == RATINGS.scale


def test_a_pair_repeated_in_the_input_stays_on_one_side():
    split = splits.in_folds(read_ratings(pl.concat([RATINGS.to_polars()] * 2)), 2)
    assert not pairs(split.train()) & pairs(split.test())


def test_the_random_split_is_the_standard_one():
    held = np.random.default_rng(0).random(len(RATINGS)) < 0.1
    assert pairs(splits.at_random(RATINGS).test()) == pairs(RATINGS.take(held))
    assert pairs(splits.at_random(RATINGS, seed=1).test()) != pairs(RATINGS.take(held))


def test_folds_test_every_rating_once():
    split = splits.in_folds(RATINGS, 4)
    tests = [pairs(split.test(fold)) for fold in range(4)]
    assert set.union(*tests) == pairs(RATINGS)
    assert {len(test) for test in tests} <= {len(RATINGS) // 4, len(RATINGS) // 4 + 1}


def test_last_takes_each_users_latest_and_leaves_them_a_history():
    rows = [
        (1, 1, 5, 30),
        (1, 2, 4, 10),
        (1, 3, 3, 20),
        (1, 4, 3, None),
        (2, 1, 1, 5),
        (2, 2, 1, 6),
    ]
    ratings = Ratings.build(table(*rows))
    assert pairs(splits.last_of_each_user(ratings).test()) == {(1, 1), (2, 2)}
    assert pairs(splits.last_of_each_user(ratings, 2).test()) == {(1, 1), (1, 3)}


def test_last_does_not_follow_the_files_order_among_equal_times():
    ratings = Ratings.build(table(*[(u, i, 1 + i, 7) for u in range(40) for i in range(4)]))
    assert {item for _, item in pairs(splits.last_of_each_user(ratings).test())} == {0, 1, 2, 3}


def test_the_cut_in_time_leaves_no_later_rating_in_training():
    split = splits.by_time(RATINGS, 0.2)
    assert split.train().times.max() < split.test().times.min()
    assert len(split.test()) == pytest.approx(0.2 * len(RATINGS), abs=2)


@pytest.mark.parametrize("make", [splits.last_of_each_user, splits.by_time])
def test_splits_by_time_need_times(make):
    with pytest.raises(SurepickError, match=r"needs ratings with timestamps.*random or kfold"):
        make(synthetic_ratings(100, 10, 20, times=False))


def test_a_split_with_an_empty_side_is_refused():
    two = Ratings.build(table((1, 1, 5, 9), (2, 1, 3, 9)))
    with pytest.raises(SurepickError, match="nothing to test on"):
        splits.by_time(two)
    with pytest.raises(SurepickError, match="nothing to learn from"):
        splits.at_random(two, 0.99)
    with pytest.raises(SurepickError, match="cannot fill 5 folds"):
        splits.in_folds(two)


def test_training_knows_only_its_own_ids_and_the_item_table():
    rows = table((1, "old", 5, 1), (2, "old", 1, 2), (3, "secret", 4, 9), (1, "listed", 2, 9))
    items = pl.DataFrame({"item": ["listed", "unrated"], "tags": [["a"], None]})
    seen = pl.DataFrame({"user": [4], "item": ["viewed"]})
    train = splits.by_time(Ratings.build(rows, items, seen), 0.7).train()
    assert set(train.user_ids.values) == {None, 1, 2, 4}
    assert set(train.item_ids.values) == {None, "old", "listed", "unrated", "viewed"}
    assert train.catalogue.tags_of(train.item_ids.find_one("listed")) == ["a"]
    viewed = train.seen.ids[train.seen.span(train.user_ids.find_one(4))]
    assert train.item_ids.take(viewed).to_list() == ["viewed"]


def test_given_test_pairs_that_training_holds_are_dropped(caplog):
    seen = pl.DataFrame({"user": [2], "item": [2]})
    ratings = Ratings.build(table((1, 1, 5), (2, 1, 3)), seen=seen)
    test = Ratings.build(table(("1", 1, 4, 8), ("2", 2, 4, 8), ("1", 2, 4, 8), ("ann", 9, 1, 9)))
    split = splits.with_test(ratings, test)
    assert split.test().to_polars().rows() == [("1", 2, 4, 8), ("ann", 9, 1, 9)]
    assert "2 of 4 test pairs are in the training data" in caplog.text
    train = split.train()
    assert (len(train), len(train.times), train.scale) == (2, 0, ratings.scale)
    assert train.user_ids.find_one("ann") == train.item_ids.find_one(9) == 0
    with pytest.raises(SurepickError, match="All 2 test pairs"):
        splits.with_test(ratings, ratings)


def test_views_are_split_where_there_are_no_ratings():
    split = splits.at_random(read_ratings(seen=RATINGS.to_polars().select("user", "item")))
    train = split.train()
    users, items = train.user_ids.take(train.seen.owners()), train.item_ids.take(train.seen.ids)
    assert len(train) == 0
    assert set(zip(users, items, strict=True)) == pairs(RATINGS) - pairs(split.test())
