"""A misspelt class or property matches nothing, which is no error. A note names the one that was meant."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property

from graphingest.errors import NotFoundError
from graphingest.rdf.documents import TYPE
from graphingest.records.catalog import load_entry
from graphingest.records.edition_names import load_named_edition
from graphingest.records.folder import WorkspaceFolder

_MODEL = "/model#"
_MOST_NOTES = 5
_LEAST_LIKENESS = 0.8


def _model_terms(
    iris: Iterable[str], prefixes: Mapping[str, str]
) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """The prefix of each model's namespace, and the IRIs in those as a namespace and a name."""
    names = {start: prefix for prefix, start in prefixes.items() if start.endswith(_MODEL)}
    parts = (iri.partition("#") for iri in iris)
    return names, [(f"{start}#", name) for start, _, name in parts if name and f"{start}#" in names]


class AbsentTerms:
    """The terms of a saved or past edition, whose model may not be the one that a query was written for."""

    def __init__(self, folder: WorkspaceFolder, edition: str) -> None:
        self._folder = folder
        self._edition = edition

    def notes(self, iris: Iterable[str], prefixes: Mapping[str, str]) -> Iterator[str]:
        """A note on each IRI in a model's namespace that none of the edition's rules gives."""
        names, own = _model_terms(iris, prefixes)
        if not own or (terms := self._terms) is None:
            return
        for start, name in sorted(each for each in own if "".join(each) not in terms)[:_MOST_NOTES]:
            known = (iri.removeprefix(start) for iri in terms if iri.startswith(start))
            meant = get_close_matches(name, known, 1, _LEAST_LIKENESS)
            hint = f" Did you mean {names[start]}:{meant[0]}?" if meant else ""
            yield f"No triple of {self._edition} has {names[start]}:{name}.{hint}"

    @cached_property
    def _terms(self) -> frozenset[str] | None:
        """None if the data decides on some class or property."""
        with self._folder.transaction() as connection:
            rules = [each.rule for each in load_named_edition(connection, self._edition).rules]
        terms = [r.object.constant if r.predicate.constant == TYPE else r.predicate.constant for r in rules]
        return None if None in terms else frozenset(filter(None, terms))


class Misspellings:
    """The terms that the catalog has for a graphmart or, without one, for each dataset."""

    def __init__(self, folder: WorkspaceFolder, graphmart: str | None = None) -> None:
        self._folder = folder
        self._graphmart = graphmart
        self._known: dict[str, frozenset[str]] = {}

    def notes(self, iris: Iterable[str], prefixes: Mapping[str, str]) -> Iterator[str]:
        """A note on each IRI in a model's namespace that is no term, but was one or is much like one."""
        names, own = _model_terms(iris, prefixes)
        for start, name in sorted(each for each in own if "".join(each) not in self._terms(each[0]))[
            :_MOST_NOTES
        ]:
            if iri := self._renamed(start, name):
                new = f"{names[start]}:{iri.removeprefix(start)}" if iri.startswith(start) else f"<{iri}>"
                yield f"No triple has {names[start]}:{name}, which an edit has renamed. Use {new}."
                continue
            known = (iri.removeprefix(start) for iri in self._terms(start) if iri.startswith(start))
            for meant in get_close_matches(name, known, 1, _LEAST_LIKENESS):
                yield f"No triple has {names[start]}:{name}. Did you mean {names[start]}:{meant}?"

    def _renamed(self, start: str, name: str) -> str | None:
        """The IRI that the triples have, of a class or property that once had this name."""
        from graphingest.model.lookup import find_term
        from graphingest.records.pipelines import load_pipeline

        with suppress(NotFoundError), self._folder.transaction() as connection:
            pipeline = load_pipeline(connection, start.split("/")[-2])
            term = find_term(pipeline.recorded, pipeline.terms, name)
            class_id, _, member = term.partition(".")
            iri = (
                pipeline.terms.property_iri(class_id, member)
                if member
                else pipeline.terms.class_iri(class_id)
            )
            is_edited = iri != start + term or term in pipeline.recorded.aliases.values()
            return iri if is_edited and iri in self._terms(start) else None
        return None

    def _terms(self, start: str) -> frozenset[str]:
        if start not in self._known:
            with self._folder.transaction() as connection:
                entry = load_entry(connection, self._graphmart or start.split("/")[-2])
            editions = entry.editions if entry else ()
            self._known[start] = frozenset(
                term.iri for each in editions for term in (*each.classes, *each.properties)
            )
        return self._known[start]
