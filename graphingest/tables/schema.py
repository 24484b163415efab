"""Finds a graph's tables, and gives each as a SELECT. All rows come from the translation of graph patterns.

The model says which classes and properties there are, so that a table keeps its shape while it lacks values.
The data adds those that were mapped, imported or derived.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pyoxigraph import NamedNode

from graphingest.mapping.relations import BoundRule
from graphingest.model.description import ClassDefinition, Property
from graphingest.rdf import documents
from graphingest.rdf.namespaces import local_name
from graphingest.rdf.overlap import Beginnings
from graphingest.rdf.quotes import sql_identifier
from graphingest.sparql.columnar.blocks import Block
from graphingest.sparql.columnar.patterns import PatternTranslator
from graphingest.sparql.columnar.terms import UNBOUND, Term
from graphingest.sparql.columnar.triple_patterns import RuleIndex
from graphingest.sparql.syntax.parser import parse_query
from graphingest.sparql.syntax.tree import Triple, Variable
from graphingest.tables.description import IRI, LABEL, Table, TableColumn, fold, take
from graphingest.tables.values import language_sql, node_sql, typed_sql

_LANGUAGE = "language"
_SUBJECT, _PREDICATE, _VALUE = Variable("s"), Variable("p"), Variable("v0")


@dataclass(frozen=True)
class _Member:
    """A property of one class. It is `single` if no instance has, or by the model may have, two values."""

    iri: str
    name: str
    single: bool
    declared: Property | None


class Schema:
    """The tables of one graph. A class is looked into only when one of its tables is asked for.

    `translator` gives a new one for each SQL statement.
    """

    def __init__(
        self,
        graph: RuleIndex,
        definitions: Mapping[str, ClassDefinition],
        prefixes: Mapping[str, str],
        translator: Callable[[], PatternTranslator],
    ) -> None:
        self._graph = graph
        self._definitions = definitions
        self._prefixes = {iri: name for name, iri in sorted(prefixes.items(), reverse=True) if name}
        self._translator = translator
        self._members: dict[str, list[_Member]] = {}
        self._tables: dict[str, list[Table]] = {}
        self._rules: dict[str, RuleIndex] = {}

    def tables(self) -> list[Table]:
        """Each class's table, followed by those of its properties."""
        return [table for iri in self.names for table in self._tables_of(iri)]

    def find(self, name: str) -> Table | None:
        """The table with this name, in any case."""
        folded = name.lower()
        owners = (iri for iri, own in self.names.items() if f"{folded}_".startswith(f"{own.lower()}_"))
        return next((t for iri in owners for t in self._tables_of(iri) if fold(t.name) == fold(name)), None)

    def select(self, table: Table, names: Collection[str], translator: PatternTranslator) -> str:
        """The table's rows, with the IRI and the named columns. The others might each cost a join."""
        if table.parent:
            block = _solutions(translator, f"?s a <{table.iri}> ; <{table.columns[1].property}> ?v0")
            term, (_, column, *language) = block.terms.get("v0", UNBOUND), table.columns
            outputs = {column.name: typed_sql(term, column.type)[0]}
            outputs |= {each.name: language_sql(term) for each in language}
        else:
            chosen = [each for each in table.columns[1:] if each.name in names]
            several = {each.iri for each in self._members_of(table.iri) if not each.single}
            patterns = (
                # Only the label is a column although it has several values.
                f"{{ SELECT ?s (MIN(STR(?text)) AS ?v{n}) {{ ?s <{each.property}> ?text }} GROUP BY ?s }}"
                if each.property in several
                else f"?s <{each.property}> ?v{n}"
                for n, each in enumerate(chosen)
            )
            optional = " ".join(f"OPTIONAL {{ {each} }}" for each in patterns)
            block = _solutions(translator, f"?s a <{table.iri}> {optional}")
            outputs = {
                each.name: typed_sql(block.terms.get(f"v{n}", UNBOUND), each.type)[0]
                for n, each in enumerate(chosen)
            }
        outputs = {IRI: node_sql(block.terms.get("s", UNBOUND)), **outputs}
        return block.select(f"{sql} AS {sql_identifier(name)}" for name, sql in outputs.items())

    @cached_property
    def _beginnings(self) -> dict[str, set[str]]:
        """Each class, with what its instances begin with."""
        found: dict[str, set[str]] = {iri: set() for iri in self._definitions}
        for each in self._graph.giving(documents.TYPE):
            rule = each.rule
            if not rule.object.beginning.startswith("<"):
                continue
            is_fixed = rule.predicate.constant and rule.object.constant
            typed = Triple(_SUBJECT, NamedNode(documents.TYPE), _VALUE)
            for iri in [is_fixed] if is_fixed else self._distinct(_VALUE, typed, [each], None):
                found.setdefault(iri, set()).add(rule.subject.beginning)
        further = {each.external for each in self._definitions.values()} - self._definitions.keys()
        return {iri: starts for iri, starts in found.items() if iri not in further}

    @cached_property
    def names(self) -> dict[str, str]:
        """The name of each class's table. Where several have the same, their prefixes go in front."""
        own = {iri: _word(local_name(iri)) for iri in self._beginnings}
        uses, taken, names = Counter(map(str.lower, own.values())), set[str](), {}
        declared = Counter(own[iri].lower() for iri in self._definitions)
        for iri in sorted(own, key=lambda iri: (iri not in self._definitions, iri)):
            name = own[iri]
            is_clear = (declared if iri in self._definitions else uses)[name.lower()] == 1
            names[iri] = take([name if is_clear else self._prefixed(iri)], taken)
        return dict(sorted(names.items(), key=lambda entry: entry[1].lower()))

    def _prefixed(self, iri: str) -> str:
        name = local_name(iri)
        prefix = self._prefixes.get(iri.removesuffix(name))
        return _word(f"{prefix}_{name}" if prefix else name)

    @cached_property
    def _classes_by_beginning(self) -> tuple[Beginnings, dict[str, list[str]]]:
        found: dict[str, list[str]] = {}
        for iri, starts in self._beginnings.items():
            for start in starts:
                found.setdefault(start, []).append(iri)
        return Beginnings(found), found

    def _classes_meeting(self, starts: Collection[str]) -> list[str]:
        index, classes = self._classes_by_beginning
        return sorted({iri for start in index.meeting(starts) for iri in classes[start]})

    def _rules_about(self, iri: str) -> RuleIndex:
        if iri not in self._rules:
            self._rules[iri] = RuleIndex(dict.fromkeys(self._graph.about(self._beginnings[iri])))
        return self._rules[iri]

    def _translator_about(self, iri: str) -> PatternTranslator:
        """For patterns on a class's instances. Trying all rules for each class would take quadratic time."""
        return replace(self._translator(), graph=lambda: self._rules_about(iri))

    def _distinct(
        self, wanted: Variable, triple: Triple, rules: list[BoundRule], of: str | None
    ) -> list[str]:
        """The IRIs that a variable has in the statements of some rules, on any subject or `of` a class."""
        translator = self._translator_about(of) if of else self._translator()
        where = f"?s a <{of}>" if of else ""
        block = translator.matcher.extended(_solutions(translator, where), [triple], RuleIndex(rules), {})
        if block.is_empty:
            return []
        iris = Term(tuple(each for each in block.terms[wanted.name].variants if each.form.is_iri))
        rows = translator.algebra.tables.look(f"SELECT DISTINCT * FROM ({block.select([iris.text])})")
        return sorted(iri for (iri,) in rows if iri)

    def _members_of(self, iri: str) -> list[_Member]:
        """The label, the declared properties, and then any others that an instance has."""
        if iri in self._members:
            return self._members[iri]
        definition = self._definitions.get(iri)
        declared = {each.iri: each for each in (definition.properties if definition else ()) if each.filled}
        known = dict.fromkeys([documents.LABEL, *declared])
        rules = self._rules_about(iri)
        others = [r for r in rules if r.rule.predicate.constant not in {*known, documents.TYPE}]
        anything = Triple(_SUBJECT, _PREDICATE, _VALUE)
        found = self._distinct(_PREDICATE, anything, others, iri) if others else []
        iris = [each for each in dict.fromkeys([*known, *found]) if each != documents.TYPE]
        short = {each: _word(local_name(each).rpartition(".")[2]) for each in iris}
        uses, taken, members = Counter(map(str.lower, short.values())), {IRI}, []
        for each in iris:
            is_clear = each in known or uses[short[each].lower()] == 1
            name = take([*[short[each]] * is_clear, _word(local_name(each)), self._prefixed(each)], taken)
            may_be_single = each not in declared or declared[each].single
            single = may_be_single and self._is_single(iri, each, rules)
            members.append(_Member(each, name, single, declared.get(each)))
        return self._members.setdefault(iri, members)

    def _is_single(self, iri: str, predicate: str, rules: Iterable[BoundRule]) -> bool:
        giving = [each for each in rules if each.rule.predicate.constant in (predicate, None)]
        if not giving or (len(giving) == 1 and _gives_one_value(giving[0])):
            return True
        translator = self._translator_about(iri)
        if (block := _solutions(translator, f"?s a <{iri}> ; <{predicate}> ?v0")).is_empty:
            return True
        subjects = block.select(f"{part} AS c{n}" for n, part in enumerate(block.terms["s"].parts))
        repeated = f"SELECT 1 FROM ({subjects}) k GROUP BY k HAVING count(*) > 1 LIMIT 1"
        return not translator.algebra.tables.look(repeated)

    def _tables_of(self, iri: str) -> list[Table]:
        if iri in self._tables:
            return self._tables[iri]
        name, definition = self.names[iri], self._definitions.get(iri)
        columns, tables = [TableColumn(IRI, "VARCHAR")], []
        # Names that a class with a longer name might give to its own tables are left to that class.
        taken = {each.lower() for each in self.names.values()}
        longer = tuple(f"{each}_" for each in taken if each.startswith(f"{name.lower()}_"))
        for member in self._members_of(iri):
            column, has_language = self._column(iri, member)
            if member.iri == documents.LABEL:
                columns.append(TableColumn(LABEL, "VARCHAR", member.iri))
            elif member.single:
                columns.append(column)
            if not member.single:
                own = [TableColumn(IRI, "VARCHAR", references=name), column]
                if has_language:
                    own.append(TableColumn(take([_LANGUAGE], {column.name.lower()}), "VARCHAR"))
                wanted = f"{name}_{member.name}"
                wanted = f"{name}__{member.name}" if wanted.lower().startswith(longer) else wanted
                tables.append(Table(take([wanted], taken), iri, tuple(own), column.comment, name))
        overlaps = tuple(self.names[c] for c in self._classes_meeting(self._beginnings[iri]) if c != iri)
        comment = definition.comment if definition else None
        whole = Table(name, iri, tuple(columns), comment, None, overlaps, definition is not None)
        return self._tables.setdefault(iri, [whole, *tables])

    def _column(self, iri: str, member: _Member) -> tuple[TableColumn, bool]:
        """The column, and whether any of its values has a language."""
        block = _solutions(self._translator_about(iri), f"?s a <{iri}> ; <{member.iri}> ?v0")
        term = UNBOUND if block.is_empty else block.terms["v0"]
        ranges, comment = (member.declared.ranges, member.declared.comment) if member.declared else ((), None)
        forms = [each.form for each in term.variants]
        starts = {start for form in forms if not form.is_literal for start in form.term_beginnings}
        targets = [] if any(form.is_literal for form in forms) else self._classes_meeting(starts)
        leads_to = [each for each in ranges if each in self.names] or targets
        column = TableColumn(
            member.name,
            typed_sql(term, ranges=ranges)[1],
            member.iri,
            comment,
            self.names[leads_to[0]] if len(leads_to) == 1 else None,
            tuple(self.names[each] for each in targets),
        )
        return column, any(form.language for form in forms)


def _solutions(translator: PatternTranslator, pattern: str) -> Block:
    return translator.select(parse_query(f"SELECT * {{ {pattern} }}", {}).select)


def _gives_one_value(bound: BoundRule) -> bool:
    """Whether keys prove that the rule has at most one statement for a subject."""
    rule, parents = bound.rule, bound.parent_rows
    if not (rule.subject.is_injective and bound.rows.is_key(rule.subject.columns)):
        return False
    return not (rule.join and parents) or parents.is_key(parent for _, parent in rule.join.conditions)


def _word(text: str) -> str:
    """A name that is also safe for a file and in a URL."""
    return "".join(each if f"_{each}".isidentifier() else "_" for each in text) or "_"
