"""The names of jobs, classes and properties. A name, once given, is recorded and never derived again."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from graphingest.sources.schema import ForeignKey, Table, TableId
from graphingest.terms.quoting import sql_identifier

# What Turtle, SPARQL and XML all allow inside a name (PN_CHARS).
_NAME_CHARACTER = re.compile(
    "[A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u037d\u037f-\u1fff\u2070-\u218f\u2c00-\u2fef"
    "\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\uffef]"
)


@dataclass
class TableNames:
    """The names given for one table. Links are keyed by `link_key`."""

    job: str
    class_name: str
    properties: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)


@dataclass
class Names:
    """Every name that a dataset has ever given, so that none is given again for something else."""

    tables: dict[str, TableNames] = field(default_factory=dict)

    def of(self, table: TableId) -> TableNames:
        """The names for a table that has been through `assign`."""
        return self.tables[_key(table)]

    def job_of(self, table: TableId) -> str | None:
        """The name of a table's job, if it has been given one."""
        return self.of(table).job if _key(table) in self.tables else None

    def assign(self, tables: Sequence[Table], links: Mapping[TableId, Sequence[ForeignKey]]) -> None:
        """Name whatever has no name yet."""
        jobs = {names.job for names in self.tables.values()}
        classes = {names.class_name for names in self.tables.values()}
        several_schemas = len({table.schema for table in tables}) > 1
        schemas_by_class = Counter(name for name, _ in {(_class_name(t.name), t.schema) for t in tables})
        # The default schema's tables come first and get the plainest names.
        for table in sorted(tables, key=lambda table: (table.schema or "", table.name)):
            if _key(table.id) not in self.tables:
                class_name = _class_name(table.name)
                if table.schema and (schemas_by_class[class_name] > 1 or class_name in classes):
                    class_name = _class_name(table.schema) + class_name
                plain = sql_identifier(table.name) if "." in table.name and several_schemas else table.name
                job = (
                    f"{table.schema}.{plain}"
                    if table.schema and (several_schemas or plain in jobs)
                    else plain
                )
                self.tables[_key(table.id)] = TableNames(_take([job], jobs), _take([class_name], classes))
        for table in tables:
            self._assign_members(table, links[table.id])

    def _assign_members(self, table: Table, keys: Sequence[ForeignKey]) -> None:
        names = self.of(table.id)
        taken = {*names.properties.values(), *names.links.values()}
        for column in table.columns:
            if column.name not in names.properties:
                names.properties[column.name] = _take([_member_name(words(column.name)) or "column"], taken)
        short_names = [self._short_link_name(table, key) for key in keys]
        for key, short in zip(keys, short_names, strict=True):
            if link_key(key) not in names.links:
                columns = [word for column in key.columns for word in words(column)]
                long = _member_name(columns) + self.of(key.parent).class_name
                is_clear = short and short_names.count(short) == 1
                names.links[link_key(key)] = _take([short, long] if is_clear else [long], taken)

    def _short_link_name(self, table: Table, key: ForeignKey) -> str:
        column = words(key.columns[0])
        if len(key.columns) == 1 and len(column) > 1 and column[-1].lower() == "id":
            return _member_name(column[:-1])
        return "" if key.parent == table.id else _member_name(words(key.parent[1]))


def link_key(key: ForeignKey) -> str:
    """What a link's name is recorded under."""
    return _key((key.columns, key.parent, key.parent_columns))


def words(name: str) -> list[str]:
    """The words of a name in any script, split at punctuation and at changes of case."""
    found = [""]
    text = unicodedata.normalize("NFC", name)
    for index, character in enumerate(text):
        category = unicodedata.category(character)[0]
        if (
            not _NAME_CHARACTER.match(character)
            or category not in "LMN"
            or (category == "M" and not found[-1])
        ):
            found.append("")
            continue
        before, after = found[-1][-1:], text[index + 1 : index + 2]
        if character.isupper() and (before.islower() or (before and after.islower())):
            found.append("")
        found[-1] += character
    return [word for word in found if word]


def _capitalized(parts: Iterable[str]) -> str:
    # Changing case can bring in characters that a name may not hold.
    return "".join(_NAME_CHARACTER.findall("".join(part.capitalize() for part in parts)))


def _class_name(name: str) -> str:
    spelt = _capitalized(words(name)) or "Table"
    return f"_{spelt}" if spelt[0].isdigit() else spelt  # RDF/XML has no names that begin with a digit.


def _member_name(parts: Sequence[str]) -> str:
    return parts[0].lower() + _capitalized(parts[1:]) if parts else ""


def _take(candidates: Sequence[str], taken: set[str]) -> str:
    """The first free candidate, or else the last with a number."""
    numbered = (f"{candidates[-1]}_{number}" for number in count(2))
    name = next((each for each in candidates if each not in taken), None) or next(
        n for n in numbered if n not in taken
    )
    taken.add(name)
    return name


def _key(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
