"""Runs the WSGI app in threads, for an ASGI server.

A general adapter would not do: this one looks at who sends a large body before it takes that in, tells a
query that its client has left, and keeps no thread waiting for a slow client.
"""

import asyncio
import io
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import unquote_to_bytes, urlsplit

from flask import Flask
from werkzeug.wsgi import FileWrapper

from graphingest.web.connections import Listener
from graphingest.web.security import may_upload
from graphingest.web.security.gate import IS_OWN_USER
from graphingest.web.settings import MAX_REQUEST_BYTES

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
HAS_LEFT = "graphingest.has_left"  # In the environment, a function that tells whether the client has.
_PIECE_BYTES = 1 << 18
_MEMORY_BYTES = 1 << 19
_PATIENCE_SECONDS = 120
_TOO_LARGE = (
    f"A request may have {MAX_REQUEST_BYTES >> 20} MB. An upload needs an admin's credentials, "
    "and the operator sets its limit with --max-upload-mb.\n"
).encode()


class _TooLargeError(Exception):
    pass


class Bridge:
    """The ASGI application."""

    def __init__(self, app: Flask, listener: Listener, threads: Executor, upload_bytes: int) -> None:
        self._app = app
        self._listener = listener
        self._threads = threads
        self._upload_bytes = upload_bytes

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        with self._listener.in_use(scope["client"]) as connection:
            environ = _environment(scope)
            environ[IS_OWN_USER] = connection.is_own_user
            try:
                if "CONTENT_LENGTH" in environ or "HTTP_TRANSFER_ENCODING" in environ:
                    with SpooledTemporaryFile(_MEMORY_BYTES) as body:
                        await self._take_body(environ, receive, body)
                        await self._answer(environ, receive, send)
                else:
                    await self._answer(environ, receive, send)
            except _TooLargeError:
                await _refuse(send, closes="HTTP_EXPECT" in environ)
            except (TimeoutError, ConnectionError):
                connection.drop()
                await _left(receive)

    def _in_thread(self, function: Callable[..., Any], *arguments: object) -> Awaitable[Any]:
        return asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    async def _take_body(self, environ: Message, receive: Receive, body: IO[bytes]) -> None:
        is_chunked = environ.pop("HTTP_TRANSFER_ENCODING", None)
        length, most = 0 if is_chunked else int(environ["CONTENT_LENGTH"]), MAX_REQUEST_BYTES
        if (is_chunked or length > most) and await self._in_thread(self._may_upload, dict(environ)):
            most = max(most, self._upload_bytes)
        has_more = True
        while has_more and max(length, body.tell()) <= most:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                message = await receive()
            if message["type"] != "http.request":
                raise ConnectionError
            body.write(message["body"])
            has_more = message["more_body"]
        if max(length, body.tell()) > most:
            raise _TooLargeError
        environ.update({"CONTENT_LENGTH": str(body.tell()), "wsgi.input": body})
        body.seek(0)

    def _may_upload(self, environ: Message) -> bool:
        with self._app.request_context(environ):
            return may_upload()

    async def _answer(self, environ: Message, receive: Receive, send: Send) -> None:
        environ[HAS_LEFT] = (watch := _Watch(receive)).has_left
        answer: Iterable[bytes] = ()
        try:
            start, piece, rest, answer = await self._in_thread(self._begin, environ)
            await send(start)
            while len(piece) >= _PIECE_BYTES and not watch.has_left():
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await send({"type": "http.response.body", "body": piece, "more_body": True})
                piece = await self._in_thread(_next_piece, rest)
            await send({"type": "http.response.body", "body": piece})
        finally:
            watch.end()
            if hasattr(answer, "close"):
                answer.close()

    def _begin(self, environ: Message) -> tuple[Message, bytes, Iterator[bytes], Iterable[bytes]]:
        """Most answers are whole after this one turn of a thread."""
        start: Message = {"type": "http.response.start"}

        def start_response(status: str, headers: list[tuple[str, str]], *_: object) -> Any:
            encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
            start.update(status=int(status[:3]), headers=encoded)

        rest = iter(answer := self._app(environ, start_response))
        return start, _next_piece(rest), rest, answer


class _Watch:
    """Whether a client has left. That takes a task, which begins only when it is first asked."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._loop = asyncio.get_running_loop()
        self._leaving: Future[None] | None = None

    def has_left(self) -> bool:
        if self._leaving is None:
            self._leaving = asyncio.run_coroutine_threadsafe(_left(self._receive), self._loop)
        return self._leaving.done()

    def end(self) -> None:
        if self._leaving:
            self._leaving.cancel()


def _next_piece(answer: Iterator[bytes]) -> bytes:
    """Only the last is shorter than a whole piece."""
    parts, size = [], 0
    for part in answer:
        parts.append(part)
        if (size := size + len(part)) >= _PIECE_BYTES:
            break
    return b"".join(parts)


async def _left(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _refuse(send: Send, *, closes: bool) -> None:
    """A client that is still sending would miss the answer if its connection were closed."""
    headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(_TOO_LARGE))]
    headers += [(b"connection", b"close")] * closes
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": _TOO_LARGE})


def _environment(scope: Message) -> Message:
    """The request as PEP 3333 has it."""
    path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode("latin-1")
    if not path.startswith("/"):  # A proxy may send the whole URL.
        with suppress(ValueError):
            path = urlsplit(path).path
    environ = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": "",
        "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
        "QUERY_STRING": query,
        "REQUEST_URI": f"{path}?{query}" if query else path,
        "SERVER_NAME": scope["server"][0],
        "SERVER_PORT": str(scope["server"][1]),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0] if scope["client"] else "",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": io.BytesIO(),
        "wsgi.errors": sys.stderr,
        "wsgi.file_wrapper": lambda file, _: FileWrapper(file, _PIECE_BYTES),
        "wsgi.multithread": True,
        "wsgi.multiprocess": False,
        "wsgi.run_once": False,
    }
    # A name with an underscore could pass for a header that a proxy has set.
    for name, value in (each for each in scope["headers"] if b"_" not in each[0]):
        key, text = name.decode("latin-1").upper().replace("-", "_"), value.decode("latin-1")
        key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
        environ[key] = (
            f"{environ[key]}{'; ' if key == 'HTTP_COOKIE' else ', '}{text}" if key in environ else text
        )
    return environ
