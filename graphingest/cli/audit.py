"""The commands of the audit log."""

import sys
from typing import Annotated, Unpack

from typer import Argument, Option

from graphingest.cli import options
from graphingest.cli.application import Invocation, command, group
from graphingest.options.access import AuditFilter, AuditFormat, Keep, Limit
from graphingest.plurals import counted
from graphingest.reports.blocks import Note

audit = group("audit", "See who changed, granted, exported or queried what, and when.")


@command(audit, "list")
def list_events(
    call: Invocation,
    limit: Limit = 100,
    before: Annotated[
        int | None,
        Option("--before", metavar="NUMBER", min=1, max=2**62, help="Only earlier events than this."),
    ] = None,
    **chosen: Unpack[AuditFilter],
) -> None:
    """Show the newest events. The log begins with the first account, token, group or grant."""
    call.show(call.workspace.audit.list(limit=limit, before=before, **chosen))


@command(audit, "export")
def export(
    call: Invocation, output: options.Output = None, format: AuditFormat = None, **chosen: Unpack[AuditFilter]
) -> None:
    """Write all the events that are chosen, newest first."""
    call.workspace.audit.export(output or sys.stdout.buffer, format=format, **chosen)


@command(audit, "expire")
def expire(
    call: Invocation,
    before: Annotated[str, Argument(metavar="BEFORE", help="A date, or an age such as 90d.")],
) -> None:
    """Delete the earlier events."""
    count = call.workspace.audit.expire(before)
    call.show({"deleted": count}, Note(f"Deleted {counted(count, 'event')}."))


@command(audit, "set")
def change(call: Invocation, keep: Keep = None) -> None:
    """Have events deleted as they reach an age. At first they are always kept."""
    call.workspace.audit.set(keep=keep)
    call.show({"keep": keep}, Note("Saved." if keep else "Nothing was given to change."))
