"""What a workspace has on disk and in its data store, whatever the records say of it."""

import re
import stat
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from graphingest.index.catch_up import wanted_generations
from graphingest.index.generations import unwanted_generations
from graphingest.location import RECORDS_FILE
from graphingest.records.folder import WorkspaceFolder
from graphingest.storage.places import Copy, Tier

_OWN_FILE = re.compile(r"(run|build)-[0-9]+/(?P<profile>profiles/[^.])?")


@dataclass(frozen=True)
class DiskContents:
    """`recorded` and `strays` are the data store's hot and cool files. `parts` has the bytes of each part."""

    recorded: tuple[Copy, ...]
    strays: tuple[Copy, ...]
    parts: Mapping[str, int]

    def keys(self, tier: Tier) -> set[str]:
        """The recorded files that have a copy in a tier."""
        return {each.key for each in self.recorded if each.tier == tier}

    @cached_property
    def sizes(self) -> Counter[str]:
        """The bytes that each recorded file takes."""
        sizes = Counter[str]()
        for each in self.recorded:
            sizes[each.key] += each.size
        return sizes

    @property
    def leftover_bytes(self) -> int:
        """The size of what nothing needs."""
        return self.parts["leftovers"]

    @property
    def stored_bytes(self) -> int:
        """The size of everything but caches, which come and go by themselves."""
        return sum(self.parts.values()) - self.parts["cache"]


def take_stock(folder: WorkspaceFolder, *, is_being_written: bool = False) -> DiskContents:
    """List and measure everything. While the workspace `is_being_written`, no file counts as a leftover."""
    alive, parts = folder.stored_keys(), Counter[str]()
    with folder.transaction() as connection:
        unwanted = unwanted_generations(folder.store, wanted := wanted_generations(connection, folder.store))
    recorded, strays = [], []
    for copy in folder.data.copies():
        own = _OWN_FILE.match(copy.key)
        if copy.tier == "cache" or (own and own["profile"]):
            parts["cache"] += copy.size
        elif copy.key in alive:
            parts[f"{copy.tier} data"] += copy.size
            recorded.append(copy)
        elif own and not is_being_written:
            parts["leftovers"] += copy.size
            strays.append(copy)
        else:
            parts["other"] += copy.size
    seen: set[int] = set()
    generations = (each for each in folder.store.glob("generation-*") if each.name.startswith(wanted))
    parts["graph store"] = _size(generations, seen)
    parts["other" if is_being_written else "leftovers"] += _size([*unwanted, folder.scratch], seen)
    parts["records"] = _size(folder.path.glob(f"{RECORDS_FILE}*"), seen)
    parts["cache"] += _size([folder.summaries("any").parent], seen)
    counted = folder.store, folder.data.root, *folder.data.local_folders
    parts["other"] += _size([folder.path], seen, counted)
    names = "hot data", "cool data", "graph store", "records", "cache", "leftovers", "other"
    return DiskContents(tuple(recorded), tuple(strays), {name: parts[name] for name in names})


def _size(paths: Iterable[Path], seen: set[int], skipped: tuple[Path, ...] = ()) -> int:
    """The bytes in files and folders. Generations share files by hard links, so each inode counts once."""
    total = 0
    for path in (each for each in paths if each not in skipped):
        with suppress(FileNotFoundError):  # The writer may be deleting.
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                total += _size(list(path.iterdir()), seen, skipped)
            elif status.st_ino not in seen:
                seen.add(status.st_ino)
                total += status.st_size
    return total
