"""The OpenID Connect provider: signing in with a code, and checking the access tokens that programs send."""

import hashlib
import logging
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from authlib.oidc.core import CodeIDToken
from joserfc import jws, jwt
from joserfc.errors import BadSignatureError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet

from graphingest.api import Provider
from graphingest.web.security.identities import Attempt, Identity, ProviderDownError, RefusedTokenError
from graphingest.web.settings import is_loopback

Json = dict[str, Any]
# With a shared secret or no signature, whoever knows the client's secret could make tokens.
_ALGORITHMS = [
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
]
_WAIT_SECONDS = 5
_LEEWAY_SECONDS = 30
_DOCUMENT_SECONDS = 600  # A key that the provider has withdrawn is trusted for at most so long.
_PAUSE_SECONDS = 5  # Forged tokens, or a provider that is down, cause no more than one fetch in this time.
_TOKEN_SECONDS = 60
_MOST_TOKENS = 10_000
_MOST_CALLS = 8


class ProviderClient:
    """Keeps the provider's description, its keys and its recent verdicts. Threads may share it."""

    def __init__(self, provider: Provider, secret: str | None) -> None:
        self.provider = provider
        self._secret = secret
        self._description_address = f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration"
        self._calls = threading.BoundedSemaphore(_MOST_CALLS)
        self._documents: dict[str, tuple[float, Json]] = {}
        self._verdicts: dict[bytes, tuple[float, Identity]] = {}
        self._keys_forced = -float("inf")

    def begin(self, redirect_uri: str, following: str) -> tuple[str, Attempt]:
        """The address at which a browser signs in, and what it must bring back."""
        with self._calling():  # The copy would not show that the browser is sent to a provider that is down.
            _json(requests.get(self._description_address, timeout=_WAIT_SECONDS))
        state, nonce, verifier = (secrets.token_urlsafe(size) for size in (16, 16, 48))
        attempt = Attempt(state, nonce, verifier, following)
        with self._session(redirect_uri) as session:
            address, _ = session.create_authorization_url(
                self._endpoint("authorization_endpoint"), attempt.state, attempt.verifier, nonce=attempt.nonce
            )
        return address, attempt

    def finish(self, redirect_uri: str, attempt: Attempt, code: str) -> Identity:
        """Exchange the code, and check the ID token (OpenID Connect Core 1.0, 3.1.3.7)."""
        endpoint, client = self._endpoint("token_endpoint"), self.provider.client_id
        with self._refusing():
            with self._calling(), self._session(redirect_uri) as session:
                tokens = session.fetch_token(
                    endpoint, code=code, code_verifier=attempt.verifier, timeout=_WAIT_SECONDS
                )
            token = self._decoded(tokens.get("id_token") or "", is_from_provider=True)
            given = {"nonce": attempt.nonce, "client_id": client, "access_token": tokens.get("access_token")}
            claims = CodeIDToken(token.claims, token.header, self._expected(client), given)
            claims.validate(leeway=_LEEWAY_SECONDS)
        return self._identity(token.claims, tokens.get("access_token"))

    def check(self, token: str) -> Identity:
        """Whose access token this is."""
        key = hashlib.sha256(token.encode()).digest()
        if (known := self._verdicts.get(key)) and time.time() < known[0]:
            return known[1]
        claims = (
            self._of_signed(token)
            if token.startswith("eyJ") and token.count(".") == 2
            else self._of_opaque(token)
        )
        identity, end = self._identity(claims, token), time.time() + _TOKEN_SECONDS
        if len(self._verdicts) >= _MOST_TOKENS:
            self._verdicts = {}
        self._verdicts[key] = min(end, claims.get("exp") or end), identity
        return identity

    def _of_signed(self, token: str) -> Json:
        with self._refusing():
            claims = self._decoded(token).claims
            expected = self._expected(self.provider.audience or self.provider.client_id)
            jwt.JWTClaimsRegistry(leeway=_LEEWAY_SECONDS, **expected).validate(claims)
        if "nonce" in claims and not claims.keys() & {"scope", "scp"}:
            raise RefusedTokenError("That is an ID token. Send an access token.")
        return dict(claims)

    def _of_opaque(self, token: str) -> Json:
        client = self.provider.client_id
        if self._description().get("introspection_endpoint") and self._secret:  # RFC 7662
            endpoint = self._endpoint("introspection_endpoint")
            with self._calling(), self._session() as session:
                claims = _json(session.introspect_token(endpoint, token=token, timeout=_WAIT_SECONDS))
            audiences = [*_texts(claims.get("aud")), claims.get("client_id")]
            if claims.get("active") is not True or (self.provider.audience or client) not in audiences:
                raise RefusedTokenError("The token is not active, or is meant for another application.")
            if str(claims.get("token_type", "")).lower().startswith("refresh"):
                raise RefusedTokenError("That is a refresh token. Send an access token.")
            return claims
        if not self.provider.any_client:
            raise RefusedTokenError(
                "The identity provider cannot say for which application that token is meant. "
                "To accept such tokens, the operator gives `access set-provider` the option --any-client."
            )
        if not (claims := self._user_info(token)):
            raise RefusedTokenError("The identity provider does not know that token, or it has expired.")
        return {self.provider.groups_claim: [], **claims}

    def _identity(self, claims: Mapping[str, Any], access_token: str | None) -> Identity:
        """Some providers give the groups only with the user's further claims."""
        if not isinstance(subject := claims.get("sub"), str) or not subject:
            raise RefusedTokenError("The token does not say whose it is.")
        groups = _claim(claims, self.provider.groups_claim)
        more = self._user_info(access_token) if groups is None and access_token else {}
        if more.get("sub") == subject:
            claims, groups = {**more, **claims}, _claim(more, self.provider.groups_claim)
        names = (claims.get(each) for each in ("preferred_username", "email", "username"))
        return Identity(
            subject, next((each for each in names if each and isinstance(each, str)), subject), _texts(groups)
        )

    def _user_info(self, token: str) -> Json:
        if not self._description().get("userinfo_endpoint") or not token.isascii():
            return {}
        endpoint, headers = self._endpoint("userinfo_endpoint"), {"Authorization": f"Bearer {token}"}
        with self._calling():
            response = requests.get(endpoint, headers=headers, timeout=_WAIT_SECONDS, allow_redirects=False)
            return {} if response.status_code in (400, 401, 403) else _json(response)

    def _expected(self, audience: str) -> dict[str, Any]:
        return {
            "iss": {"essential": True, "value": self._description()["issuer"]},
            "aud": {"essential": True, "value": audience},
            "exp": {"essential": True},
        }

    def _decoded(self, token: str, *, is_from_provider: bool = False) -> jwt.Token:
        """A signature that does not fit may be by a key that is new."""
        endpoint = self._endpoint("jwks_uri")

        def decoded(seconds: float) -> jwt.Token:
            document: Any = self._document(endpoint, seconds)
            keys = KeySet.import_key_set(document)
            if "kid" in jws.extract_compact(token.encode()).headers():
                return jwt.decode(token, keys, _ALGORITHMS)
            for key in keys:
                with suppress(JoseError):
                    return jwt.decode(token, key, _ALGORITHMS)
            raise BadSignatureError

        try:
            return decoded(_DOCUMENT_SECONDS)
        except (InvalidKeyIdError, BadSignatureError):
            if not is_from_provider and time.monotonic() < self._keys_forced + _PAUSE_SECONDS:
                raise
            self._keys_forced = time.monotonic()
            return decoded(0)

    def _description(self) -> Json:
        issuer = self.provider.issuer.rstrip("/")
        found = self._document(self._description_address, _DOCUMENT_SECONDS)
        if str(found.get("issuer")).rstrip("/") != issuer:
            raise _down(f"it calls itself {found.get('issuer')!r}, and not {issuer}")
        return found

    def _endpoint(self, name: str) -> str:
        address = urlsplit(str(self._description().get(name)))
        if address.scheme != "https" and not (
            address.scheme == "http" and is_loopback(address.hostname or "")
        ):
            raise _down(f"its {name} is not an https address")
        return address.geturl()

    def _document(self, address: str, seconds: float) -> Json:
        """While the provider is down, the last copy serves."""
        now, (fetched, document) = time.monotonic(), self._documents.get(address, (0, {}))
        if document and now < fetched + seconds:
            return document
        try:
            with self._calling():
                fetched, document = now, _json(requests.get(address, timeout=_WAIT_SECONDS))
        except ProviderDownError:
            if not document:
                raise
            fetched = time.monotonic() - _DOCUMENT_SECONDS + _PAUSE_SECONDS
        self._documents[address] = fetched, document
        return document

    def _session(self, redirect_uri: str | None = None) -> Any:
        known = self._description().get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        method = "client_secret_basic" if "client_secret_basic" in known else "client_secret_post"
        return OAuth2Session(
            self.provider.client_id,
            self._secret,
            token_endpoint_auth_method=method if self._secret else "none",
            revocation_endpoint_auth_method=method if self._secret else "none",
            scope=" ".join(dict.fromkeys(["openid", "profile", "email", *self.provider.scopes])),
            redirect_uri=redirect_uri,
            code_challenge_method="S256",
        )

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """A provider that hangs must not take all the server's threads."""
        if not self._calls.acquire(timeout=1):
            raise ProviderDownError
        try:
            yield
        except requests.RequestException as error:
            raise _down(type(error).__name__) from None
        finally:
            self._calls.release()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (AuthlibBaseError, JoseError) as error:
            raise RefusedTokenError(
                f"The identity provider's token was not accepted: {error}".rstrip(": ") + "."
            ) from None
        except (ValueError, TypeError, LookupError):
            raise RefusedTokenError("The identity provider's token is malformed.") from None


def _down(reason: str) -> ProviderDownError:
    logging.getLogger(__name__).error("The identity provider cannot be used: %s.", reason)
    return ProviderDownError()


def _json(response: requests.Response) -> Json:
    response.raise_for_status()
    if not isinstance(found := response.json(), dict):
        raise requests.exceptions.InvalidJSONError
    return found


def _claim(claims: Mapping[str, Any], name: str) -> object:
    """A name such as `realm_access.roles` leads into objects, unless a claim has just that name."""
    found: object = claims
    for part in [name] if name in claims else name.split("."):
        found = found.get(part) if isinstance(found, Mapping) else None
    return found


def _texts(value: object) -> tuple[str, ...]:
    return tuple(each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))
