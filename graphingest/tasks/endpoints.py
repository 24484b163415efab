"""The HTTP endpoints that an operator gives to a task. Their secrets are kept apart, and never shown."""

import base64
import hashlib
import html
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, get_args
from urllib.parse import SplitResult, unquote, urlsplit

from graphingest import __version__
from graphingest.errors import GraphingestError, Message, Remedy, UsageError, WorkspaceError
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.tasks import StoredTask
from graphingest.storage.variables import VARIABLE, value_of

if TYPE_CHECKING:
    from urllib.request import Request

Secret = Literal["webhook", "deliver_to", "token"]
_HIDDEN = "***"
_QUOTED_CHARACTERS = 300
_HINTS = {
    **dict.fromkeys((401, 403), "Check the credentials, and that they may write."),
    **dict.fromkeys((301, 302, 303, 307, 308), "Redirects are not followed, so give the final address."),
    **dict.fromkeys((404, 405), "Check the address."),
}


class EndpointError(GraphingestError):
    """A triple store or a webhook has not taken a request."""


class EndpointRefusedError(EndpointError):
    """A triple store or a webhook has answered with a status other than success."""

    def __init__(
        self, cause: str, hint: str = "", *, status: int = 0, challenges: Sequence[str] = ()
    ) -> None:
        super().__init__(cause, hint)
        self.status = status
        self.challenges = challenges


def shown(secret: Secret, given: str) -> str:
    """What may be recorded and shown of a URL or token. A webhook's path is often its password."""

    def hide(text: str) -> str:
        return text if not text or VARIABLE.fullmatch(text) else _HIDDEN

    if secret == "token" or not given or VARIABLE.fullmatch(given):
        return hide(given)
    url = _split(given)
    login, at, host = url.netloc.rpartition("@")
    user, colon, password = login.partition(":")
    login = f"{user}:{hide(password)}" if colon else hide(user)
    path = url.path[:1] + hide(url.path[1:]) if secret == "webhook" else url.path
    return url._replace(netloc=login + at + host, path=path, query=hide(url.query), fragment="").geturl()


def keep_secret(folder: WorkspaceFolder, task: StoredTask, secret: Secret, given: str) -> None:
    """Keep a URL or token if `shown` hides any of it, and else forget the one before."""
    folder.secrets.put(_key(task, secret), given if _HIDDEN in shown(secret, given) else None)


def forget_secrets(folder: WorkspaceFolder, task: StoredTask) -> None:
    """Forget all of a task's secrets."""
    for secret in get_args(Secret):
        folder.secrets.put(_key(task, secret), None)


def revealed(folder: WorkspaceFolder, task: StoredTask, secret: Secret, recorded: str) -> str:
    """A URL or token as it was given."""
    if _HIDDEN not in recorded:
        return recorded
    if (given := folder.secrets.get(_key(task, secret))) is None or shown(secret, given) != recorded:
        option = {"webhook" if secret == "webhook" else "deliver_to": None}
        raise WorkspaceError(
            f"A secret of task {task} is not in this workspace.",
            Message("Give it again with {}.", Remedy("task set", task.source, task.name, **option)),
        )
    return given


def _key(task: StoredTask, secret: Secret) -> str:
    return f"{task.source}:task-{task.id}:{secret}"


def _split(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        # With a port, an @ further on may be the end of a password that has a slash in it.
        is_clear = url.port is None or "@" not in url.path + url.query + url.fragment
        if url.scheme in ("http", "https") and url.hostname and is_clear and re.fullmatch("[!-~]+", text):
            return url
    except ValueError:
        pass
    raise UsageError(  # The text is not repeated, since its secrets cannot be found.
        "The address is not a valid http or https URL.",
        "Write it as https://USER:PASSWORD@HOST/PATH, with %XX for spaces and for / ? # @ in a password.",
    )


def _expanded(text: str) -> str:
    return VARIABLE.sub(lambda match: value_of(match[1], EndpointError), text)


@dataclass(frozen=True)
class TaskEndpoint:
    """The URL of a triple store or a webhook, with its credentials. Only `name` may be shown."""

    name: str
    url: str = field(repr=False)
    authorization: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    login: tuple[str, str] | None = field(default=None, repr=False)
    digest: "_Digest | None" = field(default=None, repr=False)

    @classmethod
    def parse(cls, name: str, given: str, token: str = "") -> "TaskEndpoint":
        """Variables are filled in. A user and password become Basic authentication, and a token Bearer."""
        url = _split(_expanded(given) if VARIABLE.fullmatch(given) else given)
        user, password = (_expanded(unquote(each or "")) for each in (url.username, url.password))
        bare = _split(_expanded(url._replace(netloc=url.netloc.rpartition("@")[2], fragment="").geturl()))
        basic = base64.b64encode(os.fsencode(f"{user}:{password}")).decode() if user or password else ""
        if not re.fullmatch("[!-~]*", token := _expanded(token)):
            raise UsageError("The token has spaces or characters that are not ASCII.")
        authorization = f"Bearer {token}" if token else basic and f"Basic {basic}"
        options = (each.rpartition("=")[2] for each in bare.query.split("&"))
        secrets = (basic, token, password or user, *options)
        login = (user, password) if basic and not token else None
        return cls(name, bare.geturl(), authorization, tuple(filter(None, secrets)), login)

    @property
    def identity(self) -> str:
        """A text that is equal for the same address, whoever logs in."""
        return hashlib.sha256(self.url.encode()).hexdigest()

    def at(self, url: str) -> "TaskEndpoint":
        """Another address on the same server."""
        return replace(self, url=url)

    def without_password(self) -> "TaskEndpoint":
        """The endpoint for a request that asks how to sign in."""
        return replace(self, authorization="") if self.login else self

    def with_digest(self, challenges: Sequence[str]) -> "TaskEndpoint | None":
        """The endpoint with Digest authentication, if one of the server's challenges is for that."""
        digest = _Digest(*self.login) if self.login else None
        return replace(self, digest=digest) if digest and digest.accept(challenges) else None

    def post(
        self, body: bytes, media_type: str, timeout: float, *, quote: bool = False, accept: str = "*/*"
    ) -> str:
        """Send one request, and give the beginning of the answer. With `quote`, a refusal has that too."""
        headers = {"Content-Type": media_type, "Accept": accept, "User-Agent": f"graphingest/{__version__}"}
        status, challenges, answer = self._exchange(body, headers, timeout)
        if status == 401 and self.digest and self.digest.accept(challenges):  # The nonce may have expired.
            status, challenges, answer = self._exchange(body, headers, timeout)
        if not 200 <= status < 300:
            for secret in self.secrets:
                answer = answer.replace(secret, _HIDDEN).replace(unquote(secret), _HIDDEN)
            quoted = _plain(answer)[:_QUOTED_CHARACTERS] if quote else ""
            hint = _HINTS.get(status, "" if quoted else "See that server's log.")
            cause = f"{self.name} answered with status {status}. {quoted}".strip()
            raise EndpointRefusedError(cause, hint, status=status, challenges=challenges)
        return answer

    def _exchange(self, body: bytes, headers: dict[str, str], timeout: float) -> tuple[int, list[str], str]:
        import urllib.request as http
        from http.client import HTTPException

        request = http.Request(self.url, body, headers)
        if authorization := self.digest.authorization(request) if self.digest else self.authorization:
            request.add_header("Authorization", authorization)
        # No handler of redirects: the operator has not chosen that address, and the body would be dropped.
        opener = http.OpenerDirector()
        for handler in (http.ProxyHandler(), http.HTTPHandler(), http.HTTPSHandler()):
            opener.add_handler(handler)
        try:
            with opener.open(request, timeout=timeout) as response:
                challenges = response.headers.get_all("WWW-Authenticate", [])
                return response.status, challenges, response.read(1 << 16).decode(errors="replace")
        except (OSError, HTTPException) as error:
            reason = (
                getattr(error, "reason", error) if isinstance(error, OSError) else "its answer is not HTTP"
            )
            raise EndpointError(
                f"{self.name} cannot be reached: {reason}.", "See that it is running at that address."
            ) from None


def _plain(answer: str) -> str:
    """A server's message on one line, without the markup of an error page."""
    if re.match(r"(?i)\s*<(!doctype|html)", answer):
        answer = html.unescape(re.sub(r"(?is)<style.{0,4000}?</style>|<[^<>]*>", " ", answer))
    return " ".join(answer.split())


class _Digest:
    """Answers one challenge for many requests (RFC 7616). urllib's handler would send each body twice."""

    def __init__(self, user: str, password: str) -> None:
        import urllib.request as http

        self._login = user, password
        self._handler = http.HTTPDigestAuthHandler(http.HTTPPasswordMgrWithDefaultRealm())
        self._challenge: dict[str, str] = {}

    def accept(self, challenges: Sequence[str]) -> bool:
        """Take the first challenge that can be answered. Gives whether there is one."""
        import urllib.request as http

        for scheme, _, fields in (each.partition(" ") for each in challenges):
            with suppress(ValueError, LookupError, OSError):  # It is malformed, or has an unknown algorithm.
                challenge = http.parse_keqv_list(http.parse_http_list(fields))
                if scheme.lower() == "digest" and self._answer(http.Request("http://host/", b""), challenge):
                    self._challenge, self._handler.last_nonce = challenge, None  # type: ignore[attr-defined]
                    return True
        return False

    def authorization(self, request: "Request") -> str:
        """The header for a request."""
        return f"Digest {self._answer(request, self._challenge)}"

    def _answer(self, request: "Request", challenge: dict[str, str]) -> str | None:
        self._handler.add_password(None, request.full_url, *self._login)  # type: ignore[attr-defined]
        return self._handler.get_authorization(request, challenge)
