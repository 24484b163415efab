"""A run's folder as a file-based linked data set: N-Triples, the model, the mapping and a manifest."""

import json
import posixpath
from collections.abc import Sequence

from graphingest import __version__
from graphingest.graphs.components import Component, Graph
from graphingest.mapping.statements import Part, stream_lines
from graphingest.model.documents import DOCUMENTS
from graphingest.progress import Advance
from graphingest.records.runs import Run
from graphingest.storage.engine import Engine
from graphingest.storage.files import DataStore, StoredFile
from graphingest.storage.output import gzipped

MANIFEST_FORMAT = 1


def write_ntriples(
    parts: Sequence[Part], key: str, engine: Engine, advance: Advance
) -> tuple[StoredFile, int]:
    """Write one job's triples for other stores to load. Gives the file and the number of triples."""
    triples = 0
    with engine.data.new_path(key).open("wb") as file, gzipped(file) as packed:
        for chunk in stream_lines(parts, engine):
            packed.write(chunk.data)
            triples += chunk.lines
            advance(chunk.lines)
    return engine.data.seal(key), triples


def write_description(run: Run, graph: Graph, data: DataStore) -> list[StoredFile]:
    """Write the edition's documents, and a manifest of all its files, those in earlier runs' folders too."""

    def entry(file: StoredFile) -> dict[str, object]:
        return {"path": posixpath.relpath(file.key, run.folder), "bytes": file.size, "sha256": file.sha256}

    def job_entry(component: Component) -> dict[str, object]:
        return {
            "job": component.job.name,
            "run": component.run,
            "rows": component.rows.rows,
            "triples": component.triples,
            "columns": [
                {"name": column.name, "datatype": column.type.kind.datatype, "fields": column.fields}
                for column in component.rows.columns
            ],
            "parquet": list(map(entry, component.rows.files)),
            "increments": [entry(each.file) for each in component.rows.increments],
            "key": next(iter(component.rows.keys), None),
            "version": component.basis.version,
            "ntriples": component.ntriples and entry(component.ntriples),
        }

    documents = {
        part: data.write_text(f"{run.folder}/{part}.ttl", render(graph.vocabulary, graph.jobs))
        for part, render in DOCUMENTS.items()
    }
    manifest = {
        "format": MANIFEST_FORMAT,
        "generator": f"graphingest {__version__}",
        "dataset": run.dataset,
        "run": run.number,
        "started_at": run.started_at.isoformat(),
        "graph": graph.iri,
        "triples": graph.triples,
        **{part: entry(file) for part, file in documents.items()},
        "jobs": list(map(job_entry, graph.components)),
    }
    text = json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"
    return [*documents.values(), data.write_text(f"{run.folder}/manifest.json", text)]
