"""The compiled parser and the part-by-part reader, against the ordinary reader in one piece."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surepick import SurepickError, read_ratings
from surepick.data.ratings import Indexed
from surepick.data.reading import bulk, delimited, rating_table
from surepick.data.reading.files import File
from surepick.data.reading.formats import file_table

ROLES = {"user": 0, "item": 1, "rating": 2, "timestamp": 3}
IDS = st.sampled_from(
    ["1", "22", "0", "007", "7", "7.0", "é", "a", "ab", "12345678901", "'=x", "ab" * 20]
)
ROWS = st.lists(st.tuples(IDS, IDS, st.sampled_from(["4", "3.7", "-0.05", "10."])), min_size=1)


def file_of(rows, separator=",", end="\n"):
    lines = [ROLES, *((*row, str(1_700_000_000 + at)) for at, row in enumerate(rows))]
    return File("file", end.join(separator.join(line) for line in lines).encode())


def assert_read_in_bulk(file, table):
    ours, expected = bulk.read_in_bulk(file_table(file), ROLES, None), Indexed.of(table)
    assert ours.user_ids.values.to_list() == expected.user_ids.values.to_list()
    assert ours.item_ids.values.to_list() == expected.item_ids.values.to_list()
    np.testing.assert_equal(ours[2:], expected[2:])


@given(ROWS, st.sampled_from([",", "::", "\t", " "]), st.sampled_from(["\n", "\r\n"]))
def test_every_route_reads_the_same(rows, separator, end):
    file = file_of(rows, separator, end)
    table, ratings = rating_table(file), read_ratings(file).to_polars()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "PART_BYTES", 60)
        assert rating_table(file).equals(table)
        patch.setattr(bulk, "LEAST_BYTES", 0)
        patch.setattr(bulk, "PIECE_BYTES", 60)
        assert_read_in_bulk(file, table)
        assert read_ratings(file).to_polars().equals(ratings)


PLAIN = ("7", "a", "4", "2024-01-15")
ODD_CELLS = st.text('01.-+e ,"\t\r:a\ufeff', max_size=4) | st.sampled_from(
    ['"7"', '"a,b"', '"a""b"', '"a\nb"', "user", "Total", "1" * 16, "1700000000", "1.5E+10"]
)
ODD_DATES = st.builds(
    "{}-{:02}-{:02}{}".format,
    st.sampled_from([1899, 1900, 1969, 2023, 2024, 2100, 2199, 2200]),
    st.sampled_from([0, 1, 2, 12, 13]),
    st.sampled_from([0, 1, 28, 29, 30, 31, 32]),
    st.sampled_from(["", "Z", " 23:59:59", "T01:02:03Z", " 24:00:00", " 00:60:00", "T10:11", " "]),
)


def outcome(file):
    try:
        ratings = read_ratings(file)
        return ratings.to_polars().rows(), ratings.source
    except SurepickError as error:
        return str(error)


@settings(max_examples=400)
@given(
    st.tuples(st.integers(0, 3), ODD_CELLS) | st.tuples(st.just(3), ODD_DATES),
    st.sampled_from([",", "::", "\t", " "]),
)
def test_an_odd_cell_past_the_sample_has_one_outcome(odd, separator):
    row = list(PLAIN)
    row[odd[0]] = odd[1]
    lines = [ROLES, *[PLAIN] * 200, row, PLAIN]
    file = File("file", "\n".join(map(separator.join, lines)).encode())
    ordinary = outcome(file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bulk, "LEAST_BYTES", 0)
        assert outcome(file) == ordinary


@pytest.mark.parametrize("quote_style", ["always", "never"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ"])
def test_many_ids_with_quotes_and_dates(quote_style, form, monkeypatch):
    numbers = np.random.default_rng(0).integers(0, 3000, (3, 5000))
    table = pl.DataFrame(numbers.T, ["user", "item", "day"]).select(
        user=pl.format("user {}", "user"),
        item="item",
        rating=pl.col("day") % 10 / 2,
        timestamp=pl.from_epoch((pl.col("day") - 1000) * 1_000_003),
    )
    file = File("file", table.write_csv(quote_style=quote_style, datetime_format=form).encode())
    ordinary = rating_table(file)
    monkeypatch.setattr(bulk, "LEAST_BYTES", 0)
    monkeypatch.setattr(bulk, "PIECE_BYTES", 2000)
    monkeypatch.setattr(bulk, "_BLOCK_PIECES", 20)
    assert_read_in_bulk(file, ordinary)
    assert ordinary.drop("timestamp").equals(table.drop("timestamp"))


@pytest.mark.parametrize(
    "text", [b"product-1\nproduct-2\n", b"product-1\nproduct-12\n", b"product-12\nproduct-1\n"]
)
def test_ids_with_one_digest_are_never_merged(text):
    first, second = map(len, text.split())
    fields = np.array([[5, 0, first], [5, first + 1, second]])
    assert not bulk._Spellings().number(
        np.frombuffer(text, np.uint8), fields, np.empty(2, np.int32)
    )


def test_a_late_surprise_goes_to_the_ordinary_reader(monkeypatch):
    monkeypatch.setattr(bulk, "LEAST_BYTES", 0)
    monkeypatch.setattr(delimited, "PART_BYTES", 1000)
    rows = [(str(user), "1", "4") for user in range(300)]
    assert read_ratings(file_of([*rows, ("007", "1", "4")])).to_polars()["user"][-1] == "007"
    with pytest.raises(SurepickError, match="line 302: '4x' is not a number"):
        read_ratings(file_of([*rows, ("7", "1", "4x")]))
    with pytest.raises(SurepickError, match="line 302: the rating '9' is outside"):
        read_ratings(file_of([*rows, ("7", "1", "9")]), scale=(1, 5))
    named = [(f"u{user}", "1", "4") for user in range(300)]
    assert len(read_ratings(file_of([*named, ("Total", "1", "1200")]))) == 300


def test_views_in_bulk(monkeypatch):
    monkeypatch.setattr(bulk, "LEAST_BYTES", 0)
    views = read_ratings(File("file", b"user,item\nb,1\na,2\nb,1\n"))
    assert (views.view_table().rows(), views.source["merged"]) == ([("a", 2), ("b", 1)], 1)


def test_a_repeated_header_with_spaces_is_not_a_view(monkeypatch):
    monkeypatch.setattr(bulk, "LEAST_BYTES", 0)
    file = File("file", b"day, user, item\n1, ann, x\nday, user, item\n2, bo, y\n")
    views = read_ratings(file, columns={"rating": "none"}).view_table()
    assert views.rows() == [("ann", "x"), ("bo", "y")]
