"""Morph-KGC, through its command line."""

from pathlib import Path

from benchmarks.host import cores
from benchmarks.process import Measurement, measure

NAME = "Morph-KGC"


def convert(python: Path, database: Path, mapping: Path, output: Path) -> Measurement:
    """Run an R2RML mapping to N-Triples."""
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
        f"db_url: sqlite:///{database}\n"
    )
    return measure([python, "-m", "morph_kgc", settings])
