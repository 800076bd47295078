"""Lists over HTTP under load from wrk on loopback, beside an empty FastAPI route.

python -m benchmarks.service [SECONDS [MODEL]], where MODEL is a saved fit of ml-1m.
"""

import json
import multiprocessing
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Response

import surepick
from benchmarks import sets
from benchmarks.timing import markdown
from tests.service.running import Service, until

CONNECTIONS = 8
USERS = 6040
LONGEST_REFIT = 120
_REPORT = """
done = function(summary, latency)
  local e = summary.errors
  print(string.format("[%f, %f, %f, %d]", 1e6 * summary.requests / summary.duration,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""
# Every round of the users gets a query that differs, if only in empty fields, to miss the cache.
_LISTS = """
local sent = 0
request = function()
  local user, round = sent %% %d + 1, math.floor(sent / %d)
  sent = sent + 1
  return wrk.format("GET", "/users/" .. user .. "/recommendations?n=10" .. string.rep("&", %s))
end
"""
_WRITES = f"""
request = function()
  local body = string.format('[{{"user": %d, "item": %d, "rating": %d}}]',
    math.random({USERS}), math.random(3000), math.random(5))
  return wrk.format("POST", "/ratings", {{["Content-Type"] = "application/json"}}, body)
end
"""
_PAUSED_WRITES = _WRITES + "delay = function() return 20 end"


def repeated_lists(users):
    return _LISTS % (users, users, "0")


def new_lists(first_round):
    return _LISTS % (USERS, USERS, f"{first_round} + round")


class Load:
    def __init__(self, folder, url, script, seconds, connections=CONNECTIONS):
        path = folder / f"{time.monotonic_ns()}.lua"
        path.write_text(script + _REPORT)
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", path, url]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    def row(self, name):
        figures = json.loads(self.process.communicate()[0].splitlines()[-1])
        names = "per second", "p50 ms", "p99 ms", "errors"
        return {"requests": name, **dict(zip(names, figures, strict=True))}


def _serve_nothing(listener, body):
    app, parsed = FastAPI(), json.loads(body)

    @app.get("/users/{user}/recommendations")
    async def from_a_dictionary(user: str, n: int = 10):
        return parsed

    @app.get("/bytes")
    async def from_bytes():
        return Response(body, media_type="application/json")

    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


def empty_rows(folder, service, seconds):
    body = service.http.get("/users/1/recommendations").content
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = multiprocessing.get_context("spawn").Process(
            target=_serve_nothing, args=(listener, body)
        )
        server.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            assert service.http.get(f"{url}/bytes").content == body
            return [
                Load(folder, url, repeated_lists(1000), seconds).row("empty route, from a dict"),
                Load(folder, f"{url}/bytes", "", seconds).row("empty route, from ready bytes"),
            ]
        finally:
            server.kill()


def service_rows(folder, service, seconds):
    def load(script, seconds=seconds, **options):
        return Load(folder, str(service.url), script, seconds, **options)

    yield load(new_lists(1)).row("lists, none cached")
    for user in range(1, 1001):
        service.listed(user, n=10)
    yield load(repeated_lists(1000)).row("lists, all cached")

    writes = load(_PAUSED_WRITES, connections=1)
    yield load(new_lists(20)).row("lists, none cached, during writes")
    yield writes.row("those writes: one client, 20 ms apart")
    yield load(_WRITES).row("writes of one rating, alone")

    service.call("POST", "/refits", status=202)
    start, lists = time.perf_counter(), load(new_lists(40), LONGEST_REFIT)
    until(lambda: time.sleep(0.2) or service.has_refitted(), LONGEST_REFIT)
    lists.process.send_signal(signal.SIGINT)
    yield lists.row(f"lists, none cached, through a refit of {time.perf_counter() - start:.0f} s")


def main(seconds=5, fitted=None):
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs wrk (on Debian: apt-get install wrk).")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = folder / "ml-1m.surepick"
        if fitted:
            shutil.copyfile(fitted, model)
        else:
            surepick.fit(sets.whole("ml-1m")).save(model)
        with Service(model) as service:
            rows = [*empty_rows(folder, service, seconds), *service_rows(folder, service, seconds)]
    for row in rows:
        is_list = row["requests"].startswith("lists")
        for name, empty in zip(("dict", "bytes"), rows[:2], strict=True):
            row[f"× empty ({name})"] = row["per second"] / empty["per second"] if is_list else None
    print(f"Ten items a list on ml-1m, over {CONNECTIONS} connections, with SQLite.\n")
    print(markdown([row | {"per second": round(row["per second"])} for row in rows], 2))


if __name__ == "__main__":
    main(*sys.argv[1:])
