"""Two services on one real PostgreSQL."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import surepick
from surepick.cli import run
from tests.postgres import running_postgres
from tests.service.forked import Forked
from tests.service.running import files_holding, until


@pytest.fixture(scope="module")
def postgres():
    """A server of their own, since a test stops it."""
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="module")
def replicas(postgres, fitted, tmp_path_factory):
    """Started at once on an empty database."""
    models = [shutil.copyfile(fitted, tmp_path_factory.mktemp("replica") / "m") for _ in range(2)]
    url = postgres.url.replace("+psycopg", "")
    with Forked(models[0], url, wait=False) as one, Forked(models[1], url, wait=False) as other:
        yield one.wait(), other.wait()


def run_sql(postgres, statement):
    with sa.create_engine(postgres.url, poolclass=sa.NullPool).begin() as connection:
        result = connection.exec_driver_sql(statement)
        return result.scalar() if result.returns_rows else None


def assert_alike(replicas, users):
    until(lambda: len({replica.get("/health")["position"] for replica in replicas}) == 1)
    one, other = replicas
    for user in users:
        assert one.ratings(user) == other.ratings(user) != {}
        assert one.listed(user) == other.listed(user)


def test_conflicting_writes_converge_also_through_a_refit(replicas):
    def write(number):
        replicas[number % 2].rate(f"both{number % 3}", {number % 4 + 1: number % 5 + 1})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(60)))
    assert_alike(replicas, ["both0", "both1", "both2", 1])
    before = replicas[1].listed(1)
    replicas[0].call("POST", "/refits", status=202)
    for replica in replicas:
        until(replica.has_refitted)
    assert_alike(replicas, ["both0", 1])
    assert replicas[1].listed(1) != before


def test_a_commit_that_starts_first_and_is_slow_is_not_missed(postgres, replicas):
    run_sql(
        postgres,
        """CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_sleep(1.5); RETURN NULL; END';
           CREATE CONSTRAINT TRIGGER dawdle AFTER INSERT ON surepick_ratings INITIALLY DEFERRED
           FOR EACH ROW WHEN (NEW.user = 'slow') EXECUTE FUNCTION dawdle()""",
    )
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(replicas[0].rate, "slow", {1: 5})
        until(lambda: run_sql(postgres, sleeping) or slow.done())
        quick = replicas[1].rate("quick", {1: 1})
        assert replicas[1].ratings("slow") == {"1": 5}
        assert quick["position"] == slow.result()["position"] + 1
    assert_alike(replicas, ["slow", "quick"])


def test_a_write_can_be_read_at_once_from_the_other(replicas):
    for rating in (1, 2, 3):
        headers = {"X-Surepick-After": str(replicas[0].rate("hop", {1: rating})["position"])}
        answer = replicas[1].http.get("/users/hop/ratings", headers=headers).json()
        assert answer["items"][0]["rating"] == rating


def test_an_erasure_reaches_both_and_their_files(postgres, replicas):
    replicas[0].rate(9, {1: 5}, shown=True)
    replicas[1].erase(9)
    assert run_sql(postgres, "SELECT count(*) FROM surepick_ratings r WHERE r.user = '9'") == 0
    for replica in replicas:
        until(lambda replica=replica: surepick.load(replica.model).history(9).is_empty())
        assert replica.ratings(9) == {}
        assert replica.metric("shown_ratings") == 0


def test_the_command_erases_from_both_once_it_is_given_the_database(postgres, replicas, capsys):
    replicas[1].rate("leaving", {1: 5})
    words = ["forget", str(replicas[0].model), "leaving"]
    assert run(words) == 2
    assert "with --database" in capsys.readouterr().err
    assert not files_holding(sa.make_url(postgres.url).password, replicas[0].model.parent)
    assert run([*words, "--database", postgres.url]) == 0
    assert (
        run_sql(postgres, "SELECT count(*) FROM surepick_ratings r WHERE r.user = 'leaving'") == 0
    )
    until(lambda: not any(replica.ratings("leaving") for replica in replicas))


def test_while_the_database_is_down_lists_are_served_and_changes_refused(postgres, replicas):
    one, other = replicas
    postgres.stop()
    try:
        assert "cannot be used" in one.rate("refused", {1: 5}, 503)["detail"]  # Not a timeout.
        one.erase(2, 503)
        assert one.ratings("refused") == {}
        assert one.listed(2)[0]["basis"] == "personal"
        until(lambda: other.get("/health")["status"] == "degraded")
        assert other.metric("database_up") == 0
    finally:
        postgres.start()
    one.rate("accepted", {1: 5})
    assert_alike(replicas, ["accepted"])
    assert other.get("/health")["status"] == "ok"
    assert sa.make_url(postgres.url).password not in one.log
