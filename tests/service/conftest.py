import shutil

import pytest

import surepick
from surepick.data.synthetic import synthetic_ratings
from tests.service.running import KEY, Service


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    """Users 1 to 300 and items 1 to 150, rated from 1 to 5. Only copies of it are served."""
    path = tmp_path_factory.mktemp("fitted") / "model.surepick"
    surepick.fit(synthetic_ratings(8000, 300, 150)).save(path)
    return path


@pytest.fixture
def model(fitted, tmp_path):
    return shutil.copyfile(fitted, tmp_path / fitted.name)


def _serving(fitted, folders, key=None):
    return Service(shutil.copyfile(fitted, folders.mktemp("served") / fitted.name), key=key)


@pytest.fixture(scope="session")
def untouched(fitted, tmp_path_factory):
    """For tests that change nothing. It asks for a key."""
    with _serving(fitted, tmp_path_factory, KEY) as running:
        yield running


@pytest.fixture(scope="session")
def service(fitted, tmp_path_factory):
    """Shared, so each test brings ids of its own."""
    with _serving(fitted, tmp_path_factory) as running:
        yield running
