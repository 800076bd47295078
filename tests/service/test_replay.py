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


def test_erased_ids_leave_the_sqlite_file(tmp_path):
    """At this size, deleting alone leaves copies in pages that were split."""
    path, rng = tmp_path / "log.db", random.Random(0)
    log, names = Log(Database(str(path))), [f"<person{number}>" for number in range(400)]
    for _ in range(20):
        rows = [Rating(rng.choice(names), "1", 4.0, None, 1.8e9, False, None) for _ in range(700)]
        log.append(Kind.RATINGS, "", rows)
    for name in names[:60]:
        log.append(Kind.ERASURE, "", erased=name)
    content = path.read_bytes()
    assert [name for name in names if name.encode() in content] == names[60:]
