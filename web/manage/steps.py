"""Adding, changing, moving and removing the steps of a graphmart's layers."""

import json
from dataclasses import dataclass
from typing import Any, Literal, get_args

from flask import g

from graphingest.api import EditionName, GraphmartInfo, Layer, NotFoundError, Step, UsageError, Workspace
from graphingest.web.field_types import Lines, Rows
from graphingest.web.manage.graphmart_editor import edition_choices, layer_steps, to_editor
from graphingest.web.routes import Routes
from graphingest.web.targets import with_steps

routes = Routes("steps")
Kind = Literal["edition", "sparql", "link", "merge", "infer", "validate", "file", "export"]
_TERMS_OFFERED = 2000


@dataclass(frozen=True)
class StepForm:
    """A step, or the place for a new one, with the names that its settings may use.

    `step_ids` are those of all the layer's steps.
    """

    graphmart: GraphmartInfo
    layer: str
    kind: str
    number: int | None
    id: str | None
    step: Step | None
    step_ids: list[str]
    readable_layers: list[str]
    editions: list[str]
    classes: list[str]
    properties: list[str]

    def parameter_lines(self) -> str:
        """A SPARQL step's parameters, with each row as JSON."""
        rows = self.step.model_dump().get("parameters", ()) if self.step else ()
        return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)


def _layer(graphmart: GraphmartInfo, name: str) -> Layer:
    layers = {each.name: each for each in graphmart.definition.layers}
    if name not in layers:
        raise NotFoundError(f'Graphmart {graphmart.name} has no layer "{name}".', name=name, known=layers)
    return layers[name]


def _terms(workspace: Workspace, graphmart: GraphmartInfo) -> tuple[list[str], list[str]]:
    """The classes and the properties of the editions that it loads, as a query writes them."""
    classes, properties = dict[str, None](), dict[str, None]()
    for loaded in {step.edition for *_, step in graphmart.definition.steps() if step.kind == "edition"}:
        name, saved = EditionName.of(loaded)
        dataset, edition = (
            workspace.datasets[name].info(),
            workspace.catalog[name].edition(saved),
        )
        for found, terms in ((classes, edition.classes), (properties, edition.properties)) if edition else ():
            own = (term.iri for term in terms if term.iri.startswith(dataset.namespace))
            found |= dict.fromkeys(f"{dataset.prefix}:{iri.removeprefix(dataset.namespace)}" for iri in own)
    return sorted(classes)[:_TERMS_OFFERED], sorted(properties)[:_TERMS_OFFERED]


def _edited_step(layer: Layer, id: str, kind: str, shown: list[str]) -> str | None:
    """Today's id of a step that had this `id` when the layer had the steps `shown`, unless it was removed.

    An edit changes an id, so this takes the nearest new step of the kind. The user sees it before saving.
    """
    if id in (ids := layer.step_ids()):
        return id
    new = [place for place, each in enumerate(ids) if each not in shown]
    gone = [each for each in shown if each not in ids]
    if id not in gone or len(new) < len(gone):
        return None
    expected = new[gone.index(id)] if len(new) == len(gone) else shown.index(id)
    alike = [place for place in new if layer.steps[place].kind == kind]
    return ids[min(alike, key=lambda place: abs(place - expected))] if alike else None


@routes.view("/graphmarts/<name>/layers/<layer>/step", "manage/step.html", editors_of=with_steps)
def step(
    workspace: Workspace,
    name: str,
    layer: str,
    number: int | None = None,
    id: str | None = None,
    kind: Kind = "sparql",
) -> StepForm:
    """The step with this `id` or `number` in a layer, or what a new one of this `kind` can use."""
    graphmart = workspace.graphmarts[name].info()
    own, layers = _layer(graphmart, layer), [each.name for each in graphmart.definition.layers]
    if refusal := g.get("refusal"):  # The address may be older than the form, and name another step by now.
        sent = refusal.submission.values
        kind = sent["kind"] if sent.get("kind") in get_args(Kind) else kind
        edited = "" if "as_new" in sent else sent.get("id", "")
        number, id = None, _edited_step(own, edited, kind, sent.get("shown_steps", "").split())
    found = None
    if (wanted := id or number) is not None:
        number = own.step_number(wanted)
        id, found = own.step_ids()[number - 1], own.steps[number - 1]
    kind = found.kind if found else kind
    editions = [each.name for each in edition_choices(workspace)] if kind == "edition" else []
    readable = layers[: layers.index(layer) + 1]
    return StepForm(
        graphmart,
        layer,
        kind,
        number,
        id,
        found,
        own.step_ids(),
        readable,
        editions,
        *_terms(workspace, graphmart),
    )


@routes.action(
    "/graphmarts/<name>/layers/<layer>/step",
    page=".step",
    then=to_editor,
    message="Saved the step.",
    editors_of=with_steps,
)
def save(
    workspace: Workspace,
    name: str,
    layer: str,
    kind: Kind,
    number: int | None = None,
    id: str | None = None,
    settings: dict[str, Any] | None = None,
    reads: list[str] | None = None,
    classes: Lines = None,
    from_values: list[str] | None = None,
    to_values: list[str] | None = None,
    normalise: list[str] | None = None,
    weights: Lines = None,
    links: Lines = None,
    sources: Lines = None,
    recency: Lines = None,
    same_properties: Lines = None,
    keep_all: Lines = None,
    parameters: Rows = None,
    as_new: bool = False,
) -> None:
    """Add a step, or replace the one with this `id` or `number`. `settings` are those of the TOML file.

    The lists may also be given beside them. A setting that is left out returns to its default.
    With `as_new`, the step is added even if another is named.
    """
    graphmart = workspace.graphmarts[name]
    lists: dict[str, Any] = {
        "reads": reads,
        "classes": classes,
        "from_values": from_values,
        "to_values": to_values,
        "normalise": normalise,
        "weights": weights and " ".join(weights).split(),
        "links": links,
        "sources": sources,
        "recency": recency,
        "same_properties": same_properties and [each.split() for each in same_properties],
        "keep_all": keep_all,
        "parameters": parameters,
    }
    given: dict[str, Any] = (settings or {}) | {key: value for key, value in lists.items() if value}
    if unknown := given.keys() & {"layer", "kind", "number", "position", "self"}:
        raise UsageError(f"A step has no setting {min(unknown)}.")
    if as_new or (wanted := id or number) is None:
        return graphmart.layers.add_step(layer, kind, **given)
    own = _layer(graphmart.info(), layer)
    number = own.step_number(wanted)
    if (old := own.steps[number - 1]).kind != kind:
        raise UsageError(f"Step {number} is of the kind {old.kind}.", "Remove it, and add another.")
    optional = (key for key in old.model_fields_set if not type(old).model_fields[key].is_required())
    defaults: dict[str, Any] = dict.fromkeys(optional, "")
    return graphmart.layers.set_step(layer, wanted, **defaults | given)


@routes.action(
    "/graphmarts/<name>/layers/<layer>/steps/<int:number>/move",
    page="blending.editor",
    subject=layer_steps,
    editors_of=with_steps,
)
def move(
    workspace: Workspace, name: str, layer: str, number: int, position: int, id: str | None = None
) -> None:
    """Put a step in another place of its layer, counted from 1. An `id` takes the place of `number`."""
    workspace.graphmarts[name].layers.set_step(layer, id or number, position=position)


@routes.action(
    "/graphmarts/<name>/layers/<layer>/steps/<int:number>/remove",
    page="blending.editor",
    message="Removed the step.",
    editors_of=with_steps,
)
def remove(workspace: Workspace, name: str, layer: str, number: int, id: str | None = None) -> None:
    """Remove a step. An `id` takes the place of `number`, and finds the step wherever it is now."""
    workspace.graphmarts[name].layers.remove_step(layer, id or number)
