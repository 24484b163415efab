"""Takes the keys that are certain into a source's records."""

from collections.abc import Collection, Sequence

from graphingest.sources.keys.discovery import Discovery
from graphingest.sources.keys.probe import open_probe
from graphingest.sources.keys.recorded import Keys, apply_keys, with_key
from graphingest.sources.opened import OpenSource
from graphingest.sources.schema import Table


def adopt_keys(
    source: OpenSource, tables: Sequence[Table], new: Collection[tuple[str, str]]
) -> tuple[Keys, list[str]]:
    """The source's keys with those that involve a `new` column, and notes that say so.

    A column is judged once, so that rows do not get other IRIs because a later file happens to fit.
    """
    keys, notes = source.keys, []
    removed = {key.id for key in keys if key.status == "removed"}
    keyless = {key.table for key in keys if key.status == "removed" and not key.parent}
    with open_probe(source) as probe:
        found = Discovery(
            apply_keys(tables, keys, []), probe, lambda *column: column in new, thorough=False
        ).keys()
    refused = {key.table for key in found if not key.parent and key.table in keyless}
    for key in found:
        is_refused = key.id in removed or (key.parent or key.table) in refused
        if key.status == "adopted" and not is_refused:
            keys = with_key(keys, key)
            notes.append(f"Adopted the {'foreign' if key.parent else 'primary'} key {key}: {key.evidence}.")
    return keys, notes
