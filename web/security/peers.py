"""Which of this machine's users is at the other end of a connection."""

import os
import socket
import struct
from ipaddress import ip_address

# See sock_diag(7), and <linux/inet_diag.h> for the two structures.
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_HEADER = struct.Struct("=IHH8x")
_STATE_USER_AND_INODE = struct.Struct("=xB62xII")
_ESTABLISHED, _HALF_CLOSED = 1, (4, 5)
_ALL = -1


def is_own_user(connection: socket.socket) -> bool:
    """Whether Linux says that the peer belongs to this process's user, or to root, who can read it all."""
    try:
        return _user_of_peer(connection) in (0, os.geteuid())
    except (OSError, AttributeError):  # The peer has left, or the system has no netlink.
        return False


def can_tell_users() -> bool:
    """Whether that works here, as tried on a connection of this process to itself. On macOS it does not."""
    try:
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            socket.create_connection(listener.getsockname()),
            listener.accept()[0] as accepted,
        ):
            return is_own_user(accepted)
    except OSError:
        return False


def _user_of_peer(connection: socket.socket) -> int | None:
    (peer, peer_port, *_), (own, own_port, *_) = connection.getpeername(), connection.getsockname()
    request = (
        struct.pack("=BBxxi", connection.family, socket.IPPROTO_TCP, _ALL)
        + struct.pack("!HH16s16s", peer_port, own_port, ip_address(peer).packed, ip_address(own).packed)
        + struct.pack("=Iq", 0, _ALL)
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + request)
        answer = kernel.recv(4096)
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    state, user, inode = _STATE_USER_AND_INODE.unpack_from(answer, _HEADER.size)
    # A socket that has been closed has no inode, and shows as root's.
    return user if inode and state in (_ESTABLISHED, *_HALF_CLOSED) else None
