"""Reads the files that users bring: mappings, ontologies, shapes and configurations."""

import re
from dataclasses import replace
from io import StringIO
from pathlib import Path
from xml.etree.ElementTree import iterparse

from pyoxigraph import RdfFormat

from graphingest.errors import MappingError
from graphingest.model.description import Namespace
from graphingest.model.ontologies import read_ontology
from graphingest.rdf.iris import is_absolute_iri
from graphingest.rdf.xml import is_xml, write_plain_xml
from graphingest.sources.location import Location
from graphingest.storage.confinement import given_path

MAX_DOCUMENT_BYTES = 100 << 20
_XML_SUFFIXES = (".rdf", ".owl", ".xml", ".rdfs")

_YARRRML_SUFFIXES = (".yml", ".yaml", ".yarrrml")
_CONNECTION = re.compile(
    r"""([:#/](password|jdbcDSN|source)>?\s*("{3}|'{3}|["'])(?:jdbc:)?)((?:\\.|[^\\\n])*?)\3"""
)


def read_document(path: Path, noun: str) -> str:
    """The text of a file that the caller has named."""
    return read_text(given_path(path), noun)


def read_mapping_file(path: Path) -> str:
    """A mapping as Turtle, without passwords: it is kept and exported, and its connections are never used."""
    text = read_document(path, "mapping")
    if path.suffix.lower() in _YARRRML_SUFFIXES:
        from graphingest.mapping.rml.yarrrml import to_rml

        return to_rml(text)

    def hidden(found: re.Match[str]) -> str:
        return found[1] + ("***" if found[2] == "password" else Location(found[4]).text) + found[3]

    return _CONNECTION.sub(hidden, text)


def read_text(path: Path, noun: str) -> str:
    """The text of a Turtle or TOML file, which is UTF-8 by definition."""
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise MappingError(
                f"The {noun} {path} is larger than {MAX_DOCUMENT_BYTES >> 20} MB.", "Check the path."
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise MappingError(f"The {noun} {path} is not UTF-8 text.", "Save it in UTF-8.") from None
    except OSError as error:
        raise MappingError(f"Cannot read the {noun} {path}: {error.strerror}.", "Check the path.") from None


def read_ontology_file(path: Path, namespace: Namespace, noun: str = "model") -> str:
    """An ontology in Turtle, N-Triples or RDF/XML, as Turtle. Editors save either syntax as `.owl`."""
    text = read_document(path, noun)
    if path.suffix.lower() in _XML_SUFFIXES and is_xml(text[:200].encode()):
        text = _from_xml(text, path, namespace, noun)
    document = read_ontology(text, namespace, RdfFormat.TURTLE, noun)
    if not document.triples:
        raise MappingError(f"The {noun} {path} holds no triple.", "Check the path.")
    return text


def read_shapes_file(path: Path, namespace: Namespace) -> str:
    """The user's shapes as Turtle, once they are known to be usable."""
    from graphingest.quality.validation.shapes import read_shapes

    turtle = read_ontology_file(path, namespace, "shapes file")
    read_shapes(turtle, namespace)
    return turtle


def _from_xml(text: str, path: Path, namespace: Namespace, noun: str) -> str:
    try:
        write_plain_xml(StringIO(text), plain := StringIO())
    except SyntaxError as error:
        raise MappingError(f"The {noun} {path} is not valid XML: {error}.", "Mend the file.") from None
    declared = (each for _, each in iterparse(StringIO(text), ["start-ns"]))
    prefixes = {name: iri for name, iri in declared if is_absolute_iri(iri) and not name.endswith(".")}
    return replace(
        read_ontology(plain.getvalue(), namespace, RdfFormat.RDF_XML, noun), prefixes=prefixes
    ).turtle()
