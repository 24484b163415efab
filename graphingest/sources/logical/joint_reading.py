"""Parses a JSON document once for all the tables whose records lie within those of one of them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from threading import Lock

import pyarrow as pa

from graphingest.errors import DataError
from graphingest.sources.documents.json_reader import Step, json_records
from graphingest.sources.files import streams
from graphingest.sources.files.spool import Spool, SpooledRows
from graphingest.sources.logical import json_paths
from graphingest.sources.logical.description import RECORD_NUMBER
from graphingest.sources.logical.rows import Numbering, RecordShare, gathered


class JointReading:
    """The rows of some shares of one file. They wait in a spool, since tables are loaded in turn."""

    def __init__(
        self, shares: Mapping[str, RecordShare], steps: Sequence[Step], planned: Mapping[str, Collection[str]]
    ) -> None:
        self._shares, self._steps = shares, steps
        self._names = {
            name: [
                n
                for n in dict.fromkeys([*each.definition.columns, *planned[name]])
                if n in each.whole.by_name and n != RECORD_NUMBER
            ]
            for name, each in shares.items()
        }
        self._spool, self._lock = Spool(), Lock()
        self._held: dict[str, list[SpooledRows] | DataError] | None = None
        self.records: dict[str, int] = {}

    def close(self) -> None:
        """Free the spool."""
        self._spool.close()

    def has(self, table: str, names: Collection[str]) -> bool:
        """Whether the reading gives these columns. A filter or an erasure may need more of outer records."""
        outer = [
            json_paths.streamed_steps(each.source)
            for each in self._shares[table].outer_for(self._names[table])
        ]
        is_held = all(each[: len(self._steps)] == tuple(self._steps) for each in outer)
        return is_held and set(names) <= set(self._names[table])

    def rows(self, table: str, names: Collection[str]) -> Iterator[pa.Table]:
        """Some columns of a table's rows. A fault in one table's references is raised only for that one."""
        with self._lock:
            self._held = self._held or self._read()
        if isinstance(held := self._held[table], DataError):
            raise held
        return (pa.table(columns) for _, columns in self._spool.read(held, [*names, RECORD_NUMBER]))

    def _read(self) -> dict[str, list[SpooledRows] | DataError]:
        first = next(iter(self._shares.values()))
        (file,), held, faults = first.files, {name: list[SpooledRows]() for name in self._shares}, {}
        numberings = {name: Numbering(file.name) for name in self._shares}
        with streams.open_bytes(file, first.options) as stream:
            for values in json_records(stream, file.label, self._steps, first.options.get("encoding")):
                for name, share in self._shares.items():
                    names = self._names[name]
                    try:
                        if name not in faults and self.has(name, ()):
                            count, found = json_paths.found_in(
                                values,
                                len(self._steps),
                                file.label,
                                share.definition,
                                share.own(names),
                                share.outer_for(names),
                            )
                            rows = gathered(share.rows_of(names, found, numberings[name].take(count)))
                            held[name] += map(self._spool.hold, rows)
                    except DataError as error:
                        faults[name] = error
        self.records = {name: each.count for name, each in numberings.items()}
        return {**held, **faults}


def joint_readings(
    shares: Mapping[str, RecordShare], planned: Mapping[str, Collection[str]]
) -> dict[str, JointReading]:
    """A reading for each table that can share one, given the columns that will be read."""
    places = {
        name: (
            (*share.files, share.options.get("encoding")),
            json_paths.streamed_steps(share.definition.source),
        )
        for name, share in shares.items()
        if share.definition.source.format == "json" and len(share.files) == 1
    }
    groups: dict[tuple[object, tuple[Step, ...]], dict[str, RecordShare]] = defaultdict(dict)
    for name, (file, steps) in places.items():
        # Without a wildcard at its end, a path may lead to all of a large document.
        outer = (
            own
            for of, own in places.values()
            if of == file and own[-1:] == (None,) and steps[: len(own)] == own
        )
        groups[file, min(outer, key=len, default=steps)][name] = shares[name]
    readings = (
        (own, JointReading(own, steps, planned)) for (_, steps), own in groups.items() if len(own) > 1
    )
    return {name: reading for own, reading in readings for name in own}
