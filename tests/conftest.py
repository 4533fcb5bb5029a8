import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """Marks a test that reads the public data sets. It may skip on a user's machine, never in CI."""
    if not os.environ.get("MPSVM_DATA"):
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("set MPSVM_DATA to the folder of data sets")
