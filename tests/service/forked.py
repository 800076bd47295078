"""The same command, forked from a process that has done the imports, which are most of a start."""

import multiprocessing
import os
import sys

from tests.service.running import Service


def _command(arguments, environment, log):
    from surepick.cli import main

    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.environ.update(environment)
    sys.argv = ["surepick", *arguments]
    main()


class _Child:
    """As much of `subprocess.Popen` as `Service` uses."""

    def __init__(self, *arguments):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "tests.service.preloaded"])
        self._process = context.Process(target=_command, args=arguments, daemon=True)
        self._process.start()
        self.pid, self.kill, self.wait = self._process.pid, self._process.kill, self._process.join

    def poll(self):
        return self._process.exitcode


class Forked(Service):
    if "forkserver" in multiprocessing.get_all_start_methods():
        start = _Child
