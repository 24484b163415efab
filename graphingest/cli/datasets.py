"""The `dataset` and `job` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphingest.cli import options
from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import Dataset, Job, Name, Yes, confirm, show_list, show_removed
from graphingest.cli.output import counted, print_fields, print_table, printable
from graphingest.cli.reports import job_status, print_notes, show_edit

if TYPE_CHECKING:
    from graphingest.api import DatasetSettings

datasets = group("dataset", "Models with their pipelines and editions.")
jobs = group("job", "The jobs of a dataset's pipeline, one for each table.")


@command(datasets, "list")
def list_datasets(call: Invocation) -> None:
    """List the datasets."""
    found = call.workspace.datasets.list()
    rows = ((d.name, ", ".join(d.sources), d.triples, d.run, ", ".join(d.stale_jobs)) for d in found)
    show_list(call, found, ["dataset", "sources", "triples", "run", "stale jobs"], rows)


@command(datasets, "show")
def show_dataset(call: Invocation, name: Name) -> None:
    """Show a dataset's IRIs, its Default Edition and its jobs."""
    dataset = call.workspace.datasets[name]
    info = dataset.info()

    def as_text() -> None:
        edition = (
            f"{counted(info.triples, 'triple')}, from run {info.run}" if info.run else "not published yet"
        )
        print_fields(
            {
                "dataset": info.name,
                "sources": ", ".join(info.sources),
                "prefix": f"{info.prefix}: <{info.namespace}>",
                "graph": f"<{info.graph}>",
                "Default Edition": edition,
                **_setting_fields(info.settings),
            }
        )
        print()
        _list_jobs(call, name)

    call.show({**vars(info), "jobs": dataset.jobs.list()}, as_text)


@command(datasets, "set")
def set_dataset(
    call: Invocation,
    name: Name,
    base_iri: Annotated[
        str | None, Option("--base-iri", metavar="IRI", help="What the IRIs of new editions begin with.")
    ] = None,
    ntriples: options.NTriples = None,
    on_type_mismatch: options.TypePolicy = None,
    fail_on_breaking: options.FailOnBreaking = None,
) -> None:
    """Change a dataset's settings."""
    settings = call.workspace.datasets[name].set(
        base_iri=base_iri,
        ntriples=ntriples,
        on_type_mismatch=on_type_mismatch and on_type_mismatch.value,
        fail_on_breaking=fail_on_breaking,
    )
    call.show(settings, lambda: print_fields(_setting_fields(settings)))


def _setting_fields(settings: "DatasetSettings") -> dict[str, object]:
    return {
        "base IRI": settings.base_iri,
        "N-Triples files": settings.ntriples,
        "on type mismatch": settings.on_type_mismatch,
        "fail on breaking": settings.fail_on_breaking,
        "merged sources": ", ".join(settings.merged_sources),
    }


@command(datasets, "export")
def export_dataset(
    call: Invocation,
    name: Name,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The file to write.")
    ] = None,
) -> None:
    """Write a dataset's whole configuration as TOML, for `graphingest apply`. It holds no password."""
    call.workspace.datasets[name].export_configuration(output or sys.stdout.buffer)


@command(datasets, "remove")
def remove_dataset(call: Invocation, name: Name, yes: Yes = False) -> None:
    """Delete a dataset with its graphs, files and history. The source is not touched."""
    confirm(yes, f"Delete dataset {call.workspace.datasets[name].name} and all its history?")
    call.workspace.datasets.remove(name)
    show_removed(call, "dataset", name)


def _list_jobs(call: Invocation, dataset: str) -> None:
    found = call.workspace.datasets[dataset].jobs.list()
    rows = ((j.name, j.class_name and f":{j.class_name}", j.state, j.rows, j.triples, j.run) for j in found)
    show_list(call, found, ["job", "class", "state", "rows", "triples", "data from run"], rows)


@command(jobs, "list")
def list_jobs(call: Invocation, dataset: Dataset) -> None:
    """List a dataset's jobs and their data in the Default Edition."""
    _list_jobs(call, dataset)


@command(jobs, "show")
def show_job(call: Invocation, dataset: Dataset, job: Job) -> None:
    """Show a job and its history."""
    pipeline = call.workspace.datasets[dataset].jobs
    info, history = pipeline[job], pipeline.history(job)

    def as_text() -> None:
        print_fields(
            {
                "job": info.name,
                "source": info.source,
                "table": info.table,
                "class": info.class_name,
                "state": info.state,
            }
        )
        print()
        rows = (
            (h.run, job_status(h), h.rows, h.triples, float(h.seconds), (h.error or "").partition("\n")[0])
            for h in history
        )
        print_table(["run", "status", "rows", "triples", "seconds", "error"], rows)
        print_notes((), history[-1].misfits if history else ())

    call.show({**vars(info), "history": history}, as_text)


@command(jobs, "set")
def set_job(
    call: Invocation,
    dataset: Dataset,
    job: Job,
    subject: Annotated[
        str | None, Option(metavar="TEMPLATE", help="The IRIs of the rows, such as 'customer/{email}'.")
    ] = None,
    mapping: Annotated[
        Path | None, Option("--mapping", metavar="FILE", help="R2RML that replaces the job's whole mapping.")
    ] = None,
) -> None:
    """Edit a job's mapping. Links from other jobs follow its rows."""
    show_edit(call, call.workspace.datasets[dataset].jobs.set(job, subject=subject, mapping=mapping))


@command(jobs, "reset")
def reset_job(call: Invocation, dataset: Dataset, job: Job) -> None:
    """Give a job its generated mapping again."""
    show_edit(call, call.workspace.datasets[dataset].jobs.reset(job))


@command(jobs, "remove")
def remove_job(call: Invocation, dataset: Dataset, job: Job, yes: Yes = False) -> None:
    """Remove a job, and take its data out of the Default Edition.

    Links to its rows go too. `ingest --table` brings the job back.
    """
    pipeline = call.workspace.datasets[dataset].jobs
    name = pipeline[job].name
    confirm(yes, printable(f"Remove job {name} and its data from {dataset}?"))
    pipeline.remove(name)
    show_removed(call, "job", name)
