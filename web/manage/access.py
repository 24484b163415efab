"""Accounts, tokens, groups and grants, and the site as one of them sees it."""

from dataclasses import dataclass
from typing import Annotated, Unpack

from flask import Response, make_response, render_template, request, session, url_for
from pydantic import Field, SecretStr

from graphingest.api import Credential, Grant, Group, Rights, UsageError, Workspace
from graphingest.options.access import AccessChanges, CredentialOptions, GrantOptions, GroupOptions
from graphingest.web.manage.pages import Paged, paged
from graphingest.web.operations import Arguments
from graphingest.web.responses import is_api_request
from graphingest.web.routes import Routes, form_page
from graphingest.web.security.gate import VIEW_AS, current_gate
from graphingest.web.state import current_user

routes = Routes("rights")
_Name = Annotated[str, Field(title="Name")]
_Target = Annotated[str, Field(title="Dataset or graphmart")]


@dataclass(frozen=True)
class Credentials:
    """Accounts and tokens, and the groups of each by its name."""

    credentials: Paged[Credential]
    groups: dict[str, list[str]]


@dataclass(frozen=True)
class Holder:
    """An account or a token with its `credential`, a `group`, or the public, and a page of its grants."""

    name: str
    role: str
    groups: tuple[str, ...]
    credential: Credential | None
    group: Group | None
    grants: Paged[Grant]


@dataclass(frozen=True)
class NewToken:
    """The token cannot be shown again."""

    name: str
    token: str


@routes.view("/access", "manage/access.html")
def credentials(workspace: Workspace, search: str = "", page: int = 1) -> Credentials:
    """The accounts and tokens whose name, kind or role has the text of `search`."""
    found = paged(workspace.access.list(), page, search, lambda each: f"{each.name} {each.kind} {each.role}")
    groups: dict[str, list[str]] = {each.name: [] for each in found.items}
    for group in workspace.access.groups():
        for name in groups.keys() & group.members:
            groups[name].append(group.name)
    return Credentials(found, groups)


@routes.view("/access/groups", "manage/groups.html")
def groups(workspace: Workspace, search: str = "", page: int = 1) -> Paged[Group]:
    """The groups whose name has the text of `search`."""
    return paged(workspace.access.groups(), page, search, lambda each: each.name)


@routes.view("/access/grants", "manage/grants.html")
def grants(workspace: Workspace, target: str | None = None, search: str = "", page: int = 1) -> Paged[Grant]:
    """The grants on one `target` or on all, whose target or name has the text of `search`."""
    found = (each for each in workspace.access.grants() if target in (None, each.target))
    return paged(found, page, search, lambda each: f"{each.target} {each.name}")


@routes.view("/access/names/<name>", "manage/holder.html")
def holder(workspace: Workspace, name: str, page: int = 1) -> Holder:
    """What an account, a token, a group or `public` may do, with the grants that it has through others."""
    access = workspace.access
    rights: Rights = access[name]
    credential = next((each for each in access.list() if each.name == name), None)
    group = next((each for each in access.groups() if each.name == name), None)
    return Holder(name, rights.role, rights.groups, credential, group, paged(rights.grants, page))


def _settings(workspace: Workspace, name: str) -> object:
    """A form on an old page must not give back a role that has been taken away since."""
    found = holder(workspace, name)
    return found.credential, found.group and (found.group.role, found.group.claim)


def _to_holder(_: object, arguments: Arguments) -> str:
    return url_for("rights.holder", name=arguments["name"])


def _back(*_: object) -> str:
    """Several pages have the forms that grant and revoke."""
    return form_page() or url_for("rights.grants")


def _require_admin_first(options: CredentialOptions) -> None:
    if not current_gate().is_closed and options["role"] != "admin":
        raise UsageError(
            "With a first account or token, the server asks everybody to sign in, also you.",
            "Add an admin first.",
        )


def _require_another(name: str, action: str) -> None:
    user = current_user()
    if user and user.kind in ("account", "token") and user.name == name:
        raise UsageError(f"You cannot {action} yourself.", "Another admin can.")


@routes.action(
    "/access/add-account",
    page=".credentials",
    then=_to_holder,
    message="Added the account {name}.",
    audited_as="grant",
)
def add_account(
    workspace: Workspace, name: _Name, password: SecretStr, **options: Unpack[CredentialOptions]
) -> Credential:
    """Let a person sign in."""
    _require_admin_first(options)
    return workspace.access.add_account(name, password.get_secret_value(), **options)


@routes.action("/access/add-token", page=".credentials", audited_as="grant")
def add_token(workspace: Workspace, name: _Name, **options: Unpack[CredentialOptions]) -> NewToken | Response:
    """Make a token for a program. It is shown only in this answer."""
    _require_admin_first(options)
    made = NewToken(name, workspace.access.add_token(name, **options))
    if is_api_request():
        return made
    return make_response(render_template("manage/token.html", result=made), {"Cache-Control": "no-store"})


@routes.action(
    "/access/add-group",
    page=".groups",
    then=_to_holder,
    message="Added the group {name}.",
    audited_as="grant",
)
def add_group(workspace: Workspace, name: _Name, **options: Unpack[GroupOptions]) -> Group:
    """Make a group."""
    return workspace.access.add_group(name, **options)


@routes.action(
    "/access/names/<name>/set",
    page=".holder",
    message="Saved. It holds at once.",
    subject=_settings,
    audited_as="grant",
)
def change(workspace: Workspace, name: str, **changes: Unpack[AccessChanges]) -> None:
    """Change what is given of an account, a token or a group."""
    if changes["role"] not in (None, "admin"):
        _require_another(name, "demote")
    workspace.access.set(name, **changes)


@routes.action(
    "/access/names/<name>/set-password",
    page=".holder",
    message="{name} has a new password.",
    subject=_settings,
    audited_as="grant",
)
def set_password(workspace: Workspace, name: str, password: SecretStr) -> None:
    """Give an account another password. That ends its sessions."""
    workspace.access.set_password(name, password.get_secret_value())


@routes.action(
    "/access/names/<name>/remove",
    page=".holder",
    then=lambda *_: url_for("rights.credentials"),
    message="Removed {name}.",
    subject=_settings,
    audited_as="grant",
)
def remove(workspace: Workspace, name: str) -> None:
    """Take away an account, a token or a group, with its grants."""
    _require_another(name, "remove")
    workspace.access.remove(name)


@routes.action(
    "/access/grant", page=".grants", then=_back, message="Granted {target} to {name}.", audited_as="grant"
)
def grant(workspace: Workspace, name: _Name, target: _Target, **options: Unpack[GrantOptions]) -> Grant:
    """Let an account, a token, a group or `public` read or edit a dataset or a graphmart."""
    return workspace.access.grant(name.strip(), target.strip(), **options)


@routes.action(
    "/access/revoke", page=".grants", then=_back, message="Took {target} from {name}.", audited_as="grant"
)
def revoke(workspace: Workspace, name: _Name, target: _Target) -> None:
    """Take back a grant."""
    workspace.access.revoke(name, target)


@routes.action("/access/names/<name>/view-as", page=".holder", then=lambda *_: f"{request.script_root}/")
def view_as(workspace: Workspace, name: str) -> None:
    """Show this browser the site as that name sees it, without changes, until it posts to /stop-viewing."""
    session[VIEW_AS] = workspace.access[name].name
