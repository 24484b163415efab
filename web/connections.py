"""Where connections differ from waitress's own: who is there, large bodies, and how answers are sent."""

from copy import copy
from typing import Any

from flask import Flask
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.task import WSGITask
from waitress.utilities import RequestEntityTooLarge

from graphingest.web.security import may_upload
from graphingest.web.security.gate import IS_OWN_USER
from graphingest.web.security.peers import is_own_user
from graphingest.web.settings import MAX_REQUEST_BYTES

_SMALL_ANSWER_BYTES = 1 << 14
_TOO_LARGE = (
    f"A request may have {MAX_REQUEST_BYTES >> 20} MB. An upload needs an admin's credentials, "
    "and the operator sets its limit with --max-upload-mb."
)


def adapt(waitress: Any, app: Flask) -> None:
    """Call this before the server runs."""
    waitress.adj.send_bytes = _SMALL_ANSWER_BYTES
    waitress.channel_class = lambda *arguments, **options: _Connection(app, *arguments, **options)


class _Task(WSGITask):
    def get_environment(self) -> dict[str, Any]:
        environment = super().get_environment()
        environment[IS_OWN_USER] = self.channel.is_own_user  # type: ignore[attr-defined]
        return environment


class _Connection(HTTPChannel):
    task_class = _Task

    def __init__(self, app: Flask, *arguments: Any, **options: Any) -> None:
        self.parser_class = lambda _: _Request(app, self)  # type: ignore[assignment]
        super().__init__(*arguments, **options)
        self.is_own_user = self.socket is not None and is_own_user(self.socket)

    def writable(self) -> bool:
        """A small answer goes in one packet, once it is whole. Until then, waitress's loop would spin."""
        if self.requests and self.total_outbufs_len < _SMALL_ANSWER_BYTES:
            return self.will_close
        return super().writable()


class _Request(HTTPRequestParser):
    """Waitress puts a whole body on disk before the app sees it, so a large one's sender is checked here."""

    def __init__(self, app: Flask, connection: HTTPChannel) -> None:
        super().__init__(connection.adj)
        self._app = app
        self._connection = connection

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if (self.chunked or self.content_length > MAX_REQUEST_BYTES) and not self._may_be_large():
            self.adj = copy(self.adj)
            self.adj.max_request_body_size = MAX_REQUEST_BYTES + 1

    def received(self, data: bytes) -> int:
        taken = super().received(data)
        if isinstance(self.error, RequestEntityTooLarge):
            self.error = RequestEntityTooLarge(_TOO_LARGE)
        return taken

    def _may_be_large(self) -> bool:
        task = _Task(self._connection, self)  # type: ignore[arg-type]
        with self._app.request_context(task.get_environment()):
            return may_upload()
