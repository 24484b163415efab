"""The listening socket. It knows whose each connection is, and drops those that bring no request."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from graphingest.web.security.peers import is_own_user

MOST_CONNECTIONS = 500


@dataclass
class Connection:
    """A client's connection, with the number of its requests that are being answered."""

    socket: socket.socket | None
    is_own_user: bool = False
    requests: int = 0
    last_used: float = field(default_factory=time.monotonic)

    def drop(self) -> None:
        """The server sees the end of the stream, and closes the socket itself."""
        with suppress(OSError):
            if self.socket:
                self.socket.shutdown(socket.SHUT_RDWR)


class Listener(socket.socket):
    """The server would wait for ever for a request's headers, so silent clients could use up its files.

    When there are too many connections, the one that has been idle for longest makes room.
    """

    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        self._connections: dict[tuple[str, int], Connection] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        """As for any socket."""
        client, address = super().accept()
        with suppress(OSError):  # It may have left already.
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connections[address[:2]] = Connection(client, is_own_user(client))
        if len(self._connections) > MOST_CONNECTIONS:
            self._make_room()
        return client, address

    def _make_room(self) -> None:
        self._connections = still_open = {
            peer: each
            for peer, each in self._connections.items()
            if each.socket and each.socket.fileno() >= 0
        }
        if len(still_open) > MOST_CONNECTIONS:
            idle = (peer for peer, each in still_open.items() if not each.requests)
            still_open.pop(min(idle, key=lambda peer: still_open[peer].last_used)).drop()

    @contextmanager
    def in_use(self, peer: tuple[str, int] | None) -> Iterator[Connection]:
        """The connection from this address and port, while one of its requests is answered."""
        connection = (peer and self._connections.get(peer)) or Connection(None)
        connection.requests += 1
        try:
            yield connection
        finally:
            connection.requests, connection.last_used = connection.requests - 1, time.monotonic()
