"""What passes between the server and its client for the identity provider, whose libraries are an extra."""

from typing import NamedTuple

from werkzeug.exceptions import ServiceUnavailable


class Identity(NamedTuple):
    """A user of the provider. Only the `subject` is sure to be theirs alone."""

    subject: str
    name: str
    groups: tuple[str, ...]


class Attempt(NamedTuple):
    """A sign-in that a browser has begun, and the page `following` it."""

    state: str
    nonce: str
    verifier: str
    following: str


class RefusedTokenError(Exception):
    """A code or a token is wrong, has expired or is meant for another."""


class ProviderDownError(ServiceUnavailable):
    """The server's log says why."""

    description = "The identity provider does not answer as it should. Try again in a moment."
