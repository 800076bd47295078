from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surepick import Ratings
from surepick.data.interactions import Change
from surepick.data.rows import Rows
from surepick.data.synthetic import synthetic_ratings
from surepick.kernels import one_thread
from surepick.models.pick import Picks, head, learning, links, scoring
from surepick.models.pick.trails import trends
from tests.models import pick_twin as twin

GROUPS, GROUP_SIZE = 6, 20


def fitted(data):
    model = Picks()
    model.fit(data)
    return model


def indices(*values):
    return np.array(values, np.int32)


def everyone(model):
    return np.arange(model.data.n_users, dtype=np.int32)


def listed(model, users, count=10):
    weights = np.ones(model.data.n_items, np.float32)
    return model.candidates(users, count, weights, Rows.empty(len(users)))


def edited(model, users, items, value=5.0, erase=False):
    n_users = max(model.data.n_users, users.max() + 1)
    values, times = np.full(len(users), value), np.full(len(users), np.nan)
    return model.updated(*model.data.edited(users, items, values, times, n_users, erase=erase))


def group(index):
    return index % GROUPS


def planted(as_views=False, tagged=False):
    """Ids equal indices. Everyone picks 8 items of their own group, and rates them all alike."""
    rng = np.random.default_rng(0)
    items = np.arange(1, GROUPS * GROUP_SIZE + 1)
    rows = [
        (user, item)
        for user in range(1, 301)
        for item in rng.choice(items[group(items) == group(user)], 8, replace=False).tolist()
    ]
    pairs = pl.DataFrame(rows, ["user", "item"], orient="row")
    tags = pl.DataFrame({"item": items, "tags": [[f"{group(item)}"] for item in items]})
    data = Ratings.build(pairs.with_columns(rating=5.0), tags if tagged else None).interactions()
    if as_views:
        seen = Rows.of(data.users, data.items, data.n_users)
        data = replace(data, by_user=Rows.empty(data.n_users), seen=seen)
    return data


def with_new_item(model, tag=None):
    data, item = model.data, model.data.n_items
    row = Rows.empty(1) if tag is None else Rows.of(indices(0), indices(tag), 1)
    data = data.retagged(data.tags.replaced(indices(item), row, item + 1), data.tag_names)
    return model.updated(data, Change(indices(), indices(), indices(item))), item


@pytest.fixture(params=[0, 40, 1024], ids="head {}".format)
def any_head(request, monkeypatch):
    monkeypatch.setattr(head, "SMALLEST", request.param)
    monkeypatch.setattr(head, "LARGEST", request.param)


@pytest.fixture
def model(any_head):
    """With ratings, views, tags, times and a long tail."""
    data = synthetic_ratings(4000, 250, 400).interactions()
    viewed = np.random.default_rng(0).random(data.n_ratings) < 0.2
    seen = Rows.of(data.users[viewed], data.items[viewed], data.n_users)
    return fitted(replace(data, by_user=data.by_user.filtered(~viewed), seen=seen))


def test_the_head_is_ease_to_within_its_rounding():
    model = fitted(synthetic_ratings(4000, 250, 80).interactions())
    learned = model.learned
    expected = twin.ease(twin.picked(model.data)[:, learned.items], len(learned.head))
    assert len(learned.head) > 70
    assert np.abs(learned.head - expected / learned.head_units).max() < 0.51


def test_links_match_their_twin(model, monkeypatch):
    monkeypatch.setattr(links, "LINKS", 400)  # So that rounding cannot settle a tie at the cut.
    monkeypatch.setattr(links, "LINKS_PER_PICK", 400)
    data, learned = model.data, fitted(model.data).learned
    picks = twin.picked(data)[:, learned.items]
    counts, together = picks.sum(axis=0), picks.T * twin.votes(picks) @ picks
    stiffness = head.stiffness(together.diagonal())
    np.fill_diagonal(together, 0)
    expected = twin.link_weights(together, counts, stiffness, len(learned.head))
    assert_allclose(twin.weights_of(learned.links), expected, atol=1e-6)

    together[:] = 0
    for span in map(data.by_user.span, range(data.n_users)):
        trail = learned.ranks[data.items[span][np.argsort(data.by_user.times[span], kind="stable")]]
        for gap in range(1, learning.REACH + 1):
            together[trail[gap:], trail[:-gap]] += 1
    expected = twin.link_weights(together + together.T, counts, head.stiffness(counts), 0)
    assert_allclose(twin.weights_of(learned.adjacent), expected, atol=1e-6)


@pytest.mark.parametrize("count", [1, 12, 500])
def test_candidates_are_the_best_allowed_items(model, count):
    rare = model.learned.items[-3]
    model = edited(model, everyone(model)[1:120], np.full(119, rare, np.int32))
    data, rng = model.data, np.random.default_rng(count)
    weights = (rng.random(data.n_items) * (rng.random(data.n_items) < 0.8)).astype(np.float32)
    barred = rng.random((data.n_users, data.n_items)) < 0.05
    blocked = Rows.of(*np.nonzero(barred), data.n_users)
    items, signals = model.candidates(everyone(model), count, weights, blocked)

    keys = twin.scores(model) * weights * ~barred * (twin.picked(data) == 0)
    keys[:, 0] = 0
    best = -np.sort(-np.pad(keys, [(0, 0), (0, count)]))[:, :count]
    assert_allclose(np.take_along_axis(keys, items, 1), best, rtol=2e-4)
    assert all(len(set(row[row > 0])) == np.count_nonzero(row) for row in items)
    assert np.isfinite(signals).all()

    shuffled = rng.permutation(items.size)
    affinity = model.affinity(everyone(model).repeat(count)[shuffled], items.ravel()[shuffled])
    assert_array_equal(affinity, signals[..., 0].ravel()[shuffled])


def test_a_long_history_of_identical_items_does_not_overflow():
    users, items = np.divmod(np.arange(20 * 700), 700)
    table = pl.DataFrame({"user": users, "item": items, "rating": 1.0})
    model = fitted(Ratings.build(table).interactions())
    expected = np.log(twin.scores(model)[1, 1] + scoring.LEAST_SCORE)
    assert_allclose(model.affinity(indices(1), indices(1)), expected, atol=1e-4)


def test_ties_go_to_the_lower_index(any_head):
    table = pl.DataFrame({"user": range(30), "item": range(30), "rating": 1.0})
    items, _ = listed(fitted(Ratings.build(table).interactions()), indices(0, 2), 4)
    assert items.tolist() == [[1, 2, 3, 4], [1, 3, 4, 5]]


@pytest.mark.parametrize("as_views", [False, True])
def test_planted_tastes_are_recovered(any_head, as_views):
    model = fitted(planted(as_views))
    users = everyone(model)[1:]
    assert (group(listed(model, users)[0]) == group(users)[:, None]).mean() > 0.97
    for item in (1, 2, 50):
        assert (group(np.argsort(-model.similar(item))[:10]) == group(item)).all()


def test_a_stranger_gets_popular_items(model):
    counts = twin.picked(model.data).sum(axis=0)
    assert_array_equal(counts[listed(model, indices(0))[0][0]], -np.sort(-counts)[:10])


def test_fold_in_and_update_equal_the_stored_user(model):
    data, user = model.data, indices(7)
    people = replace(data, by_user=data.by_user.select(user), seen=data.seen.select(user))
    for got, expected in zip(
        listed(model.fold_in(people), indices(0)), listed(model, user), strict=True
    ):
        assert_array_equal(got, expected)

    copy = data.n_users
    for table in (data.by_user, data.seen):
        items, values = table.ids[table.span(7)], table.values[table.span(7)]
        owners = np.full(len(items), copy, np.int32)
        model = edited(model, owners, items, values if len(values) else np.nan)
    items, signals = listed(model, indices(7, copy))
    assert_array_equal(items[0], items[1])
    assert_array_equal(signals[0], signals[1])


def test_a_new_item_is_found_by_its_tags():
    model, item = with_new_item(fitted(planted(tagged=True)), tag=2)
    model, other = with_new_item(model, tag=3)
    only = np.zeros(model.data.n_items, np.float32)
    only[[item, other]] = 1
    items, _ = model.candidates(indices(2, 3), 2, only, Rows.empty(2))
    assert items.tolist() == [[item, other], [other, item]]
    assert set(group(np.flatnonzero(model.similar(item)))) == {2}


def test_a_new_item_is_listed_after_its_first_picks():
    before, item = with_new_item(fitted(planted()))
    fans = np.arange(2, 200, GROUPS, dtype=np.int32)
    model = edited(before, fans, np.full(len(fans), item, np.int32))
    assert item in listed(model, indices(290), 13)[0]
    assert item not in listed(model, indices(291), 12)[0]
    assert item not in listed(before, indices(290), 13)[0]
    assert group(model.similar(item).argmax()) == 2


def test_links_stay_bounded_between_fits(monkeypatch):
    monkeypatch.setattr(links, "MOST_LINKS", 40)
    model, item = with_new_item(fitted(planted()))
    model = edited(model, everyone(model)[1:], np.full(300, item, np.int32))
    assert model.learned.links.counts.max() == 40


def test_forgetting_unlinks_what_one_person_alone_picked():
    before, item = with_new_item(fitted(planted()))
    users, items = indices(301, 301, 301), indices(1, 2, item)
    model = edited(before, users, items)
    assert twin.weights_of(model.learned.links).any()
    model = edited(model, users, items, erase=True)
    assert not twin.weights_of(model.learned.links).any()
    assert_array_equal(model.learned.counts, before.learned.counts)


@pytest.mark.parametrize("n_ratings", [0, 1])
def test_next_to_no_data(n_ratings):
    data = planted()
    model = fitted(replace(data, by_user=data.by_user.filtered(np.arange(2400) < n_ratings)))
    items, signals = listed(model, indices(0, 1))
    assert items.all() and np.isfinite(signals).all()
    assert not model.similar(5).any()


def test_threads_and_saving_change_nothing(model):
    with one_thread():
        state = fitted(model.data).state()
    restored = Picks()
    restored.restore(state, model.data)
    assert_array_equal(listed(restored, everyone(model))[1], listed(model, everyone(model))[1])


def test_an_item_picked_lately_is_favoured():
    rows = [(user, item, 1000 * item + user) for item in (1, 2) for user in range(1000)]
    table = pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row").with_columns(rating=1.0)
    model = fitted(Ratings.build(table).interactions())
    items, signals = listed(model, indices(0), 2)
    stale, fresh = model.mix(signals[0], np.ones(2))
    assert items.tolist() == [[1, 2]] and fresh > 1.2 * stale


def trends_of(rows):
    table = pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row").with_columns(rating=1.0)
    return trends(Ratings.build(table).interactions())[1:]


def test_only_a_surge_makes_a_trend():
    old = [(user, 1, user) for user in range(950)]
    passed = [(user, 2, 1000 + user) for user in range(30)]
    surging = [(user, 3, 2000 + user) for user in range(18)]
    stray = [(user, 4, 3000) for user in range(2)]
    assert (np.sign(trends_of(old + passed + surging + stray)) == [0, 0, 1, 0]).all()


def test_coarse_times_show_a_trend_and_equal_times_none():
    by_day = [(user, day, day * 86_400) for user in range(100) for day in (1, 2, 3)]
    assert (np.sign(trends_of(by_day)) == [0, 0, 1]).all()
    assert not trends_of([(user, item, 86_400) for user, item, _ in by_day]).any()


def test_the_reranker_learns_a_planted_rule():
    rng, model = np.random.default_rng(0), fitted(planted())
    signals = rng.normal(size=(60_000, scoring.N_SIGNALS)).astype(np.float32)
    signals[:, -1], p_like = 0, rng.random(len(signals))
    truth = 1 / (1 + np.exp(5 - 0.5 * signals[:, 0] - np.abs(signals[:, 3]) - p_like))
    neutral = model.mix(signals, p_like)
    model.learn_mix(signals, p_like, np.arange(len(signals)) < 3)
    assert_array_equal(model.mix(signals, p_like), neutral)

    model.learn_mix(signals, p_like, rng.random(len(signals)) < truth)
    chances = model.mix(signals, p_like)
    assert np.corrcoef(chances, truth)[0, 1] > 0.85 > np.corrcoef(neutral, truth)[0, 1]
    assert chances.mean() == pytest.approx(truth.mean(), rel=0.15)
    assert_allclose(chances, twin.chances(model.mixer, signals, p_like), rtol=1e-4)
    assert_array_equal(model.mix(signals[77:80], p_like[77:80]), chances[77:80])
