"""Faults at random. The usual run is a small sample, and `make break` is the whole."""

import shutil
import subprocess
from random import Random

import pytest

from tests.faults.world import World

_TOO_SLOW_FOR_A_SAMPLE = ("test_connections.py", "test_crowd.py")


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name in _TOO_SLOW_FOR_A_SAMPLE and not config.getoption("--all-faults")) or None


@pytest.fixture
def rounds(request):
    """Chooses between the sample's number and that of `--all-faults`."""
    return lambda few, many: many if request.config.getoption("--all-faults") else few


@pytest.fixture
def random(request):
    return Random(request.config.getoption("--fault-seed"))


@pytest.fixture
def world(tmp_path, sqlite, random):
    return World(tmp_path, sqlite, random)


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
