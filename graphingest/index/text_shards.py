"""The shards of the text index: which a graph needs, and how long they are kept.

A shard is named after the rules and rows that it was made from, so a publish outdates only those of the
tables that it changed. It is deleted with the first of its data files, and so with whatever is erased.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from graphingest.graphs.blends import digest
from graphingest.mapping.relations import BoundRule
from graphingest.mapping.rules import TermKind
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import XSD
from graphingest.rdf.overlap import overlapping_groups
from graphingest.records import tables

TEXT_TYPES = tuple(XSD + name for name in ("string", "normalizedString", "token", "Name", "NCName", "anyURI"))
_VERSION = 2  # Raise it when the fields or their words change.
_PREFIX = "generation-of-text-"
_MANIFEST = "made-from.json"
# Each shard costs a search some time, so small tables share a few.
_SMALL_ROWS = 10_000
_SHARED_SHARDS = 4


@dataclass(frozen=True)
class FoundEntity:
    """An entity with the IRIs of its classes. `excerpt` is from a text that matched, other than its label."""

    iri: str
    label: str | None
    classes: tuple[str, ...]
    score: float
    excerpt: str | None


@dataclass(frozen=True, eq=False)
class Shard:
    """Rules in `groups` of which no two have a subject in common. It replaces the last one in its `slot`."""

    slot: str
    groups: tuple[tuple[BoundRule, ...], ...]

    @cached_property
    def name(self) -> str:
        """The name of its folder."""
        contents = [
            (each.rule, each.rows.checksums, each.parent_rows and each.parent_rows.checksums)
            for group in self.groups
            for each in group
        ]
        return _PREFIX + digest(_VERSION, contents)

    def write_manifest(self, folder: Path) -> None:
        """Note in its folder what it was made from."""
        rules = (each for group in self.groups for each in group)
        rowsets = (rows for each in rules for rows in (each.rows, each.parent_rows) if rows)
        files = sorted({file.key for rows in rowsets for file in rows.all_files})
        (folder / _MANIFEST).write_text(json.dumps({"slot": self.slot, "files": files}), encoding="utf-8")


def shards_of(graph: str, rules: Iterable[BoundRule]) -> list[Shard]:
    """The shards of a graph. All texts of an entity are in one, whichever rules give them."""
    slots = defaultdict(list)
    for group in overlapping_groups(((r.rule.subject.beginning,), r) for r in rules if _is_searched(r)):
        beginning = group[0].rule.subject.beginning
        is_small = max(each.rows.rows for each in group) < _SMALL_ROWS
        slots[zlib.crc32(beginning.encode()) % _SHARED_SHARDS if is_small else beginning].append(tuple(group))
    return [Shard(digest(graph, slot), tuple(groups)) for slot, groups in slots.items()]


def _is_searched(bound: BoundRule) -> bool:
    """Whether a rule can give a class or a text."""
    term = bound.rule.object
    if term.kind is not TermKind.LITERAL:
        return bound.rule.predicate.constant in (TYPE, None)
    if term.datatype or term.is_template or not term.columns:
        return term.datatype in (None, *TEXT_TYPES)
    column = (bound.parent_rows or bound.rows).by_name[term.columns[0]]
    return bool(term.language or column.type.kind is Kind.STRING or column.misfits)


def _manifests(store: Path) -> Iterator[tuple[Path, str, list[str]]]:
    for folder in store.glob(f"{_PREFIX}*"):
        with suppress(OSError, ValueError, KeyError):
            manifest = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))
            yield folder, manifest["slot"], manifest["files"]


def replaced_shards(store: Path, shard: Shard) -> list[Path]:
    """The folders of the shard's forerunners."""
    return [each for each, slot, _ in _manifests(store) if slot == shard.slot and each.name != shard.name]


def wanted_shards(connection: sa.Connection, store: Path) -> list[str]:
    """The names of the shards whose data files are all still kept."""
    manifests = list(_manifests(store))
    alive = set(connection.scalars(sa.select(tables.files.c.key))) if manifests else set()
    return [folder.name for folder, _, files in manifests if alive.issuperset(files)]
