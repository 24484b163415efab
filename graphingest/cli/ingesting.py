"""The commands that take a source into a dataset: ingest and apply."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphingest.cli import options
from graphingest.cli.application import Invocation, app, command
from graphingest.cli.listing import as_pairs
from graphingest.cli.output import counted, printable
from graphingest.cli.reports import count_changes, print_changes, print_notes, show_run

if TYPE_CHECKING:
    from graphingest.api import IngestResult, Plan

DryRun = Annotated[bool, Option("--dry-run", help="Print the plan and change nothing.")]
AllowBreaking = Annotated[bool, Option("--allow-breaking", help="Accept breaking changes this once.")]
NoPublish = Annotated[bool, Option("--no-publish", help="Stop after the model and mappings.")]


@command(app, "ingest")
def ingest(
    call: Invocation,
    source: options.Source,
    name: options.SourceName = None,
    dataset: Annotated[
        str | None,
        Option("--dataset", metavar="NAME", help="The dataset to make or to add to. Default: the source's."),
    ] = None,
    schemas: options.Schemas = None,
    tables: options.Tables = None,
    exclude_tables: options.ExcludeTables = None,
    columns: options.Columns = None,
    exclude_columns: options.ExcludeColumns = None,
    queries: options.Queries = None,
    file_options: options.FileOptions = None,
    base_iri: options.BaseIri = None,
    mapping: options.Mapping = None,
    model: Annotated[Path | None, Option("--model", metavar="FILE", help="Your own ontology.")] = None,
    ntriples: options.NTriples = None,
    on_type_mismatch: options.TypePolicy = None,
    merge_rows: Annotated[
        bool | None,
        Option(
            "--merge-rows/--no-merge-rows", help="Whether a further source's rows join those with their keys."
        ),
    ] = None,
    renames: Annotated[
        list[str] | None,
        Option("--rename", metavar="OLD=NEW", help="A table or TABLE.COLUMN has a new name. Repeatable."),
    ] = None,
    regenerate_model: Annotated[
        bool, Option("--regenerate-model", help="Leave only what this source has now in the model.")
    ] = False,
    regenerate_mappings: Annotated[
        bool, Option("--regenerate-mappings", help="Leave only this ingest's mappings, jobs and data.")
    ] = False,
    fail_on_breaking: options.FailOnBreaking = None,
    allow_breaking: AllowBreaking = False,
    dry_run: DryRun = False,
    no_publish: NoPublish = False,
    defer_store: options.DeferStore = None,
    cluster: options.Cluster = None,
) -> None:
    """Model a database or files and publish them as a graph.

    The source is only read, and in one snapshot. Run it again to take in a changed schema: the model is kept
    and added to, and earlier options stay, apart from --regenerate-model, --regenerate-mappings, --cluster
    and --defer-store. Write a password as ${VARIABLE} to keep it out of the workspace.
    """
    from graphingest.api import BreakingChangeError

    plan = _report(
        call,
        dry_run,
        lambda: call.workspace.ingest(
            source,
            name=name,
            dataset=dataset,
            base_iri=base_iri,
            mapping=mapping,
            model=model,
            ntriples=ntriples,
            on_type_mismatch=on_type_mismatch and on_type_mismatch.value,
            merge_rows=merge_rows,
            renames=as_pairs(renames, "--rename", "table.old=new"),
            regenerate_model=regenerate_model,
            regenerate_mappings=regenerate_mappings,
            fail_on_breaking=fail_on_breaking,
            allow_breaking=allow_breaking,
            dry_run=dry_run,
            publish=not no_publish,
            defer_store=defer_store,
            cluster=cluster,
            queries=as_pairs(queries, "--query", "'big=SELECT ...'"),
            options=as_pairs(file_options, "--option", "NAME=VALUE"),
            schemas=schemas,
            tables=tables,
            exclude_tables=exclude_tables,
            columns=columns,
            exclude_columns=exclude_columns,
        ),
    )
    if dry_run and fail_on_breaking and plan.breaking and not allow_breaking:
        raise BreakingChangeError(plan)


@command(app, "apply")
def apply(
    call: Invocation,
    file: Annotated[Path, Argument(metavar="FILE", help="TOML, as `dataset export` writes it.")],
    dataset: Annotated[
        str | None, Option("--dataset", metavar="NAME", help="Another name than the one in the file.")
    ] = None,
    locations: Annotated[
        list[str] | None,
        Option("--location", metavar="NAME=SOURCE", help="Where a source is in this workspace. Repeatable."),
    ] = None,
    allow_breaking: AllowBreaking = False,
    dry_run: DryRun = False,
    no_publish: NoPublish = False,
) -> None:
    """Make or update a dataset from its configuration, and publish it.

    The file's settings, selections and edits replace the dataset's own.
    """
    _report(
        call,
        dry_run,
        lambda: call.workspace.apply(
            file,
            dataset=dataset,
            locations=as_pairs(locations, "--location", "NAME=SOURCE"),
            allow_breaking=allow_breaking,
            dry_run=dry_run,
            publish=not no_publish,
        ),
    )


def _report(call: Invocation, dry_run: bool, work: Callable[[], "IngestResult"]) -> "Plan":
    """Show the plan and the run, also when some of its jobs failed."""
    from graphingest.api import JobsFailedError

    try:
        result = work()
    except JobsFailedError as error:
        show_run(call, error.run, error.plan)
        raise
    plan, name = result.plan, result.plan.dataset
    if result.run:
        show_run(call, result.run, plan)
        return plan
    jobs = [] if dry_run else result.dataset.jobs.list()

    def as_text() -> None:
        if dry_run:
            print_changes([*(each for each in plan.changes if each.is_plain), *plan.differences])
            if plan.dependents:
                print("\nThis can break:", *map(printable, plan.dependents), sep="\n  ")
            print(f"\nPlan for {name}: {count_changes(plan.changes)}. Nothing was changed.")
            return
        if plan.differences and not plan.is_new:
            print_changes(plan.differences)
            print()
        print(f"Dataset {name} has {counted(len(jobs), 'job')}. Run them with `graphingest publish {name}`.")

    call.show(plan if dry_run else {**vars(plan), "changes": plan.differences, "jobs": jobs}, as_text)
    print_notes(plan.notes)
    return plan
