"""Finds the class of each table and the member of each column, and names those that have none yet."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from graphingest.model.names import class_name, member_name, take, words
from graphingest.model.recorded import ClassRecord, LinkRecord, Recorded, TableRecord
from graphingest.rdf.quotes import sql_identifier
from graphingest.sources.schema import ForeignKey, Table, TableId

Item = TypeVar("Item", bound=Hashable)
# What an item is looked up by, and the names that each such value can mean.
Tier = tuple[Callable[[Item], Hashable], Iterable[tuple[Hashable, str]]]


def _claim(items: Iterable[Item], tiers: Iterable[Tier[Item]], held: Iterable[str] = ()) -> dict[Item, str]:
    """A name for each item that has one. An earlier tier wins, and no name goes to two items."""
    found: dict[Item, str] = {}
    waiting, taken = list(items), set(held)
    for key, pairs in tiers:
        if not waiting:
            break
        names = defaultdict(list)
        for value, name in pairs:
            names[value].append(name)
        for item in waiting:
            if free := [name for name in names.get(key(item), ()) if name not in taken]:
                found[item] = free[0]
                taken.add(free[0])
        waiting = [item for item in waiting if item not in found]
    return found


def _same(value: Hashable) -> Hashable:
    return value


def _folded(table: TableId) -> Hashable:
    return (table[0] or "").casefold(), table[1].casefold()


def known_classes(
    recorded: Recorded, source: str, tables: Sequence[Table], existing: Collection[TableId]
) -> dict[TableId, str]:
    """The class of each table that this source has had before, in any letter case."""
    ids = {
        name: record.tables[source].ids
        for name, record in recorded.classes.items()
        if source in record.tables and record.tables[source].names
    }
    wanted = [table.id for table in tables]
    unread = set(existing).difference(wanted)
    tiers: list[Tier[TableId]] = [
        (_same, ((known[-1], name) for name, known in ids.items())),
        (_same, ((each, name) for name, known in ids.items() for each in known)),
        (_folded, ((_folded(each), name) for name, known in ids.items() for each in reversed(known))),
    ]
    return _claim(wanted, tiers, (name for name, known in ids.items() if known[-1] in unread))


def assign_classes(
    recorded: Recorded, source: str, tables: Sequence[Table], known: Mapping[TableId, str]
) -> dict[TableId, str]:
    """A class for each table: the known one, another source's of that name, or a new one."""
    taken = recorded.class_names()
    if source not in recorded.row_paths:
        recorded.row_paths[source] = f"{take([source], taken)}/" if recorded.row_paths else ""
    # The default schema's tables come first and get the plainest names.
    new = sorted((table.id for table in tables if table.id not in known), key=lambda t: (t[0] or "", t[1]))
    classes = {**known, **_classes_of_others(recorded, source, new)}
    jobs = {table.job for record in recorded.classes.values() for table in record.tables.values()}
    several_schemas = len({table.schema for table in tables}) > 1
    schemas_by_class = Counter(name for name, _ in {(class_name(t.name), t.schema) for t in tables})
    start = f"{source}." if recorded.row_paths[source] else ""
    for schema, name in new:
        if (schema, name) not in classes:
            spelt = class_name(name)
            if schema and (schemas_by_class[spelt] > 1 or spelt in taken):
                spelt = class_name(schema) + spelt
            classes[schema, name] = take([spelt], taken)
        plain = sql_identifier(name) if "." in name and several_schemas else name
        qualified = f"{schema}.{plain}" if schema and (several_schemas or start + plain in jobs) else plain
        record = recorded.classes.setdefault(classes[schema, name], ClassRecord())
        record.tables[source] = TableRecord(take([start + qualified], jobs), [])
    for table, name in classes.items():
        recorded.classes[name].tables[source].call(table)
    return classes


def _classes_of_others(recorded: Recorded, source: str, tables: Sequence[TableId]) -> dict[TableId, str]:
    free = {name: record for name, record in recorded.classes.items() if source not in record.tables}
    ids = [(each, name) for name, record in free.items() for t in record.tables.values() for each in t.ids]
    names = [
        *((name, name) for name in free),
        *(pair for pair in recorded.aliases.items() if pair[1] in free),
    ]
    tiers: list[Tier[TableId]] = [
        (_same, ids),
        (_folded, ((_folded(each), name) for each, name in ids)),
        (lambda table: class_name(table[1]).casefold(), ((each.casefold(), name) for each, name in names)),
    ]
    return _claim(tables, tiers)


def known_members(own: TableRecord, columns: Iterable[str], unread: Collection[str] = ()) -> dict[str, str]:
    """The member of each column that this table has had before. An exact spelling wins."""
    current = own.current()
    tiers: list[Tier[str]] = [
        (_same, ((spelling, member) for member, spelling in current.items())),
        (_same, own.columns.items()),
        (str.casefold, ((spelling.casefold(), member) for spelling, member in own.columns.items())),
    ]
    return _claim(columns, tiers, (member for member, spelling in current.items() if spelling in unread))


def assign_members(
    record: ClassRecord, source: str, columns: Sequence[str], unread: Collection[str], taken: set[str]
) -> dict[str, str]:
    """A member for each column: the known one, another source's of that name, or a new one."""
    own = record.tables[source]
    members = known_members(own, columns, unread)
    others = [pair for name, t in record.tables.items() if name != source for pair in t.columns.items()]
    tiers: list[Tier[str]] = [
        (_same, others),
        (str.casefold, ((spelling.casefold(), member) for spelling, member in others)),
        (_run_together, ((_run_together(spelling), member) for spelling, member in others)),
    ]
    if others:
        members |= _claim((name for name in columns if name not in members), tiers, own.columns.values())
    for name in columns:
        if name not in members:
            members[name] = take([member_name(words(name)) or "column"], taken)
    respell(own, {name: members[name] for name in columns})
    return members


def respell(own: TableRecord, members: Mapping[str, str]) -> None:
    """Record these as the members' current spellings."""
    latest = own.current() | {member: spelling for spelling, member in members.items()}
    own.columns |= members
    own.respelt = {
        member: latest[member] for member, each in own.spellings().items() if latest[member] in each[1:]
    }


def _run_together(name: str) -> str:
    return "".join(words(name)).casefold() or name


def assign_links(
    record: ClassRecord, table: Table, keys: Mapping[ForeignKey, LinkRecord], taken: set[str]
) -> dict[ForeignKey, str]:
    """A name for each foreign key. A link to the same class keeps its name when its columns are replaced."""
    short = {key: _short_link_name(table, key) for key in keys}
    lone = [parent for parent, count in Counter(link.parent for link in keys.values()).items() if count == 1]
    tiers: list[Tier[ForeignKey]] = [
        (
            lambda key: (*keys[key].members, keys[key].parent),
            (((*link.members, link.parent), name) for name, link in record.links.items()),
        ),
        (
            lambda key: (short[key], keys[key].parent),
            (
                ((name, link.parent), name)
                for name, link in record.links.items()
                if link.members and link.parent in lone
            ),
        ),
    ]
    names = _claim(keys, tiers)
    uses = Counter(short.values())
    for key, link in keys.items():
        if key not in names:
            long = member_name([word for column in key.columns for word in words(column)]) + link.parent
            is_clear = short[key] and uses[short[key]] == 1
            names[key] = take([short[key], long] if is_clear else [long], taken)
        record.links[names[key]] = link
    return names


def _short_link_name(table: Table, key: ForeignKey) -> str:
    column = words(key.columns[0])
    if len(key.columns) == 1 and len(column) > 1 and column[-1].lower() == "id":
        return member_name(column[:-1])
    return "" if key.parent == table.id else member_name(words(key.parent[1]))
