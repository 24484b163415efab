"""Drops the builds of graphmarts that show what a publish hides, in the commit of that publish."""

from dataclasses import dataclass, replace

import sqlalchemy as sa

from graphingest.graphs.blends import Portion
from graphingest.graphs.components import Graph
from graphingest.model.description import Job
from graphingest.pipeline.workspace.cataloguing import EntryChange
from graphingest.records import builds, catalog, graphmarts
from graphingest.records.build_results import Build
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import Pipeline
from graphingest.store.sync import Amendment
from graphingest.terms.edition_names import EditionName

_BLANKED = "The message has been removed, since it could quote values that are now hidden."


def hidden_columns(job: Job) -> tuple[str, ...]:
    """The columns that are masked, dropped or excluded."""
    return tuple(sorted({*job.treatment.hidden, *(job.binding.withheld if job.binding else ())}))


@dataclass(frozen=True)
class Withdrawal:
    """The graphmarts that lose their builds, each with the change to its catalog entry."""

    dataset: str
    entries: dict[str, EntryChange]

    @classmethod
    def of(cls, folder: WorkspaceFolder, pipeline: Pipeline, old: Graph | None, new: Graph) -> "Withdrawal":
        """What follows from `new` replacing `old` as the Default Edition."""
        with folder.transaction() as connection:
            entries = {}
            for build in graphmarts.current_builds(connection):
                if _shows_hidden(build, pipeline, old, new):
                    entry = catalog.load_entry(connection, build.graphmart)
                    assert entry
                    entries[build.graphmart] = EntryChange(entry, replace(entry, editions=()))
        return cls(pipeline.dataset, entries)

    def amendment(self) -> Amendment:
        """What the catalog graph loses."""
        return sum((each.amendment() for each in self.entries.values()), Amendment())

    def save(self, connection: sa.Connection) -> None:
        """Drop the builds, and what their reports quote of the dataset."""
        for name, entry in self.entries.items():
            builds.release_build(connection, name)
            builds.clear_quotes(connection, name, self.dataset, _BLANKED)
            entry.save(connection)


def _shows_hidden(build: Build, pipeline: Pipeline, old: Graph | None, new: Graph) -> bool:
    portion = Portion("", new.components, new.vocabulary)
    excluded = {job.name for job in (old.jobs if old else ()) if pipeline.excludes(job)}
    return any(
        portion.digest != each.digest
        for each in build.editions
        if EditionName.of(each.name) == (pipeline.dataset, "default")
        for name, hidden in each.hidden.items()
        if name in excluded
        or (name in pipeline.jobs and not set(hidden).issuperset(hidden_columns(pipeline.jobs[name])))
    )
