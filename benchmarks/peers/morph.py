"""Morph-KGC, through its command line."""

from pathlib import Path

from benchmarks.host import cores
from benchmarks.process import Measurement, measure

NAME = "Morph-KGC"


def convert(python: Path, database: Path | str, mapping: Path, output: Path) -> Measurement:
    """Run an R2RML mapping to N-Triples, on a SQLite file or a PostgreSQL URL."""
    url = f"sqlite:///{database}" if isinstance(database, Path) else database.replace(":", "+psycopg:", 1)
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
        f"db_url: {url}\n"
    )
    return measure([python, "-m", "morph_kgc", settings])
