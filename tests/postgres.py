"""A throwaway PostgreSQL server on loopback, with its files in a temporary folder."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, programs, folder):
        self._programs, self._folder, self._port = programs, folder, free_port()
        self._data, password = folder / "data", secrets.token_hex(8)
        self.url = f"postgresql+psycopg://surepick:{password}@127.0.0.1:{self._port}/postgres"
        (folder / "password").write_text(password)
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:
            for path in (folder, folder / "password"):
                shutil.chown(path, self._user)
        login = "--username=surepick", "--auth=scram-sha-256", "--pwfile=password"
        self._run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c shared_buffers=16MB"
        self._run("pg_ctl", "start", "--wait", "--log=log", "-o", options)

    def stop(self):
        if (self._data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._data, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, timeout=120)


@contextmanager
def running_postgres():
    """Skips the test where PostgreSQL is not installed."""
    # Debian keeps the server's programs off the PATH.
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if found is None:
        pytest.skip("PostgreSQL is not installed (on Debian: apt-get install postgresql)")
    with tempfile.TemporaryDirectory(prefix="surepick-postgres-") as folder:
        server = Postgres(Path(found).resolve().parent, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()
