import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of corpora, protocols and the test model."""
    folder = os.environ.get("VOXFUSE_TEST_DATA")
    if not folder:
        pytest.skip("set VOXFUSE_TEST_DATA to the folder of test corpora")
    return Path(folder).resolve()
