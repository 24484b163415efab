"""Builds a graphmart: runs the steps whose inputs have changed, and commits the result."""

import time
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from graphingest.editions.withheld_terms import withhold_terms
from graphingest.errors import GraphingestError, Message, Remedy
from graphingest.graphmarts.catalog_entries import catalog_change, describe_build
from graphingest.graphmarts.checks import check_export
from graphingest.graphmarts.inputs import changes_since, definition_digest, file_read, load_portion, stamp
from graphingest.graphmarts.process import StepProcess
from graphingest.graphmarts.updates import operations
from graphingest.graphmarts.work import StepWork
from graphingest.graphs.blends import Blend, digest
from graphingest.model.description import Namespace
from graphingest.progress import Progress
from graphingest.rdf.edition_names import EditionName
from graphingest.records import builds, graphmarts
from graphingest.records.build_results import Build, BuildFailedError, Contents, StepReport, StepResult
from graphingest.records.database import to_json
from graphingest.records.definitions import (
    EditionStep,
    ExportStep,
    InferStep,
    MergeStep,
    SparqlStep,
    Step,
    file_of,
)
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import GraphmartRecord
from graphingest.storage.confinement import Confinement
from graphingest.storage.engine import open_engine, start_database
from graphingest.storage.faults import storage_faults


def build_graphmart(folder: WorkspaceFolder, name: str, progress: Progress, *, afresh: bool = False) -> Build:
    """Make a new build. The caller is the workspace's writer."""
    start = time.perf_counter()
    with folder.transaction(write=True) as connection:
        record = graphmarts.get_graphmart(connection, name)
        previous = None if afresh else builds.load_contents(connection, record.build)
        blend = Blend(record.namespace, graphmarts.prefixes_of(connection, record))
        build = replace(builds.begin_build(connection, name), definition=definition_digest(record.definition))
    earlier = {each.inputs: each for each in previous.results} if previous else {}
    with (
        TemporaryDirectory(dir=folder.scratch) as scratch,
        closing(StepProcess(folder.data, Path(scratch), folder.settings().query_memory_mb)) as process,
    ):
        builder = _Builder(folder, record, build, earlier, process, progress)
        contents = builder.run(blend)
        register = builder.register.read_bytes() if builder.register.exists() else None
    build = builder.build
    if contents is None:
        build = replace(build, status="failed", seconds=round(time.perf_counter() - start, 3))
        with folder.transaction(write=True) as connection:
            builds.finish_build(connection, build)
        raise BuildFailedError(build, record.build is not None)
    with open_engine(folder.data, folder.scratch) as engine:
        facts = describe_build(build, contents.blend, builder.inferred, engine)
    entry, seconds = catalog_change(folder, record, [facts]), round(time.perf_counter() - start, 3)
    build = replace(build, status="succeeded", triples=facts.triples, seconds=seconds)
    with folder.transaction(write=True) as connection:
        entry.save(connection)
        builds.finish_build(connection, build, contents)
        if register:
            graphmarts.save_register(connection, name, register)
        for dataset in {EditionName.of(each.name).owner for each in build.editions}:
            withhold_terms(connection, dataset)
    return build


def refresh_followers(
    folder: WorkspaceFolder,
    dataset: str,
    dropped: Collection[str],
    progress: Progress,
    errors: list[str],
) -> list[str]:
    """After a publish, refresh the graphmarts that asked for it, and those whose builds it has `dropped`.

    Gives a note on each that is stale, and adds to `errors` those on the ones that could not be refreshed.
    The caller is the workspace's writer.
    """
    with folder.transaction() as connection:
        stale = [
            each
            for each in graphmarts.list_graphmarts(connection)
            if each.build and each.loads(dataset, "default")
            for build in builds.list_builds(connection, each.name, each.build)
            if any(changes_since(connection, build, each, (folder.path / each.file).parent))
        ]
    return [
        f"The build of {name} was dropped, since it had values that are now hidden. "
        + _refreshed(folder, name, progress, errors)
        for name in dropped
    ] + [
        _refreshed(folder, each.name, progress, errors)
        if each.definition.refresh_on_publish
        else Message("Graphmart {} is stale. Run {}.", each.name, Remedy("graphmart refresh", each.name))
        for each in stale
    ]


def _refreshed(folder: WorkspaceFolder, name: str, progress: Progress, errors: list[str]) -> str:
    try:
        with storage_faults():
            build = build_graphmart(folder, name, progress)
    except GraphingestError as error:
        # A run records only a note's first line, since the error can quote values.
        errors.append(Message("Graphmart {} could not be refreshed.\n{}", name, error))
        return errors[-1]
    return f"Graphmart {name} was refreshed, in build {build.number}."


def _prepare_commit() -> None:
    """Do what the end of a build needs once in each process, and what takes as long as a small step."""
    to_json(Contents(Namespace("", ""), {}, ()))
    start_database()


class _Builder:
    """`build` gathers the reports of the steps. `register` is a file that exists once a merge has run.

    `inferred` are the places in the blend of what was inferred from all that is before it.
    """

    def __init__(
        self,
        folder: WorkspaceFolder,
        record: GraphmartRecord,
        build: Build,
        earlier: Mapping[str, StepResult],
        process: StepProcess,
        progress: Progress,
    ) -> None:
        self.build = build
        self.register = process.scratch / "register.parquet"
        self.inferred: set[int] = set()
        self._named: frozenset[str] = frozenset()
        self._folder = folder
        self._definition = record.definition
        self._home = (folder.path / record.file).parent
        self._confined = record.confined
        self._earlier = earlier
        self._process = process
        self._progress = progress

    def run(self, blend: Blend) -> Contents | None:
        """The results of all steps, unless one fails."""
        results, exports = [], []
        for layer, number, step in self._definition.steps():
            if isinstance(step, ExportStep):  # No file is written from a build that then fails.
                exports.append((layer, number, step, blend))
            elif result := self._attempt(layer, number, step, blend):
                results.append(result)
                blend = result.applied(blend)
                self._named |= set(result.named)
            else:
                return None
        for each in exports:
            if (result := self._attempt(*each)) is None:
                return None
            results.append(result)
        return Contents(blend.namespace, blend.prefixes, tuple(results))

    def _attempt(self, layer: str, number: int, step: Step, blend: Blend) -> StepResult | None:
        start, report, result = time.perf_counter(), StepReport(layer, number, step.kind), None
        try:
            with (
                storage_faults(),
                self._progress.task(f"Building layer {layer}, step {number} ({step.kind})"),
            ):
                result = self._result(report, step, blend)
            report = replace(result.report, number=number)
        except GraphingestError as error:
            report = replace(report, status="failed", error=str(error))
            self.build = replace(
                self.build, error=f"Step {number} ({step.kind}) of layer {layer} failed. " + str(error)
            )
        report = replace(report, seconds=round(time.perf_counter() - start, 3))
        self.build = replace(self.build, steps=(*self.build.steps, report))
        return result

    def _result(self, report: StepReport, step: Step, blend: Blend) -> StepResult:
        if file_of(step) in self._confined:  # A link can have come to lead elsewhere.
            Confinement(self._folder.path).require_paths(self._home / file_of(step))
        if isinstance(step, ExportStep):  # Sources and links can have changed since the step was added.
            check_export(self._folder, self._definition, step, self._home)
        reads, edition, triples = self._definition.layers_read(report.layer, step), None, 0
        if isinstance(step, InferStep) and {*blend.layers} <= {*reads}:
            self.inferred.add(len(blend.portions))
        # A DELETE or a merge acts on all layers so far, whichever it reads.
        updates = operations(step.sparql, blend.prefixes) if isinstance(step, SparqlStep) else []
        acts_on_all = isinstance(step, MergeStep) or any(each.hides for each in updates)
        seen = [reads, blend.digest] if acts_on_all else [blend.only(reads).digest]
        if isinstance(step, EditionStep):
            with self._folder.transaction() as connection:
                edition, loaded, triples = load_portion(connection, step.edition, report.layer)
            self.build = replace(self.build, editions=tuple(dict.fromkeys([*self.build.editions, loaded])))
            seen.append(loaded.digest)
        if name := file_read(step):
            self.build = replace(self.build, files=self.build.files | {name: stamp(self._home / name)})
            seen.append(f"{self._home / name} {self.build.files[name]}")
        # Prefixes come with every dataset, and only those that the step may use can change its meaning.
        step_text = repr(step)
        prefixes = {name: iri for name, iri in blend.prefixes.items() if f"{name}:" in step_text}

        def with_output() -> str:
            """An exported file that has been changed or removed is written again."""
            written = stamp(self._home / step.file) if isinstance(step, ExportStep) else ""
            return digest(report.layer, step, seen, prefixes, written)

        if earlier := self._earlier.get(inputs := with_output()):
            return replace(earlier, report=replace(earlier.report, status="reused"))
        if edition and isinstance(step, EditionStep) and not step.classes:
            return StepResult(replace(report, triples=triples), (edition,), inputs=inputs)
        stem = f"{self.build.folder}/{report.layer}-{len(self.build.steps)}"
        merges = [each for *_, each in self._definition.steps() if isinstance(each, MergeStep)]
        if step in merges and not self.register.exists():
            with self._folder.transaction() as connection:
                if stored := graphmarts.load_register(connection, self.build.graphmart):
                    self.register.write_bytes(stored)
        is_last_merge = bool(merges) and step is merges[-1]
        work = StepWork(
            step, report, blend, reads, self._home, stem, edition, self._named, self.register, is_last_merge
        )
        return replace(self._process.run(work, _prepare_commit), inputs=with_output())
