import bz2
import gzip
import lzma
import sqlite3
import sys
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from surepick import SurepickError, read_ratings
from surepick.data.reading import item_list, item_table, pair_table, rating_table

INPUTS = Path(__file__).parent / "inputs"
CLEAN = pl.read_csv(INPUTS / "clean.csv")
ROWS = CLEAN.drop("timestamp").rows()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def triples(*arguments, **options):
    return read_ratings(*arguments, **options).to_polars()["user", "item", "rating"].rows()


@pytest.mark.parametrize("path", sorted((INPUTS / "same").iterdir()), ids=lambda path: path.name)
def test_every_spelling_reads_the_same(path):
    assert triples(path) == ROWS


@pytest.mark.parametrize(
    ("name", "facts", "told"),
    [
        ("zero-is-a-rating", {"ratings": 6, "min": 0}, ""),
        ("unit-scale", {"ratings": 6, "min": 0.05, "max": 0.95}, ""),
        ("repeated-pair", {"ratings": 3, "mean": 4, "merged": 1}, "1 repeated"),
        ("tricky-ids", {"ratings": 6, "users": 6}, ""),
        ("blank-rating", {"ratings": 3, "skipped": 1}, "line 3 has no rating and was skipped"),
        ("all-ones", {"ratings": 5, "like": None}, ""),
    ],
)
def test_odd_files(name, facts, told, caplog):
    info = read_ratings(INPUTS / "other" / f"{name}.csv").info().row(0, named=True)
    assert {fact: info[fact] for fact in facts} == facts
    assert told in caplog.text if told else not caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((INPUTS / "other/word-rating.csv").read_bytes(), "line 3: 'great' is not a number"),
        ((INPUTS / "other/two-rating-columns.csv").read_bytes(), "'score' could both.*--column"),
        ((INPUTS / "other/header-only.csv").read_bytes(), "no ratings"),
        ("", "no ratings"),
        ("user,item,rating\n1,2,3\n1,3,4,5\n", "line 3.*4 fields"),
        ('user,item,rating\n1,"2,3\n1,3,4\n', "line 2.*not closed"),
        ('user,item,rating,text\n1,2,3,"a\nb"\n\n1,3,x,c\n', "line 5: 'x'"),
        ("0,1,2\n5,10,4\n", "columns' numbers"),
        (",0,1,2\n0,5,10,4\n", "columns' numbers"),
        ("0,1,10,4\n1,1,11,3\n2,2,10,5\n", "rows' numbers"),
        ("userId,10,11\n1,5,4\n2,3,1\n", "no item column"),
        ("user,item,plays\n1,2,3\n", "rating=plays"),
        ("user,item,rating,date\n1,2,3,01/02/2024\n", "day or the month first.*dates=dmy"),
        ("user,item,rating,date\n1,2,3,2024-02-30\n", "line 2.*not a date"),
        ("user,item,rating\n1.23457E+19,2,3\n", "lost digits"),
        (f"user,item,rating\n{'x' * 100_001},2,3\n", "the limit"),
        ('{"user": 1, "item": 2, "rating": 3}\n{"user": }\n', "line 2: not valid JSON"),
        (gzip.compress(bytes(40 << 20)), "unpacks to more than"),
        (gzip.compress(b"1,2,3\n" * 99)[:-9], "could not be read"),
        (b"PAR1 and no more", "could not be read"),
        (b"PK\3\4 and no more", "could not be read"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_refusals(content, message, saved):
    with pytest.raises(SurepickError, match=message):
        read_ratings(saved(content))


@pytest.mark.parametrize(
    "spelling",
    [
        *("1700000000000", "1700000000000000000", "20231114221320", "2023-11-14 22:13:20"),
        *("2023-11-15T03:43:20+05:30", "11/14/2023 10:13:20 PM", "14.11.23 22:13:20"),
        *("Tue, 14 Nov 2023 17:13:20 -0500", "November 14, 2023 22:13:20"),
        *("Tue Nov 14 22:13:20 2023", "Tue Nov 14 23:13:20 +0100 2023"),
    ],
)
def test_times(spelling):
    assert rating_table([(1, 2, 3, spelling)])["timestamp"][0] == 1_700_000_000


def test_options(saved):
    path = saved("Export\nwho;what;mark;day\n1;2;3,5;01/02/2024\n")
    columns = {"user": "who", "item": 2, "rating": "mark", "timestamp": "day", "dates": "mdy"}
    moment = datetime(2024, 1, 2, tzinfo=UTC).timestamp()
    assert rating_table(path, columns).rows() == [(1, 2, 3.5, moment)]
    with pytest.raises(SurepickError, match=r"line 3: the rating '3,5' is outside"):
        read_ratings(path, columns=columns, scale=(0, 1))


def test_a_skipped_row_leaves_ids_as_integers(saved):
    assert triples(saved("user,item,rating\n1,2,3\nTotal,,3\n")) == [(1, 2, 3)]


def test_a_total_is_no_rating(saved, caplog):
    rows = "user,item,rating\n1,2,3\n1,3,4\n"
    assert triples(saved(rows + "Total,5,7\n")) == [(1, 2, 3), (1, 3, 4)]
    assert "a total and was skipped" in caplog.text
    assert triples(saved(rows + "Total,5,2\n"))[-1] == ("Total", 5, 2)
    assert len(rating_table([("a", 1, 3), ("b", 1, 3), ("mean", 1, 3)])) == 3


def test_files_joined_end_to_end(saved):
    assert pair_table(saved("\ufeffuser,item\n1,2\n" * 2)).rows() == [(1, 2), (1, 2)]
    assert triples(saved("user,item,rating\n1,2,3\nuser,item,rating\n1,3,4")) == [
        (1, 2, 3),
        (1, 3, 4),
    ]


def test_what_pandas_turns_a_frame_into(saved):
    frame = pd.DataFrame(ROWS, columns=["user", "item", "rating"])
    series = frame.set_index(["user", "item"])["rating"]
    for source in (frame.to_dict(), frame.to_dict("index"), series, saved(frame.to_json())):
        assert triples(source) == ROWS


def test_pandas_without_pyarrow(monkeypatch):
    frame = pd.DataFrame(
        {
            "user": pd.array(["a", None, "c"], "string[python]"),
            "item": pd.array([1, 2, None], "Int64"),
            "rating": pd.array([1.1, 2, None], "Float32"),
        }
    )
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert triples(frame) == [("a", 1, 1.1)]
    assert triples([("a", 1, 2), (pd.NA, 2, 3)]) == [("a", 1, 2)]


def test_tables_that_only_look_like_rows():
    with pytest.raises(SurepickError, match="ids or columns"):
        pair_table({1: [10, 11], 2: [12, 13]})
    with pytest.raises(SurepickError, match="no user column"):
        read_ratings(pd.DataFrame({10: [5, 3], 11: [4, 2], 12: [1, 2]}, ["ann", "bob"]))


def test_decimal_ids_are_integers():
    assert triples(CLEAN.drop("timestamp").cast(pl.Decimal(10, 2))) == ROWS


def test_item_tables(saved):
    assert item_table({1: {"title": "A"}, 2: {"title": "B"}}).rows() == [(1, "A"), (2, "B")]
    stock = saved("id,product,in stock\n1,Chair,12\n2,Desk,0\n")
    assert item_table(stock).rows() == [(1, "Chair", True), (2, "Desk", False)]
    assert item_table(saved("id,product\n1,B01\n2,B02\n")).rows() == [("B01",), ("B02",)]


def test_availability(saved):
    feed = saved("sku,availability\nA,in_stock\nB,out_of_stock\nC,-2\nD,3.0\nE,NaN\nF,0\n")
    assert item_table(feed)["available"].to_list() == [True, False, False, True, None, False]
    assert item_table([("A", False)]).to_dicts() == [{"item": "A", "available": False}]


@pytest.mark.parametrize("packed", [bz2.compress(b"1,2,3", 1), lzma.compress(b"1,2,3")])
def test_compression(packed, saved):
    assert triples(saved(packed)) == [(1, 2, 3)]


def test_thousands_of_tags():
    items = [(item, [f"t{item}", f"t{item + 1}"]) for item in range(5000)]
    ratings = read_ratings(ROWS, items=items)
    assert len(ratings.catalogue.tag_names) == 5001
    assert ratings.catalogue.tags_of(ratings.item_ids.find_one(4000)) == ["t4000", "t4001"]


def test_tables_in_memory(tmp_path):
    CLEAN.write_parquet(tmp_path / "ratings.parquet")
    users, items, values = zip(*ROWS, strict=True)
    matrix = sparse.coo_array((values, (users, items)))
    frame = pd.DataFrame(CLEAN.to_dicts())
    frames = (frame, frame.astype({"user": "str", "item": "category"}), frame.set_index("user"))
    for source in (CLEAN, CLEAN.to_arrow(), CLEAN.to_dicts(), ROWS, matrix, *frames):
        assert triples(source) == ROWS
    assert triples(tmp_path / "ratings.parquet") == ROWS


def test_workbook(tmp_path):
    pytest.importorskip("xlsxwriter")
    dated = CLEAN.with_columns(pl.from_epoch("timestamp"))
    dated.write_excel(tmp_path / "book.xlsx", position="B3")
    assert rating_table(tmp_path / "book.xlsx").rows() == CLEAN.rows()


def test_zip_in_movielens_layout(tmp_path):
    with zipfile.ZipFile(tmp_path / "ml.zip", "w") as archive:
        archive.write(INPUTS / "clean.csv", "ml/ratings.csv")
        archive.writestr("ml/movies.csv", "movieId,title,genres\n10,A,(no genres listed)\n11,B,X|Y")
        archive.writestr("ml/links.csv", "movieId,imdbId,tmdbId\n10,0114709,862\n")
    catalogue = read_ratings(tmp_path / "ml.zip").catalogue
    assert catalogue.details.row(1) == ("A", None, "tt0114709", None)
    assert (catalogue.tags_of(1), catalogue.tags_of(2)) == ([], ["X", "Y"])


def test_sqlite_is_only_read(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection, connection:
        connection.execute("create table r (user, item, rating)")
        connection.executemany("insert into r values (?, ?, ?)", ROWS)
    with pytest.raises(SurepickError, match="readonly"):
        read_ratings(tmp_path / "shop.db", query="delete from r")
    assert triples(tmp_path / "shop.db", query="select * from r") == ROWS


def test_postgresql_is_only_read(postgres_url):
    query = "select 1 as user_id, '5%:x' as item_id, 4.5 as stars, now() as created_at"
    assert triples(postgres_url, query=query) == [(1, "5%:x", 4.5)]
    with pytest.raises(SurepickError, match="read-only"):
        read_ratings(postgres_url, query="select * from pg_class for update")


def test_purchases_need_no_buyer_and_no_clear_date(saved, caplog):
    orders = saved("who,sku,date\nann,A,01/02/2024\n,B,01/02/2024\n")
    reviews = pl.DataFrame({"who": ["bo"], "sku": ["B"], "stars": [4]})
    for source in (reviews, None):
        ratings = read_ratings(source, seen=orders, columns={"user": "who"})
        assert ratings.view_table().rows() == [("ann", "A")]
    assert caplog.text.count("line 3 has no user and was skipped") == 2


def test_views_are_never_ratings():
    assert read_ratings([(1, 2), (1, 2), (1, 3)]).info()["ratings", "seen"].row(0) == (0, 2)
    more = read_ratings(read_ratings(CLEAN, seen=[(9, 10)]), seen=[(1, 10), (8, 99)])
    assert more.info()["ratings", "seen"].row(0) == (12, 2)


@pytest.mark.parametrize(
    "content",
    [
        'item,tags\n1,"A, B"\n2,B\n',
        "item,tag\n1,A\n2,B\n1,B\n",
        "id,A,B\n1,1,1\n2,0,1\n",
        "1::One::A|B\n2::Two::B\n",
        "item,genres\n1,\"['A', 'B']\"\n2,['B']\n",
        '[{"item": 1, "tags": ["A", "B"]}, {"item": 2, "tags": ["B"]}]',
    ],
)
def test_tags(content, saved):
    assert item_table(saved(content))["item", "tags"].rows() == [(1, ["A", "B"]), (2, ["B"])]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_titles_in_any_encoding(encoding, saved):
    text = (INPUTS / "other/formula-title.csv").read_text("utf-8")
    titles = item_table(saved(text.encode(encoding)))["title"]
    assert (titles[0], titles[-1]) == ("=1+1", "Amélie")


def test_pairs_and_lists(saved):
    assert pair_table([(2, 1, 5), (2, 1, 4)]).rows() == [(2, 1), (2, 1)]
    assert pair_table([]).columns == ["user", "item"]
    assert item_list({1: [2, 3]}).rows() == [(1, 2), (1, 3)]
    titles = ["Matrix, The (1999)", "Toy Story 2", "Heat"]
    assert item_list(saved("\n".join(titles)))["item"].to_list() == titles
    with pytest.raises(SurepickError, match="row 2: there is no item"):
        pair_table([(1, 2), (1, None)])
    with pytest.raises(SurepickError, match="a single row in a list"):
        pair_table((1, 2))


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("ml-100k", (100_000, 943, 1682, 18)),
        ("ml-latest-small", (100_004, 671, 9066, 19)),
        ("movietweetings-100k", (100_000, 16_554, 10_506, 25)),
        ("coat/train.csv", (6960, 290, 300, 0)),
        ("coat/test.csv", (4640, 290, 300, 0)),
        ("filmtrust", (35_494, 1508, 2071, 0)),
    ],
)
def test_real_folders(name, facts, shared):
    info = read_ratings(shared / "data" / name).info()
    assert info["ratings", "users", "items", "tags"].row(0) == facts


def test_a_tag_is_kept_as_it_was_given(saved):
    regions = item_table(saved("item,tags\n1,NA\n2,EU|NA\n3,\\N\n4,unknown\n"))
    assert regions["tags"].to_list() == [["NA"], ["EU", "NA"], None, []]
    lists = item_table([{"item": 1, "tags": ["a|b", "null"]}, {"item": 2, "tags": "a|b"}])
    assert lists["tags"].to_list() == [["a|b", "null"], ["a", "b"]]


@pytest.mark.parametrize("content", ["user, item\n1, 10\n2, 11\n", "1, 10, 4\n2, 11, 5\n"])
def test_a_space_after_each_comma(content, saved):
    assert pair_table(saved(content)).rows() == [(1, 10), (2, 11)]


def test_a_spreadsheets_days(saved):
    days = rating_table(saved("user,item,rating,timestamp\n1,2,3,45651.5\n"))
    assert days["timestamp"][0] == datetime(2024, 12, 25, 12, tzinfo=UTC).timestamp()
    assert rating_table([(1, 2, 3, 45651)])["timestamp"][0] == 45651


def test_thumbs(saved):
    path = saved("customer_email,sku,liked\na@x.org,A,True\nb@x.org,A,FALSE\nc@x.org,A,NA\n")
    assert triples(path) == [("a@x.org", "A", 1), ("b@x.org", "A", 0)]
    with pytest.raises(SurepickError, match="line 3: 'true' is not a number"):
        read_ratings(saved("user,item,rating\n1,2,5\n1,3,true\n"))


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        *((title, "cp1252") for title in ("Café crème", "Señor", "£5 – or €6")),
        *(("ÉÈÊ ★★★ 😀", "utf-8"), ("Amélie", "utf-16-be"), ("となりのトトロ", "utf-16")),
    ],
)
def test_one_foreign_title(title, encoding, saved):
    text = f"item,title\n1,Heat\n2,{title}\n"
    assert item_table(saved(text.encode(encoding)))["title"][1] == title


@pytest.mark.parametrize("rows", [0, 10, 3000])
@pytest.mark.parametrize("name", ["São Paulo", "Müller", "Crème brûlée", "Niño", "Men’s £5 tie"])
def test_one_western_name_among_numbers(name, rows, saved):
    lines = ["user,item,rating", *(f"{row},{row % 77},4" for row in range(rows)), f"1,{name},3"]
    assert rating_table(saved("\r\n".join(lines).encode("cp1252")))["item"][-1] == name


def test_a_short_catalogue_full_of_western_symbols(saved):
    titles = ["Jeans® 501®", "Air Max™ 90", "City – Station", "Card 50 €", "Men’s", "Oven 250°C"]
    text = "item,title\r\n" + "".join(f"A{at},{title}\r\n" for at, title in enumerate(titles))
    assert item_table(saved(text.encode("cp1252")))["title"].to_list() == titles


@pytest.mark.parametrize(
    ("title", "encoding"), [("Москва слезам не верит", "cp1251"), ("となりのトトロ", "cp932")]
)
def test_a_catalogue_in_another_script_must_be_unicode(title, encoding, saved):
    text = "item,title\n" + "".join(f"{item},{title}\n" for item in range(20))
    with pytest.raises(SurepickError, match="Save it as UTF-8"):
        item_table(saved(text.encode(encoding)))
