"""Finds the files that a mapping names among those of a source, and never anywhere else."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from graphingest.errors import SourceError, suggest_close
from graphingest.sources.files import paths
from graphingest.sources.files.options import Options
from graphingest.sources.files.paths import SourcePath


def parts_of(written: str) -> list[str]:
    """The folders and the name in a path or a URL."""
    path = unquote(urlsplit(written).path) if re.match(r"[A-Za-z][\w+.-]+://[^\[\]]*$", written) else written
    return [each for each in re.split(r"[/\\]", path) if each not in ("", ".")] or [written]


def stem_of(written: str) -> str:
    """A file's name without its extensions."""
    name = PurePosixPath(parts_of(written)[-1])
    return PurePosixPath(name.stem).stem if name.suffix.lower() in paths.PACKED else name.stem


class FileLookup:
    """Hidden files, workspaces and whatever a link to another place leads to are not in a folder."""

    def __init__(self, location: SourcePath, options: Options) -> None:
        self._location, self._choice = location, options.get("files") or "all"
        self.base = paths.base_folder(location)
        if not location.is_dir():
            paths.find_files(location, self._choice)

    def find(self, written: str, *, is_only: bool) -> list[SourcePath]:
        """The file at this path in the folder, or else the one whose path ends most like it.

        A file or a glob that is given as the source is taken for the mapping's only file, whatever its name.
        """
        if is_only and not self._location.is_dir():
            return self._all
        parts = parts_of(written)
        if self._location.is_dir() and (exact := self._at(parts)):
            return [exact]
        shared = {each: _shared_end(each, parts) for each in self._all}
        if not (most := max(shared.values(), default=0)):
            raise SourceError(
                f"There is no file {parts[-1]} in {self._location}.",
                suggest_close(parts[-1], (each.name for each in self._all))
                or "Give the folder that has the mapping's files. No other place is read.",
            )
        best = [each for each, count in shared.items() if count == most]
        best = [each for each in best if each.name == parts[-1]] or best
        if len(best) > 1:
            first, second = (paths.name_within(each, self.base) for each in best[:2])
            raise SourceError(
                f"{written} could be {first} or {second}.", "Give the folder that has the one that is meant."
            )
        return best

    def _at(self, parts: list[str]) -> SourcePath | None:
        folder = self._location
        for name in parts[:-1]:
            if (folder := folder / name) not in self._folders(folder.parent):
                return None
        return next((each for each in self._files(folder) if each.name == parts[-1]), None)

    @cached_property
    def _all(self) -> list[SourcePath]:
        if not self._location.is_dir():
            return paths.find_files(self._location, self._choice)
        paths.list_below(self._location)
        return list(self._below(self._location))

    def _below(self, folder: SourcePath) -> Iterator[SourcePath]:
        yield from self._files(folder)
        for each in self._folders(folder):
            yield from self._below(each)

    def _folders(self, folder: SourcePath) -> list[SourcePath]:
        return [each for each in paths.subfolders(folder) if not _is_link(each)]

    def _files(self, folder: SourcePath) -> list[SourcePath]:
        files = (each for each in paths.children(folder) if not each.name.startswith(".") and each.is_file())
        return sorted(filter(self._stays_inside, files), key=paths.natural)

    def _stays_inside(self, file: SourcePath) -> bool:
        if not _is_link(file):
            return True
        target, folder = paths.resolved(file), paths.resolved(self._location)
        for name in target.parts[len(folder.parts) : -1]:
            if (folder := folder / name) not in self._folders(folder.parent):
                return False
        return target.parent == folder and not target.name.startswith(".")


def _is_link(path: SourcePath) -> bool:
    return isinstance(path, Path) and path.is_symlink()


def _shared_end(file: SourcePath, parts: list[str]) -> int:
    """How many of the last parts are the same. The file may have been packed since."""
    if file.name not in (parts[-1] + end for end in ("", *paths.PACKED)):
        return 0
    pairs = zip(reversed(file.parts[:-1]), reversed(parts[:-1]), strict=False)
    return 1 + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
