"""Morph-KGC, through its command line."""

import re
from pathlib import Path

from benchmarks.host import cores
from benchmarks.process import Measurement, measure

NAME = "Morph-KGC"


def for_csv(mapping: Path, file: Path) -> Path:
    """Turn the R2RML for one table into RML for a CSV file."""
    rml, csv = "http://semweb.mmlab.be/ns/rml#", "http://semweb.mmlab.be/ns/ql#CSV"
    source = f'<{rml}logicalSource> [ <{rml}source> "{file}" ; <{rml}referenceFormulation> <{csv}> ]'
    mapping.write_text(re.sub(r"rr:logicalTable\s*\[[^]]*\]", lambda _: source, mapping.read_text()))
    return mapping


def convert(python: Path, database: Path | str, mapping: Path, output: Path) -> Measurement:
    """Run a mapping to N-Triples, on a SQLite, CSV, JSON or XML file or a PostgreSQL URL."""
    url = f"sqlite:///{database}" if isinstance(database, Path) else database.replace(":", "+psycopg:", 1)
    source = "" if url.endswith((".csv", ".json", ".xml")) else f"db_url: {url}"  # RML names its own file.
    output.unlink(missing_ok=True)
    settings = output.with_suffix(".ini")
    settings.write_text(
        "[CONFIGURATION]\n"
        f"output_file: {output}\n"
        "output_format: N-TRIPLES\n"
        f"number_of_processes: {cores()}\n"
        "logging_level: WARNING\n"
        "[source]\n"
        f"mappings: {mapping}\n"
        f"{source}\n"
    )
    return measure([python, "-m", "morph_kgc", settings])
