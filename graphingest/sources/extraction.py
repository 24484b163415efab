"""Copies one table from a source's snapshot into a rowset."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from graphingest.errors import DataError
from graphingest.progress import Advance
from graphingest.sources.opened import Reader
from graphingest.sources.schema import Extraction
from graphingest.storage.engine import Engine
from graphingest.storage.inspection import repeated_key
from graphingest.storage.rowsets import ROW_IDENTITY, Rowset
from graphingest.storage.transforms import stored_types, transformed
from graphingest.storage.writing import Batch, with_row_identity, write_rowset


def extract(
    extraction: Extraction, read: Reader, engine: Engine, stem: str, advance: Advance, mask_key: bytes = b""
) -> Rowset:
    """Store the table's rows in files whose keys begin with `stem`, and verify its keys."""
    table, transforms = extraction.table, extraction.treatment.transforms
    types = {column.name: column.type for column in table.columns}

    def counted(batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            advance(len(batch[0].values))
            yield transformed(batch, types, transforms, mask_key, engine) if transforms else batch

    keyless = extraction.identity == (ROW_IDENTITY,)
    with closing(read(table)) as batches:
        rowset = write_rowset(
            counted(batches),
            stored_types(types, transforms),
            engine.data,
            f"{stem}-unkeyed" if keyless else stem,
        )
    if keyless:
        return with_row_identity(rowset, dict(extraction.first_names), engine, stem)
    if extraction.identity:
        _require_identity(rowset, extraction, engine)
        return replace(rowset, keys=(extraction.identity,))
    # Declared keys are not always enforced, and two spellings of a value can have one canonical form.
    return replace(rowset, keys=tuple(key for key in table.keys if repeated_key(rowset, key, engine) is None))


def _require_identity(rowset: Rowset, extraction: Extraction, engine: Engine) -> None:
    subject = f"The key ({', '.join(extraction.identity)}) of {extraction.table.label}"
    advice = extraction.table.key_advice or "Mend the rows in the source."
    hint = f"{advice} Rows are never merged or dropped silently."
    if nulls := max(rowset.by_name[name].nulls for name in extraction.identity):
        raise DataError(f"{subject} is NULL in {nulls:,} of its rows.", hint)
    if (value := repeated_key(rowset, extraction.identity, engine)) is not None:
        raise DataError(f"{subject} is not unique: several rows have ({value}), or spellings of it.", hint)
