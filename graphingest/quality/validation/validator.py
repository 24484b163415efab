"""Validates a graph: divides the shapes between SQL and pySHACL, runs both, and joins their results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO

from pyoxigraph import NamedNode, Triple

from graphingest.errors import Message, suggest
from graphingest.graphs.export import write_chunks
from graphingest.mapping.statements import stream_lines
from graphingest.model.ontologies import Document, read_ontology
from graphingest.progress import Progress
from graphingest.quality.triples import Nodes, TripleQueries
from graphingest.quality.validation import report
from graphingest.quality.validation.checks import Check, Compiler
from graphingest.quality.validation.conditions import NotSqlError
from graphingest.quality.validation.fallback import run_pyshacl
from graphingest.quality.validation.results import Checker, Example, Finding, ShapeCheck, Validation
from graphingest.quality.validation.shapes import TARGETS, ShapesGraph, Term, merged_shapes
from graphingest.quality.validation.targets import Targets
from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import OWL, OWN, RDFS, SH, XSD
from graphingest.storage.engine import Engine
from graphingest.views.view import View

_SHOWN_CHARACTERS = 300


def generated_shapes(graph: View) -> Document:
    """The shapes that come from the graph's own model."""
    return read_ontology(graph.document("shapes"), graph.vocabulary.namespace)


class Validator:
    """Call `run`, and then `write_report` if all results are wanted."""

    def __init__(self, graph: View, documents: Sequence[Document], engine: Engine) -> None:
        self._graph = graph
        self._engine = engine
        merged = merged_shapes([*documents, Document((), dict(graph.vocabulary.prefixes))])
        self._shapes = ShapesGraph([merged], graph.vocabulary.namespace.terms)
        self.shape_notes = merged.notes
        self._targets = Targets(TripleQueries(graph.rules, engine))
        self._compiler = Compiler(self._shapes, self._targets)
        self._checks: list[Check] = []
        self._failed: list[Check] = []
        self._done_in_sql: set[Triple] = set()
        self._their_results: Sequence[Term] = ()
        self._their_triples: Sequence[Triple] = ()

    def run(self, name: str, examples: int, progress: Progress) -> Validation:
        """Count all results, and keep the first `examples` of each constraint."""
        shapes, targets = self._shapes, self._targets
        focus = {shape: targets.focus(shapes.targets(shape)) for shape in shapes.targeted()}
        checked = {
            shape: ShapeCheck(shapes.name(shape), targets.count(nodes), self._divide(shape, nodes))
            for shape, nodes in focus.items()
        }
        findings: list[Finding] = []
        if any("pyshacl" in each.checked_by for each in checked.values()):
            findings += self._run_pyshacl(examples, progress)
        with progress.task(f"Validating {name}", "constraints", len(self._checks)) as advance:
            for check in self._checks:
                findings += self._run_check(check, examples)
                advance(1)
        return Validation(
            name,
            targets.count_all(list(focus.values())),
            tuple(checked.values()),
            tuple(sorted(findings, key=lambda f: (not f.is_violation, f.shape, f.path or "", f.constraint))),
            tuple(self._notes([shape for shape, each in checked.items() if not each.nodes])),
        )

    def _divide(self, shape: Term, focus: Nodes) -> tuple[Checker, ...]:
        """Compile what can be, and note the triples that pySHACL must then not see."""
        shapes, compiler = self._shapes, self._compiler
        is_property = bool(shapes.values(shape, SH + "path"))
        parts = [(SH + "property", shape)] if is_property else shapes.constraints(shape)
        compiled = {}
        for parameter, part in parts:
            try:
                if parameter == SH + "property":
                    compiled[parameter, part] = compiler.property_checks(shape, part, focus)
                elif parameter == SH + "sparql":
                    compiled[parameter, part] = compiler.key_checks(shape, part, focus)
            except NotSqlError:
                continue
        is_whole = len(compiled) == len(parts)
        # A shape that another refers to must stay as it is, and so must the list that sh:closed reads.
        if not is_whole and (not compiled or shape in shapes.referred or shapes.values(shape, SH + "closed")):
            return ("pyshacl",)
        self._checks += chain.from_iterable(compiled.values())
        implicit = [(TYPE, NamedNode(kind)) for kind in (RDFS + "Class", OWL + "Class")]
        done = [*shapes.targets(shape), *implicit] if is_whole else []
        done += compiled if shape not in shapes.referred and not is_property else ()
        if is_whole and is_property and shape not in shapes.referred:
            done += [(SH + "path", each) for each in shapes.values(shape, SH + "path")] + shapes.constraints(
                shape
            )
            done.append((TYPE, NamedNode(SH + "PropertyShape")))
        self._done_in_sql |= {Triple(shape, NamedNode(predicate), value) for predicate, value in done}  # type: ignore[arg-type]
        return ("sql",) if is_whole else ("sql", "pyshacl")

    def _run_check(self, check: Check, examples: int) -> list[Finding]:
        if not (count := self._engine.number(f"SELECT count(*) FROM ({check.sql})")):
            return []
        self._failed.append(check)
        first = self._engine.rows(
            f"SELECT {report.term_sql('node', 'node_type')}, {report.term_sql('value', 'datatype')} "
            f"FROM ({check.sql}) ORDER BY 1, 2 LIMIT {min(examples, count)}"
        )
        severity, message = report.severity_of(self._shapes, check.shape), check.messages[0].value
        return [
            self._finding(check.owner, check.path, check.component, severity, message, count, first, "sql")
        ]

    def _run_pyshacl(self, examples: int, progress: Progress) -> Iterator[Finding]:
        left = ShapesGraph(
            [Document(tuple(t for t in self._shapes.triples if t not in self._done_in_sql), {})], ""
        )
        # Blank nodes that only the constraints done in SQL led to would make it load more triples.
        roots = [t for t in left.triples if isinstance(t.subject, NamedNode) or t.predicate.value in TARGETS]
        reached = left.description(node for t in roots for node in (t.subject, t.object))  # type: ignore[misc]
        theirs = run_pyshacl(list(dict.fromkeys([*roots, *reached])), self._targets.triples, progress)
        self._their_results, self._their_triples = theirs.results, theirs.triples
        said, groups = ShapesGraph([Document(tuple(theirs.triples), {})], ""), defaultdict(list)
        owners = {t.object: t.subject for t in self._shapes.triples if t.predicate.value == SH + "property"}
        for result in theirs.results:
            shape, component, source, path, node, value = (
                said.only(result, SH + name)
                for name in (
                    *("sourceShape", "sourceConstraintComponent", "sourceConstraint"),
                    *("resultPath", "focusNode", "value"),
                )
            )
            assert shape and component
            message = min((each.value for each in said.values(result, SH + "resultMessage")), default="")
            path = self._shapes.only(shape, SH + "path") or path
            groups[shape, component, source, path].append((str(node), str(value) if value else "", message))
        for (shape, component, _, path), found in groups.items():
            found.sort()
            yield self._finding(
                owners.get(shape, shape),  # type: ignore[arg-type]
                path,
                component.value,
                report.severity_of(self._shapes, shape),
                found[0][2] or "The node breaks this constraint.",
                len(found),
                [each[:2] for each in found[:examples]],
                "pyshacl",
            )

    def _finding(
        self,
        shape: Term,
        path: Term | None,
        component: str,
        severity: Term,
        message: str,
        count: int,
        examples: Sequence[tuple[str, ...]],
        checked_by: Checker,
    ) -> Finding:
        kind = self._shapes.name(NamedNode(component)).removeprefix("sh:").removesuffix("ConstraintComponent")
        return Finding(
            self._shapes.name(shape),
            self._shapes.path_name(path) if path else None,
            "sparql" if kind == "SPARQL" else kind[:1].lower() + kind[1:],
            self._shapes.name(severity).removeprefix("sh:"),
            _cut(message),
            count,
            tuple(Example(_cut(node), _cut(value) if value else None) for node, value in examples),
            checked_by,
        )

    def _notes(self, idle: Sequence[Term]) -> Iterator[str]:
        """What may have gone unchecked: a misspelt term, class or property, or a job with no shapes."""
        yield from self.shape_notes
        shapes, triples = self._shapes, self._targets.triples
        wanted = [term for shape in idle for kind, term in shapes.targets(shape) if kind == TARGETS[0]]
        known = [shapes.name(NamedNode(iri)) for iri in triples.classes()] if wanted else []
        for name in dict.fromkeys(map(shapes.name, wanted)):
            if name not in known:
                yield f"The target {name} is no class of the edition. {suggest(name, known)}".strip()
        paths = (t.object for t in shapes.triples if t.predicate.value == SH + "path")
        for path in dict.fromkeys(each for each in paths if isinstance(each, NamedNode)):
            if path.value.startswith(shapes.model) and not triples.rules.giving(path.value):
                given = filter(None, (each.rule.predicate.constant for each in triples.rules))
                name, names = shapes.name(path), (shapes.name(NamedNode(iri)) for iri in given)
                yield f"The path {name} is no property of the edition. {suggest(name, names)}".strip()
        if any(each.predicate.value == OWL + "imports" for each in shapes.triples):
            yield Message("owl:imports is not followed. Give each file of shapes with {shapes=}.")
        own = self._graph.vocabulary.namespace.shapes
        are_generated = not shapes.triples or {s.value.startswith(own) for s in shapes.targeted()} == {True}
        if are_generated and (bare := [job.name for job in self._graph.jobs if not job.definition]):
            yield Message(
                "No shapes are generated for the jobs {}. Give your own with {shapes=}.", ", ".join(bare)
            )

    def write_report(self, validation: Validation, output: IO[bytes], format_name: str) -> None:
        """Write the standard report, with every result."""
        shapes, failed = self._shapes, self._failed
        described = shapes.description(
            term for each in failed for term in (each.shape, each.path, each.source)
        )
        head = report.as_chunk(report.header(validation, self._graph.iri, self._their_results))
        parts = (report.results_part(check, number, shapes) for number, check in enumerate(failed))
        tail = report.as_chunk([*self._their_triples, *described])
        namespace = self._graph.vocabulary.namespace
        prefixes = {"": namespace.terms, "shape": namespace.shapes, "sh": SH, "xsd": XSD, "gi": OWN}
        chunks = chain([head], stream_lines(parts, self._engine), [tail] if tail.lines else [])
        write_chunks(chunks, output, format_name, prefixes)


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
