import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file under the folder `in`."""

    def run(name, content):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return run
