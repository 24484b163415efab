"""A dataset's pipeline, with the model and the edits that its jobs are made from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Literal

from graphingest.model.bindings import Binding, inherited_terms
from graphingest.model.classes import unfilled_classes
from graphingest.model.description import Job, Namespace, PublishedJob, Vocabulary
from graphingest.model.edits import Edits
from graphingest.model.generation import generate_jobs
from graphingest.model.lookup import current_axiom
from graphingest.model.recorded import Recorded
from graphingest.model.terms import Terms
from graphingest.model.versions import ModelSnapshot
from graphingest.pipelines.settings import DatasetSettings
from graphingest.policy.columns import ColumnGraph
from graphingest.policy.decisions import Decisions, Policy, SourceSelection
from graphingest.policy.erasures import Erasure
from graphingest.policy.exposures import Exposure, find_exposures
from graphingest.policy.treatments import treatments_of

Gone = Literal["table gone", "class gone"]


@dataclass(frozen=True)
class Pipeline:
    """All that a run needs to know of a dataset. A job in `gone` is not run, and its last data stays."""

    dataset: str
    settings: DatasetSettings
    sources: tuple[str, ...] = ()
    recorded: Recorded = field(default_factory=Recorded)
    edits: Edits = field(default_factory=Edits)
    jobs: Mapping[str, Job] = field(default_factory=dict)
    gone: Mapping[str, Gone] = field(default_factory=dict)
    erasures: tuple[Erasure, ...] = ()
    selections: Mapping[str, SourceSelection] = field(default_factory=dict)
    filter_exits: Mapping[str, int] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, object]:
        """A worker of a cluster gets the fields, and nothing that is cached."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def namespace(self) -> Namespace:
        """The IRIs of the next edition."""
        return Namespace(self.settings.base_iri, self.dataset)

    @cached_property
    def terms(self) -> Terms:
        """The names of classes and properties."""
        return Terms(self.namespace, self.edits, inherited_terms(self.bindings))

    @cached_property
    def bindings(self) -> dict[str, Binding]:
        """The binding of each job that has one."""
        return {name: job.binding for name, job in self.jobs.items() if job.binding}

    @cached_property
    def live(self) -> dict[str, Job]:
        """The jobs that are run."""
        return {name: job for name, job in self.jobs.items() if name not in self.gone}

    @property
    def policy(self) -> Policy:
        """What is hidden today."""
        return Policy(self.settings.rules, self.selections, self.erasures, self.filter_exits)

    @cached_property
    def decisions(self) -> Decisions:
        """What the policy hides in the jobs. Their treatments lag behind it after a selection has changed."""
        return Decisions(self.policy, ColumnGraph.of(self.jobs.values(), self.terms))

    def exposures(self, published: Iterable[PublishedJob | Job]) -> dict[str, Exposure]:
        """What the jobs of one edition hold that is hidden today, by job."""
        return find_exposures(self.decisions, self.jobs, self.gone, published)

    def selecting(self, source: str, selection: SourceSelection) -> "Pipeline":
        """The pipeline with another selection for a source. Its jobs are still the old ones."""
        return replace(self, selections={**self.selections, source: selection})

    def enforced(self) -> "Pipeline":
        """The pipeline without what the policy has come to hide since the jobs were made, or else itself."""
        policy, treatments = self.policy, treatments_of(self.decisions)
        left = [each for each in self.bindings.values() if policy.deselects(each.source, each.table)]
        if not left and all(job.treatment == treatments[name] for name, job in self.jobs.items()):
            return self
        # The next ingest must know these, in case they have new names by then.
        excluded = dict(self.recorded.excluded)
        for each in (each for each in left if self.selections[each.source].excludes(each.table)):
            excluded[each.source] = sorted({*excluded.get(each.source, ()), each.table.label})
        staying = {name: each for name, each in self.bindings.items() if each not in left}
        return replace(self, recorded=replace(self.recorded, excluded=excluded)).regenerated(staying)

    def edited(self, **edits: object) -> "Pipeline":
        """The pipeline with these fields of its edits replaced. Its jobs are still the old ones."""
        return replace(self, edits=self.edits.model_copy(update=edits))

    def regenerated(
        self, bindings: Mapping[str, Binding], others: Mapping[str, Job] | None = None
    ) -> "Pipeline":
        """The pipeline with jobs for these bindings, and those of the user's other jobs that still belong."""
        unbound = {
            name: job for name, job in (self.jobs if others is None else others).items() if not job.binding
        }
        names = bindings.keys() | unbound.keys()
        unbound = {name: job for name, job in unbound.items() if names >= set(job.mapping.follows)}
        decisions = Decisions(self.policy, ColumnGraph(bindings, unbound, self.terms))
        treatments = treatments_of(decisions)
        jobs = generate_jobs(
            {
                n: replace(each, treatment=treatments[n], asked_for=decisions.asked_for(n))
                for n, each in bindings.items()
            },
            self.terms,
        )
        for name, job in unbound.items():
            mapping = job.untreated or job.mapping
            treated = mapping.treated(treatments[name])
            jobs[name] = replace(job, mapping=treated, untreated=None if treated is mapping else mapping)
        reasons = ((name, self.gone.get((job.mapping.follows or (name,))[0])) for name, job in jobs.items())
        return replace(
            self, jobs=dict(sorted(jobs.items())), gone={name: why for name, why in reasons if why}
        )

    def vocabulary(self, jobs: Sequence[Job]) -> Vocabulary:
        """What describes an edition of these jobs, beside their own definitions."""
        edits, fed = self.edits, (job.binding for job in self.live.values() if job.binding)
        unfilled = () if edits.mapping else unfilled_classes(self.recorded, self.terms, fed, jobs)
        ontologies = tuple(edits.ontologies.values())
        axioms = tuple(current_axiom(text, self.recorded, self.terms) for text in edits.axioms)
        return Vocabulary(self.namespace, unfilled, axioms, ontologies, edits.mapping, edits.shapes)

    @cached_property
    def described_jobs(self) -> list[Job]:
        """The jobs that the model speaks of. One that is gone counts while no other feeds its class."""
        fed = {job.binding.class_name for job in self.live.values() if job.binding}
        left = (b for name, b in self.bindings.items() if name in self.gone and b.class_name not in fed)
        return [*self.live.values(), *(self.jobs[b.job] for b in left if self.recorded.has(b.class_name))]

    @cached_property
    def model(self) -> ModelSnapshot:
        """The model as it stands."""
        return ModelSnapshot.of(
            self.vocabulary(self.described_jobs), self.described_jobs, self.edits.ontologies
        )
