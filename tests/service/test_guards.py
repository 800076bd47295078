"""Safe by default, and clear about bad input."""

import socket
import subprocess
import sys

import httpx
import pytest

from surepick import SurepickError
from surepick.service.server import serve
from tests.service.forked import Forked
from tests.service.running import KEY

RATING = [{"user": "guarded", "item": 1, "rating": 5}]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "localhost.example"])
def test_another_host_needs_a_key(tmp_path, host):
    # With no model file, nothing could listen even if the check were missing.
    with pytest.raises(SurepickError, match="SUREPICK_API_KEY"):
        serve(tmp_path / "none.surepick", host, 0, None, "")


def test_a_port_in_use_is_named(model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SurepickError, match=f"port {port}.*--port"):
            serve(model, port=port)


@pytest.mark.parametrize(
    "database", ["mysql://me:hunter2@/x", "sqlite://", ":memory:", "://hunter2"]
)
def test_an_unusable_database_is_refused_without_its_password(model, database):
    with pytest.raises(SurepickError, match="--database") as caught:
        serve(model, port=0, database=database)
    assert "hunter2" not in str(caught.value)


def test_a_file_that_is_no_database_is_left_alone(model):
    before = model.read_bytes()
    with pytest.raises(SurepickError, match="not a database"):
        serve(model, port=0, database=str(model))
    assert model.read_bytes() == before


def test_the_key_guards_every_route_with_data(untouched):
    untouched.listed(1)  # Now it is in the cache.
    with httpx.Client(base_url=untouched.url, trust_env=False) as stranger:
        for path, methods in stranger.get("/openapi.json").json()["paths"].items():
            for method in methods:
                url = path.format(user=1, item=1)
                for headers in ({}, {"Authorization": f"Bearer {KEY}x"}):
                    status = stranger.request(method, url, headers=headers).status_code
                    assert status == (200 if path.startswith("/health") else 401), path
        assert stranger.get("/info", headers={"X-API-Key": KEY}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ],
)
def test_another_site_cannot_write(service, headers):
    assert service.http.post("/ratings", json=RATING, headers=headers).status_code == 403
    assert service.http.delete("/users/20", headers=headers).status_code == 403
    assert service.ratings("guarded") == {} != service.ratings(20)


def test_only_a_key_opens_other_names(service, untouched):
    def status(running, host):
        return running.http.get("/users/1/ratings", headers={"Host": host}).status_code

    hosts = ["localhost:1", "[::1]:1", "127.0.0.1.rebound.example", "["]
    assert [status(service, host) for host in hosts] == [200, 200, 403, 403]
    assert status(untouched, "shop.example") == 200


@pytest.mark.parametrize("stated", [True, False])
def test_a_large_body_is_refused(service, stated):
    body = b" " * (4 << 20) + b"[]"
    response = service.http.post("/ratings", content=body if stated else iter([body]))
    assert (response.status_code, "4 MiB" in response.json()["detail"]) == (413, True)


@pytest.mark.parametrize(
    ("asked", "body", "status", "told"),
    [
        ("GET /users/1/recommendations?n=1001", None, 422, "query.n"),
        ("GET /users/1/recommendations?risk=nan", None, 422, "query.risk"),
        ("GET /users/1/recommendations?rsik=0.1", None, 422, "rsik"),
        ("GET /users/1/recommendations?tag=tast+1", None, 422, "Did you mean 'taste 1'"),
        ("GET /users/%00/ratings", None, 422, "control characters"),
        ("GET /nowhere", None, 404, "Not Found"),
        ("DELETE /users/1/ratings", None, 405, "Not Allowed"),
        ("POST /ratings", "[{", 422, "JSON"),
        ("POST /ratings", '[{"user": 1, "item": 1, "ratng": 5}]', 422, "body[0].ratng"),
        ("POST /ratings", '[{"user": 1, "item": 1, "rating": NaN}]', 422, "finite"),
        ("POST /ratings", '[{"user": 1, "item": 1, "rating": true}]', 422, "number"),
        ("POST /ratings", '[{"user": " ", "item": 1}]', 422, "body[0].user"),
        ("POST /ratings", '[{"user": "\\ud800", "item": 1}]', 422, "body[0].user"),
        ("POST /ratings", '[{"user": 1e17, "item": 1}]', 422, "body[0].user"),
        ("POST /ratings", '[{"user": 1, "item": 1, "timestamp": "soon"}]', 422, "timestamp"),
        ("POST /ratings", '[{"user": 1, "item": 1, "timestamp": "9999-12-31"}]', 422, "3000"),
        ("POST /ratings?shown=true", "[]", 422, "query.shown"),
        ("DELETE /users/1?item=2", None, 422, "query.item"),
        ("POST /recommendations?rsik=0.1", '{"history": {}}', 422, "query.rsik"),
        ("POST /predictions", '[{"item": 1}]', 422, "a user in every pair"),
        ("POST /recommendations", '{"history": {"1": 7}}', 422, "outside"),
        ("POST /recommendations", '{"history": {"1": "x"}}', 422, "number"),
        ("POST /histories", "PAR1", 422, "not text"),
    ],
)
def test_bad_input_gets_a_json_error(untouched, asked, body, status, told):
    headers = {"Content-Type": "application/json"}
    response = untouched.http.request(*asked.split(), content=body, headers=headers)
    assert response.status_code == status
    assert told in response.json()["detail"]
    assert response.json()["request_id"] == response.headers["X-Request-Id"]


def test_a_form_is_not_taken_for_json(service):
    response = service.http.post("/ratings", content="[]", headers={"Content-Type": "text/plain"})
    assert "application/json" in response.json()["detail"]


def test_a_body_with_no_type_is_json(service):
    body = '[{"user": "untyped", "item": 1, "rating": 2}]'
    foreign = {"Origin": "https://other.example"}
    assert service.http.post("/ratings", content=body, headers=foreign).status_code == 403
    assert service.http.post("/ratings", content=body).status_code == 200
    assert service.ratings("untyped") == {"1": 2}


@pytest.mark.parametrize("history", [{"1": "x"}, [{"item": 1, "ratng": 5}]])
def test_a_faulty_history_is_not_told_to_change_its_shape(untouched, history):
    answer = untouched.call("POST", "/recommendations", {"history": history}, 422)
    assert answer["detail"].count("body.history") == 1


def test_text_is_never_opened_as_a_path(untouched, tmp_path):
    path = tmp_path / "history.csv"
    path.write_text("item,rating\n1,5\n")
    for body in ({"history": str(path)}, {"history": {}, "only": str(path)}):
        untouched.call("POST", "/recommendations", body, 422)
    assert (
        untouched.call("POST", "/recommendations", {"history": {}, "only": [str(path)]})["items"]
        == []
    )


def test_request_ids(untouched):
    def answered(given):
        return untouched.http.get("/health", headers={"X-Request-Id": given}).headers[
            "X-Request-Id"
        ]

    assert answered("mine-1") == "mine-1"
    assert len({answered("<b>"), answered("<b>"), "<b>"}) == 3


def test_the_log_holds_no_key_id_or_rating(untouched):
    untouched.get("/users/private-person/explanations/1")
    untouched.call("POST", "/recommendations", {"history": {"private title": 5}})
    untouched.rate("private-person", {1: 77}, 422)
    assert [line.split()[3] for line in untouched.log.splitlines()] == ["Loading", "Ready"]
    assert KEY not in untouched.log


def test_schemathesis_finds_no_server_error(model, tmp_path):
    with Forked(model) as service:
        done = subprocess.run(
            [
                *(sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
                *("--checks=not_a_server_error,response_schema_conformance", "--seed=0"),
                *("--phases=coverage,fuzzing", "--max-examples=25", "--exclude-path=/refits"),
                *("--suppress-health-check=all", "--generation-database=none"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr + service.log
        assert service.get("/health")["position"] > 20
        assert "ERROR" not in service.log
