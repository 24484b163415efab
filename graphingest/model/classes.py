"""The classes of a model: each made from all the jobs that feed it, and from what no job fills."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from graphingest.model.bindings import Binding
from graphingest.model.constraints import merged_constraints
from graphingest.model.description import ClassDefinition, Job, Property
from graphingest.model.recorded import CLASS, ClassRecord, Recorded
from graphingest.model.terms import Terms


def in_source_order(jobs: Iterable[Job]) -> list[Job]:
    """The jobs of the dataset's first source, and then the others."""
    return sorted(jobs, key=lambda job: (job.name.startswith(f"{job.source}."), job.name))


def classes_of(jobs: Iterable[Job], unfilled: Iterable[ClassDefinition]) -> list[ClassDefinition]:
    """One definition for each class, by name, which is true of the rows of all these jobs."""
    ordered, parts = in_source_order(jobs), defaultdict(list)
    for definition in (*(job.definition for job in ordered if job.definition), *unfilled):
        parts[definition.id].append(definition)
    for class_id, inverse in (pair for job in ordered for pair in job.inverses if pair[0] in parts):
        parts[class_id].append(replace(parts[class_id][0], properties=(inverse,), rows=None))
    return sorted(map(_merged, parts.values()), key=lambda definition: definition.name)


def _merged(parts: Sequence[ClassDefinition]) -> ClassDefinition:
    first = parts[0]
    if len(parts) == 1 and len({each.iri for each in first.properties}) == len(first.properties):
        return first
    rows = [part.rows for part in parts if part.rows is not None]
    share_rows = len(set(rows)) < len(rows)
    versions = defaultdict(list)
    for each in (each for part in parts for each in part.properties):
        versions[each.id].append(each)
    properties = [_merged_property(each, len(rows), share_rows) for each in versions.values()]
    uses = Counter(each.iri for each in properties if each.filled)
    shared = {each.id for each in properties if uses[each.iri] > 1}
    return replace(
        first,
        comment=next((part.comment for part in parts if part.comment), None),
        properties=tuple(_among(each, properties) if each.id in shared else each for each in properties),
        # A key of one table does not hold across two.
        keys=tuple(key for key in first.keys if shared.isdisjoint(key)) if len(rows) == 1 else (),
        constraints=merged_constraints(parts, shared, share_rows),
    )


def _merged_property(versions: Sequence[Property], jobs: int, share_rows: bool) -> Property:
    lengths = [each.length for each in versions if each.length is not None]
    return replace(
        versions[0],
        ranges=_ranges(versions),
        comment=next((each.comment for each in versions if each.comment), None),
        required=len(versions) == jobs and all(each.required for each in versions),
        single=all(each.single for each in versions) and not (share_rows and len(versions) > 1),
        length=max(lengths) if len(lengths) == len(versions) else None,
    )


def _among(one: Property, properties: Iterable[Property]) -> Property:
    """A property whose IRI the user has also given to other columns of the class."""
    alike = [each for each in properties if each.iri == one.iri and each.filled]
    return replace(one, ranges=_ranges(alike), single=False, length=None)


def _ranges(properties: Iterable[Property]) -> tuple[str, ...]:
    return tuple(sorted({target for each in properties for target in each.ranges}))


def unfilled_classes(
    recorded: Recorded, terms: Terms, bindings: Iterable[Binding], jobs: Iterable[Job]
) -> tuple[ClassDefinition, ...]:
    """What the model has beyond the definitions of `jobs`. What none of `bindings` feeds is deprecated."""
    defined, fed, replaced = defaultdict(set), defaultdict(set), set()
    for definition in (job.definition for job in jobs if job.definition):
        defined[definition.id].update([CLASS, *(each.id for each in definition.properties)])
    for binding in bindings:
        members = (slot.member for slot in binding.slots)
        fed[binding.class_name].update([CLASS, *members, *(link.name for link in binding.links)])
        replaced |= {binding.class_name} if binding.replacement else set()
    found = []
    for class_id, record in recorded.classes.items():
        if not record.in_model:
            continue
        edit, names = terms.edit(class_id), [t.names[-1][1] for t in record.tables.values() if t.names]
        properties = [
            # The user's own mapping may fill a property with values of any type.
            replace(each, ranges=()) if class_id in replaced else each
            for each in _unfilled_properties(class_id, record, terms, defined[class_id], fed[class_id])
        ]
        if properties or CLASS not in defined[class_id]:
            definition = ClassDefinition(
                class_id,
                terms.class_name(class_id),
                edit.label or (names[0] if names else class_id),
                tuple(properties),
                edit.comment or record.comments.get(CLASS),
                edit.iri,
                deprecated=CLASS not in fed[class_id],
            )
            found.append(definition)
    return tuple(found)


def _unfilled_properties(
    class_id: str, record: ClassRecord, terms: Terms, defined: set[str], fed: set[str]
) -> Iterator[Property]:
    for name in (*record.properties, *record.links):
        member = record.variants.get(name, name)
        if name in defined or name in record.retired:
            continue
        if terms.edit(class_id, name).ignored or terms.edit(class_id, member).ignored:
            continue
        if name in record.links and record.links[name].inverse_of:  # It leaves the model with its job.
            continue
        if name in record.links:
            described = terms.link_property(class_id, name, record.links[name].parent)
        else:
            labels = (table.current().get(member) for table in record.tables.values())
            label, comment = next(filter(None, labels), name), record.comments.get(member)
            described = terms.column_property(class_id, name, record.properties[name], label, comment)
        yield replace(described, filled=False, deprecated=member not in fed)
