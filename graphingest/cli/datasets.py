"""The `dataset` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphingest.cli import options
from graphingest.cli.application import Invocation, command, group
from graphingest.cli.jobs import print_job_list
from graphingest.cli.listing import Name, Yes, confirm, show_list, show_removed
from graphingest.cli.output import counted, print_fields

if TYPE_CHECKING:
    from graphingest.api import DatasetSettings

datasets = group("dataset", "Models with their pipelines and editions.")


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
                "SPARQL endpoint": dataset.sparql_url(),
                "Default Edition": edition,
                "in the graph store": info.in_store,
                **_setting_fields(info.settings),
            }
        )
        print()
        print_job_list(call, name)

    call.show({**vars(info), "sparql_url": dataset.sparql_url(), "jobs": dataset.jobs.list()}, as_text)


@command(datasets, "set")
def set_dataset(
    call: Invocation,
    name: Name,
    base_iri: Annotated[
        str | None, Option("--base-iri", metavar="IRI", help="What the IRIs of new editions begin with.")
    ] = None,
    ntriples: options.NTriples = None,
    defer_store: options.DeferStore = None,
    one_snapshot: Annotated[
        bool | None,
        Option(
            "--one-snapshot/--no-one-snapshot",
            help="Whether all rows must show one state of the source. If not, large tables are always split.",
        ),
    ] = None,
    on_type_mismatch: options.TypePolicy = None,
    fail_on_breaking: options.FailOnBreaking = None,
    mask_key_variable: Annotated[
        str | None, Option(metavar="NAME", help="The environment variable with the key for masks, or ''.")
    ] = None,
    require_valid: Annotated[
        bool | None,
        Option(
            "--require-valid/--no-require-valid", help="Whether a run must pass validation to be published."
        ),
    ] = None,
    shapes: Annotated[
        str | None,
        Option(metavar="FILE", help="SHACL shapes that validation adds to the generated ones, or ''."),
    ] = None,
    max_lost_rows: Annotated[
        str | None,
        Option(metavar="LIMIT", help="The rows that a job may lose in a run: 100, 5%, or '' for any."),
    ] = None,
) -> None:
    """Change a dataset's settings."""
    settings = call.workspace.datasets[name].set(
        base_iri=base_iri,
        ntriples=ntriples,
        defer_store=defer_store,
        one_snapshot=one_snapshot,
        on_type_mismatch=on_type_mismatch and on_type_mismatch.value,
        fail_on_breaking=fail_on_breaking,
        mask_key_variable=mask_key_variable,
        require_valid=require_valid,
        shapes=shapes,
        max_lost_rows=max_lost_rows,
    )
    call.show(settings, lambda: print_fields(_setting_fields(settings)))


def _setting_fields(settings: "DatasetSettings") -> dict[str, object]:
    return {
        "base IRI": settings.base_iri,
        "N-Triples files": settings.ntriples,
        "defer store": settings.defer_store,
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


@command(datasets, "import")
def import_dataset(
    call: Invocation,
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="What `edition export` wrote, or RDF files.")
    ],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Default: the edition's or file's.")
    ] = None,
) -> None:
    """Make a dataset of an exported edition, or of Turtle, N-Triples or RDF/XML files, gzipped or not."""
    info = call.workspace.datasets.import_files(*files, name=name).info()
    call.show(
        info, lambda: print(f"Dataset {info.name} has {counted(info.triples, 'triple')} in <{info.graph}>.")
    )


@command(datasets, "remove")
def remove_dataset(call: Invocation, name: Name, yes: Yes = False) -> None:
    """Delete a dataset with its graphs, files and history. The source is not touched."""
    confirm(yes, f"Delete dataset {call.workspace.datasets[name].name} and all its history?")
    call.workspace.datasets.remove(name)
    show_removed(call, "dataset", name)
