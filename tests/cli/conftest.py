import io
import shlex
import shutil
from typing import NamedTuple

import polars as pl
import pytest

from surepick.cli import run
from tests.cli.sample import write_sample


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Command:
    """Runs command lines in this process."""

    def __init__(self, capture):
        self.capture = capture

    def __call__(self, line, code=0):
        outcome = Outcome(run(shlex.split(line)), *self.capture.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    def rows(self, line):
        return pl.read_csv(io.StringIO(self(f"{line} --format csv").out))

    def refusal(self, line):
        outcome = self(line, code=2)
        assert outcome.out == ""
        assert outcome.err.startswith("Error: ") and outcome.err.count("\n") == 1, outcome.err
        return outcome.err


@pytest.fixture(scope="session")
def fitted_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    write_sample(folder)
    (folder / "pairs.csv").write_text("user,item\n3,9\n1,2\nnobody,2\n")
    (folder / "mine.csv").write_text("title,rating\nItem 1,5\nItem 7,5\nItem 2,1\n")
    (folder / "wanted.csv").write_text("item\n13\n8\n")
    ratings, movies, model = (folder / name for name in ("ratings.csv", "movies.csv", "m"))
    assert run(["fit", str(ratings), "--items", str(movies), "-o", str(model)]) == 0
    return folder


@pytest.fixture
def folder(fitted_folder, tmp_path, monkeypatch):
    """The working folder, with the sample files and the default model `m`."""
    shutil.copytree(fitted_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(folder, capsys):
    capsys.readouterr()
    return Command(capsys)
