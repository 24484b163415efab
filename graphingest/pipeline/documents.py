"""Reads the files that users bring: mappings, ontologies and configurations."""

from pathlib import Path
from xml.parsers import expat

from pyoxigraph import RdfFormat

from graphingest.errors import MappingError
from graphingest.model.description import Namespace
from graphingest.model.ontologies import read_ontology

MAX_DOCUMENT_BYTES = 100 << 20
_XML_SUFFIXES = (".rdf", ".owl", ".xml", ".rdfs")


def read_document(path: Path, noun: str) -> str:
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
    is_xml = path.suffix.lower() in _XML_SUFFIXES and text.lstrip().startswith(("<?xml", "<rdf:", "<!"))
    if is_xml:
        try:
            expat.ParserCreate().Parse(text, True)  # Oxigraph takes a file that is cut off for a whole one.
        except expat.ExpatError as error:
            raise MappingError(f"The {noun} {path} is not valid XML: {error}.", "Mend the file.") from None
    document = read_ontology(text, namespace, RdfFormat.RDF_XML if is_xml else RdfFormat.TURTLE, noun)
    if not document.triples:
        raise MappingError(f"The {noun} {path} holds no triple.", "Check the path.")
    return document.turtle() if is_xml else text
