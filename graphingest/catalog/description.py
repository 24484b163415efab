"""The catalog as RDF: DCAT 3, VoID and PROV-O, with the few terms of `ontologies/graphingest.ttl`."""

from collections.abc import Iterable, Iterator

from pyoxigraph import Literal, NamedNode, Quad

from graphingest.rdf.documents import TYPE, Resource, Value, text, to_quads
from graphingest.rdf.iris import iri_safe, is_absolute_iri
from graphingest.rdf.namespaces import STANDARD_PREFIXES, XSD
from graphingest.records.catalog import CatalogEntry, EditionFacts, JobFacts, TermFacts

PREFIXES = {
    name: STANDARD_PREFIXES[name] for name in ("dcat", "dcterms", "foaf", "gi", "prov", "rdfs", "void", "xsd")
}
_MEDIA_TYPES = "https://www.iana.org/assignments/media-types/application/"


def _iri(name: str) -> str:
    prefix, _, local = name.partition(":")
    return TYPE if name == "a" else PREFIXES[prefix] + local


def resource(iri: str, types: str, *statements: tuple[str, Value | None]) -> Resource:
    """A resource whose types and predicates are given as prefixed names."""
    kinds = (("a", NamedNode(_iri(name))) for name in types.split())
    return Resource(iri, [(_iri(predicate), value) for predicate, value in (*kinds, *statements)])


def _number(value: int | None) -> Literal | None:
    return None if value is None else Literal(value)


def catalog_resources(catalog: str, entries: Iterable[CatalogEntry]) -> Iterator[Resource]:
    """The catalog, followed by all that is said of its datasets."""
    yield resource(catalog, "dcat:Catalog", ("dcterms:title", text("graphingest catalog")))
    for entry in entries:
        yield from _dataset(entry)


def catalog_quads(catalog: str | None, entries: Iterable[CatalogEntry]) -> set[Quad]:
    """The catalog graph's quads for these entries. They share none but those of the `catalog` itself."""
    parts = [(each.catalog, [each]) for each in entries] + ([(catalog, [])] if catalog else [])
    return {
        quad
        for iri, own in parts
        for described in catalog_resources(iri, own)
        for quad in to_quads(described, NamedNode(iri))
    }


def format_1_quads(entries: Iterable[CatalogEntry]) -> set[Quad]:
    """What a graph store of format 1 also has of these entries: addresses that download nothing."""
    return {
        Quad(
            NamedNode(distribution_iri(edition, name)),
            NamedNode(_iri("dcat:accessURL")),
            NamedNode(edition.iri),
            NamedNode(entry.catalog),
        )
        for entry in entries
        for edition in entry.editions
        for name in ("rdf", "rows")
    }


def distribution_iri(edition: EditionFacts, name: str) -> str:
    """That of an edition's triples, named `rdf`, or of its `rows`."""
    return f"{edition.iri}/distribution/{name}"


def _dataset(entry: CatalogEntry) -> Iterator[Resource]:
    about, current = entry.about, entry.edition()
    owner, licence = (
        f"{entry.iri}owner",
        about.licence if is_absolute_iri(about.licence) else f"{entry.iri}licence",
    )
    yield resource(entry.catalog, "", ("dcat:dataset", NamedNode(entry.iri)))
    yield resource(
        entry.iri,
        "dcat:Dataset gi:Graphmart" if entry.kind == "graphmart" else "dcat:Dataset",
        ("dcterms:identifier", text(entry.name)),
        ("dcterms:title", text(entry.title)),
        ("dcterms:description", text(about.description)),
        *(("dcat:keyword", text(tag)) for tag in about.tags),
        ("dcterms:publisher", NamedNode(owner) if about.owner else None),
        ("dcterms:license", NamedNode(licence) if about.licence else None),
        ("dcterms:modified", issued(current) if current else None),
        ("dcat:hasCurrentVersion", NamedNode(current.iri) if current else None),
        *(("dcat:hasVersion", NamedNode(each.iri)) for each in entry.editions),
    )
    if about.owner:
        yield resource(owner, "foaf:Agent", ("foaf:name", text(about.owner)))
    if about.licence and licence != about.licence:
        yield resource(licence, "dcterms:LicenseDocument", ("rdfs:label", text(about.licence)))
    for edition in entry.editions:
        yield from _edition(entry, edition)


def issued(edition: EditionFacts) -> Literal:
    """When an edition was published."""
    return Literal(f"{edition.issued:%Y-%m-%dT%H:%M:%SZ}", datatype=NamedNode(XSD + "dateTime"))


def _edition(entry: CatalogEntry, edition: EditionFacts) -> Iterator[Resource]:
    classes = [_partition(entry, edition, "class", each) for each in edition.classes]
    properties = [_partition(entry, edition, "property", each) for each in edition.properties]
    distributions = [
        resource(
            distribution_iri(edition, name),
            "dcat:Distribution",
            ("dcat:mediaType", NamedNode(_MEDIA_TYPES + media_type)),
            ("dcat:byteSize", _number(size)),
        )
        for name, media_type, size in (
            ("rdf", "n-triples", None),
            ("rows", "vnd.apache.parquet", edition.parquet_bytes),
        )
    ]
    yield resource(
        edition.iri,
        "gi:Edition dcat:Dataset void:Dataset prov:Entity",
        ("dcat:isVersionOf", NamedNode(entry.iri)),
        ("dcat:version", text(edition.name)),
        ("dcterms:title", text(f"{entry.title} ({edition.name})")),
        ("dcterms:description", text(edition.description)),
        ("dcterms:issued", issued(edition)),
        ("dcterms:conformsTo", NamedNode(f"{edition.iri}/model")),
        ("void:triples", _number(edition.triples)),
        ("void:classes", _number(len(classes))),
        ("void:properties", _number(len(properties))),
        ("prov:wasGeneratedBy", NamedNode(_run_iri(entry, edition.run)) if edition.run else None),
        *(("prov:wasDerivedFrom", NamedNode(each.iri)) for each in edition.inputs),
        *(("prov:wasInfluencedBy", NamedNode(iri)) for iri in _input_runs(edition)),
        *(("void:subset", NamedNode(each.iri)) for each in edition.layers),
        *(("dcterms:hasPart", NamedNode(_part_iri(entry, job))) for job in edition.jobs),
        *(
            (predicate, NamedNode(each.iri or ""))
            for predicate, parts in (
                ("dcat:distribution", distributions),
                ("void:classPartition", classes),
                ("void:propertyPartition", properties),
            )
            for each in parts
        ),
    )
    yield from (*distributions, *classes, *properties)
    for number, layer in enumerate(edition.layers, 1):
        counts = ("gi:number", _number(number)), ("void:triples", _number(layer.count))
        yield resource(layer.iri, "gi:Layer void:Dataset", ("rdfs:label", text(layer.label)), *counts)
    for number in sorted({*filter(None, [edition.run]), *(job.run for job in edition.jobs)}):
        yield resource(_run_iri(entry, number), "gi:Run prov:Activity", ("gi:number", _number(number)))
    for job in edition.jobs:
        yield from _part(entry, job)
    for column in dict.fromkeys(each for term in edition.properties for each in term.columns):
        yield resource(
            _source_iri(entry, column.source, "table", column.table, column.column),
            "gi:Column prov:Entity",
            ("rdfs:label", text(column.column)),
            ("gi:table", text(column.table)),
            ("dcterms:isPartOf", NamedNode(_source_iri(entry, column.source))),
        )


def _input_runs(edition: EditionFacts) -> list[str]:
    return [f"{each.iri.rpartition('edition/')[0]}run/{each.run}" for each in edition.inputs if each.run]


def _partition(entry: CatalogEntry, edition: EditionFacts, kind: str, term: TermFacts) -> Resource:
    columns = dict.fromkeys(
        _source_iri(entry, each.source, "table", each.table, each.column) for each in term.columns
    )
    return resource(
        f"{edition.iri}/{kind}/{iri_safe(term.iri.removeprefix(entry.iri))}",
        "void:Dataset",
        (f"void:{kind}", NamedNode(term.iri)),
        ("void:entities" if kind == "class" else "void:triples", _number(term.count)),
        ("rdfs:label", text(term.label)),
        *(("prov:wasDerivedFrom", NamedNode(column)) for column in columns),
    )


def _run_iri(entry: CatalogEntry, number: int) -> str:
    return f"{entry.iri}run/{number}"


def _part_iri(entry: CatalogEntry, job: JobFacts) -> str:
    return f"{_run_iri(entry, job.run)}/{iri_safe(job.job)}"


def _source_iri(entry: CatalogEntry, *path: str) -> str:
    return f"{entry.iri}source/{'/'.join(map(iri_safe, path))}"


def _part(entry: CatalogEntry, job: JobFacts) -> Iterator[Resource]:
    part, source, run = _part_iri(entry, job), _source_iri(entry, job.source), _run_iri(entry, job.run)
    schema = _source_iri(entry, job.source, "schema", *filter(None, [job.schema]), str(job.schema_version))
    yield resource(
        part,
        "gi:Component prov:Entity",
        ("rdfs:label", text(job.job)),
        ("gi:table", text(job.table)),
        ("gi:rows", _number(job.rows)),
        ("prov:wasGeneratedBy", NamedNode(run)),
        ("prov:wasDerivedFrom", NamedNode(schema if job.schema_version else source) if job.source else None),
    )
    if job.source:
        yield resource(source, "gi:Source prov:Entity", ("rdfs:label", text(job.source)))
        yield resource(run, "", ("prov:used", NamedNode(source)), ("prov:used", NamedNode(f"{part}/mapping")))
        yield resource(
            f"{part}/mapping", "gi:Mapping prov:Plan", ("rdfs:label", text(f"Mapping of {job.job}"))
        )
    if job.schema_version:
        yield resource(
            schema,
            "gi:SchemaVersion prov:Entity",
            ("gi:number", _number(job.schema_version)),
            ("prov:specializationOf", NamedNode(source)),
        )
