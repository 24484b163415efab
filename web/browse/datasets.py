"""The overview, the model and the lineage of a dataset or a graphmart."""

from dataclasses import dataclass, replace
from typing import Any

from graphingest.api import (
    CatalogEntry,
    ClassOutline,
    EditionFacts,
    Explored,
    JobFacts,
    Listing,
    ModelVersion,
    StepReport,
    Workspace,
)
from graphingest.web.browse.diagrams import Diagram, diagram
from graphingest.web.browse.frames import OWNER, Frame, Kind, Page, PageNumber, explore, frame_of, page_of
from graphingest.web.browse.markup import dataset_markup
from graphingest.web.parameters import Clearable
from graphingest.web.routes import Routes
from graphingest.web.subjects import owner_identity
from graphingest.web.targets import with_steps

routes = Routes("datasets")
_CLASSES_LISTED = 50
_DETAILS_SHOWN = 20


@dataclass(frozen=True)
class Overview:
    """Without data there is only the frame. `classes` are the largest, and `facts` leave out the terms."""

    frame: Frame
    facts: EditionFacts | None = None
    classes: Page[ClassOutline] | None = None
    properties: int = 0
    instances: int | None = None
    diagram: Diagram | None = None
    markup: dict[str, Any] | None = None
    endpoint: str | None = None


@routes.view(OWNER, "browse/overview.html", role="reader")
def overview(workspace: Workspace, kind: Kind, name: str, edition: str | None = None) -> Overview:
    """A dataset's or a graphmart's description, size and classes. `edition` is like `q3` or `run:7`."""
    frame = frame_of(workspace, kind, name, edition)
    if not frame.listing.updated:
        return Overview(frame)
    explored = workspace.explorer[frame.on]
    outline = explored.outline()
    return Overview(
        frame,
        replace(explored.facts, classes=(), properties=(), jobs=()),
        page_of(sorted(_in_use(explored), key=lambda each: -each.instances), 1, _CLASSES_LISTED),
        len({each.iri for owner in outline.classes for each in owner.properties if not each.deprecated}),
        _instances(explored),
        diagram(frame, outline),
        dataset_markup(frame, outline),
        frame.endpoint,
    )


def _instances(explored: Explored) -> int | None:
    """Their number is known only if each class has rows of its own, so that nothing has two classes."""
    filled = [each for each in explored.outline().classes if each.instances]
    return sum(each.instances for each in filled) if all(each.rows for each in filled) else None


def _in_use(explored: Explored) -> list[ClassOutline]:
    return [each for each in explored.outline().classes if each.instances or not each.deprecated]


def _about(workspace: Workspace, kind: Kind, name: str) -> object:
    return frame_of(workspace, kind, name, None).listing.about, owner_identity(workspace, name)


@routes.action(
    f"{OWNER}/describe",
    page=".overview",
    message="The description is saved.",
    subject=_about,
    editors_of=with_steps,
)
def describe(
    workspace: Workspace,
    kind: Kind,
    name: str,
    title: Clearable = None,
    description: Clearable = None,
    tags: Clearable = None,
    owner: Clearable = None,
    licence: Clearable = None,
) -> CatalogEntry:
    """Change what the catalog says. An empty text takes a value away, and `tags` have commas between them."""
    frame_of(workspace, kind, name, None)
    given = None if tags is None else [each.strip() for each in tags.split(",")]
    return workspace.catalog.set(
        name, title=title, description=description, tags=given, owner=owner, licence=licence
    )


@dataclass(frozen=True)
class ModelPage:
    """`names` has the name of every class by its IRI, and `ranges` that of each range that is shown."""

    frame: Frame
    classes: Page[ClassOutline]
    names: dict[str, str]
    ranges: dict[str, str]
    diagram: Diagram | None
    is_partial: bool


@routes.view(f"{OWNER}/model", "browse/model.html", role="reader")
def model(
    workspace: Workspace,
    kind: Kind,
    name: str,
    edition: str | None = None,
    of: str | None = None,
    page: PageNumber = 1,
) -> ModelPage:
    """Classes and their properties, with the source columns. `of` is the name or IRI of one class."""
    frame, explored = explore(workspace, kind, name, edition)
    outline = explored.outline()
    classes = page_of([outline[of]] if of else outline.classes, page, _DETAILS_SHOWN)
    ranges = {iri for owner in classes.items for each in owner.properties for iri in each.ranges}
    return ModelPage(
        frame,
        classes,
        {each.iri: each.name for each in outline.classes},
        {iri: explored.names.term(iri) for iri in sorted(ranges)},
        diagram(frame, outline, outline[of]) if of else None,
        outline.is_partial,
    )


@dataclass(frozen=True)
class HistoryPage:
    """The versions of a model, newest first."""

    frame: Frame
    versions: Page[ModelVersion]


@routes.view("/datasets/<name>/history", "browse/history.html", role="reader")
def history(workspace: Workspace, name: str, edition: str | None = None, page: PageNumber = 1) -> HistoryPage:
    """What changed in each version of a dataset's model."""
    frame = frame_of(workspace, "datasets", name, edition)
    return HistoryPage(frame, page_of(workspace.datasets[name].model.versions()[::-1], page, 10))


@dataclass(frozen=True)
class ColumnLineage:
    """A source's column, and a property that it fills."""

    column: str
    class_name: str
    property: str
    property_iri: str


@dataclass(frozen=True)
class LineagePage:
    """A dataset has `sources` and `jobs`, whose `columns` go by job. A graphmart has `inputs` and `steps`."""

    frame: Frame
    sources: list[str]
    jobs: Page[JobFacts]
    columns: dict[str, list[ColumnLineage]]
    inputs: list[Frame]
    steps: list[StepReport]
    used_by: list[Listing]


@routes.view(f"{OWNER}/lineage", "browse/lineage.html", role="reader")
def lineage(
    workspace: Workspace, kind: Kind, name: str, edition: str | None = None, page: PageNumber = 1
) -> LineagePage:
    """Where the data comes from, down to the columns, and the graphmarts that use it."""
    frame, explored = explore(workspace, kind, name, edition)
    facts, explorer = explored.facts, workspace.explorer
    jobs = page_of(facts.jobs, page, _CLASSES_LISTED)
    columns: dict[str, list[ColumnLineage]] = {each.job: [] for each in jobs.items}
    for owner in explored.outline().classes:
        for each in owner.properties:
            for made_from in (column for column in each.columns if column.job in columns):
                columns[made_from.job].append(
                    ColumnLineage(made_from.column, owner.name, each.name, each.iri)
                )
    build = workspace.graphmarts[name].info().build if kind == "graphmarts" else None
    listings = {each.name: each for each in explorer.listings()}
    inputs = [each.name.partition("@") for each in facts.inputs]
    return LineagePage(
        frame,
        sorted({each.source for each in facts.jobs if each.source}),
        jobs,
        columns,
        [Frame(listings[dataset], version or None) for dataset, _, version in inputs if dataset in listings],
        [replace(each, notes=()) for each in build.steps]
        if build
        else [],  # Notes can name the server's files.
        [each for each in listings.values() if name in each.made_from],
    )
