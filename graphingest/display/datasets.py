"""Datasets, with their jobs, models and saved editions."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from graphingest.errors import Message
from graphingest.plurals import counted
from graphingest.reports.blocks import NOTHING_YET, Fields, Note, Report, Table, notes

if TYPE_CHECKING:
    from graphingest.api import Dataset, DatasetInfo, DatasetSettings, JobInfo, ModelInfo, SavedEdition


def dataset_list(datasets: Sequence["DatasetInfo"]) -> Report:
    """A line for each dataset."""
    rows = ((d.name, ", ".join(d.sources), d.triples, d.run, ", ".join(d.stale_jobs)) for d in datasets)
    yield Table(["dataset", "sources", "triples", "run", "stale jobs"], rows) if datasets else NOTHING_YET


def dataset_fields(info: "DatasetInfo", sparql_url: str | None = None) -> Report:
    """A dataset's IRIs, size and settings."""
    edition = f"{counted(info.triples, 'triple')}, from run {info.run}" if info.run else "not published yet"
    yield Fields(
        {
            "dataset": info.name,
            "sources": ", ".join(info.sources),
            "prefix": f"{info.prefix}: <{info.namespace}>",
            "graph": f"<{info.graph}>",
            "SPARQL endpoint": sparql_url,
            "Default Edition": edition,
            "in the graph store": info.in_store,
            **_setting_fields(info.settings),
        }
    )


def dataset_report(dataset: "Dataset") -> Report:
    """A dataset with its jobs."""
    yield from dataset_fields(dataset.info(), dataset.sparql_url())
    yield ""
    yield from job_list(dataset.jobs.list())


def dataset_settings(settings: "DatasetSettings") -> Report:
    """The settings alone."""
    yield Fields(_setting_fields(settings))


def _setting_fields(settings: "DatasetSettings") -> dict[str, object]:
    return {
        "base IRI": settings.base_iri,
        "N-Triples files": settings.ntriples,
        "graph store": settings.graph_store,
        "one snapshot": settings.one_snapshot,
        "on type mismatch": settings.on_type_mismatch,
        "fail on breaking": settings.fail_on_breaking,
        "merged sources": ", ".join(settings.merged_sources),
        "mask key variable": settings.mask_key_variable,
        "require valid": settings.require_valid,
        "own shapes": settings.shapes and counted(len(settings.shapes.splitlines()), "line"),
        "max lost rows": settings.max_lost_rows,
        "load rules for": ", ".join(settings.rules),
    }


def job_list(jobs: Sequence["JobInfo"]) -> Report:
    """Each job, with its data in the Default Edition."""
    rows = ((j.name, j.class_name and f":{j.class_name}", j.state, j.rows, j.triples, j.run) for j in jobs)
    headers = ["job", "class", "state", "rows", "triples", "data from run"]
    yield Table(headers, rows) if jobs else Note("The dataset has no job.")


def job_fields(job: "JobInfo", rules: Iterable[tuple[str, Any]] = ()) -> Report:
    """A job, with the load rules that hold for it."""
    names = {"job": job.name, "source": job.source, "table": job.table, "class": job.class_name}
    given = {k.replace("_", "-"): v if isinstance(v, str) else ", ".join(map(str, v or ())) for k, v in rules}
    yield Fields({**names, "state": job.state, **given})


def model_report(model: "ModelInfo") -> Report:
    """Each class, with its properties below it."""
    from graphingest.model.constraints import summary, unexpressed

    def short(iri: str | None) -> str:
        return model.short(iri) if iri else ""

    rows = [(short(iri), "", short(kind), "", "") for iri, kind in model.mapped_terms.items()]
    for each in model.classes:
        types = " and ".join(map(short, filter(None, (*each.superclasses, each.external))))
        rows.append((f":{each.name}", each.label, types, "deprecated" * each.deprecated, ""))
        if each.label_from:
            rows.append(("  rdfs:label", "", "", "", " and ".join(each.label_from)))
        for member in each.properties:
            state = "deprecated" if member.deprecated else "" if member.filled else "not filled"
            ranges, values = " or ".join(map(short, member.ranges)), summary(each, member.id)
            rows.append((f"  {short(member.iri)}", member.label, ranges, state, values))
        rows += [(f":{name}", label, f":{each.name}", "", "") for name, label in each.subclasses]
    yield from (f"Version {model.version} of <{model.namespace}>", "")
    yield Table(["term", "label", "type", "state", "values"], rows, optional=["values"])
    yield from notes(text for each in model.classes for text in unexpressed(each))


def edition_list(editions: Sequence["SavedEdition"]) -> Report:
    """A line for each saved edition."""
    rows = ((e.name, e.triples, len(e.jobs), e.saved_at, e.description) for e in editions)
    empty = Note(Message("None is saved. Save one with {edition save DATASET NAME}."))
    yield Table(["edition", "triples", "jobs", "saved", "description"], rows) if editions else empty


def edition_report(saved: "SavedEdition") -> Report:
    """A saved edition and its jobs."""
    names = {"edition": saved.name, "description": saved.description, "graph": f"<{saved.graph}>"}
    yield Fields({**names, "triples": saved.triples, "saved": saved.saved_at})
    yield from ("", Table(["job", "data from run"], saved.jobs.items()))
