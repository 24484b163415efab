"""The handle on a dataset's model: its terms, its versions and the user's edits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from graphingest import display
from graphingest.api.checked import checked
from graphingest.api.context import Context, PathLike, Target, as_tuple
from graphingest.api.listed import listed
from graphingest.changes import Change
from graphingest.errors import NotFoundError, UsageError, suggest
from graphingest.model.description import ClassDefinition
from graphingest.model.edit_reports import EditInfo
from graphingest.model.edits import NO_EDIT, TermEdit
from graphingest.model.lookup import find_term
from graphingest.model.ontologies import known_prefixes, with_prefixes
from graphingest.model.versions import compare_models
from graphingest.options.datasets import TermChanges
from graphingest.options.declaration import Names, given
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plans.plans import Plan, report_edits
from graphingest.plans.suggestions import Suggestion
from graphingest.plans.term_edits import with_term_edit
from graphingest.rdf.namespaces import shortened
from graphingest.records import datasets, models
from graphingest.records.models import ModelVersion
from graphingest.records.pipelines import load_pipeline
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.storage.faults import storage_faults


@dataclass(frozen=True)
class ModelInfo(Reportable):
    """One version of a model. Its own IRIs begin with `namespace`."""

    version: int
    namespace: str
    classes: tuple[ClassDefinition, ...]
    mapped_terms: Mapping[str, str]

    def short(self, iri: str) -> str:
        """An IRI as a query on this dataset would write it."""
        return shortened(iri, self.namespace)

    def _report(self) -> Report:
        return display.datasets.model_report(self)


class Model(Reportable):
    """A term is given as `Customer`, `Customer.name` or `table.column`. Edits show at the next publish."""

    def __init__(self, context: Context, dataset: str) -> None:
        self._context = context
        self._dataset = dataset

    def __repr__(self) -> str:
        return f"<Model of {self._dataset}>"

    def _pipeline(self) -> Pipeline:
        with self._context.reading() as connection:
            return load_pipeline(connection, self._dataset)

    def info(self, version: int | None = None) -> ModelInfo:
        """The classes and properties of the newest version, or of the one with this number."""
        with self._context.reading() as connection:
            dataset = datasets.get_dataset(connection, self._dataset)
            number = models.newest_version(connection, self._dataset) if version is None else version
            model = models.load_model(connection, self._dataset, number)
        namespace = model.namespace.terms if model.namespace else dataset.namespace
        return ModelInfo(number, namespace, model.classes, model.mapped)

    @listed(display.changes.model_versions)
    def versions(self) -> list[ModelVersion]:
        """All versions, oldest first, each with what changed in it."""
        with self._context.reading() as connection:
            return models.list_versions(connection, datasets.get_dataset(connection, self._dataset).name)

    @listed(display.changes.term_history)
    def history(self, term: str) -> list[ModelVersion]:
        """The versions that changed a class or property, each with only that change."""
        pipeline = self._pipeline()
        name = find_term(pipeline.recorded, pipeline.terms, term)
        own = ((each, tuple(c for c in each.changes if c.term == name)) for each in self.versions())
        return [replace(version, changes=changes) for version, changes in own if changes]

    @listed(display.changes.model_differences)
    def diff(self, old: int | None = None, new: int | None = None) -> list[Change]:
        """How version `new` (the newest) differs from version `old` (the one before `new`)."""
        with self._context.reading() as connection:
            name = datasets.get_dataset(connection, self._dataset).name
            new = models.newest_version(connection, name) if new is None else new
            after = models.load_model(connection, name, new)
            before = models.load_model(connection, name, max(new - 1, 0) if old is None else old)
        return [change for change in compare_models(before, after) if change.action != "kept"]

    @storage_faults()
    def export(self, output: Target, *, part: str = "model", format: str | None = None) -> None:
        """Write the model, the mapping or the shapes as they are now, with unpublished edits."""
        from graphingest.history.export import export

        context = self._context
        export(
            context.folder,
            context.caller,
            self._dataset,
            context.output(output),
            part,
            format,
            context.progress,
            upcoming=True,
        )

    @listed(display.changes.edit_list)
    def edits(self) -> list[EditInfo]:
        """All edits of the model and the jobs, each with why it does not apply, if it does not."""
        return report_edits(self._pipeline())

    def _edit(self, cause: str, change: Callable[[Pipeline], dict[str, object]]) -> Plan:
        return self._context.edit(self._dataset, cause, lambda pipeline: pipeline.edited(**change(pipeline)))

    @checked
    def set(self, term: str, **changes: Unpack[TermChanges]) -> Plan:
        """Edit a class or property, or all that a pattern such as `*.lastUpdate` matches.

        `codes` and `subclasses` add to those given before. One of `type`, `language`, `codes`, `iri_template`
        and `scheme` takes the place of another.
        """
        if not (edits := given(changes)):
            raise UsageError(f"Nothing is given to change in {term}.", "See `graphingest model set --help`.")

        def change(pipeline: Pipeline) -> dict[str, object]:
            return {"terms": with_term_edit(pipeline, term, edits).edits.terms}

        return self._edit(f"model set {term}", change)

    def reset(self, term: str, *fields: str) -> Plan:
        """Take back these edits of a term, such as "label", or all of them."""
        if unknown := {each.replace("-", "_") for each in fields} - TermEdit.model_fields.keys():
            field = min(unknown)
            raise UsageError(f'An edit has no field "{field}".', suggest(field, TermEdit.model_fields))

        def change(pipeline: Pipeline) -> dict[str, object]:
            terms = dict(pipeline.edits.terms)
            name = term if term in terms else find_term(pipeline.recorded, pipeline.terms, term)
            old = terms.pop(name, NO_EDIT)
            left = {
                field: value for field, value in old if {field, field.replace("_", "-")}.isdisjoint(fields)
            }
            return {"terms": terms | {name: TermEdit(**left)} if fields else terms}

        return self._edit(f"model reset {term}", change)

    @listed(display.changes.suggestion_list)
    @storage_faults()
    def suggest(self, ids: Names | None = None) -> list[Suggestion]:
        """Edits that the schema and the published data speak for, each with its evidence.

        `ids` chooses some of them: by id, by kind, such as "scheme", or by a pattern with `*`.
        """
        from graphingest.plans.suggestions.finder import find_suggestions

        context = self._context
        return find_suggestions(context.folder, context.caller, self._pipeline(), as_tuple(ids, "ids"))

    def accept(self, ids: Names | None = None) -> Plan:
        """Make the edits that `suggest` gives for the same `ids`: all of them or, on an error, none."""
        from graphingest.plans.suggestions.finder import find_suggestions

        context, wanted = self._context, as_tuple(ids, "ids")

        def change(pipeline: Pipeline) -> Pipeline:
            for each in find_suggestions(context.folder, context.caller, pipeline, wanted):
                pipeline = with_term_edit(pipeline, each.term, each.edit)
            return pipeline

        return context.edit(self._dataset, "model suggest", change)

    def add_axiom(self, turtle: str) -> Plan:
        """Add statements to the model, such as `:Customer rdfs:subClassOf foaf:Agent`."""
        return self._edit(
            "model add-axiom", lambda pipeline: {"axioms": (*pipeline.edits.axioms, turtle.strip())}
        )

    def import_ontology(self, file: PathLike, *, name: str | None = None) -> Plan:
        """Load an ontology, in place of an earlier one of the same name. Edits are checked against it."""
        from graphingest.plans.documents import read_ontology_file

        path = Path(file)

        def change(pipeline: Pipeline) -> dict[str, object]:
            text = read_ontology_file(path, pipeline.namespace)
            return {"ontologies": pipeline.edits.ontologies | {name or path.stem: text}}

        return self._edit(f"model import {path.name}", change)

    def forget(self, name: str) -> Plan:
        """Remove an imported ontology by its name, or an axiom by its text."""

        def change(pipeline: Pipeline) -> dict[str, object]:
            edits = pipeline.edits
            prefixes = known_prefixes(edits.ontologies.values(), pipeline.namespace)
            meant = [each.rstrip(". ").split() for each in (name, with_prefixes(name, prefixes))]
            axioms = tuple(text for text in edits.axioms if text.rstrip(". ").split() not in meant)
            if name not in edits.ontologies and axioms == edits.axioms:
                known = [*edits.ontologies, *edits.axioms]
                raise NotFoundError(f'The model has no ontology or axiom "{name}".', name=name, known=known)
            return {
                "axioms": axioms,
                "ontologies": {k: text for k, text in edits.ontologies.items() if k != name},
            }

        return self._edit("model forget", change)

    def _report(self) -> Report:
        return report_of(self.info())
