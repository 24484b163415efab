"""Finds out who makes a request: by a token, a password or a session."""

import hashlib
import hmac
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from flask import abort, current_app, g, request, session
from werkzeug.datastructures import Authorization

from graphingest.api import Access, BusyError, NotFoundError, Provider, UsageError
from graphingest.api.served import TOKEN_PREFIX, HashedCredential, Session, Sessions
from graphingest.web.parameters import CSRF_FIELD
from graphingest.web.security.identities import Identity, RefusedTokenError
from graphingest.web.security.peers import can_tell_users
from graphingest.web.security.throttle import Throttle
from graphingest.web.settings import ServerSettings
from graphingest.web.state import OPERATOR, User

if TYPE_CHECKING:
    from graphingest.web.security.provider import ProviderClient

IS_OWN_USER = "graphingest.is_own_user"  # Absent from a request that is made within the process.
SESSION_SECONDS = 12 * 3600
VIEW_AS = "view_as"  # In an admin's cookie, the name whose view of the site is shown.
ATTEMPTS = "attempts"  # In a cookie, the sign-ins at the identity provider that have been begun.
_STARTUP_TOKEN = "startup_token"
_ADD_ONE = "Add one with `graphingest access add-account NAME --role admin`, or `access add-token NAME`."
_PROXY_HEADERS = frozenset(
    {"HTTP_FORWARDED", "HTTP_X_FORWARDED_FOR", "HTTP_X_FORWARDED_HOST", "HTTP_X_REAL_IP"}
)
_LONGEST_NAME = 100
_CHECK_WAIT_SECONDS = 3


class Gate:
    """Once it has asked for credentials, it does so until the server stops, even if all are removed."""

    def __init__(self, access: Access, sessions: Sessions, settings: ServerSettings) -> None:
        self._access = access
        self._sessions = sessions
        self._is_closed = not settings.is_private
        if self._is_closed and not (access.needs_credentials() or access.public().grants):
            raise UsageError(
                "Other machines could reach this server, and it has no account or token.", _ADD_ONE
            )
        self._is_closed = self.is_closed
        # Where the system cannot say whose connection it is, this shows who has started the server.
        self.startup_token = None if self._is_closed or can_tell_users() else secrets.token_urlsafe(32)
        self._throttle = Throttle()
        self._checking = threading.Lock()
        self._key = secrets.token_bytes(32)
        self._passwords: dict[bytes, HashedCredential] = {}
        self._client: tuple[Provider, str | None, ProviderClient] | None = None

    @property
    def provider(self) -> Provider | None:
        """The identity provider, if there is one."""
        return self._access.provider()

    def provider_client(self) -> "ProviderClient | None":
        """It is kept, with what it has fetched, until the provider or the secret is changed."""
        if (provider := self.provider) is None:
            return None
        if (kept := self._client) is None or kept[0] is not provider:
            from graphingest.web.security.provider import ProviderClient

            secret = self._access.provider_secret()
            client = kept[2] if kept and kept[:2] == (provider, secret) else ProviderClient(provider, secret)
            kept = self._client = provider, secret, client
        return kept[2]

    @property
    def is_closed(self) -> bool:
        """Whether requests need credentials."""
        self._is_closed = self._is_closed or self._access.needs_credentials()
        return self._is_closed

    def identify(self, *, is_foreign: bool = False) -> User | None:
        """The current request's user. Without credentials it is the public, if that may read anything.

        A request that `is_foreign` comes from another site's page, which has only the credentials it sends.
        """
        if is_foreign:
            return self._signed_in() if request.authorization else self._public()
        user = self._signed_in() if self.is_closed else self._without_accounts()
        if user is None:
            return None if request.authorization else self._public()
        if user.is_admin and (name := session.get(VIEW_AS)):
            with suppress(NotFoundError):  # It has been removed.
                return replace(user, rights=self._access[name], is_viewing=True)
        return user

    def _public(self) -> User | None:
        rights = self._access.public()
        return User(None, "public", rights) if rights.grants else None

    def _without_accounts(self) -> User | None:
        if not _PROXY_HEADERS.isdisjoint(request.environ.keys()):
            refusal = "The request came through a proxy, and the server has no account."
        elif not (request.environ.get(IS_OWN_USER, True) or self._has_startup_token()):
            refusal = "The server has no account, so it answers only the user who runs it."
            refusal += " Open the address that it has printed, with its token." * bool(self.startup_token)
        else:
            return OPERATOR
        return self._public() or abort(403, f"{refusal} {_ADD_ONE}")

    def _is_startup_token(self, given: object) -> bool:
        return bool(self.startup_token) and hmac.compare_digest(
            f"{given}".encode(), f"{self.startup_token}".encode()
        )

    def _has_startup_token(self) -> bool:
        if sent := request.authorization:
            return self._is_startup_token(sent.token or sent.password)
        g.has_session = self._is_startup_token(session.get(_STARTUP_TOKEN))
        return bool(g.has_session)

    def takes_token_in_address(self) -> bool:
        """Move the start-up token from the address into the cookie, if the request has it there."""
        if is_there := bool(self.startup_token) and self._is_startup_token(request.args.get("token")):
            session[_STARTUP_TOKEN] = self.startup_token
        return is_there

    def _signed_in(self) -> User | None:
        if not (sent := request.authorization):
            g.has_session = (user := self._of_session()) is not None
            return user
        user = self._of_header(sent)
        if user is None and self._access.token_has_expired(sent.token or sent.get("password") or ""):
            g.token_fault = "That token has expired. An admin can extend it, or add another."
        return user

    def _of_header(self, sent: Authorization) -> User | None:
        if sent.type == "basic":
            return self._user(self.check(sent.username or "", sent.password or ""))
        token = sent.token or ""
        # Our own tokens are never sent to the provider, also if they are wrong.
        if not token or token.startswith(TOKEN_PREFIX) or not (client := self.provider_client()):
            return self._user(self._access.check_token(token))
        try:
            return self._of_provider(client.check(token))
        except RefusedTokenError as error:
            g.token_fault = str(error)
            return None

    def _of_provider(self, identity: Identity) -> User:
        rights = self._access.claimed(identity.name, identity.groups)
        return User(identity.name, "provider", rights, subject=identity.subject)

    def _user(self, found: HashedCredential | None) -> User | None:
        with suppress(NotFoundError):  # It has been removed just now.
            if found:
                return User(found.credential.name, found.credential.kind, self._access[found.credential.name])
        return None

    def check(self, name: str, password: str) -> HashedCredential | None:
        """The account with this password. A token will do for one, under any name."""
        if password.startswith(TOKEN_PREFIX) and (found := self._access.check_token(password)):
            return found
        address, name = request.remote_addr or "", name[: _LONGEST_NAME + 1]
        # Programs send the password with each request, and the slow hash is needed only for the first.
        key = hmac.digest(self._key, repr((address, name, password)).encode(), "sha256")
        if found := self._remembered(key):
            return found
        if self._access.credential(name):  # Any other name may be a password in the wrong field.
            g.claimed_name = name
        with self._turn():
            self._throttle.check(address, name)
            if found := self._remembered(key) or self._access.check_password(name, password):
                self._passwords[key] = found
            else:
                self._throttle.count_failure(address, name)
        return found

    def _remembered(self, key: bytes) -> HashedCredential | None:
        found = self._passwords.get(key)
        return found if found and self._access.credential(found.credential.name) == found else None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One hash at a time bounds their memory, and keeps parallel guesses from passing the throttle."""
        if not self._checking.acquire(timeout=_CHECK_WAIT_SECONDS):
            raise BusyError("Too many are signing in at once.", "Try again in a moment.")
        try:
            yield
        finally:
            self._checking.release()

    def sign_in(self, found: HashedCredential) -> None:
        """Begin a session for the current browser."""
        self._begin(Session(found.credential.name, _proof(found)))

    def sign_in_as(self, identity: Identity) -> None:
        """The same for a user of the identity provider."""
        self._begin(Session(identity.name, _provider_proof(self.provider), identity.subject, identity.groups))

    def _begin(self, begun: Session) -> None:
        self.sign_out()
        session["id"] = self._sessions.begin(begun, SESSION_SECONDS)
        g.user = self._of_session()

    def sign_out(self) -> None:
        """End the current browser's session, also for any copy of its cookie.

        The CSRF token and the attempts stay, since the browser's other tabs need them.
        """
        if id := session.get("id"):
            self._sessions.end(id)
        for key in session.keys() - {CSRF_FIELD, ATTEMPTS}:
            del session[key]

    def _of_session(self) -> User | None:
        if not (id := session.get("id")) or not (begun := self._sessions.find(id)):
            return None
        if begun.subject is not None:
            is_current = self.provider and begun.proof == _provider_proof(self.provider)
            return (
                self._of_provider(Identity(begun.subject, begun.name, begun.groups)) if is_current else None
            )
        found = self._access.credential(begun.name)
        return self._user(found) if found and _proof(found) == begun.proof else None


def _proof(found: HashedCredential) -> str:
    return hashlib.sha256(found.hash.encode()).hexdigest()


def _provider_proof(provider: Provider | None) -> str:
    return repr(provider and (provider.issuer, provider.client_id, provider.groups_claim))


def current_gate() -> Gate:
    """The gate of the app that has the current request."""
    gate: Gate = current_app.extensions["gate"]
    return gate
