"""Surepick as others get it. Real installs compile afresh, so they need `make test-install`."""

import os
import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.cli.sample import write_sample

ROOT = Path(__file__).parents[1]
# Root can write anywhere, so a read-only folder needs someone else.
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if IS_ROOT else {}
installs = pytest.mark.skipif(
    not os.environ.get("SUREPICK_TEST_INSTALL"), reason="real installs run in `make test-install`"
)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("wheel"))
    return next(WheelBuilder(str(ROOT)).build(directory=folder, versions=["standard"]))


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    files = (file for file in (ROOT / "src").rglob("*") if file.is_file())
    wanted = {f.relative_to(ROOT / "src").as_posix() for f in files if "__pycache__" not in f.parts}
    with zipfile.ZipFile(wheel) as archive:
        about = {Path(name).name: name for name in archive.namelist() if ".dist-info/" in name}
        assert set(archive.namelist()) - set(about.values()) == wanted
        assert b"surepick = surepick.cli:main" in archive.read(about["entry_points.txt"])
    assert "surepick/py.typed" in wanted
    assert "LICENSE" in about


def test_every_public_name_loads():
    import surepick

    assert set(surepick.__all__) == set(surepick._HOMES) <= set(dir(surepick))
    assert [getattr(surepick, name).__name__ for name in surepick.__all__] == surepick.__all__


def interpreter(version, identity):
    """The first that this user can run."""
    on_path = (Path(folder, f"python{version}") for folder in os.get_exec_path())
    for path in (*on_path, *Path.home().glob(f".pyenv/versions/{version}.*/bin/python")):
        with suppress(OSError):
            tried = subprocess.run([path.resolve(), "-V"], capture_output=True, **identity)
            if tried.returncode == 0:
                return path.resolve()
    pytest.skip(f"there is no Python {version} that the test's user can run")


@pytest.fixture
def outside():
    """Not pytest's own folder, which another user could not enter."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def install(source, python, folder):
    uv, venv = [sys.executable, "-m", "uv", "--quiet"], folder / "venv"
    subprocess.run([*uv, "venv", "--python", python, venv], check=True, cwd=folder)
    # Copied, so that making it read-only leaves uv's cache alone.
    words = [
        "pip",
        "install",
        "--compile-bytecode",
        "--link-mode",
        "copy",
        "--python",
        venv,
        source,
    ]
    subprocess.run([*uv, *words], check=True, cwd=folder)
    return venv


class Newcomer:
    """Runs the installed command with an empty environment, in a home of their own."""

    def __init__(self, venv, home, **identity):
        self.venv, self.home, self.identity = venv, home, identity
        home.mkdir()
        home.chmod(0o777)
        write_sample(home)

    def __call__(self, line, code=0):
        done = subprocess.run(
            [self.venv / "bin" / "surepick", *line.split()],
            cwd=self.home,
            env={"HOME": str(self.home)},
            capture_output=True,
            text=True,
            **self.identity,
        )
        assert done.returncode == code, done.stderr
        return done

    def fits_and_recommends(self):
        assert "Compiling" in self("fit ratings.csv --items movies.csv -o m").stderr
        assert self("recommend m --user 1").stdout.count("Item ") == 10
        assert self("recommend m --user 2").stderr == ""


@installs
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_from_a_wheel_into_a_read_only_folder(wheel, outside, version):
    venv = install(wheel, interpreter(version, UNPRIVILEGED), outside)
    subprocess.run(["chmod", "-R", "a+rX,a-w", venv], check=True)
    surepick = Newcomer(venv, outside / "home", **UNPRIVILEGED)
    surepick.fits_and_recommends()
    assert list(surepick.home.rglob("*.nbi")) and not list(venv.rglob("*.nbi"))


@installs
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_from_a_git_url_without_extras(outside, version):
    venv = install(f"git+{ROOT.as_uri()}", interpreter(version, {}), outside)
    surepick = Newcomer(venv, outside / "home")
    surepick.fits_and_recommends()
    surepick("fit ratings.csv --items movies.csv --model fuzzy -o rules")
    for line, extra in {
        "demo": "demo",
        "serve m --port 0": "serve",
        "evaluate ratings.csv --report page.html": "report",
        "recommend m --all --cluster nowhere": "cluster",
    }.items():
        assert f"pip install '.[{extra}]'" in surepick(line, code=2).stderr
