import pytest


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VERGLAS_CACHE_DIR", str(tmp_path))
    return tmp_path / "native"
