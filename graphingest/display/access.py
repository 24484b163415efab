"""Accounts, tokens, groups, grants and the audit log."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphingest.reports.blocks import Fields, Report, Table

if TYPE_CHECKING:
    from graphingest.api.rights import Rights
    from graphingest.records.access import Credential, Grant, Group
    from graphingest.records.audit import Event


def credential_list(credentials: Sequence["Credential"]) -> Report:
    """The accounts and tokens."""
    rows = ((each.name, each.kind, each.role, each.created, each.expires) for each in credentials)
    empty = (
        "There is no account or token. Without a provider, the web app answers only the user who starts it."
    )
    yield Table(["name", "kind", "role", "created", "expires"], rows) if credentials else empty


def group_list(groups: Sequence["Group"]) -> Report:
    """The groups."""
    rows = ((each.name, each.role, ", ".join(each.members), each.claim) for each in groups)
    yield Table(["group", "role", "members", "claim"], rows, ["claim"]) if groups else "There is no group."


def grant_list(grants: Sequence["Grant"]) -> Report:
    """The grants."""
    rows = ((each.target, each.name, each.role) for each in grants)
    yield Table(["target", "granted to", "role"], rows) if grants else "Nothing is granted."


def rights_report(rights: "Rights") -> Report:
    """What someone may do."""
    reads = "only what is granted" if rights.role == "member" else "all datasets and graphmarts"
    yield Fields(
        {"name": rights.name, "role": rights.role, "groups": ", ".join(rights.groups), "reads": reads}
    )
    if rights.role == "member" or rights.grants:
        yield ""
        yield from grant_list(rights.grants)


def event_list(events: Sequence["Event"]) -> Report:
    """Events of the audit log, each on one line."""
    rows = (
        (
            each.number,
            each.at.replace(microsecond=0),
            each.who,
            each.action,
            each.operation,
            each.target,
            each.outcome,
            " ".join(f"{each.detail} {each.query}".split())[:80],
        )
        for each in events
    )
    headers = ["number", "at", "who", "action", "operation", "target", "outcome", "detail"]
    yield Table(headers, rows) if events else "There is no such event."
