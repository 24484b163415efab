"""What an account, a token or a group may do, worked out from its role, its groups and the grants."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import sqlalchemy as sa

from graphingest import display
from graphingest.options.access import Role
from graphingest.policy.callers import ADMIN, READER, Caller
from graphingest.records import tables
from graphingest.records.access import PUBLIC, AccessList, Grant, Group
from graphingest.records.folder import WorkspaceFolder
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable
from graphingest.storage.faults import storage_faults

_MOST_KEPT = 10_000


@dataclass(frozen=True)
class Rights(Reportable):
    """`role` is the highest of one's own and one's groups'. `grants` include theirs and the public's."""

    name: str
    role: Role
    groups: tuple[str, ...]
    grants: tuple[Grant, ...]

    @cached_property
    def caller(self) -> Caller:
        """Whose views of the graphs these rights give."""
        if self.role == "admin":
            return ADMIN
        editable = frozenset(each.target for each in self.grants if each.role == "editor")
        if self.role == "reader":
            return Caller(False, None, editable) if editable else READER
        return Caller(False, frozenset(each.target for each in self.grants), editable)

    def _report(self) -> Report:
        return display.access.rights_report(self)


class GrantsInForce:
    """Works out rights, and keeps them until the access list or the records change."""

    def __init__(self, folder: WorkspaceFolder) -> None:
        self._folder = folder
        self._targets: tuple[object, dict[str, str]] = None, {}
        self._known: tuple[AccessList | None, object, dict[object, Rights]] = None, None, {}

    @storage_faults()
    def targets(self) -> dict[str, str]:
        """The identity of each dataset and graphmart. It is the same object for as long as they are."""
        if (revision := self._folder.records_revision()) is None:
            return {}
        seen, targets = self._targets
        if seen != revision:
            queries = (
                sa.select(each.c.name, each.c.identity) for each in (tables.datasets, tables.graphmarts)
            )
            with self._folder.transaction() as connection:
                now = {name: identity or "" for name, identity in connection.execute(sa.union_all(*queries))}
            self._targets = revision, (targets := targets if targets == now else now)
        return targets

    def of(self, listed: AccessList, names: Iterable[str]) -> list[Grant]:
        """The grants to these names whose targets still exist."""
        targets = self.targets()
        grants = listed.grants_to(names)
        return [each for each in grants if targets.get(each.target) == listed.grants[each.target].identity]

    def rights(self, listed: AccessList, name: str, role: Role, groups: list[Group], *, own: bool) -> Rights:
        """The rights of someone in these groups. Grants to the name count only if it is one of our `own`."""
        targets = self.targets() if listed.grants else None
        if self._known[0] is not listed or self._known[1] is not targets or len(self._known[2]) > _MOST_KEPT:
            self._known = listed, targets, {}
        was, _, known = self._known
        names = tuple(each.name for each in groups)
        if was is not listed or (rights := known.get((name, role, names, own))) is None:
            highest = max([role, *(each.role for each in groups)], key=get_args(Role).index)
            grants = self.of(listed, dict.fromkeys([*[name] * own, *names, PUBLIC]))
            rights = Rights(name, highest, names, tuple(sorted(grants, key=lambda each: each.target)))
            if was is listed:
                known[name, role, names, own] = rights
        return rights
