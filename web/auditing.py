"""Enters requests in the audit log: every action and refusal, and whatever hands out data."""

import re
import threading
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from flask import Flask, Response, g, request

from graphingest.api import Event, NotFoundError
from graphingest.api.audit import Actor, detail_of
from graphingest.options.access import AuditAction, Outcome
from graphingest.web.problems import Problem
from graphingest.web.state import Server, current_user

_VARIABLE = re.compile(r"<(?:(\w+)[^>]*:)?(\w+)>")  # In a route, with its converter.
_REFUSALS = (401, 403, 429)
_TARGETS = ("target", "on", "dataset", "source", "name")


def install(app: Flask, server: Server) -> None:
    """Call this before the guards are installed, so that their refusals have a time too."""

    @app.before_request
    def begin() -> None:
        g.at = datetime.now(UTC)

    @app.after_request
    def end(response: Response) -> Response:
        if server.workspace.audit.is_kept and (event := _event(response.status_code)):
            log = server.workspace.audit.log
            log.record_soon(event)
            if event.outcome in ("done", "started") and event.action in ("change", "sign-in"):
                log.try_flush()
            if event.outcome == "started":
                threading.Thread(target=_record_end, args=[server, g.operation, event], daemon=True).start()
        return response


def audited(action: AuditAction, target: str | None = None, query: str = "") -> None:
    """Have the current request entered. Without a `target`, that is taken from its arguments."""
    g.audited = action, target, query


def current_actor() -> Actor:
    """Who makes the current request."""
    address = request.remote_addr or ""
    if user := current_user():
        via = f"provider:{user.subject}" if user.subject else user.kind  # There, names need not differ.
        return Actor(user.name or user.kind, via, address)
    return Actor(g.get("claimed_name") or "unknown", "none", address)


def _event(status: int) -> Event | None:
    problem: Problem | None = g.get("problem")
    if status in _REFUSALS or (problem and _is_refusal(problem)):
        outcome: Outcome = "refused"
    elif "audited" not in g:
        return None
    else:
        outcome = "failed" if problem else "started" if "operation" in g else "done"
    otherwise: AuditAction = (
        "query" if request.blueprint == "sparql" else "change" if request.method == "POST" else "read"
    )
    noted: tuple[AuditAction, str | None, str] = g.get("audited") or (otherwise, None, "")
    action, target, query = noted
    if action == "grant" and outcome == "done":  # The change has entered itself.
        return None
    arguments: Mapping[str, object] = g.get("arguments") or request.view_args or {}
    if target is None:
        target = g.get("target") or next((str(arguments[key]) for key in _TARGETS if arguments.get(key)), "")
    owner, _, edition = target.partition("@") if action != "grant" else (target, "", "")
    shown = {key: value for key, value in arguments.items() if value != target and key != "kind"}
    detail = detail_of(
        shown | {"edition": edition} if edition else shown, names_rest=request.method == "POST"
    )
    actor, rule = current_actor(), request.url_rule.rule.removeprefix("/api") if request.url_rule else ""
    given = request.view_args or {}
    operation = _VARIABLE.sub(lambda part: given[part[2]] if part[1] == "any" else part[2].upper(), rule)
    return Event(g.at, actor.who, actor.via, actor.address, action, operation, owner, outcome, detail, query)


def _is_refusal(problem: Problem) -> bool:
    """A member is told that what is not granted does not exist."""
    user = current_user()
    is_member = bool(user and user.rights.caller.is_member)
    return problem.status in _REFUSALS or (is_member and problem.kind == NotFoundError.__name__)


def _record_end(server: Server, id: str, started: Event) -> None:
    outcome: Outcome = "done" if server.operations.wait(id).status == "succeeded" else "failed"
    server.workspace.audit.log.record_soon(replace(started, at=datetime.now(UTC), outcome=outcome))
    server.workspace.audit.log.try_flush()
