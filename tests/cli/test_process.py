"""What only a process of its own can show."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import surepick

COMMAND = [sys.executable, "-m", "surepick"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")

EVERY_HELP = """
import sys
from surepick.cli import run
from surepick.cli.app import app

names = [command.callback.__name__ for command in app.registered_commands]
for words in [], ["--help"], ["--version"], *([name, "--help"] for name in names):
    assert run(words) == 0
assert not {"numba", "polars", "numpy"} & set(sys.modules)
"""

ONE_LIST = """
import sys
from surepick.cli import run

assert run("recommend m --user 1".split()) == 0
assert "scipy.linalg" not in sys.modules

import numba, numpy
from surepick.kernels import KERNELS

# A kernel of the command's own would be compiled even after Python had warmed all the others.
assert not [each for each in KERNELS if each.__module__.startswith("surepick.cli")]
assert numba.njit(lambda ones: ones @ ones)(numpy.ones(3)) == 3
"""

EVERY_VERB = """
import json, pickle
import surepick.kernels
from surepick.cli import run

surepick.kernels.CHECKING = True

# One of each family, since its members share their kernels.
for model in "blend", "ewvmbr", "hcf-crs", "bias", "slope-one", "knn-pearson":
    for line in (
        f"fit ratings.csv --items movies.csv --model {model} -o new",
        "recommend new --user 1 nobody --risk 0.3 --fill",
        "recommend new --all --rank-by predicted --tag Drama -o out.csv",
        "recommend new --history mine.csv",
        "predict new pairs.csv",
        "distribution new pairs.csv",
        "similar new 1",
        "calibrate new fresh.csv",
        "update new fresh.csv --seen pairs.csv",
        "forget new 1",
    ):
        assert run(line.split()) == 0, line
    for line in "explain new 2 2", f"evaluate ratings.csv --split loo --model {model}":
        run(line.split())  # Some models refuse these.
assert run("evaluate ratings.csv --model bias".split()) == 0
assert run("fit ratings.csv --no-refit -o new".split()) == 0
views = surepick.read_ratings("ratings.csv", columns={"rating": "none"})
for rec in pickle.loads(pickle.dumps(surepick.load("new"))), surepick.fit(views):
    rec.recommend([1, 2], only={1: [3, 4]}, exclude={1: [3]})
    rec.recommend(history=[1, 2])

from surepick.kernels import KERNELS
named = {f"{each.__module__}.{each.__name__}": each for each in KERNELS}
facts = {name: (len(each.signatures), len(each.stats.cache_misses)) for name, each in named.items()}
open("kernels.json", "w").write(json.dumps(facts))
"""


def python(*words):
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_help_loads_neither_numba_nor_polars():
    shown = python("-c", EVERY_HELP).stdout
    assert f"surepick {surepick.__version__}" in shown and "--risk" in shown


def test_a_second_process_compiles_nothing_and_kernels_have_one_signature(folder):
    (folder / "fresh.csv").write_text("user,item,rating\nann,1,5\nann,201,2\n")

    def kernels():
        done = python("-c", EVERY_VERB)
        return json.loads((folder / "kernels.json").read_text()), done.stderr

    facts, said = kernels()
    if any(compiled for _, compiled in facts.values()):  # Then that was the first process.
        assert "Compiling" in said
        facts, said = kernels()
    assert sum(signatures for signatures, _ in facts.values()) > 20
    assert [name for name, (_, compiled) in facts.items() if compiled] == []
    assert [name for name, (signatures, _) in facts.items() if signatures > 1] == []
    assert "Compiling" not in said


def test_a_list_does_without_scipys_blas_and_leaves_it_for_others(folder):
    python("-c", ONE_LIST)


def test_a_narrow_encoding_loses_no_title(command, folder):
    (folder / "items.csv").write_text("item,title\n1,Amélie\n", "utf-8")
    command("update m --items items.csv")
    for format, shown in ("table", rb"Am\xe9lie"), ("csv", "Amélie".encode()):
        words = [*COMMAND, "search", "m", "1", "--format", format]
        environment = os.environ | {"PYTHONIOENCODING": "ascii"}
        assert shown in subprocess.check_output(words, env=environment)


@posix
def test_a_closed_pipe_is_quiet(folder):
    words = [*COMMAND, "recommend", "m", "--all", "-n", "50"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"user" in process.stdout.readline()
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
    assert process.returncode == 0


@posix
def test_ctrl_c_is_quiet_and_leaves_no_file(folder):
    before = set(folder.iterdir())
    with subprocess.Popen(
        [*COMMAND, "fit", "-", "-o", "new"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"1,1,1\n" * 200_000)  # More than a pipe holds, so it is reading.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert process.stderr.read() == b""
    assert process.returncode == 130
    assert set(folder.iterdir()) == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_message(folder):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, "info", "m"], stdout=full, stderr=subprocess.PIPE)
    said = [line for line in done.stderr.splitlines() if not line.startswith(b"Compiling")]
    assert (done.returncode, said) == (2, [b"Error: No space left on device."])
