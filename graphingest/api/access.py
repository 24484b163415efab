"""The handle on who may use the web app, and on what they may make the server read."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Unpack

from graphingest import display
from graphingest.api.audit import Audit
from graphingest.api.checked import checked
from graphingest.api.context import Context, PathLike, as_tuple
from graphingest.api.listed import listed
from graphingest.api.rights import GrantsInForce, Rights
from graphingest.api.times import moment
from graphingest.errors import ConflictError, Message, NotFoundError, Remedy, UsageError, without_passwords
from graphingest.options.access import (
    AccessChanges,
    CredentialOptions,
    GrantOptions,
    GroupOptions,
    ProviderOptions,
)
from graphingest.options.declaration import Names
from graphingest.records.access import (
    PUBLIC,
    AccessFile,
    AccessList,
    Credential,
    Grant,
    Group,
    HashedCredential,
    Provider,
    TargetGrants,
)
from graphingest.records.server_address import startup_token
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.storage.clouds.addresses import Address, is_cloud_url
from graphingest.storage.confinement import UPLOADS, Allowed, Confinement
from graphingest.storage.faults import storage_faults

TOKEN_PREFIX = "gi_"
_PROVIDER_SECRET = ":provider"
_PASSWORD_LENGTHS = range(10, 1025)


class Access(Reportable):
    """Index it by an account, a token, a group or "public" to see what that may do. Changes hold at once."""

    def __init__(self, context: Context, audit: Audit) -> None:
        self._context = context
        self._audit = audit
        self._file = AccessFile(context.folder.path)
        self._in_force = GrantsInForce(context.folder)
        self._confinement = Confinement(context.folder.path)
        self.uploads = context.folder.path / UPLOADS

    def __getitem__(self, name: str) -> Rights:
        listed = self._file.read()
        if found := listed.credentials.get(name):
            return self._in_force.rights(
                listed, name, found.credential.role, listed.groups_of(name), own=True
            )
        if name != PUBLIC and name not in listed.groups:
            raise _unknown(name, listed)
        return self._in_force.rights(
            listed, name, "member", [listed.groups[name]] if name != PUBLIC else [], own=False
        )

    def public(self) -> Rights:
        """What may be read without signing in."""
        return self._in_force.rights(self._file.read(), PUBLIC, "member", [], own=False)

    @listed(display.access.group_list)
    def groups(self) -> list[Group]:
        """All groups, by name."""
        return [each for _, each in sorted(self._file.read().groups.items())]

    @listed(display.access.grant_list)
    def grants(self) -> list[Grant]:
        """All grants, by target."""
        listed, targets = self._file.read(), self._in_force.targets()
        return [
            Grant(name, target, role)
            for target, grants in sorted(listed.grants.items())
            if targets.get(target) == grants.identity
            for name, role in sorted(grants.roles.items())
        ]

    @listed(display.access.credential_list)
    def list(self) -> list[Credential]:
        """All accounts and tokens, by name."""
        return [each.credential for _, each in sorted(self._file.read().credentials.items())]

    @checked
    def add_account(self, name: str, password: str, **options: Unpack[CredentialOptions]) -> Credential:
        """Let a person sign in. Only a salted scrypt hash of the password is kept."""
        return self._add(name, "account", _password_hash(password), options)

    @checked
    def add_token(self, name: str, **options: Unpack[CredentialOptions]) -> str:
        """Let a program in. Gives the token, which cannot be shown again."""
        token = TOKEN_PREFIX + secrets.token_urlsafe(32)
        self._add(name, "token", _digest(token), options)
        return token

    def _add(
        self, name: str, kind: Literal["account", "token"], hash: str, options: CredentialOptions
    ) -> Credential:
        credential = Credential(name, kind, options["role"], _now(), _end(options["expires"]))
        with self._editing(f"add-{kind}", name, options) as listed:
            _require_free(name, listed)
            listed.credentials[name] = HashedCredential(credential, hash)
        return credential

    @checked
    def add_group(self, name: str, **options: Unpack[GroupOptions]) -> Group:
        """Make a group, to which datasets and graphmarts can be granted."""
        with self._editing("add-group", name, options) as listed:
            _require_free(name, listed)
            group = listed.groups[name] = Group(
                name, options["role"], _members(options["members"], listed), options["claim"] or ""
            )
        return group

    @checked
    def set(self, name: str, **changes: Unpack[AccessChanges]) -> None:
        """Change what is given of an account, a token or a group."""
        with self._editing("set", name, changes) as listed:
            if group := listed.groups.get(name):
                listed.groups[name] = _changed_group(group, changes, listed)
            elif found := listed.credentials.get(name):
                listed.credentials[name] = replace(found, credential=_changed(found.credential, changes))
            else:
                raise _unknown(name, listed)

    def set_password(self, name: str, password: str) -> None:
        """Give an account another password. That ends its sessions."""
        hash = _password_hash(password)
        with self._editing("set-password", name, {}) as listed:
            accounts = {
                key: each for key, each in listed.credentials.items() if each.credential.kind == "account"
            }
            if name not in accounts:
                raise NotFoundError(f'There is no account "{name}".', name=name, known=accounts)
            listed.credentials[name] = replace(accounts[name], hash=hash)

    def remove(self, name: str) -> None:
        """Take away an account, a token or a group, with its grants and sessions."""
        self._context.folder.require()
        with self._editing("remove", name, {}) as listed:
            if not (listed.credentials.pop(name, None) or listed.groups.pop(name, None)):
                raise _unknown(name, listed)
            for grants in listed.grants.values() if name != PUBLIC else ():
                grants.roles.pop(name, None)
            for group in listed.groups_of(name):
                left = tuple(each for each in group.members if each != name)
                listed.groups[group.name] = replace(group, members=left)

    @checked
    def grant(self, name: str, target: str, **options: Unpack[GrantOptions]) -> Grant:
        """Let an account, a token, a group or the "public" read or edit a dataset or a graphmart."""
        self._context.folder.require()
        if name == PUBLIC and options["role"] != "reader":
            raise UsageError("The public can only read.", "Make an account, a token or a group the editor.")
        if target not in (targets := self._in_force.targets()):
            hint = "A grant covers all editions of a dataset." if "@" in target else ""
            raise NotFoundError(
                f'There is no dataset or graphmart "{target}".', hint, name=target, known=targets
            )
        with self._editing("grant", target, {"name": name, **options}) as listed:
            if name == PUBLIC and name in listed.credentials:  # Earlier versions allowed that name.
                raise ConflictError(
                    f'"{name}" is an account or a token, and also means everybody.', "Remove it."
                )
            if name != PUBLIC and name not in listed.credentials and name not in listed.groups:
                raise _unknown(name, listed)
            if (grants := listed.grants.get(target)) is None or grants.identity != targets[target]:
                grants = listed.grants[target] = TargetGrants(targets[target], {})
            grants.roles[name] = options["role"]
        return Grant(name, target, options["role"])

    def revoke(self, name: str, target: str) -> None:
        """Take back a grant. What the name gets through a group or as one of the public stays."""
        self._context.folder.require()
        with self._editing("revoke", target, {"name": name}) as listed:
            roles = listed.grants[target].roles if target in listed.grants else {}
            if roles.pop(name, None) is None:
                raise NotFoundError(
                    f"{target} is not granted to {name}.", Message("See {}.", Remedy("access show", name))
                )

    @contextmanager
    def _editing(self, verb: str, subject: str, arguments: Mapping[str, object]) -> Iterator[AccessList]:
        with storage_faults():
            self._context.create()
            with self._file.editing() as listed:
                yield listed
        self._audit.record("grant", f"access {verb}", subject, arguments)

    def needs_credentials(self) -> bool:
        """Whether there is any way to sign in."""
        listed = self._file.read()
        return bool(listed.credentials or listed.provider)

    @storage_faults()
    @checked
    def set_provider(
        self, issuer: str, client_id: str, secret: str | None = None, **options: Unpack[ProviderOptions]
    ) -> Provider:
        """Let an OpenID Connect provider's users in, as members of the groups that it claims for them."""
        _require_issuer(issuer)
        if not client_id.strip():
            raise UsageError("The client's id is empty.", "You get one when you register the server.")
        scopes, claim = as_tuple(options["scopes"] or None, "scopes"), options["groups_claim"]
        provider = Provider(issuer, client_id, claim, scopes, options["audience"], options["any_client"])
        with self._editing("set-provider", "", {"issuer": issuer, **options}) as listed:
            self._context.folder.secrets.put(_PROVIDER_SECRET, secret)
            listed.provider = provider
        return provider

    @storage_faults()
    def remove_provider(self) -> None:
        """Let its users in no longer. That ends their sessions."""
        if not self.provider():
            raise NotFoundError("There is no identity provider.")
        with self._editing("remove-provider", "", {}) as listed:
            self._context.folder.secrets.put(_PROVIDER_SECRET, None)
            listed.provider = None

    def provider(self) -> Provider | None:
        """The identity provider, if there is one. It is the same object until access is changed."""
        return self._file.read().provider

    def provider_secret(self) -> str | None:
        """The client's secret, unless it is a public client."""
        return self._context.folder.secrets.get(_PROVIDER_SECRET)

    def claimed(self, name: str, groups: Iterable[str]) -> Rights:
        """The rights of a user of the provider. An account with the same name is someone else."""
        listed = self._file.read()
        return self._in_force.rights(listed, name, "member", listed.groups_claimed(groups), own=False)

    def startup_token(self) -> str | None:
        """The token that a running server without accounts asks for, on a system other than Linux."""
        return startup_token(self._context.folder.path)

    def credential(self, name: str) -> HashedCredential | None:
        """The entry of an account or a token that has not expired."""
        found = self._file.read().credentials.get(name)
        return found if found and not found.credential.has_expired else None

    def check_token(self, token: str) -> HashedCredential | None:
        """The token's entry, if it is one. What the time of the search could give away is only a hash."""
        found = self._file.read().tokens.get(_digest(token))
        return found if found and not found.credential.has_expired else None

    def token_has_expired(self, token: str) -> bool:
        """Whether it was a token until its time was over."""
        found = self._file.read().tokens.get(_digest(token))
        return bool(found and found.credential.has_expired)

    def check_password(self, name: str, password: str) -> HashedCredential | None:
        """The account's entry, if the password is right. An unknown name takes as long as a known one."""
        from werkzeug.security import check_password_hash

        found = self.credential(name)
        account = found if found and found.credential.kind == "account" else None
        return account if check_password_hash(account.hash if account else _decoy(), password) else None

    def allowed(self) -> Allowed:
        """The folders and environment variables that may be used through the web, beside `uploads`."""
        return self._confinement.allowed()

    @storage_faults()
    def allow(self, *, folders: Iterable[PathLike] = (), variables: Iterable[str] = ()) -> Allowed:
        """Add to those. A folder may be in an object store, such as s3://bucket/exports."""
        old, new = self.allowed(), _as_listed(folders, variables)
        for folder in new.folders:
            if not is_cloud_url(folder) and not Path(folder).is_dir():
                raise UsageError(f"There is no folder {without_passwords(folder)}.", "Check the path.")
            if is_cloud_url(folder) and Address.parse(folder).account.secret:
                raise UsageError(
                    "An allowed folder's URL has no secret.", "It is read with the server's own."
                )
        if malformed := [each for each in new.variables if not re.fullmatch(r"\w+", each)]:
            name = min(malformed)
            raise UsageError(f'"{name.partition("=")[0]}" must be only the name of an environment variable.')
        self._audit.record("grant", "access allow", "", vars(new))
        return self._save({*old.folders, *new.folders}, {*old.variables, *new.variables})

    @storage_faults()
    def disallow(self, *, folders: Iterable[PathLike] = (), variables: Iterable[str] = ()) -> Allowed:
        """Take from those. Sources that were added through the web and need one no longer open."""
        old, gone = self.allowed(), _as_listed(folders, variables)
        known = {*old.folders, *old.variables}
        if unknown := {*gone.folders, *gone.variables} - known:
            name = min(unknown)
            raise NotFoundError(f"{name} is not among those allowed.", name=name, known=known)
        self._audit.record("grant", "access disallow", "", vars(gone))
        return self._save({*old.folders} - {*gone.folders}, {*old.variables} - {*gone.variables})

    def _save(self, folders: Iterable[str], variables: Iterable[str]) -> Allowed:
        self._context.create()
        self._confinement.save(allowed := Allowed(tuple(sorted(folders)), tuple(sorted(variables))))
        return allowed

    def _report(self) -> Report:
        return report_of(self.list())


def _unknown(name: str, listed: AccessList) -> NotFoundError:
    known = [*listed.credentials, *listed.groups]
    return NotFoundError(f'There is no account, token or group "{name}".', name=name, known=known)


def _require_free(name: str, listed: AccessList) -> None:
    if not re.fullmatch(r"\w[\w.@+-]{0,99}", name):
        raise UsageError(f'"{name}" cannot be a name.', "Use up to 100 letters, digits and _ . @ + -")
    if name.casefold() == PUBLIC:
        raise UsageError(f'"{name}" stands for everybody.', "Choose another name.")
    if name in listed.credentials or name in listed.groups:
        raise ConflictError(
            f"There is already an account, token or group {name}.", "Remove it first, or choose another name."
        )


def _require_issuer(issuer: str) -> None:
    if not all(map(find_spec, ("authlib", "requests"))):
        raise UsageError(
            "An identity provider needs libraries that are not installed.",
            "Run: pip install 'graphingest[oidc]'",
        )
    if not re.fullmatch(
        r"(https://[^/@\s?#]+|http://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?)(/[^\s?#]*)?", issuer
    ):
        raise UsageError(
            "The issuer is not an https address.", "Write it as https://id.example.com/realms/staff."
        )


def _members(given: Names, listed: AccessList) -> tuple[str, ...]:
    names = as_tuple(given or None, "members")
    if unknown := [each for each in names if each not in listed.credentials]:
        raise NotFoundError(
            f'There is no account or token "{unknown[0]}".', name=unknown[0], known=listed.credentials
        )
    return tuple(sorted({*names}))


def _changed_group(group: Group, changes: AccessChanges, listed: AccessList) -> Group:
    if changes["expires"]:
        raise UsageError("A group does not expire.", "Set that for its members.")
    leaving = as_tuple(changes["remove_members"] or None, "members")
    if others := [each for each in leaving if each not in group.members]:
        raise NotFoundError(f"{others[0]} is not in group {group.name}.", name=others[0], known=group.members)
    members = {*group.members, *_members(changes["members"], listed)} - {*leaving}
    claim = group.claim if changes["claim"] is None else changes["claim"]
    return Group(group.name, changes["role"] or group.role, tuple(sorted(members)), claim)


def _changed(credential: Credential, changes: AccessChanges) -> Credential:
    if changes["members"] or changes["remove_members"] or changes["claim"]:
        raise UsageError(f"{credential.name} is not a group, so it has no members and no claim.")
    expires = _end(changes["expires"]) if changes["expires"] else credential.expires
    return replace(credential, role=changes["role"] or credential.role, expires=expires)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _end(given: str | datetime | None) -> datetime | None:
    if given is None or given == "never":
        return None
    if (end := moment(given, 1)) <= _now():
        raise UsageError(f"{end:%Y-%m-%d %H:%M} UTC has passed.", "Give a later time.")
    return end


def _as_listed(folders: Iterable[PathLike], variables: Iterable[str]) -> Allowed:
    names = map(str, [folders] if isinstance(folders, str | Path) else folders)
    return Allowed(
        tuple(
            each.rstrip("/") if "://" in each else str(Path(each).expanduser().resolve()) for each in names
        ),
        (variables,) if isinstance(variables, str) else tuple(variables),
    )


def _password_hash(password: str) -> str:
    from werkzeug.security import generate_password_hash

    if len(password) not in _PASSWORD_LENGTHS:
        raise UsageError(f"A password has {_PASSWORD_LENGTHS[0]} to {_PASSWORD_LENGTHS[-1]:,} characters.")
    return generate_password_hash(password, "scrypt")


@cache
def _decoy() -> str:
    return _password_hash(secrets.token_hex())


def _digest(token: str) -> str:
    """A token is too random to be guessed, so it needs no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()
