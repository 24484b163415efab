"""Finds the recorded editions and builds that hold what today's policy hides. Only admins may read them."""

from collections.abc import Iterable, Iterator
from functools import cache

import sqlalchemy as sa

from graphingest.errors import Message, NotFoundError
from graphingest.pipelines.pipeline import Pipeline
from graphingest.policy.callers import Caller
from graphingest.policy.notes import hiding_notes
from graphingest.rdf.edition_names import EditionName
from graphingest.records import builds, editions, graphmarts, runs
from graphingest.records.edition_names import find_edition
from graphingest.records.editions import StoredGraph
from graphingest.records.pipelines import load_pipeline
from graphingest.records.visibility import unrestricted
from graphingest.storage.confinement import NotAllowedError


def require_nothing_exposed(connection: sa.Connection, caller: Caller, name: str) -> None:
    """Refuse a reader an edition or a graphmart. A Default Edition passes, since a publish keeps it clean."""
    if caller.is_admin:
        return
    if found := graphmarts.list_graphmarts(connection, name):
        with unrestricted(connection):
            is_exposed = _loads_exposed_history(connection, name, found[0].build)
    else:
        dataset, edition = find_edition(connection, name)
        is_past = edition not in (None, editions.default_edition(connection, dataset))
        with unrestricted(connection):  # The policy is also in the records of sources.
            is_exposed = bool(
                is_past and edition and _exposes(connection, load_pipeline(connection, dataset), edition)
            )
    if not caller.may_read(owner := EditionName.of(name).owner):  # The connection may be a writer's.
        raise NotFoundError(f'There is no dataset "{owner}".')
    if is_exposed:
        raise NotAllowedError(
            f"{name} holds data that has since been hidden, so only admins can read it.",
            "Ask an admin to build it from a newer edition." if found else "Choose a newer edition.",
        )


def exposed_graphs(
    connection: sa.Connection, caller: Caller, graphs: Iterable[StoredGraph]
) -> set[StoredGraph]:
    """Those of the saved editions that the caller may not read, since they hold hidden data."""
    pipeline = cache(lambda dataset: load_pipeline(connection, dataset))
    saved = (each for each in graphs if each.name != "default" and not caller.is_admin)
    with unrestricted(connection):
        return {each for each in saved if _exposes(connection, pipeline(each.dataset), each.edition)}


def _exposes(connection: sa.Connection, pipeline: Pipeline, edition: int) -> bool:
    return bool(pipeline.exposures(editions.load_edition(connection, edition).components))


def _loads_exposed_history(connection: sa.Connection, graphmart: str, number: int | None) -> bool:
    """A saved edition can be edited after the build. A build of a Default Edition goes with the publish."""
    (build,) = builds.list_builds(connection, graphmart, number) if number else (None,)
    names = [EditionName.of(each.name) for each in (build.editions if build else ())]
    datasets = {each.owner for each in names if each.version != "default"}
    return any(build_exposes(connection, number, load_pipeline(connection, each)) for each in datasets)


def build_exposes(connection: sa.Connection, build: int | None, pipeline: Pipeline) -> bool:
    """Whether a current build has hidden data of a dataset."""
    contents = builds.load_contents(connection, build)
    portions = (each for result in (contents.results if contents else ()) for each in result.added)
    own = (p for p in portions if p.vocabulary and p.vocabulary.namespace.dataset == pipeline.dataset)
    return any(pipeline.exposures([*each.components, *each.copied]) for each in own)


def policy_notes(connection: sa.Connection, old: Pipeline, new: Pipeline) -> list[str]:
    """What a change to a dataset hides beyond what it names, and where that still lies."""
    return [*hiding_notes(new.dataset, new.decisions, old.jobs), *history_notes(connection, old, new)]


def history_notes(connection: sa.Connection, old: Pipeline, pipeline: Pipeline) -> Iterator[str]:
    """Name the runs and saved editions that still hold what the `old` jobs showed and is now hidden."""
    if not (exposures := pipeline.exposures(old.jobs.values())):
        return
    of_job = cache(lambda job: pipeline.exposures([job]))
    holding = editions.editions_with(
        connection, pipeline.dataset, exposures, lambda each: bool(of_job(each.job))
    )
    holding |= runs.runs_with_loose_rows(connection, pipeline.dataset, exposures)
    numbers = ", ".join(map(str, sorted(each for each in holding if isinstance(each, int))))
    saved = ", ".join(sorted(each for each in holding if isinstance(each, str)))
    if numbers:
        yield (
            f"Runs {numbers} still hold {'; '.join(map(str, exposures.values()))}. "
            f"Once {pipeline.dataset} is published again, only admins can read them. "
            + Message("Publish until its jobs succeed, and then delete each with {run remove NUMBER}.")
        )
    if saved:
        yield f"So do these saved editions, in the graph store too: {saved}. Only admins can read them now."
