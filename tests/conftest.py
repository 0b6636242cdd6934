import os

import pytest

# Tests run side by side, so thread pools would only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_code_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VERGLAS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
