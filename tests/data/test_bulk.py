"""The compiled parser and the part-by-part reader, against the ordinary reader in one piece."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surepick import SurepickError, read_ratings
from surepick.data.reading import bulk, delimited, rating_table
from surepick.data.reading.files import File
from surepick.data.reading.rated import rating_source

ROLES = {"user": 0, "item": 1, "rating": 2, "timestamp": 3}
IDS = st.sampled_from(["1", "22", "0", "007", "7", "7.0", "é", "a", "ab", "12345678901", "'=x"])
ROWS = st.lists(st.tuples(IDS, IDS, st.sampled_from(["4", "3.7", "-0.05", "10."])), min_size=1)


def file_of(rows, separator=",", end="\n"):
    lines = [ROLES, *((*row, str(1_700_000_000 + at)) for at, row in enumerate(rows))]
    return File("file", end.join(separator.join(line) for line in lines).encode())


@given(ROWS, st.sampled_from([",", "::", "\t", " "]), st.sampled_from(["\n", "\r\n"]))
def test_every_route_reads_the_same(rows, separator, end):
    file = file_of(rows, separator, end)
    table, ratings = rating_table(file), read_ratings(file).to_polars()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "PART_BYTES", 60)
        assert rating_table(file).equals(table)
        patch.setattr(bulk, "LEAST_BYTES", 0)
        assert bulk.bulk_columns(rating_source(file, {}), ROLES) is not None
        assert rating_table(file).equals(table)
        assert read_ratings(file).to_polars().equals(ratings)


def test_a_late_surprise_goes_to_the_ordinary_reader(monkeypatch):
    monkeypatch.setattr(bulk, "LEAST_BYTES", 0)
    monkeypatch.setattr(delimited, "PART_BYTES", 1000)
    rows = [(str(user), "1", "4") for user in range(300)]
    assert rating_table(file_of([*rows, ("007", "1", "4")]))["user"][-1] == "007"
    with pytest.raises(SurepickError, match="line 302: '4x' is not a number"):
        rating_table(file_of([*rows, ("7", "1", "4x")]))
