"""Listens for MySQL's clients, and signs them in so that no password crosses a network in the clear."""

import asyncio
import logging
import secrets
import socket
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count, cycle
from typing import Any, cast

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from flask import Flask
from mysql_mimic.auth import AuthInfo, AuthPlugin, AuthState, Forbidden, IdentityProvider, Success, User
from mysql_mimic.connection import Connection
from mysql_mimic.constants import DEFAULT_SERVER_CAPABILITIES
from mysql_mimic.control import LocalControl
from mysql_mimic.errors import MysqlError
from mysql_mimic.stream import ConnectionClosed, MysqlStream
from mysql_mimic.types import Capabilities, ServerStatus

from graphingest.web.mysql.sessions import (
    ACCESS_DENIED,
    MOST_STATEMENT_BYTES,
    OTHER_ERROR,
    TableSession,
    refusal,
)
from graphingest.web.security.peers import is_own_user
from graphingest.web.settings import is_loopback
from graphingest.web.state import Server

_MOST_CONNECTIONS, _MOST_SIGNING_IN = 256, 32  # The second is for one address.
_SIGN_IN_SECONDS, _IDLE_SECONDS = 10, 8 * 3600
_TLS_REQUEST_BYTES = 36
_NOT_PREPARED = 1295  # On this error, drivers prepare the statement themselves.
_STATES = {ACCESS_DENIED: b"28000", 1049: b"42000", 1064: b"42000", 1146: b"42S02"}
# The messages of caching_sha2_password.
_SEND_KEY, _SEND_PASSWORD = b"\x02", b"\x04"
_OAEP = padding.OAEP(padding.MGF1(hashes.SHA1()), hashes.SHA1(), None)


@contextmanager
def serving_tables(app: Flask, listener: socket.socket) -> Iterator[None]:
    """Answer on a socket, from other threads."""
    logging.getLogger("mysql_mimic").setLevel(logging.CRITICAL)  # It logs each mistake of a user's.
    port = _Port(app)
    loop, stopping = asyncio.new_event_loop(), asyncio.Event()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(port.serve(listener, stopping))

    (thread := threading.Thread(target=run, daemon=True)).start()
    try:
        yield
    finally:
        port.server.stopping.set()
        loop.call_soon_threadsafe(stopping.set)
        thread.join()


class _Port:
    def __init__(self, app: Flask) -> None:
        self.app = app
        self.server: Server = app.extensions["graphingest"]
        self._numbers = count(1)
        self._open: set[_Connection] = set()
        self.tls = None
        if certificate := self.server.settings.tls_cert:
            self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self.tls.load_cert_chain(certificate, self.server.settings.tls_key)

    @cached_property
    def key(self) -> rsa.RSAPrivateKey:
        """With this, a client without TLS encrypts its password."""
        return rsa.generate_private_key(65537, 2048)

    async def serve(self, listener: socket.socket, stopping: asyncio.Event) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(_MOST_CONNECTIONS))
        server = await loop.create_server(
            lambda: asyncio.StreamReaderProtocol(_Reader(), self._connected), sock=listener
        )
        await stopping.wait()
        server.close()

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = _Connection(self, reader, writer, next(self._numbers) % (1 << 32))
        waiting = sum(each.address == connection.address and not each.session.username for each in self._open)
        try:
            if len(self._open) >= _MOST_CONNECTIONS or waiting >= _MOST_SIGNING_IN:
                await connection.stream.write(connection.error(msg="Too many connections.", code=1040))
                return
            self._open.add(connection)
            # The client has been told what went wrong, has left, or the server is stopping.
            with suppress(Exception, asyncio.CancelledError):
                await connection.start()
        finally:
            self._open.discard(connection)
            writer.close()


class _Reader(asyncio.StreamReader):
    """The library would take any size of packet, wait for ever, and fail on a header in two parts."""

    async def read(self, n: int = -1) -> bytes:
        try:
            return await self.readexactly(n)
        except ConnectionClosed:
            return b""

    async def readexactly(self, n: int) -> bytes:
        with suppress(asyncio.IncompleteReadError, TimeoutError):
            async with asyncio.timeout(_IDLE_SECONDS):
                if n <= MOST_STATEMENT_BYTES:
                    return await super().readexactly(n)
        raise ConnectionClosed


class _Connection(Connection):
    session: TableSession

    def __init__(
        self, port: _Port, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, id: int
    ) -> None:
        self.port = port
        self.address: str = (writer.get_extra_info("peername") or [""])[0]
        self._transport = cast(Any, writer.transport)
        session = TableSession(
            port.app, self.address, reader.at_eof, is_own_user=is_own_user(writer.get_extra_info("socket"))
        )
        capabilities = DEFAULT_SERVER_CAPABILITIES & ~Capabilities.CLIENT_QUERY_ATTRIBUTES
        stream = MysqlStream(reader, writer)
        super().__init__(stream, session, LocalControl(), _Passwords(self), capabilities, port.tls)
        self.connection_id, self.status_flags = id, ServerStatus.SERVER_STATUS_AUTOCOMMIT
        # A client begins TLS right after asking for it, and those bytes must not land in the reader.
        self._usual_size, self._transport.max_size = self._transport.max_size, _TLS_REQUEST_BYTES

    @property
    def is_encrypted(self) -> bool:
        return self.stream.writer.get_extra_info("ssl_object") is not None

    async def connection_phase(self) -> None:
        async with asyncio.timeout(_SIGN_IN_SECONDS):
            await super().connection_phase()
        if not self.session.username:  # The library would go on to take commands.
            raise ConnectionClosed
        self._transport.max_size = self._usual_size

    async def handle_change_user(self, data: bytes) -> None:
        raise refusal("To change the user, connect again.", OTHER_ERROR)

    async def handle_stmt_prepare(self, data: bytes) -> None:
        """The library would put parameters into the SQL without escaping them."""
        raise refusal("Statements cannot be prepared on the server. Let the driver do that.", _NOT_PREPARED)

    def ok_or_eof(
        self, affected_rows: int = 0, last_insert_id: int = 0, warnings: int = 0, flags: int = 0
    ) -> bytes:
        """MySQL counts no rows at the end of a result, and MariaDB's JDBC driver fails if a server does."""
        return super().ok_or_eof(0, last_insert_id, warnings, flags)

    def error(self, **parts: Any) -> bytes:
        text, number = parts["msg"], int(parts.get("code", OTHER_ERROR))
        if isinstance(text, Exception):
            text = text.msg if isinstance(text, MysqlError) else "The request could not be understood."
        return (
            b"\xff" + number.to_bytes(2, "little") + b"#" + _STATES.get(number, b"HY000") + str(text).encode()
        )


class _Passwords(IdentityProvider, AuthPlugin):
    """MySQL's caching_sha2_password, always in full, since only a slow hash of each password is kept."""

    name = client_plugin_name = "caching_sha2_password"

    def __init__(self, connection: _Connection) -> None:
        self._connection = connection
        self._nonce = secrets.token_urlsafe(15).encode()

    def get_plugins(self) -> list[AuthPlugin]:
        return [self]

    async def get_user(self, username: str) -> User:
        return User(username, auth_plugin=self.name)

    async def auth(self, auth_info: AuthInfo | None = None) -> AuthState:
        connection, port = self._connection, self._connection.port
        sent = auth_info or (yield self._nonce + b"\0")
        if not (
            connection.is_encrypted or is_loopback(connection.address) or port.server.settings.plain_http
        ):
            yield Forbidden("From another machine, connect with TLS.")
            return
        password = b""
        if sent.data.strip(b"\0"):
            password = (yield _SEND_PASSWORD).data
            if password == _SEND_KEY:
                public = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
                mixed = port.key.decrypt((yield port.key.public_key().public_bytes(*public)).data, _OAEP)
                password = bytes(a ^ b for a, b in zip(mixed, cycle(self._nonce)))
        try:
            await connection.session.sign_in(sent.username, password.removesuffix(b"\0"))
        except MysqlError as error:
            yield Forbidden(error.msg)
        else:
            yield Success(sent.username or "anonymous")
