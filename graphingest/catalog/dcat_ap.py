"""The catalog in DCAT-AP 3, for portals that harvest it. Its addresses are those of a server."""

from collections.abc import Iterable, Iterator
from urllib.parse import quote, urlsplit

from pyoxigraph import NamedNode

from graphingest.catalog.description import distribution_iri, issued, resource
from graphingest.rdf.documents import Resource, text
from graphingest.rdf.iris import is_absolute_iri
from graphingest.records.catalog import CatalogEntry, EditionFacts

_MEDIA_TYPES = "https://www.iana.org/assignments/media-types/"
_FILE_TYPES = "http://publications.europa.eu/resource/authority/file-type/"
_PROTOCOL = "https://www.w3.org/TR/sparql11-protocol/"
# Each format's name in a download's address, its label, its media type, and its entry in the EU's vocabulary.
_FORMATS = (
    ("nt", "N-Triples", "application/n-triples", "RDF_N_TRIPLES"),
    ("turtle", "Turtle", "text/turtle", "RDF_TURTLE"),
)


def dcat_ap_resources(server: str, entries: Iterable[CatalogEntry]) -> Iterator[Resource]:
    """The catalog, and each dataset and graphmart that has data, with its downloads and its endpoint."""
    catalog, host = f"{server}/dcat-ap", urlsplit(server).hostname
    yield resource(
        catalog,
        "dcat:Catalog",
        ("dcterms:title", text(f"Catalog of {host}")),
        ("dcterms:description", text(f"The datasets and graphmarts that {host} serves as knowledge graphs.")),
        ("dcterms:publisher", NamedNode(f"{catalog}#publisher")),
        ("foaf:homepage", NamedNode(f"{server}/")),
    )
    yield resource(f"{catalog}#publisher", "foaf:Agent", ("foaf:name", text(host)))
    yield resource(f"{server}/", "foaf:Document")
    for entry in entries:
        if edition := entry.edition():
            page = _page(server, entry)
            parts = ("dcat:dataset", NamedNode(entry.iri)), ("dcat:service", NamedNode(f"{page}#service"))
            yield resource(catalog, "", *parts)
            yield from _dataset(entry, edition, page)


def download_addresses(server: str, entries: Iterable[CatalogEntry]) -> Iterator[Resource]:
    """Where a server gives each edition's triples, which the stored catalog graph cannot know."""
    for entry in entries:
        for edition in entry.editions:
            chosen = "" if edition.name == "default" else f"&edition={quote(edition.name)}"
            download = NamedNode(f"{_page(server, entry)}/downloads/data?format=nt{chosen}")
            yield resource(distribution_iri(edition, "rdf"), "", ("dcat:accessURL", download))


def _page(server: str, entry: CatalogEntry) -> str:
    return f"{server}/{entry.kind}s/{quote(entry.name)}"


def _dataset(entry: CatalogEntry, edition: EditionFacts, page: str) -> Iterator[Resource]:
    about, owner, service = entry.about, f"{entry.iri}owner", f"{page}#service"
    licence = about.licence if is_absolute_iri(about.licence) else f"{entry.iri}licence"
    licensed = "dcterms:license", NamedNode(licence) if about.licence else None
    yield resource(
        entry.iri,
        "dcat:Dataset",
        ("dcterms:identifier", text(entry.name)),
        ("dcterms:title", text(entry.title)),
        (
            "dcterms:description",
            text(about.description or f"The {entry.kind} {entry.name}, as a knowledge graph."),
        ),
        *(("dcat:keyword", text(tag)) for tag in about.tags),
        ("dcterms:publisher", NamedNode(owner) if about.owner else None),
        ("dcterms:modified", issued(edition)),
        ("dcat:landingPage", NamedNode(page)),
        *(("dcat:distribution", NamedNode(f"{page}#{name}")) for name, *_ in _FORMATS),
    )
    yield resource(page, "foaf:Document")
    if about.owner:
        yield resource(owner, "foaf:Agent", ("foaf:name", text(about.owner)))
    if about.licence:
        label = None if licence == about.licence else text(about.licence)
        yield resource(licence, "dcterms:LicenseDocument", ("rdfs:label", label))
    for name, title, media_type, file_type in _FORMATS:
        download = NamedNode(f"{page}/downloads/data?format={name}")
        yield resource(
            f"{page}#{name}",
            "dcat:Distribution",
            ("dcterms:title", text(f"{entry.title}, as {title}")),
            ("dcat:accessURL", download),
            ("dcat:downloadURL", download),
            ("dcat:mediaType", NamedNode(_MEDIA_TYPES + media_type)),
            ("dcterms:format", NamedNode(_FILE_TYPES + file_type)),
            ("dcterms:modified", issued(edition)),
            licensed,
        )
        yield resource(_MEDIA_TYPES + media_type, "dcterms:MediaType")
        yield resource(_FILE_TYPES + file_type, "dcterms:MediaTypeOrExtent")
    yield resource(
        service,
        "dcat:DataService",
        ("dcterms:title", text(f"SPARQL endpoint of {entry.title}")),
        ("dcat:endpointURL", NamedNode(f"{page}/sparql")),
        ("dcterms:conformsTo", NamedNode(_PROTOCOL)),
        ("dcat:servesDataset", NamedNode(entry.iri)),
        licensed,
    )
    yield resource(f"{page}/sparql", "rdfs:Resource")  # The shapes ask for that to be stated.
    yield resource(_PROTOCOL, "dcterms:Standard")
