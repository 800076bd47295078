"""Never make the stored database again: it stands for the ones that users hold."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import surepick
from surepick.service.database import Database
from surepick.service.log import SCHEMA_VERSION, Log
from tests.service.forked import Forked
from tests.service.running import run_sql, until

STORED = Path(__file__).parents[1] / "stored"


def restored(folder, version):
    model = shutil.copyfile(STORED / "format-1.surepick", folder / "stored.surepick")
    with closing(sqlite3.connect(f"{model}.db")) as connection:
        connection.executescript((STORED / f"schema-{version}.sql").read_text("utf-8"))
    return model


def test_a_service_opens_a_database_of_schema_1_whole(tmp_path):
    model = restored(tmp_path, 1)
    rated_by_2 = set(map(str, surepick.load(model).history(2)["item"]))
    with Forked(model) as service:
        rows = service.get("/users/bea/ratings")["items"]
        assert {row["item"]: (row["rating"], row["timestamp"]) for row in rows} == {
            "1": (5, 1_700_000_000),
            "2": (None, None),
            "sku/1": (2, 1_798_000_000),
        }
        assert service.get("/items", q="Zebra")["items"] == [
            {"item": "sku/1", "title": "Zebra Crossing", "tags": ["stripes"], "available": False}
        ]
        assert service.ratings(1) == {"4": 3}
        assert set(service.ratings(2)) ^ rated_by_2 == {"1"}
        names = "promised_risk", "realised_risk", "skipped_rows", "log_position"
        assert [service.metric(name) for name in names] == [0.25, 1, 0, 9]
        until(lambda: service.metric("refitting") or service.has_refitted())
        assert service.rate("bea", {3: 4})["position"] == 10


@pytest.mark.parametrize(("token", "replayed"), [("a4acf25e16bee3f0", False), ("another", True)])
def test_a_bookmark_of_schema_1_keeps_its_place(tmp_path, token, replayed):
    model = restored(tmp_path, 1)
    recommender = surepick.load(model)
    recommender.bookmark = f'[9, "{token}", 9]'
    recommender.save(model)
    with Forked(model) as service:
        assert bool(service.ratings("bea")) == replayed


def test_the_tables_change_only_with_the_schema_version(tmp_path):
    def tables(model):
        rows = run_sql(model, "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        return sorted("".join(sql.split()) for (sql,) in rows)

    with closing(Database(f"{tmp_path / 'new'}.db")) as database:
        Log(database)
    assert tables(tmp_path / "new") == tables(restored(tmp_path, SCHEMA_VERSION))
