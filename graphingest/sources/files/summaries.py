"""What parsing has found in files, kept between commands so that an unchanged file needs no parsing.

Only counts of spellings are kept, and no cells, so excluded columns stay out of the workspace.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from graphingest.sources.documents.shapes import Shape
from graphingest.sources.files.formats import ColumnFormat, Layout
from graphingest.storage.places import durable_file

_FEWEST_KEPT = 1000


@dataclass(frozen=True)
class Outline:
    """The shape of a file's nested values, and its `syntax`. XML also has a `root` and `prefixes`."""

    shape: Shape
    syntax: str
    root: str = ""
    prefixes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Summary:
    """All that inference needs of a file, and none of its values. Only Parquet has `declared` formats.

    `groups` has the rows of each row group, if those can be read apart. A file that may have nested
    values has an `outline`, until they are laid out in tables that each have a summary.
    """

    layout: Layout
    rows: int
    counts: dict[str, Counter[str]]
    declared: dict[str, ColumnFormat] = field(default_factory=dict)
    rejected: int = 0
    groups: tuple[int, ...] = ()
    omissions: tuple[str, ...] = ()
    outline: Outline | None = None


@dataclass
class SummaryCache:
    """`summaries` go by fingerprint, `sheets` by digest, and `digests` by the version of a remote file."""

    summaries: dict[str, Summary] = field(default_factory=dict)
    sheets: dict[str, dict[str, bool]] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "SummaryCache":
        """What is in the file, or nothing if it cannot be read. Losing it only costs time."""
        try:
            return TypeAdapter(cls).validate_json(path.read_bytes())
        except (OSError, ValueError):
            return cls()

    def save(self, path: Path, earlier: "SummaryCache", seen: Collection[str]) -> None:
        """Write the file. `seen` are the digests of the files that were looked at.

        A run of some jobs has not looked at the files of the others, so the last `earlier` entries stay.
        """
        kept = max(_FEWEST_KEPT, len(seen))
        summaries = [pair for pair in earlier.summaries.items() if pair[0][:64] not in seen][-kept:]
        digests = [pair for pair in earlier.digests.items() if pair[0] not in self.digests][-kept:]
        whole = SummaryCache(dict(summaries) | self.summaries, self.sheets, dict(digests) | self.digests)
        with suppress(OSError), durable_file(path, contested=True) as file:
            file.write(TypeAdapter(SummaryCache).dump_json(whole, exclude_defaults=True))
