"""The page on which someone who is signed in sees their rights and changes their password."""

from dataclasses import dataclass
from typing import Annotated

from flask import abort, g
from pydantic import Field, SecretStr

from graphingest.api import NotAllowedError, Workspace
from graphingest.web.browse.frames import Frame
from graphingest.web.routes import Routes
from graphingest.web.security.gate import current_gate
from graphingest.web.state import User, current_server

routes = Routes("account")


@dataclass(frozen=True)
class Account:
    """`targets` has the role on each dataset and graphmart that is granted, and `pages` its address."""

    name: str | None
    kind: str
    role: str
    groups: tuple[str, ...]
    targets: dict[str, str]
    pages: dict[str, str]


@routes.view("/account", "browse/account.html", role="member")
def account(workspace: Workspace) -> Account:
    """Who is asking, and what is granted to them."""
    user: User = g.user
    rights = user.rights
    targets = {
        each.target: "editor" if each.target in rights.caller.editable else "reader" for each in rights.grants
    }
    listings = (each for each in workspace.explorer.listings() if each.name in targets)
    pages = {
        each.name: Frame(each).url() for each in listings if each.updated or targets[each.name] == "editor"
    }
    return Account(user.name, user.kind, rights.role, rights.groups, targets, pages)


@routes.action(
    "/account/set-password",
    page=".account",
    message="Your password is changed.",
    role="member",
    audited_as="grant",
)
def set_password(
    workspace: Workspace,
    old_password: Annotated[SecretStr, Field(title="Present password")],
    password: Annotated[SecretStr, Field(title="New password")],
) -> None:
    """Change one's own password. That ends the account's other sessions."""
    user, gate, access = g.user, current_gate(), current_server().workspace.access
    if user.kind != "account":
        abort(403, "Only an account has a password here.")
    found = gate.check(user.name, old_password.get_secret_value())
    if not found or found.credential.name != user.name:
        raise NotAllowedError("The present password is wrong.")
    access.set_password(user.name, password.get_secret_value())
    if g.get("has_session") and (changed := access.credential(user.name)):
        gate.sign_in(changed)
