"""The standard vocabularies, and prefixes."""

import re
from collections.abc import Collection

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"
XSD = "http://www.w3.org/2001/XMLSchema#"
SH = "http://www.w3.org/ns/shacl#"
RR = "http://www.w3.org/ns/r2rml#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
GEO = "http://www.opengis.net/ont/geosparql#"
OWN = "https://graphingest.example/ns#"

STANDARD_PREFIXES = {
    "rdf": RDF,
    "rdfs": RDFS,
    "owl": OWL,
    "xsd": XSD,
    "sh": SH,
    "rr": RR,
    "dcat": "http://www.w3.org/ns/dcat#",
    "dcterms": "http://purl.org/dc/terms/",
    "foaf": "http://xmlns.com/foaf/0.1/",
    "geo": GEO,
    "gi": OWN,
    "prov": "http://www.w3.org/ns/prov#",
    "schema": "https://schema.org/",
    "skos": SKOS,
    "void": "http://rdfs.org/ns/void#",
}


def shortened(iri: str, model: str | None) -> str:
    """The IRI as a query would write it, where `:` stands for the namespace `model`."""
    for prefix, start in (("", model), *STANDARD_PREFIXES.items()):
        if start and iri.startswith(start):
            return f"{prefix}:{iri.removeprefix(start)}"
    return f"<{iri}>"


def local_name(iri: str) -> str:
    """The last part of an IRI, or all of it if that is empty."""
    return iri.replace("#", "/").rpartition("/")[2] or iri


def new_prefix(dataset: str, taken: Collection[str]) -> str:
    """A legal SPARQL prefix close to a dataset's name, which shadows no other."""
    stem = re.sub(
        r"[^A-Za-z0-9_\-\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u1fff\u3001-\ud7ff]", "_", dataset
    )
    prefix = stem = stem if stem[0].isalpha() else f"d{stem}"
    number = 1
    while prefix in taken or prefix in STANDARD_PREFIXES:
        number += 1
        prefix = f"{stem}_{number}"
    return prefix
