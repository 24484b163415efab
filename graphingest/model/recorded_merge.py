"""Takes the names that another workspace has recorded for a dataset into this one's."""

from collections import Counter
from copy import deepcopy

from graphingest.errors import ConflictError, Message, UsageError
from graphingest.model.members import respell
from graphingest.model.names import is_name
from graphingest.model.recorded import ClassRecord, Recorded, TableRecord
from graphingest.rdf.datatypes import widest


def merged_records(own: Recorded, given: Recorded) -> Recorded:
    """What `given` says, and what only `own` knows. A name may not come to mean something else."""
    _require_sound(given)
    merged = deepcopy(given)
    for noun, mine, theirs in (
        ("source", own.row_paths, merged.row_paths),
        ("name", own.aliases, merged.aliases),
    ):
        for name, value in mine.items():
            if theirs.setdefault(name, value) != value:
                raise _clash(f"The {noun} {name}")
    merged.subject_paths = list(dict.fromkeys([*own.subject_paths, *merged.subject_paths]))
    merged.subclasses = own.subclasses | merged.subclasses
    merged.excluded, merged.guarded = given.excluded | own.excluded, given.guarded | own.guarded
    claimed = {
        (s, t) for record in merged.classes.values() for s, table in record.tables.items() for t in table.ids
    }
    for name, record in deepcopy(own.classes).items():
        if name in merged.classes:
            _merge_class(name, record, merged.classes[name])
            continue
        for source, table in record.tables.items():
            for each in table.ids:
                if (source, each) in claimed:
                    table.forget(each)
        merged.classes[name] = record
    jobs = Counter(table.job for record in merged.classes.values() for table in record.tables.values())
    members = (f"{name}.{each}" for name, r in merged.classes.items() for each in (*r.properties, *r.links))
    names = Counter([*merged.classes, *merged.subclasses, *members, *merged.aliases])
    for noun, uses in (("job", jobs), ("name", names), ("path", Counter(merged.row_paths.values()))):
        if repeated := [name for name, count in uses.items() if count > 1]:
            raise _clash(f"The {noun} {repeated[0] or 'of the first source'}")
    return merged


def _merge_class(name: str, own: ClassRecord, merged: ClassRecord) -> None:
    known = {*merged.properties, *merged.links}
    merged.retired += [each for each in own.retired if each and each not in known]
    for link in own.links.keys() & merged.links.keys():
        if own.links[link].parent != merged.links[link].parent:
            raise _clash(f"The link {name}.{link}")
    widened = {each: widest(kind, own.properties.get(each, kind)) for each, kind in merged.properties.items()}
    merged.properties = own.properties | widened
    merged.variants = own.variants | merged.variants
    merged.links = own.links | merged.links
    merged.comments = own.comments | merged.comments
    for source, table in own.tables.items():
        if merged.tables.setdefault(source, table) is not table:
            _merge_table(name, table, merged.tables[source])


def _merge_table(name: str, own: TableRecord, merged: TableRecord) -> None:
    folded = [{(s.casefold(), t.casefold()) for s, t in side.names} for side in (own, merged)]
    if all(folded) and folded[0].isdisjoint(folded[1]):
        raise _clash(f"The class {name}")
    theirs, latest = merged.spellings(), merged.current()
    for member, spellings in own.spellings().items():
        if member in theirs and {each.casefold() for each in spellings}.isdisjoint(
            map(str.casefold, theirs[member])
        ):
            raise _clash(f"The property {name}.{member}")
    suffixes = {tuple(key.members): key.suffix for key in own.keys}
    if any(suffixes.get(tuple(key.members), key.suffix) != key.suffix for key in merged.keys):
        raise _clash(f"The IRI of a row of {name}")
    # The side that knows the other's latest name is the one that has seen the rename.
    if not set(own.names).issuperset(merged.names[-1:]):
        own.names = [*(each for each in own.names if each not in merged.names), *merged.names]
    merged.names = own.names
    latest = {member: spelling for member, spelling in latest.items() if own.columns.get(spelling) != member}
    latest = {m: s for m, s in own.current().items() if merged.columns.get(s, m) == m} | latest
    merged.columns |= {
        column: member for column, member in own.columns.items() if column not in merged.columns
    }
    merged.types = own.types | merged.types
    merged.label = merged.label or own.label
    merged.respelt = own.respelt
    respell(merged, {spelling: member for member, spelling in latest.items()})
    # The job's history and the IRIs of its rows belong to this workspace.
    merged.job, merged.keys = own.job, own.keys or merged.keys


def _clash(subject: str) -> ConflictError:
    return ConflictError(
        f"{subject} stands for one thing in the file and for another in this workspace.",
        Message("Apply the file under another name with {dataset=}, or take its [recorded] tables out."),
    )


def _require_sound(given: Recorded) -> None:
    """These names go into IRIs as they are, and the file may have been edited by hand."""
    names = [part for alias in given.aliases for part in alias.split(".", 1)]
    names += [path.removesuffix("/").replace(".", "").replace("-", "") for path in given.row_paths.values()]
    for name, record in given.classes.items():
        names += [name, *record.properties, *record.links]
        used = {*record.variants, *record.variants.values()}
        used |= {member for link in record.links.values() for member in link.members}
        for table in record.tables.values():
            used |= {*table.columns.values(), *table.uses.values(), *table.types, *table.label}
            names += [part for key in table.keys for part in key.suffix.split(".")]
        unknown = [
            *sorted(used - record.properties.keys()),
            *sorted(record.tables.keys() - given.row_paths.keys()),
            *sorted({link.parent for link in record.links.values()} - given.classes.keys()),
        ]
        if unknown:
            raise _unsound(f'"{unknown[0]}" in class {name} is not defined')
    if wrong := [name for name in names if not is_name(f"_{name}")]:
        raise _unsound(f'"{wrong[0]}" cannot be a name')


def _unsound(fault: str) -> UsageError:
    return UsageError(
        f"The file's [recorded] tables are damaged: {fault}.", "Export them again, or take them out."
    )
