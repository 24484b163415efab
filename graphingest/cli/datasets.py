"""The `dataset` and `job` commands."""

from typing import Annotated

from typer import Option

from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import Dataset, Job, Name, Yes, confirm, show_list, show_removed
from graphingest.cli.output import counted, print_fields, print_table, printable
from graphingest.cli.reports import job_status, print_notes

datasets = group("dataset", "Models with their pipelines and editions.")
jobs = group("job", "The jobs of a dataset's pipeline, one for each table.")


@command(datasets, "list")
def list_datasets(call: Invocation) -> None:
    """List the datasets."""
    found = call.workspace.datasets.list()
    rows = ((d.name, d.source, d.triples, d.run, ", ".join(d.stale_jobs)) for d in found)
    show_list(call, found, ["dataset", "source", "triples", "run", "stale jobs"], rows)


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
                "source": info.source,
                "prefix": f"{info.prefix}: <{info.namespace}>",
                "graph": f"<{info.graph}>",
                "Default Edition": edition,
                "N-Triples files": info.settings.ntriples,
            }
        )
        print()
        _list_jobs(call, name)

    call.show({**vars(info), "jobs": dataset.jobs.list()}, as_text)


@command(datasets, "set")
def set_dataset(
    call: Invocation,
    name: Name,
    ntriples: Annotated[
        bool | None, Option("--ntriples/--no-ntriples", help="Whether runs also write N-Triples files.")
    ] = None,
) -> None:
    """Change a dataset's settings."""
    settings = call.workspace.datasets[name].set(ntriples=ntriples)
    call.show(settings, lambda: print_fields({"N-Triples files": settings.ntriples}))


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
        print_fields({"job": info.name, "table": info.table, "class": info.class_name, "state": info.state})
        print()
        rows = (
            (h.run, job_status(h), h.rows, h.triples, float(h.seconds), (h.error or "").partition("\n")[0])
            for h in history
        )
        print_table(["run", "status", "rows", "triples", "seconds", "error"], rows)
        print_notes((), history[-1].misfits if history else ())

    call.show({**vars(info), "history": history}, as_text)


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
