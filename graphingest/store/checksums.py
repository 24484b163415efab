"""Checksums of a generation's table files. RocksDB verifies its own only for the blocks that it reads."""

import json
import zlib
from functools import partial
from pathlib import Path

_FILE = "checksums.json"
_CHUNK_BYTES = 2**20


def note_checksums(generation: Path, previous: Path | None) -> None:
    """For a closed generation. The files that it shares with the `previous` one are not read again."""
    known, sums = (previous and _noted(previous)) or {}, {}
    for table in generation.glob("*.sst"):
        is_shared = previous and table.name in known and table.samefile(previous / table.name)
        sums[table.name] = known[table.name] if is_shared else _checksum(table)
    (generation / _FILE).write_text(json.dumps(sums), encoding="utf-8")


def checksums_hold(generation: Path) -> bool:
    """Whether each table file is as it was written."""
    try:
        noted = _noted(generation)
        return noted is not None and all(_checksum(generation / name) == each for name, each in noted.items())
    except OSError:
        return False


def _noted(generation: Path) -> dict[str, int] | None:
    try:
        return dict(json.loads((generation / _FILE).read_bytes()))
    except (OSError, ValueError):
        return None


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
