"""Checksums of a generation's files. RocksDB verifies its own only for the blocks that it reads."""

import json
import zlib
from functools import partial
from pathlib import Path

from pyoxigraph import Store

from graphingest.storage.places import force_to_disk

_FILE = "checksums.json"
_TABLES = ".sst"
_CHECKED = (f"*{_TABLES}", "*.log", "MANIFEST-*", "CURRENT")
_CHUNK_BYTES = 2**20


def seal_generation(generation: Path, previous: Path | None) -> None:
    """Note a closed generation's checksums, and force it to disk.

    The files that it shares with the `previous` one are not read again.
    """
    known, sums, new = (previous and _noted(previous)) or {}, {}, []
    for path in (each for pattern in _CHECKED for each in generation.glob(pattern)):
        if previous and path.name in known and path.samefile(previous / path.name):
            sums[path.name] = known[path.name]
        else:
            sums[path.name] = _checksum(path)
            new.append(path)
    (generation / _FILE).write_text(json.dumps(sums), encoding="utf-8")
    force_to_disk(*new, generation / _FILE, generation, generation.parent)


def open_generation(generation: Path) -> Store:
    """A generation for reading. Raises OSError if it is missing, or its list of files is damaged.

    RocksDB takes a list that is cut short for the trace of a crash, and would show an earlier state.
    """
    if not checksums_hold(generation, of_tables=False):
        raise OSError(f"{generation} is missing or damaged")
    return Store.read_only(str(generation))


def checksums_hold(generation: Path, *, of_tables: bool = True) -> bool:
    """Whether each file is as it was written. The tables are nearly all of their size."""
    try:
        noted = _noted(generation)
        return noted is not None and all(
            _checksum(generation / name) == each
            for name, each in noted.items()
            if of_tables or not name.endswith(_TABLES)
        )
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
