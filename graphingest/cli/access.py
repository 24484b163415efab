"""The commands that say who may use the web app, and what may be read through it."""

import sys
from typing import Annotated, Unpack

import typer
from typer import Argument, Option

from graphingest.cli import arguments, completion
from graphingest.cli.application import Invocation, command, group
from graphingest.cli.output import note
from graphingest.errors import Message, Remedy
from graphingest.options.access import (
    AccessChanges,
    CredentialOptions,
    GrantOptions,
    GroupOptions,
    ProviderOptions,
)
from graphingest.reports.blocks import Note
from graphingest.reports.reportable import report_of

access = group("access", "Say who may use the web app, and what may be read through it.")
Holder = Annotated[str, Argument(metavar="NAME", help="An account, a token, a group, or public.")]
Target = Annotated[
    str, Argument(metavar="TARGET", help="A dataset or a graphmart.", autocompletion=completion.owners)
]
Folders = Annotated[
    list[str] | None,
    Option("--folder", metavar="FOLDER", help="A folder, or one in an object store. Repeatable."),
]
Variables = Annotated[
    list[str] | None, Option("--variable", metavar="NAME", help="An environment variable. Repeatable.")
]


@command(access, "list")
def list_access(call: Invocation) -> None:
    """Show the accounts, tokens, groups and grants, and the folders and variables that are allowed."""
    own = call.workspace.access
    credentials, groups, grants, allowed = own.list(), own.groups(), own.grants(), own.allowed()
    parts = (part for part in (groups, grants) if part)
    report = [*report_of(credentials), *(block for part in parts for block in ("", *report_of(part)))]
    listed: dict[str, object] = {
        "credentials": credentials,
        "groups": groups,
        "grants": grants,
        **vars(allowed),
    }
    listed["provider"] = provider = own.provider()
    if provider:
        report += [
            "",
            f"People also sign in at {provider.issuer}, where this is the client {provider.client_id}.",
        ]
    call.show(listed, [*report, "", *report_of(allowed)])


@command(access, "show")
def show(call: Invocation, name: Holder) -> None:
    """Show what someone may read and edit, and through which group."""
    call.show(call.workspace.access[name])


def _secret(prompt: str, default: str | None = None) -> str:
    if sys.stdin.isatty():
        return str(
            typer.prompt(
                prompt, default, show_default=False, hide_input=True, confirmation_prompt=True, err=True
            )
        )
    return sys.stdin.readline().rstrip("\r\n")


@command(access, "add-account")
def add_account(call: Invocation, name: arguments.Name, **options: Unpack[CredentialOptions]) -> None:
    """Let a person sign in. The password is asked for, or is the first line of standard input.

    Once there is an account or a token, every request for what is not public needs one, also on loopback.
    """
    added = call.workspace.access.add_account(name, _secret("Password"), **options)
    call.show(added, Note(f"Added the {added.role} account {name}."))


@command(access, "add-token")
def add_token(call: Invocation, name: arguments.Name, **options: Unpack[CredentialOptions]) -> None:
    """Make a token for a program, and print it. Only its hash is kept."""
    token = call.workspace.access.add_token(name, **options)
    call.show({"name": name, "role": options["role"], "token": token}, token)
    note("Send it as `Authorization: Bearer TOKEN`. It cannot be shown again.")


@command(access, "add-group")
def add_group(call: Invocation, name: arguments.Name, **options: Unpack[GroupOptions]) -> None:
    """Make a group. Its members have what is granted to it."""
    call.show(call.workspace.access.add_group(name, **options), Note(f"Added the group {name}."))


@command(access, "set")
def change(call: Invocation, name: arguments.Name, **changes: Unpack[AccessChanges]) -> None:
    """Change the role or the end of an account or a token, or the role or the members of a group."""
    call.workspace.access.set(name, **changes)
    call.show(call.workspace.access[name])


@command(access, "set-password")
def set_password(call: Invocation, name: arguments.Name) -> None:
    """Give an account another password, which is read as for `add-account`. That ends its sessions."""
    call.workspace.access.set_password(name, _secret("New password"))
    call.show({"changed": name}, Note(f"{name} has a new password."))


@command(access, "remove")
def remove(call: Invocation, name: arguments.Name) -> None:
    """Take away an account, a token or a group, with its grants. A running server refuses it at once."""
    call.workspace.access.remove(name)
    call.show({"removed": name}, Note(f"Removed {name}."))


@command(access, "grant")
def grant(call: Invocation, name: Holder, target: Target, **options: Unpack[GrantOptions]) -> None:
    """Let someone read or edit a dataset or a graphmart. `public` lets everybody read it.

    A grant on a graphmart gives its blend, and nothing of the editions that it loads.
    """
    made = call.workspace.access.grant(name, target, **options)
    call.show(
        made, Note(f"{name} is now {'an editor' if made.role == 'editor' else 'a reader'} of {target}.")
    )


@command(access, "revoke")
def revoke(call: Invocation, name: Holder, target: Target) -> None:
    """Take back a grant."""
    call.workspace.access.revoke(name, target)
    call.show({"revoked": name, "target": target}, Note(f"Revoked the grant of {target} to {name}."))
    if call.workspace.access[name].caller.may_read(target):
        note(Message("{} can still read it. See {}.", name, Remedy("access show", name)))


@command(access, "set-provider")
def set_provider(
    call: Invocation,
    issuer: Annotated[str, Argument(metavar="ISSUER", help="The provider's https address.")],
    client_id: Annotated[str, Argument(metavar="CLIENT_ID", help="This server's id there.")],
    **options: Unpack[ProviderOptions],
) -> None:
    """Let people sign in with an OpenID Connect provider, and programs send its access tokens.

    The client's secret is read as a password is, and is empty for a public client. Register the server's
    address with /sign-in/callback as the redirect URI.
    """
    provider = call.workspace.access.set_provider(issuer, client_id, _secret("Client secret", ""), **options)
    call.show(provider, Note(f"Users of {provider.host} are now members, with the rights of their groups."))


@command(access, "remove-provider")
def remove_provider(call: Invocation) -> None:
    """Undo `set-provider`. That ends the sessions of the provider's users."""
    call.workspace.access.remove_provider()
    call.show({"removed": "provider"}, Note("Removed the identity provider."))


@command(access, "allow")
def allow(call: Invocation, folders: Folders = None, variables: Variables = None) -> None:
    """Let admins use files in a folder, or an environment variable, through the web.

    They can send such a variable to any database host, so list only those that they may know.
    """
    allowed = call.workspace.access.allow(folders=folders or (), variables=variables or ())
    call.show(allowed)


@command(access, "disallow")
def disallow(call: Invocation, folders: Folders = None, variables: Variables = None) -> None:
    """Undo `allow`, also for the sources that have been added through the web."""
    allowed = call.workspace.access.disallow(folders=folders or (), variables=variables or ())
    call.show(allowed)
