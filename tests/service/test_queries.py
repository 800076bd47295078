"""The service says what the library says."""

import asyncio
import subprocess
import sys

import httpx
import pytest

import surepick
from surepick.service.app import create_app
from surepick.service.database import Database
from surepick.service.live import Live
from surepick.service.log import Log
from surepick.service.model_file import ModelFile
from surepick.service.upkeep import Upkeep
from tests.service.running import segment


@pytest.fixture(scope="module")
def rec(fitted):
    return surepick.load(fitted)


@pytest.mark.parametrize("user", [7, "a stranger"])
@pytest.mark.parametrize(
    "options", [{}, {"n": 3, "rank_by": "predicted"}, {"risk": 0.3, "fill": True, "coverage": 0.8}]
)
def test_lists(untouched, rec, user, options):
    expected = rec.recommend(user, **options).to_dicts()
    assert expected
    assert untouched.listed(user, **options) == untouched.listed(user, **options) == expected


def test_tags_narrow_a_list(untouched, rec):
    tags = ["kind 1", "taste 0"]
    assert untouched.listed(7, tag=tags) == rec.recommend(7, tags=tags).to_dicts() != []


def test_only_a_short_list_has_a_reason(untouched):
    assert "reason" not in untouched.get("/users/7/recommendations")
    answer = untouched.get("/users/7/recommendations", risk=0.0001)
    assert answer["items"] == []
    assert "risk" in answer["reason"]


def test_a_history_by_id_or_title(untouched, rec):
    expected = rec.recommend(history={1: 5, 2: 1, 3: None}, exclude=[4]).to_dicts()
    mapping = {"1": 5, "Item 2": 1, "3": None, "No Such Film": 4}
    for history in (mapping, [{"item": item, "rating": mapping[item]} for item in mapping]):
        answer = untouched.call("POST", "/recommendations", {"history": history, "exclude": [4]})
        assert answer == {"items": expected, "unmatched": ["No Such Film"]}


def test_options_may_stand_in_the_query_of_a_post(untouched, rec):
    def post(path, body, **query):
        return untouched.call("POST", path, body, **query)["items"]

    body = {"history": {"1": 5}}
    expected = rec.recommend(history={1: 5}, n=3, tags="kind 1").to_dicts()
    assert post("/recommendations", body, n=3, tag="kind 1") == expected
    assert post("/recommendations", body | {"n": 3}, n=5, tag="kind 1") == expected
    assert post("/recommendations", body, risk=0.0001) == []
    pairs = [{"user": 9, "item": 2}]
    assert post("/predictions", pairs, coverage=0.3) == rec.predict(pairs, 0.3).to_dicts()


def test_held_ratings_can_be_sent_back_as_a_history(untouched, rec):
    rows = untouched.get("/users/7/ratings")["items"]
    expected = rec.recommend(history=rec.history(7).drop("title")).to_dicts()
    for body in (rows, {"history": rows}):
        assert untouched.call("POST", "/recommendations", body)["items"] == expected


def test_each_row_has_its_own_explanation(untouched):
    body = {"history": {"1": 5, "2": 1}, "explain": True, "n": 52}
    rows = untouched.call("POST", "/recommendations", body)["items"]
    for row in rows[:50]:
        assert sum(part["effect"] for part in row["because"]) == pytest.approx(
            row["predicted"], 1e-4
        )
    assert [row["because"] for row in rows[50:]] == [None, None]


def test_predictions(untouched, rec):
    pairs = [{"user": 9, "item": 2}, {"user": 1, "item": 999}, {"user": 999, "item": 2}]
    assert untouched.call("POST", "/predictions", pairs)["items"] == rec.predict(pairs).to_dicts()
    body = {"pairs": [{"item": 2}], "history": {"1": 5}, "coverage": 0.5}
    expected = rec.predict([2], 0.5, history={1: 5}).to_dicts()
    assert untouched.call("POST", "/predictions", body)["items"] == expected
    assert untouched.call("POST", "/predictions", []) == {"items": []}


def test_lookups(untouched, rec):
    for path, table in {
        "/users/7/ratings": rec.history(7),
        "/users/7/explanations/12": rec.explain(7, 12),
        f"/items/{segment('Item 12')}/similar?n=4": rec.similar(12, 4),
        "/items?q=item+12": rec.search("item 12"),
    }.items():
        assert untouched.get(path)["items"] == table.to_dicts() != []
    assert "no item" in untouched.get("/items/zzz/similar", 404)["detail"]


def test_reading_writes_nothing(untouched):
    def files():
        return {path: path.stat().st_mtime_ns for path in untouched.model.parent.iterdir()}

    before = files()
    untouched.listed(11)
    untouched.call("POST", "/recommendations", {"history": {"1": 5}})
    assert files() == before
    assert untouched.get("/health") == {"status": "ok", "database": "up", "position": 0}


def test_metrics_count_by_route(untouched):
    labels = {"route": "GET /users/{user}/recommendations", "status": "200"}
    untouched.listed(12)
    before = untouched.metric("request_seconds_count", **labels)
    cached = untouched.metric("cached_lists_total")
    untouched.listed(12), untouched.listed("first time")
    assert untouched.metric("request_seconds_count", **labels) == before + 2
    assert untouched.metric("cached_lists_total") == cached + 1


def test_without_the_extra_the_message_names_it():
    code = "import sys; sys.modules['fastapi'] = None; from surepick.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "serve", "m"], capture_output=True, text=True
    )
    assert "pip install '.[serve]'" in done.stderr


def test_while_starting_it_is_alive_but_not_ready(model):
    file = ModelFile(model)
    live = Live(file.load(), Log(Database(f"{model}.db")))
    transport = httpx.ASGITransport(create_app(live, Upkeep(live, file), None))

    async def statuses():
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            paths = "/health/live", "/health", "/users/1/recommendations"
            return [(await client.get(path)).status_code for path in paths]

    assert asyncio.run(statuses()) == [200, 503, 503]
    live.ready.set()
    assert asyncio.run(statuses()) == [200, 200, 200]
