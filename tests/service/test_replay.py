import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import surepick
from surepick.data.synthetic import synthetic_ratings
from surepick.service.changes import learn
from surepick.service.database import Database
from surepick.service.log import Kind, Log, Mark, Rating
from surepick.service.replay import State, caught_up

_ROW = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from("12"),
    st.sampled_from([None, 1.0, 5.0]),
    st.sampled_from([None, 1.1e9, 1.2e9, 3e9]),
)


@pytest.fixture(scope="module", params=[True, False], ids=["times", "no times"])
def state(request):
    return State.loaded(surepick.fit(synthetic_ratings(600, 40, 30, times=request.param), "bias"))


@given(st.lists(_ROW, min_size=2, max_size=8))
def test_learning_in_bulk_holds_the_same_ratings_as_one_by_one(state, given_rows):
    rows = [Rating(*row, 1.8e9 + at, False, None) for at, row in enumerate(given_rows)]
    bulk, single = state.bookmarked(), state.bookmarked()
    learn(bulk, rows)
    for row in rows:
        learn(single, [row])
    for user in "ab":
        assert bulk.history(user).equals(single.history(user))


def test_a_long_log_is_replayed_in_parts(state, tmp_path, monkeypatch):
    monkeypatch.setattr("surepick.service.replay.ROWS_AT_ONCE", 25)
    monkeypatch.setattr("surepick.service.replay._FEW_ENTRIES", 3)
    log, head = Log(Database(str(tmp_path / "log.db"))), Mark()
    for batch in range(20):
        rows = [Rating("a", f"{batch}.{at}x", 4.0, None, 1.8e9, False, None) for at in range(4)]
        follows, entry = log.append(Kind.RATINGS, "", rows)
        assert follows == head
        head = entry.mark
    after = caught_up(state, log)
    assert (after.mark, len(after.recommender.history("a"))) == (head, 80)
    assert state.recommender.history("a").is_empty()


def test_trouble_with_the_machine_skips_no_stored_row(state, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError

    log = Log(Database(str(tmp_path / "log.db")))
    log.append(Kind.RATINGS, "", [Rating("a", "1", 4.0, None, 1.8e9, False, None)])
    monkeypatch.setattr("surepick.service.changes.learn", fail)
    with pytest.raises(OSError):
        caught_up(state, log)


def test_erased_ids_leave_the_sqlite_file(tmp_path):
    """At this size, deleting alone leaves copies in pages that were split."""
    path, rng = tmp_path / "log.db", random.Random(0)
    log, names = Log(Database(str(path))), [f"<person{number}>" for number in range(400)]
    for _ in range(20):
        rows = [Rating(rng.choice(names), "1", 4.0, None, 1.8e9, False, None) for _ in range(700)]
        log.append(Kind.RATINGS, "", rows)
    for name in names[:60]:
        log.erase(name)
    content = path.read_bytes()
    assert [name for name in names if name.encode() in content] == names[60:]


def test_an_old_undated_rating_does_not_replace_a_later_one_in_the_model():
    rec = surepick.fit(synthetic_ratings(600, 40, 30), "bias")
    learn(rec, [Rating("a", item, 1.0, 1.8e9, 1.8e9, False, None) for item in "12"])
    a_day_before, on_a_slow_clock = 1.8e9 - 86_400, 1.8e9 - 1
    learn(rec, [Rating("a", "1", 5.0, None, a_day_before, False, None)])
    learn(rec, [Rating("a", "2", 5.0, None, on_a_slow_clock, False, None)])
    assert rec.held([("a", 1), ("a", 2)])["rating"].to_list() == [1, 5]


def test_feedback_in_a_long_log_meets_the_ratings_before_it(fitted, tmp_path, monkeypatch):
    """Newcomers hate or love everything, which surprises only a model that is new to them."""
    log, state = Log(Database(str(tmp_path / "log.db"))), State.loaded(surepick.load(fitted))
    for items, shown in ((range(20, 40), False), (range(1, 11), True)):
        for user in range(20):
            value = 5.0 if user % 2 else 1.0
            rows = [Rating(f"u{user}", str(at), value, None, 1.8e9, shown, None) for at in items]
            log.append(Kind.RATINGS, "", rows)

    def chance():
        return caught_up(state, log).recommender.predict([("u0", 50)])["p_like"].item()

    one_by_one = chance()
    monkeypatch.setattr("surepick.service.replay._FEW_ENTRIES", 3)
    assert chance() == pytest.approx(one_by_one, abs=0.03)


def test_a_shown_rating_stored_by_two_replicas_counts_once(tmp_path):
    log = Log(Database(str(tmp_path / "log.db")))
    for item, rating in (("1", 1.0), ("1", 1.0), ("2", 5.0)):
        log.append(Kind.RATINGS, "", [Rating("a", item, rating, None, 1.8e9, True, 0.25)])
    assert log.risks(like=4, window=10) == (2, 0.25, 0.5)
