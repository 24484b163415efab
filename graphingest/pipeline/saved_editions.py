"""Saved editions: named choices of components, each a graph of the store that no publish changes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import sqlalchemy as sa

from graphingest.errors import ConflictError, NotFoundError, UsageError
from graphingest.graphs.components import Component, Graph
from graphingest.graphs.measures import count_triples, footprints
from graphingest.pipeline.cataloguing import EntryChange
from graphingest.pipeline.collector import exclusive_work
from graphingest.pipeline.describing import newly_hidden
from graphingest.pipeline.maintenance import open_graph_store
from graphingest.progress import Progress
from graphingest.records import editions, saved_editions
from graphingest.records.edition_names import load_named_edition
from graphingest.records.files import request_sweeps_of
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import Pipeline, load_pipeline
from graphingest.records.settings import checked_name


def save_edition(
    folder: WorkspaceFolder,
    origin: str,
    name: str,
    jobs: Sequence[str],
    description: str | None,
    progress: Progress,
) -> None:
    """Save the edition `origin`, or only the `jobs` named: from it, or as `job@run:7` from that run."""
    with exclusive_work(folder, progress):
        with folder.transaction() as connection:
            base = load_named_edition(connection, origin)
            dataset = base.vocabulary.namespace.dataset
            _require_free(connection, dataset, name)
            graph = _composed(
                connection, base, {} if jobs else {c.job.name: (c, base) for c in base.components}, jobs
            )
            if description is None:
                copied = saved_editions.list_saved(connection, dataset, origin.partition("@")[2])
                description = copied[0].description if copied else ""
        _replace(folder, dataset, None, (name, graph, description), progress)


def edit_edition(
    folder: WorkspaceFolder,
    dataset: str,
    name: str,
    new_name: str,
    jobs: Sequence[str],
    removed: Collection[str],
    description: str | None,
    progress: Progress,
) -> None:
    """Change a saved edition. A job without a run is taken from the Default Edition."""
    with exclusive_work(folder, progress):
        with folder.transaction() as connection:
            saved, old = (
                saved_editions.get_saved(connection, dataset, name),
                load_named_edition(connection, f"{dataset}@{name}"),
            )
            if new_name != name:
                _require_free(connection, dataset, new_name)
            leaving = {_component(old, job).job.name for job in removed}
            kept = {each.job.name: (each, old) for each in old.components if each.job.name not in leaving}
            graph = _composed(
                connection, old, kept, [job if "@" in job else f"{job}@default" for job in jobs]
            )
        new = new_name, graph, saved.description if description is None else description
        _replace(folder, dataset, (name, old), new, progress)


def remove_edition(folder: WorkspaceFolder, dataset: str, name: str, progress: Progress) -> None:
    """Delete a saved edition, and the files that only it kept. The caller is the workspace's writer."""
    with folder.transaction() as connection:
        old = editions.load_edition(connection, saved_editions.get_saved(connection, dataset, name).edition)
    _replace(folder, dataset, (name, old), None, progress)


def require_nothing_hidden(pipeline: Pipeline, components: Sequence[Component]) -> None:
    """Values that a rule drops or masks may not go into the store again."""
    for each in components:
        if hidden := sorted(newly_hidden(pipeline, each.job)):
            raise ConflictError(
                f"Job {each.job.name} from run {each.run} has {hidden[-1]}, which a rule now hides.",
                "Choose a later run, or take the rule back.",
            )


def _require_free(connection: sa.Connection, dataset: str, name: str) -> None:
    if checked_name(name, "saved edition") == "default":
        raise UsageError('"default" is the name of the Default Edition.', "Choose another name.")
    if saved_editions.list_saved(connection, dataset, name):
        raise ConflictError(
            f"Dataset {dataset} already has an edition {name}.", "Choose another name, or remove it."
        )


def _component(graph: Graph, job: str) -> Component:
    names = {each.job.name: each for each in graph.components}
    alike = (
        [names[job]]
        if job in names
        else [each for name, each in names.items() if name.casefold() == job.casefold()]
    )
    if len(alike) != 1:
        raise NotFoundError(f'That edition has no job "{job}".', name=job, known=names)
    return alike[0]


def _composed(
    connection: sa.Connection, base: Graph, kept: dict[str, tuple[Component, Graph]], jobs: Sequence[str]
) -> Graph:
    """`kept` has components by job, each with the edition that it is taken from."""
    namespace, chosen = base.vocabulary.namespace, dict(kept)
    for text in jobs:
        job, _, version = text.rpartition("@") if "@" in text else (text, "", "")
        version = f"run:{version}" if re.fullmatch("[0-9]+", version) else version
        origin = load_named_edition(connection, f"{namespace.dataset}@{version}") if version else base
        if origin.vocabulary.namespace != namespace:
            raise ConflictError(
                f"{text} has the base IRI {origin.vocabulary.namespace.base}, and the rest {namespace.base}."
            )
        component = _component(origin, job)
        chosen[component.job.name] = component, origin
    for component, origin in chosen.values():
        for link in component.job.binding.links if component.job.binding else ():
            parent, its_origin = chosen.get(link.parent, (None, origin))
            if (
                parent
                and its_origin is not origin
                and parent.job.subject not in (job.subject for job in origin.jobs)
            ):
                raise ConflictError(
                    f"The links of {component.job.name} would miss the rows of {link.parent} "
                    f"from run {parent.run}, which have other IRIs.",
                    "Take both jobs from one run.",
                )
    components = tuple(component for _, (component, _) in sorted(chosen.items()))
    if not components:
        raise UsageError("The edition would have no job.")
    new = [
        each
        for each in components
        if not (kept.get(each.job.name, (None,))[0] is each and base.iri != namespace.default_edition)
    ]
    require_nothing_hidden(load_pipeline(connection, namespace.dataset), new)
    return replace(base, components=components)


def _replace(
    folder: WorkspaceFolder,
    dataset: str,
    old: tuple[str, Graph] | None,
    new: tuple[str, Graph, str] | None,
    progress: Progress,
) -> None:
    """Put a (name, graph, description) in place of a (name, graph), in the store and the records."""
    with open_graph_store(folder, progress) as store:
        entry, graph = EntryChange.of(folder, dataset), None
        entry = entry.without(old[0]) if old else entry
        if new:
            name, graph, description = new
            triples = count_triples(graph.components, store.engine)
            graph = replace(graph, iri=graph.vocabulary.namespace.edition(name), triples=triples)
            entry = entry.with_saved(name, graph, description, store.engine)
        generation = store.sync(old[1] if old else None, graph, entry.amendment()).generation
        with folder.transaction(write=True) as connection:
            request_sweeps_of(connection, dataset)
            if old:
                saved_editions.delete_saved(connection, dataset, old[0])
            holding = {}
            if new and graph:
                holding[graph.iri] = editions.save_edition(connection, graph, None, footprints(graph))
                saved_editions.add_saved(connection, dataset, new[0], holding[graph.iri], new[2])
            editions.delete_unused_parts(connection, dataset)
            editions.save_generation(connection, generation, holding)
            entry.save(connection)
