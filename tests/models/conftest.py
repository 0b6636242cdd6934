"""These tests need torchvision and a download, so only `tests/models/run` collects them."""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--real-models", action="store_true", help="collect tests/models")
    parser.addoption("--archives", type=Path, help="a folder in which to keep the saved models")


def pytest_ignore_collect(config):
    return None if config.getoption("real_models", default=False) else True


@pytest.fixture(scope="session")
def archives(request, tmp_path_factory):
    folder = request.config.getoption("archives") or tmp_path_factory.mktemp("archives")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
