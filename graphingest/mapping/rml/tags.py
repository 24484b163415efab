"""Language and datatype maps. A rule has one of each, so there is a rule for each that the rows have."""

from collections.abc import Iterator
from dataclasses import replace

from graphingest.errors import DataError
from graphingest.mapping.rules import Rule
from graphingest.mapping.tables import TableMapping
from graphingest.rdf.datatypes import language_tag
from graphingest.rdf.iris import is_absolute_iri
from graphingest.rdf.namespaces import RDF
from graphingest.rdf.quotes import sql_string
from graphingest.storage.conversions import formula_on
from graphingest.storage.engine import Engine
from graphingest.storage.rowsets import Conversion, Rowset, rowset_sql

MAX_TAGS = 1000


def waits_for_tags(mapping: TableMapping) -> bool:
    """Whether `with_tags` has anything to do."""
    return any(each.tag for each in mapping.conversions) and any(_tag_of(r, mapping) for r in mapping.rules)


def with_tags(mapping: TableMapping, rows: Rowset, engine: Engine) -> TableMapping:
    """The mapping for these rows. It may have further conversions, which tell the rows of each tag."""
    found: dict[Conversion, list[str]] = {}
    conversions = {each.name: each for each in mapping.conversions}

    def rules_for(rule: Rule) -> Iterator[Rule]:
        if (column := _tag_of(rule, mapping)) is None:
            yield rule
            return
        if column not in found:
            found[column] = _tags(column, rows, rule, engine)
        for tag in found[column]:
            own = column if len(found[column]) == 1 else _only(column, tag)
            conversions[own.name] = own
            datatype, language = (tag, None) if column.tag == "datatype" else (None, tag)
            value = replace(rule.object, datatype=datatype, language=language)
            requires = tuple(own.name if each == column.name else each for each in rule.requires)
            yield replace(rule, object=value, requires=requires)

    rules = tuple(each for rule in mapping.rules for each in rules_for(rule))
    return replace(mapping, rules=rules, conversions=tuple(conversions.values()))


def _tag_of(rule: Rule, mapping: TableMapping) -> Conversion | None:
    if rule.object.datatype or rule.object.language:
        return None
    return next((each for each in mapping.conversions if each.tag and each.name in rule.requires), None)


def _only(column: Conversion, tag: str) -> Conversion:
    """A column that is NULL in the rows with another tag."""
    pieces = list(column.formula)
    pieces[0] = "CASE WHEN " + pieces[0]
    pieces[-1] += f" = {sql_string(tag)} THEN '' END"
    return replace(column, formula=tuple(pieces), tag=None)


def _tags(column: Conversion, rows: Rowset, rule: Rule, engine: Engine) -> list[str]:
    sql = f"SELECT DISTINCT {formula_on(rows, column)} AS tag FROM {rowset_sql(rows, engine)} r"
    tags = [
        tag for (tag,) in engine.rows(f"FROM ({sql}) WHERE tag IS NOT NULL ORDER BY 1 LIMIT {MAX_TAGS + 1}")
    ]
    origin = f"Triples map {rule.origin}: column {', '.join(column.inputs)} gives"
    for tag in tags:
        if (
            not (language_tag(tag) if column.tag == "language" else is_absolute_iri(tag))
            or tag == RDF + "langString"
        ):
            noun = "language tag" if column.tag == "language" else "datatype"
            raise DataError(f"{origin} {tag[:200]!r}, which is not a valid {noun}.", "Mend the value.")
    if len(tags) > MAX_TAGS:
        raise DataError(f"{origin} over {MAX_TAGS:,} different {column.tag}s, which is the limit.")
    return tags
