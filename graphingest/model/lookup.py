"""Finds the class or property that a user's text means."""

from collections import defaultdict
from collections.abc import Iterator

from pyoxigraph import NamedNode, Triple

from graphingest.errors import NotFoundError
from graphingest.model.ontologies import read_axioms
from graphingest.model.recorded import ClassRecord, Recorded
from graphingest.model.terms import Terms, is_pattern


def find_term(recorded: Recorded, terms: Terms, text: str) -> str:
    """The generated name of a term that is given by any name it has had, or as its table and column.

    A pattern stays as it is.
    """
    wanted = text.removeprefix(":")
    alike: dict[str, int] = {}
    for class_id, record in recorded.classes.items():
        for rank, name, term in _names(recorded, class_id, record, wanted.casefold()):
            if name.casefold() == wanted.casefold():
                score = rank if name == wanted else rank + 2
                alike[term] = min(score, alike.get(term, score))
    by_score = defaultdict(list)
    for term, score in alike.items():
        by_score[score].append(term)
    best = by_score[min(by_score)] if by_score else []
    if len(best) == 1:
        return best[0]
    if best:
        raise NotFoundError(f'"{text}" could mean {" or ".join(best)}.', "Give one of these.", name=text)
    if is_pattern(wanted):
        return wanted
    known = (
        terms.display_name(f"{class_id}.{name}" if name else class_id)
        for class_id, record in recorded.classes.items()
        for name in ((*record.properties, *record.links) if "." in wanted else ("",))
    )
    raise NotFoundError(f'The model has no class or property "{text}".', name=wanted, known=known)


def _names(
    recorded: Recorded, class_id: str, record: ClassRecord, folded: str
) -> Iterator[tuple[int, str, str]]:
    """Each (rank, name, term) of a class that could be meant. The model's names outrank the source's."""
    given = [name for name, term in recorded.aliases.items() if term == class_id]
    tables = [
        (name, table)
        for table in record.tables.values()
        for name in (table.job, *(each[1] for each in table.names), *(".".join(each) for each in table.names))
    ]
    for name in (class_id, *given):
        yield 0, name, class_id
        if folded.startswith(f"{name.casefold()}."):
            members = [(member, f"{class_id}.{member}") for member in (*record.properties, *record.links)]
            aliases = (pair for pair in recorded.aliases.items() if pair[0].startswith(f"{class_id}."))
            members += [(alias.partition(".")[2], term) for alias, term in aliases]
            yield from ((0, f"{name}.{member}", term) for member, term in members)
    for name, table in [
        *tables,
        *((name, table) for name in (class_id, *given) for table in record.tables.values()),
    ]:
        yield 1, name, class_id
        if folded.startswith(f"{name.casefold()}."):
            for column, member in table.columns.items():
                yield 1, f"{name}.{column}", f"{class_id}.{table.uses.get(member, member)}"


def current_axiom(text: str, recorded: Recorded, terms: Terms) -> str:
    """An axiom with the IRIs that the model's terms in it have now."""

    def current(term: object) -> object:
        if not isinstance(term, NamedNode) or not term.value.startswith(terms.namespace.terms):
            return term
        class_name, dot, name = term.value.removeprefix(terms.namespace.terms).partition(".")
        class_id = recorded.aliases.get(class_name, class_name)
        name = recorded.aliases.get(f"{class_id}.{name}", f".{name}").partition(".")[2]
        return NamedNode(terms.namespace.terms + terms.display_name(class_id + dot + name))

    document = read_axioms(text, terms.namespace)
    triples = tuple(Triple(*map(current, triple)) for triple in document.triples)  # type: ignore[arg-type]
    return text if triples == document.triples else " ".join(f"{triple} ." for triple in triples)
