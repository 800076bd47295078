import polars as pl
import pytest

from surepick import SurepickError
from surepick.data.reading import pair_table
from surepick.data.writing import csv_text, replacing, write_table

IDS = ["=1+1", "'=1", "@a", "-5", "+x", "007", "NA", '="7"', "a,b", 'say "x"', "'tis", "a\nb"]
IDS += ["1.5E+10", "'1.5E+10"]


@pytest.mark.parametrize("extension", ["csv", "json", "jsonl", "parquet"])
def test_ids_come_back(extension, tmp_path):
    table = pl.DataFrame({"user": IDS, "item": IDS[::-1]})
    write_table(table.iter_slices(5), tmp_path / f"out.{extension}")
    assert pair_table(tmp_path / f"out.{extension}").equals(table)


def test_text_is_no_formula_and_numbers_stay_numbers():
    assert csv_text(pl.DataFrame({"title": ["=1+1"], "low": [-1]})) == "title,low\n'=1+1,-1\n"


def test_replacing_is_all_or_nothing(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(0o640)
    with pytest.raises(KeyError), replacing(path) as aside:
        aside.write_text("half")
        raise KeyError
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    with replacing(path) as aside:
        aside.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)
    with pytest.raises(SurepickError, match="does not exist"), replacing(tmp_path / "no/file"):
        pass
