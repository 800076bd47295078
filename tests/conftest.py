import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import running_postgres

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real rating sets and reference files, which may not be redistributed."""
    folder = os.environ.get("SUREPICK_SHARED")
    if not folder:
        pytest.skip("SUREPICK_SHARED is not set, so the real rating sets are not available")
    return Path(folder)


@pytest.fixture(scope="session")
def postgres_url():
    """The SQLAlchemy URL of a throwaway PostgreSQL server. Each xdist worker has its own."""
    with running_postgres() as server:
        yield server.url
