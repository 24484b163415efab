"""Carries out one step. It writes files and describes them, and never touches the records."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pyoxigraph import NamedNode

from graphingest.errors import DataError, NotFoundError, joined
from graphingest.graphmarts.bounds import loosened
from graphingest.graphmarts.deletions import Deletion
from graphingest.graphmarts.derived_triples import store_statements
from graphingest.graphmarts.inference import Reasoner
from graphingest.graphmarts.links import link_instances
from graphingest.graphmarts.merges import Merge, unmerged_behind
from graphingest.graphmarts.queries import StepQueries
from graphingest.graphmarts.restatements import Restatements
from graphingest.graphmarts.statements import COLUMNS, kept_within, too_many
from graphingest.graphmarts.updates import (
    expanded,
    operations,
    parameter_terms,
    placeholders,
    with_parameters,
)
from graphingest.graphmarts.work import StepWork
from graphingest.graphs.blends import Blend, Portion, digest, rules_of
from graphingest.graphs.components import Component
from graphingest.graphs.export import write_graph
from graphingest.graphs.rdf_files import RdfFile, staged_statements
from graphingest.model.description import PublishedJob
from graphingest.model.ontologies import read_ontology
from graphingest.policy.callers import ADMIN
from graphingest.progress import Progress
from graphingest.quality.triples import TripleQueries
from graphingest.rdf.formats import RDF_FORMATS, choose_format
from graphingest.rdf.quotes import sql_string
from graphingest.records import definitions
from graphingest.records.build_results import StepResult
from graphingest.sparql.columnar.triple_patterns import RuleIndex
from graphingest.sparql.syntax.outline import outline
from graphingest.storage.engine import Engine
from graphingest.storage.output import open_output
from graphingest.views.view import View

MAX_PARAMETER_ROWS = 10_000
_FINDINGS_NAMED = 5


def _hides_nothing(operation: int) -> DataError:
    """Such a DELETE mostly has a mistake, and lets through what it is to hide."""
    return DataError(
        f"Its DELETE{f' in operation {operation}' * (operation > 1)} hides nothing.",
        "Check its pattern, or set may_hide_nothing if there need not be a match.",
    )


class StepRun:
    """The blend and the report change as the step goes on."""

    def __init__(self, work: StepWork, engine: Engine, queries: StepQueries) -> None:
        self._work = work
        self._engine = engine
        self._queries = queries
        self._blend = work.blend
        self._report = work.report
        self._numbers = itertools.count()
        self._deadline = time.monotonic() + work.step.timeout

    def result(self) -> StepResult:
        """Run the step."""
        work = self._work
        match step := work.step:
            case definitions.EditionStep():
                self._load_classes(step)
            case definitions.FileStep():
                path = work.folder / step.file
                self._add(self._staged([RdfFile(path.name, partial(path.open, "rb"))]))
            case definitions.SparqlStep():
                self._run_sparql(step)
            case definitions.LinkStep():
                iri_of = partial(expanded, prefixes=work.blend.prefixes)
                table, sides, notes = link_instances(step, self._triples(), iri_of, work.blend.namespace)
                self._report = replace(self._report, sides=sides, notes=notes)
                self._add(table)
            case definitions.MergeStep():
                self._merge(step)
            case definitions.InferStep():
                models = read_ontology(self._read.document("model"), self._blend.namespace).triples
                self._add(Reasoner(self._triples(), models, step.max_triples).infer())
            case definitions.ValidateStep():
                self._validate(step)
            case definitions.ExportStep():
                self._export(work.folder / step.file)
        before, after = work.blend.portions, self._blend.portions
        replaced = {n: now for n, (was, now) in enumerate(zip(before, after, strict=False)) if was != now}
        return StepResult(self._report, after[len(before) :], replaced, tuple(sorted(self._named())))

    def _named(self) -> Iterable[str]:
        step, prefixes = self._work.step, self._blend.prefixes
        if isinstance(step, definitions.SparqlStep):
            return outline(f"{step.sparql}\n{step.parameters_query}", prefixes).iris
        return {expanded(each, prefixes) for each in step.terms()}

    @property
    def _read(self) -> Blend:
        return self._blend.only(self._work.reads)

    def _triples(self) -> TripleQueries:
        return TripleQueries(rules_of(self._read.portions), self._engine)

    def _new_stem(self) -> str:
        return f"{self._work.stem}-{next(self._numbers)}"

    def _store(self, statements: str, portions: Sequence[Portion] = ()) -> Component:
        templates = RuleIndex(rules_of([*self._read.portions, *portions])).templates
        return store_statements(statements, templates, self._engine, self._new_stem())

    def _add(self, statements: str) -> None:
        component = self._store(statements)
        self._report = replace(self._report, triples=self._report.triples + component.triples)
        if self._report.triples > self._work.step.max_triples:
            raise too_many(self._work.step.max_triples)
        self._append(Portion(self._report.layer, (component,)))

    def _append(self, portion: Portion) -> None:
        self._blend = replace(self._blend, portions=(*self._blend.portions, portion))

    def _staged(self, files: Sequence[RdfFile]) -> str:
        """Blank nodes become IRIs that no other step has."""
        own, count, limit = self._blend.namespace, 0, self._work.step.max_triples
        blanks = f"{own.blank_nodes}{digest(self._report.layer, self._work.step)[:12]}-{next(self._numbers)}-"

        def advance(lines: int) -> None:
            nonlocal count
            if (count := count + lines) > limit:
                raise too_many(limit)

        with staged_statements(files, own.root, blanks, self._engine, advance) as statements:
            return self._engine.materialize(f"FROM {statements}")[0]

    def _load_classes(self, step: definitions.EditionStep) -> None:
        """A generated class is a component. What other mappings say of its instances must be copied."""
        edition = self._work.edition
        assert edition and edition.vocabulary
        prefixes = self._blend.prefixes | {"": edition.vocabulary.namespace.terms}
        classes = [expanded(name if ":" in name else f":{name}", prefixes) for name in step.classes]
        triples = TripleQueries(rules_of([edition]), self._engine)
        nodes = triples.instances(classes)
        whole = [
            c for c in edition.components if c.job.definition and all(map(nodes.has_subjects_of, c.rules))
        ]
        taken = {rule for each in whole for rule in each.rules}
        rest = triples.sql([each for each in triples.rules.about(nodes.beginnings) if each not in taken])
        about = f"SELECT {COLUMNS} FROM ({rest}) SEMI JOIN ({nodes.sql}) ON node = subject"
        table, count = kept_within(step.max_triples, about, self._engine)
        components = (*whole, self._store(table, [edition])) if count else tuple(whole)
        self._report = replace(self._report, triples=sum(each.triples for each in components))
        copied = tuple(
            PublishedJob(each.run, each.job) for each in edition.components if count and each not in whole
        )
        self._append(replace(edition, components=components, copied=copied))

    def _run_sparql(self, step: definitions.SparqlStep) -> None:
        """All rows of parameters see the same blend, so their order does not matter."""
        is_template = step.parameters or step.parameters_query
        texts = [step.sparql]
        if is_template:
            texts = [with_parameters(step.sparql, row) for row in self._parameters(step)]
        updates = [operations(text, self._blend.prefixes) for text in texts]
        for number, alike in enumerate(zip(*updates, strict=True), 1):
            self._require_known([each.hides for each in alike if each.hides])
            hidden, added = (
                self._constructed([each.hides for each in alike]),
                self._constructed([each.adds for each in alike]),
            )
            if hidden and not self._delete(hidden) and not step.may_hide_nothing:
                raise _hides_nothing(number)
            if added:
                self._add(added)
        if not texts and not step.may_hide_nothing and "DELETE" in outline(step.sparql, {}).keywords:
            raise _hides_nothing(1)

    def _require_known(self, deletes: Sequence[str]) -> None:
        """A term that was renamed matches nothing, so a DELETE would let through what it is to hide."""
        blend = self._blend
        starts = tuple(each.vocabulary.namespace.terms for each in blend.portions if each.vocabulary)
        named = {iri for each in deletes for iri in outline(each, blend.prefixes).iris}
        if wanted := {iri for iri in named if iri.startswith(starts) and iri not in starts}:
            rules = (each.rule for each in rules_of(blend.portions))
            known = {term.constant for each in rules for term in (each.predicate, each.object)}
            model = read_ontology(blend.document("model"), blend.namespace).triples
            known |= {each.subject.value for each in model if isinstance(each.subject, NamedNode)}
            if unknown := wanted - known:
                iri, short = min(unknown), blend.vocabulary.short
                names = (short(each) for each in known if each)
                raise NotFoundError(
                    f"It deletes by {short(iri)}, which no edition has.", name=short(iri), known=names
                )

    def _parameters(self, step: definitions.SparqlStep) -> Iterator[dict[str, str]]:
        yield from (parameter_terms(row, self._blend.prefixes) for row in step.parameters)
        if not step.parameters_query:
            return
        solutions = self._queries.select(step.parameters_query, self._read, self._deadline)
        names = sorted(placeholders(step.sparql))
        rows = list(itertools.islice(solutions, MAX_PARAMETER_ROWS + 1))
        if len(rows) > MAX_PARAMETER_ROWS:
            raise DataError(
                f"Its query gives more than {MAX_PARAMETER_ROWS:,} rows of parameters.", "Join it in instead."
            )
        whole = [row for row in rows if all(row[name] is not None for name in names)]
        if skipped := len(rows) - len(whole):
            self._report = replace(
                self._report, notes=(f"Rows of parameters with an unbound value were skipped: {skipped:,}.",)
            )
        yield from ({name: str(row[name]) for name in names} for row in whole)

    def _constructed(self, queries: Sequence[str | None]) -> str | None:
        limits = self._read, self._deadline, self._work.step.max_triples
        files = [
            RdfFile("result.nt", partial(self._queries.construct, each, *limits)) for each in queries if each
        ]
        return self._staged(files) if files else None

    def _deletion(self, statements: str) -> Deletion:
        store = partial(self._store, portions=self._blend.portions)
        return Deletion(statements, self._engine, store, self._new_stem)

    def _change_portions(self, change: Callable[[Portion], Portion]) -> None:
        self._blend = replace(self._blend, portions=tuple(map(change, self._blend.portions)))

    def _hide(self, statements: str) -> Deletion:
        self._change_portions((hiding := self._deletion(statements)).without)
        self._report = replace(self._report, hidden=self._report.hidden + hiding.count)
        return hiding

    def _delete(self, statements: str) -> bool:
        """Hide triples, and those that the models make of them. Tells whether there were any."""
        restatements = Restatements(self._blend, self._engine)
        done = self._withdraw(statements)
        restated, count = restatements.of(" UNION ALL ".join(each.found for each in done))
        if count and (iris := self._withdraw(restated)[0].predicates):
            names = ", ".join(sorted(map(self._blend.vocabulary.short, iris)))
            note = f"Triples of {names} that said the same were hidden too."
            self._report = replace(self._report, notes=(*self._report.notes, note))
        return any(each.count for each in done)

    def _withdraw(self, statements: str) -> list[Deletion]:
        """Hide triples in the blend, and then where a merge keeps their origins."""
        hiding = self._hide(statements)
        self._change_portions(partial(loosened, optional=hiding.predicates))
        if not any(each.unmerged for each in self._blend.portions):
            return [hiding]
        behind = self._deletion(unmerged_behind(statements, self._blend, self._engine))
        self._change_portions(lambda each: replace(each, unmerged=tuple(map(behind.without, each.unmerged))))
        return [hiding, behind]

    def _merge(self, step: definitions.MergeStep) -> None:
        merged = Merge(step, self._work, self._engine).run()
        store = partial(self._store, portions=self._blend.portions)
        unmerged = tuple(
            Portion(
                name, (store(f"(SELECT {COLUMNS} FROM {merged.taken} WHERE layer = {sql_string(name)})"),)
            )
            for name in merged.report.layers
        )
        given = store(merged.given)
        members, _ = self._engine.write(f"FROM {merged.members} ORDER BY ALL", f"{self._new_stem()}.parquet")
        self._hide(merged.taken)
        self._change_portions(partial(loosened, several=merged.several))
        self._append(Portion(self._report.layer, (given,), members=members, unmerged=unmerged))
        self._report = replace(self._report, triples=given.triples, notes=merged.notes, merge=merged.report)

    def _validate(self, step: definitions.ValidateStep) -> None:
        from graphingest.plans.documents import read_shapes_file
        from graphingest.quality.validation.shapes import read_shapes
        from graphingest.quality.validation.validator import Validator, generated_shapes

        graph, namespace = View.of_blend(self._read, ADMIN), self._blend.namespace
        own = step.shapes and read_shapes_file(self._work.folder / step.shapes, namespace)
        shapes = read_shapes(own, namespace) if own else generated_shapes(graph)
        found = Validator(graph, [shapes], self._engine).run(namespace.dataset, 1, Progress())
        lines = [
            f"{each.severity} at {each.title} First: {each.examples[0]}"
            for each in found.findings[:_FINDINGS_NAMED]
        ]
        if not found.passed and step.on_violation == "stop":
            raise DataError(joined("\n", [found.verdict, *lines, *found.notes]))
        notes = () if found.conforms else (found.verdict, *lines)
        self._report = replace(self._report, notes=(*notes, *found.notes))

    def _export(self, path: Path) -> None:
        name, graph = choose_format(None, path, RDF_FORMATS, "nt"), View.of_blend(self._read, ADMIN)
        with open_output(path) as stream:
            count = write_graph(graph, self._engine, stream, name, lambda _: None)
        self._report = replace(self._report, triples=count)
