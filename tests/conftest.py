import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
