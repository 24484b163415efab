"""The handle on the audit log."""

import csv
import getpass
import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from itertools import islice
from typing import IO, Unpack

from graphingest import display
from graphingest.api.checked import checked
from graphingest.api.context import Context, Target
from graphingest.api.listed import listed
from graphingest.api.times import moment, span
from graphingest.options.access import AuditAction, AuditFilter, AuditFormat, Keep, Limit, Outcome
from graphingest.options.declaration import given
from graphingest.records.access import ACCOUNTS_FILES
from graphingest.records.audit import AuditLog, Event
from graphingest.records.database import to_json
from graphingest.storage.faults import storage_faults
from graphingest.storage.output import open_output

# The arguments whose values are names or settings. Of all others, only that they were given is recorded.
_PLAIN = frozenset(
    [
        "name",
        "target",
        "dataset",
        "graphmart",
        "source",
        "edition",
        "origin",
        "on",
        "old",
        "new",
        "new_name",
        "layer",
        "job",
        "jobs",
        "table",
        "term",
        "column",
        "rule",
        "number",
        "task",
        "id",
        "kind",
        "part",
        "format",
        "load",
        "role",
        "expires",
        "members",
        "remove_members",
        "claim",
        "folders",
        "variables",
        "issuer",
        "keep",
        "before",
    ]
)
_FORMULA = re.compile(r"(^\s*|[;\r\n]\"*)(?=[-+=@])")


@dataclass(frozen=True)
class Actor:
    """Who is acting, with which kind of credential, and from where."""

    who: str
    via: str
    address: str = ""


_actor: ContextVar[Actor | None] = ContextVar("actor", default=None)


@contextmanager
def acting_as(actor: Actor) -> Iterator[None]:
    """Meanwhile, what this thread's calls record is that actor's doing, and not the Unix user's."""
    token = _actor.set(actor)
    try:
        yield
    finally:
        _actor.reset(token)


def _unix_user() -> Actor:
    try:
        return Actor(getpass.getuser(), "local")
    except (KeyError, OSError):  # In a container, the user may have no name.
        return Actor(str(os.getuid()), "local")


def detail_of(arguments: Mapping[str, object], *, names_rest: bool = True) -> str:
    """The plain arguments, and the names of the rest."""

    def shown(value: object) -> str:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    kept = ((name, value) for name, value in arguments.items() if value and (names_rest or name in _PLAIN))
    return " ".join(f"{name}={shown(value)}" if name in _PLAIN else name for name, value in kept)


class Audit:
    """Who changed, granted, exported or queried what, and when. Refusals are in it too."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._accounts, self._is_kept = [context.folder.path / name for name in ACCOUNTS_FILES], False
        self.log = AuditLog(context.folder.path)

    @property
    def is_kept(self) -> bool:
        """The log begins with the first account, token, group or grant."""
        self._is_kept = self._is_kept or any(each.exists() for each in self._accounts)
        return self._is_kept

    def record(
        self,
        action: AuditAction,
        operation: str,
        target: str,
        arguments: Mapping[str, object],
        outcome: Outcome = "done",
        query: str = "",
    ) -> None:
        """Add an event, if the log is kept."""
        if self.is_kept:
            actor, detail = _actor.get() or _unix_user(), detail_of(arguments)
            who = actor.who, actor.via, actor.address
            self.log.record(Event(datetime.now(UTC), *who, action, operation, target, outcome, detail, query))

    def _events(self, chosen: AuditFilter, before: int | None = None) -> Iterator[Event]:
        self._context.folder.require()
        equal = given(chosen)
        times = ((bound, equal.pop(name, None)) for name, bound in (("since", "at >="), ("until", "at <")))
        bounds = [(bound, moment(each, -1).timestamp()) for bound, each in times if each]
        return self.log.events(equal, [*bounds, ("number <", before)] if before else bounds)

    @listed(display.access.event_list)
    @checked
    def list(
        self, *, limit: Limit = 100, before: int | None = None, **chosen: Unpack[AuditFilter]
    ) -> list[Event]:
        """The newest events, or the newest of those whose number is below `before`."""
        return [*islice(self._events(chosen, before), limit)]

    @storage_faults()
    @checked
    def export(self, output: Target, *, format: AuditFormat = None, **chosen: Unpack[AuditFilter]) -> None:
        """Write all the events that are chosen, newest first, to a file or a binary stream."""
        events, target = self._events(chosen), self._context.output(output)
        with open_output(target) as stream:
            if format == "csv" or (format is None and str(output).lower().endswith(".csv")):
                _write_csv(events, stream)
            else:
                stream.writelines(f"{to_json(each)}\n".encode() for each in events)

    def expire(self, before: str | datetime) -> int:
        """Delete the events from before a date, or older than a time such as 90d. Gives their number."""
        self._context.folder.require()
        end = moment(before, -1)
        count = self.log.expire(end) if self.log.path.exists() else 0
        self.record("change", "audit expire", "", {"before": f"{end:%Y-%m-%dT%H:%M:%SZ}"})
        return count

    @checked
    def set(self, *, keep: Keep = None) -> None:
        """Have events deleted as they reach an age."""
        self._context.folder.require()
        if keep:
            self.log.keep(None if keep == "always" else span(keep).total_seconds())
            self.record("change", "audit set", "", {"keep": keep})


def _write_csv(events: Iterator[Event], stream: IO[bytes]) -> None:
    """Anyone can get a text into the log, so what a spreadsheet would run gets a `'` in front."""
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(each.name for each in fields(Event))
    writer.writerows([_FORMULA.sub(r"\1'", str(value)) for value in vars(each).values()] for each in events)
    text.detach()
