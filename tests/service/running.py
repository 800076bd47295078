"""The real command in a process of its own, on a free port of loopback."""

import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from urllib.parse import quote

import httpx
from prometheus_client.parser import text_string_to_metric_families

KEY = "k3y-for-the-tests"


def until(condition, seconds=120):
    """The first true value. The limit is generous, as a first run compiles kernels."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def run_sql(model, statement):
    with closing(sqlite3.connect(f"{model}.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def files_holding(text, folder):
    return [
        path.name
        for path in folder.rglob("*")
        if path.is_file() and text.encode() in path.read_bytes()
    ]


def segment(name):
    return quote(str(name), safe="")


class Service:
    def __init__(self, model, database=None, key=None, wait=True):
        self.model = model
        arguments = ["serve", str(model), "--port", "0"]
        arguments += ["--database", str(database)] if database else []
        self._log = model.with_name(f"log-{time.monotonic_ns()}.txt")
        environment = os.environ | {"SUREPICK_API_KEY": key or ""}
        self._log.touch()
        self.process = self.start(arguments, environment, self._log)
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(headers=headers, timeout=60, trust_env=False, verify=False)
        try:
            if wait:
                self.wait()
        except BaseException:
            self.kill()
            raise

    @staticmethod
    def start(arguments, environment, log):
        with log.open("w") as output:
            command = [sys.executable, "-m", "surepick", *arguments]
            return subprocess.Popen(command, stdout=output, stderr=output, env=environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def wait(self):
        def address():
            assert self.process.poll() is None, self.log
            return re.search(r"Ready at (\S+)\n", self.log)

        self.url = self.http.base_url = until(address)[1]
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._log.read_text()

    def call(self, method, path, body=None, status=200, **params):
        response = self.http.request(method, path, json=body, params=params or None)
        assert response.status_code == status, response.text + self.log
        return response.json()

    def get(self, path, status=200, **params):
        return self.call("GET", path, status=status, **params)

    def rate(self, user, ratings, status=200, **more):
        rows = [{"user": user, "item": item, "rating": ratings[item], **more} for item in ratings]
        return self.call("POST", "/ratings", rows, status)

    def erase(self, user, status=200):
        return self.call("DELETE", f"/users/{segment(user)}", status=status)

    def ratings(self, user):
        rows = self.get(f"/users/{segment(user)}/ratings")["items"]
        return {str(row["item"]): row["rating"] for row in rows}

    def listed(self, user, **params):
        return self.get(f"/users/{segment(user)}/recommendations", **params)["items"]

    def metric(self, name, **labels):
        for family in text_string_to_metric_families(self.http.get("/metrics").text):
            for sample in family.samples:
                if (sample.name, sample.labels) == (f"surepick_{name}", labels):
                    return sample.value
        raise LookupError(name)

    def has_refitted(self):
        assert not self.metric("refits_total", outcome="failed"), self.log
        return self.metric("refits_total", outcome="done") > 0
