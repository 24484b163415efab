"""A blend: what the steps of a graphmart have left in its layers. It is a graph of rules like any other."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from pyoxigraph import NamedNode, Quad

from graphingest.graphs.components import Component, model_graph_iri
from graphingest.mapping.rule_sets import RuleSet
from graphingest.model.description import Namespace, PublishedJob, Vocabulary
from graphingest.rdf.overlap import WHOLE, Signature
from graphingest.storage.files import StoredFile

UNMERGED = "/unmerged"


def digest(*values: object) -> str:
    """A short text that differs when the values do."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Portion:
    """What one step added to a layer. That of an edition has its `vocabulary`.

    `copied` are the edition's jobs of which some triples may have been copied into a component.
    A merge's has a file of `members`, with each `member` and its `entity`, and the `unmerged` triples that it
    took from each layer.
    """

    layer: str
    components: tuple[Component, ...]
    vocabulary: Vocabulary | None = None
    copied: tuple[PublishedJob, ...] = ()
    members: StoredFile | None = None
    unmerged: "tuple[Portion, ...]" = ()

    @cached_property
    def digest(self) -> str:
        """The same for portions with the same rules, rows and model, whichever run wrote them."""
        own = [(_contents(each), each.job.definition) for each in self.components]
        return digest(self.vocabulary, own, *((each.layer, each.digest) for each in self.unmerged))

    @property
    def files(self) -> set[StoredFile]:
        """The files that it reads."""
        rowsets = (rows for each in self.components for rows in each.rowsets.values())
        own = {file for rows in rowsets for file in rows.all_files}
        return own.union(filter(None, [self.members]), *(each.files for each in self.unmerged))


def _contents(component: Component) -> tuple[object, ...]:
    files = (checksum for rows in component.rowsets.values() for checksum in rows.checksums)
    return component.job.mapping.rules, *files


def components_of(portions: Iterable[Portion]) -> tuple[Component, ...]:
    """The components, of which two editions may have the same."""
    return tuple({_contents(each): each for portion in portions for each in portion.components}.values())


def rules_of(portions: Iterable[Portion]) -> RuleSet:
    """The rules of the portions."""
    return RuleSet(rule for each in components_of(portions) for rule in each.rules)


def layer_iri(namespace: Namespace, layer: str) -> str:
    """The graph of one layer."""
    return f"{namespace.root}layer/{layer}"


@dataclass(frozen=True)
class Blend:
    """The portions in the order of their steps. `prefixes` are those that the steps may use."""

    namespace: Namespace
    prefixes: dict[str, str]
    portions: tuple[Portion, ...] = ()

    @property
    def iri(self) -> str:
        """The graph of all layers together."""
        return self.namespace.default_edition

    @property
    def layers(self) -> list[str]:
        """The layers that have a portion."""
        return list(dict.fromkeys(each.layer for each in self.portions))

    @property
    def digest(self) -> str:
        """The same for blends with the same graphs."""
        return digest(self.iri, [(each.layer, each.digest) for each in self.portions])

    def only(self, layers: Sequence[str]) -> "Blend":
        """The blend of some layers."""
        return Blend(self.namespace, self.prefixes, tuple(p for p in self.portions if p.layer in layers))

    def graphs(self) -> dict[str, RuleSet]:
        """The rules of the whole, of each layer, and of what merges took from each layer, by IRI."""
        graphs = {self.iri: list(self.portions)}
        for each in self.portions:
            graphs.setdefault(layer_iri(self.namespace, each.layer), []).append(each)
            for taken in each.unmerged:
                graphs.setdefault(layer_iri(self.namespace, taken.layer) + UNMERGED, []).append(taken)
        return {iri: rules_of(portions) for iri, portions in graphs.items()}

    def model_quads(self) -> set[Quad]:
        """The blend's model graph, which has those of all its editions."""
        from graphingest.model.documents import model_quads

        graph = NamedNode(model_graph_iri(self.iri))
        own = ((each.vocabulary, [c.job for c in each.components]) for each in self.portions)
        return {quad for words, jobs in own if words for quad in model_quads(words, jobs, graph)}

    def footprints(self) -> dict[str, list[Signature]]:
        """How the triples of each graph begin. Graphs whose do not overlap share none."""
        found = {iri: {each.rule.signature[:3] for each in rules} for iri, rules in self.graphs().items()}
        found[model_graph_iri(self.iri)] = {
            (f"<{each.subject.value}{WHOLE}", f"<{each.predicate.value}{WHOLE}", "")
            for each in self.model_quads()
            if isinstance(each.subject, NamedNode)
        }
        return {iri: sorted(signatures) for iri, signatures in found.items()}

    def document(self, part: str, *, whole: bool = True) -> str:
        """The "model" or the "shapes" of all editions, in Turtle. Only a `whole` model has no excerpts."""
        from graphingest.model.documents import DOCUMENTS, model_turtle

        write = partial(model_turtle, whole=whole) if part == "model" else DOCUMENTS[part]
        own = ((each.vocabulary, [c.job for c in each.components]) for each in self.portions)
        return "\n".join(dict.fromkeys(write(words, jobs) for words, jobs in own if words))

    @property
    def vocabulary(self) -> Vocabulary:
        """The blend's namespace, with the prefixes of its editions' models."""
        used = {each.vocabulary.namespace.terms for each in self.portions if each.vocabulary}
        prefixes = tuple((name, iri) for name, iri in self.prefixes.items() if name and iri in used)
        return Vocabulary(self.namespace, prefixes=prefixes)
