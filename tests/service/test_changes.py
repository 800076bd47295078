"""Changes take effect before they are acknowledged."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import surepick
from surepick.data.synthetic import synthetic_ratings
from tests.service.forked import Forked
from tests.service.running import segment, until


def test_a_rating_changes_the_next_list(service):
    before = service.listed("ann")
    assert service.listed("ann") == before
    service.rate("ann", {before[0]["item"]: 5, before[1]["item"]: None})
    after = service.listed("ann")
    assert (before[0]["basis"], after[0]["basis"]) == ("new user", "personal")
    assert not {str(row["item"]) for row in after} & set(service.ratings("ann"))
    assert list(service.ratings("ann").values()) == [5, None]


def test_a_repeated_batch_changes_nothing(service):
    batch = [
        {"user": "bob", "item": 1, "rating": 2},
        {"user": "bob", "item": 1, "rating": 5},
        {"user": "bob", "item": 2, "rating": 3, "timestamp": 1.7e9, "shown": True},
        {"user": "bob", "item": 3},
    ]
    seen = []
    for _ in range(2):
        service.call("POST", "/ratings", batch)
        seen.append((service.listed("bob"), service.metric("shown_ratings")))
        assert service.ratings("bob") == {"1": 5, "2": 3, "3": None}
    assert seen[0] == seen[1]


def test_the_latest_rating_stands(service):
    service.rate("cat", {1: 5}, timestamp="2024-01-02T00:00:00Z")
    service.rate("cat", {1: 1}, timestamp=1_700_000_000_000)
    service.rate("cat", {1: None})
    (row,) = service.get("/users/cat/ratings")["items"]
    assert (row["rating"], row["timestamp"]) == (5, 1_704_153_600)
    service.rate("cat", {1: 2}, timestamp="2090-01-01T00:00:00Z")
    service.rate("cat", {1: 3})
    assert service.ratings("cat") == {"1": 3}


def test_a_batch_is_all_or_nothing_and_spoils_no_other(service):
    def post(number):
        return service.rate(
            f"mix{number}", {1: 4, 2: 9 if number % 2 else 2}, 200 + number % 2 * 222
        )

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(post, range(16)))
    assert "body[1].rating: 9 is outside" in answers[1]["detail"]
    for number in range(16):
        assert service.ratings(f"mix{number}") == ({} if number % 2 else {"1": 4, "2": 2})


@pytest.mark.parametrize(
    "name", ["a/ratings", "50%2F?#", "é 日本", "007", "NA", "'; DROP--", 2**63]
)
def test_odd_ids_stay_as_they_are(service, name):
    service.rate(name, {name: 4})
    assert service.ratings(name) == {str(name): 4}
    assert service.get(f"/users/{segment(name)}/explanations/{segment(name)}")["items"]
    service.erase(name)
    assert service.ratings(name) == {}


def test_ids_too_long_for_javascript_come_as_text(untouched):
    assert untouched.listed(2**53 + 1)[0]["user"] == "9007199254740993"


def test_the_catalogue(service):
    def put(**item):
        service.call("PUT", "/items", [{"item": "sku/1", **item}])
        return service.get("/items", q="Zebra")["items"][0]

    assert put(title="Zebra Crossing", tags=["stripes", "kind 1"])["item"] == "sku/1"
    assert [row["title"] for row in service.listed(5, tag="stripes")] == ["Zebra Crossing"]
    assert sorted(put(available=False)["tags"]) == ["kind 1", "stripes"]
    assert service.listed(5, tag="stripes") == []
    assert put(available=True, tags=["Smith, Jones"])["tags"] == ["Smith, Jones"]
    row = put(tags=[])
    assert row["tags"] == []
    service.call("PUT", "/items", {"items": [row | {"tags": ["wrapped"]}]})
    assert put()["tags"] == ["wrapped"]


def test_shown_ratings_recalibrate_and_show_in_the_metrics(model):
    with Forked(model) as service:
        rows = [row for user in range(1, 41) for row in service.listed(user, n=3)]
        before = service.listed("newcomer")[0]["p_like"]
        batch = [
            {"user": row["user"], "item": row["item"], "rating": 1 if at % 4 else 5, "shown": True}
            for at, row in enumerate(rows)
        ]
        for row in batch[:20]:
            row["risk"] = 0.1
        service.call("POST", "/ratings", batch)
        promises = [0.1] * 20 + [1 - row["p_like"] for row in rows[20:]]
        assert service.metric("promised_risk") == pytest.approx(sum(promises) / 120, abs=0.005)
        assert service.metric("realised_risk") == 0.75
        assert service.get("/info")["feedback"] == service.metric("shown_ratings") == 120
        assert service.listed("newcomer")[0]["p_like"] < before - 0.1


def test_enough_changes_bring_a_refit_that_drops_no_request(model):
    with Forked(model) as service, ThreadPoolExecutor(1) as pool:
        rows = [
            {"user": f"u{at // 20}", "item": at % 97 + 1, "rating": at % 5 + 1}
            for at in range(1000)
        ]
        service.call("POST", "/ratings", rows[:-1])
        assert service.get("/health")["position"] == 999
        service.call("POST", "/ratings", rows[-1:])
        done = pool.submit(until, service.has_refitted)
        during = []
        while not done.done():
            assert len(service.listed(1)) == 10
            time.sleep(0.02)
            if len(during) < 40:
                during.append(f"during{len(during)}")
                service.rate(during[-1], {1: 4})
        done.result()
        assert all(service.ratings(user) == {"1": 4} for user in during)
        assert len(surepick.load(model).history("u0")) == 20
        assert service.metric("fitted_position") > 1000
        before = service.listed("u1")
    with Forked(model) as service:
        assert service.listed("u1") == before
        assert "Refitting" not in service.log


def test_a_model_of_views_alone(tmp_path):
    views = synthetic_ratings(2000, 100, 60).to_polars().select("user", "item")
    surepick.fit(views).save(tmp_path / "views.surepick")
    with Forked(tmp_path / "views.surepick") as service:
        service.rate("dee", {1: None}, shown=True)
        assert "leave the rating out" in service.rate("dee", {2: 5}, 422)["detail"]
        assert service.ratings("dee") == {"1": None}
        body = {"history": [{"item": 1}], "explain": True}
        rows = service.call("POST", "/recommendations", body)["items"]
        assert [row["p_like"] for row in rows] == [None] * 10
