"""How a server is reached, and its limits."""

import re
from dataclasses import dataclass
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import SplitResult, urlsplit

from graphingest.api import UsageError
from graphingest.errors import Message, Remedy
from graphingest.options.declaration import PathLike, keywords_in
from graphingest.options.workspace import ServeOptions

MAX_REQUEST_BYTES = 10 << 20
_DEFAULTS = {name: each.option.default for name, each in keywords_in(ServeOptions).items()}


@dataclass(frozen=True)
class ServerSettings:
    """`public_url` is the address that users see when the server is behind the `proxy`.

    `allowed_hosts` are further names by which it may be asked for.
    """

    host: str = _DEFAULTS["host"]
    port: int = 0
    sql_port: int | None = None
    public_url: str | None = None
    proxy: str = _DEFAULTS["proxy"]
    allowed_hosts: tuple[str, ...] = ()
    allow_origins: tuple[str, ...] = ()
    tls_cert: PathLike | None = None
    tls_key: PathLike | None = None
    plain_http: bool = False
    max_queries: int = _DEFAULTS["max_queries"]
    max_result_mb: int = _DEFAULTS["max_result_mb"]
    max_upload_mb: int = _DEFAULTS["max_upload_mb"]

    def __post_init__(self) -> None:
        try:
            url = self.public
            is_valid = not url or (url.scheme in ("http", "https") and url.hostname and url.port != 0)
        except ValueError:
            url, is_valid = None, False
        if not is_valid or (url and (url.query or url.fragment or url.username)):
            raise UsageError("The public URL is not valid.", "Write it as https://data.example.com[/PATH].")
        if not as_address(self.proxy):
            raise UsageError(f'The proxy "{self.proxy}" is not an IP address.')
        if self.tls_key and not self.tls_cert:
            raise UsageError("A key needs its certificate.", Message("Give that with {tls_cert=}."))
        _ = self.origins

    @cached_property
    def origins(self) -> frozenset[str]:
        """`allow_origins` as browsers spell them."""
        return frozenset(map(_origin, self.allow_origins))

    @cached_property
    def public(self) -> SplitResult | None:
        """The parts of `public_url`."""
        return urlsplit(self.public_url.rstrip("/")) if self.public_url else None

    @cached_property
    def is_private(self) -> bool:
        """Whether only this machine is meant to reach the server."""
        return is_loopback(self.host) and not self.public_url and not self.allowed_hosts

    @property
    def uses_tls(self) -> bool:
        """Whether users come by HTTPS."""
        return self.public.scheme == "https" if self.public else bool(self.tls_cert)

    def require_encryption(self) -> None:
        """Raise if passwords would cross a network in the clear, unless that has been asked for."""
        if self.sql_port and not (is_loopback(self.host) or self.tls_cert or self.plain_http):
            raise UsageError(
                f"On {self.host or 'every address'}, the SQL port needs TLS, which no HTTPS proxy gives it.",
                Message("Give {tls_cert=} and {tls_key=}."),
            )
        if not (is_loopback(self.host) or self.uses_tls or self.tls_cert or self.plain_http):
            raise UsageError(
                f"On {self.host or 'every address'}, passwords and data would travel unencrypted.",
                Message(
                    "Give {tls_cert=} and {tls_key=}, or an https {public_url=} behind a proxy. "
                    "On a network that you trust, give {}.",
                    Remedy(plain_http=True),
                ),
            )


def _origin(given: str) -> str:
    found = re.fullmatch(r"(https?)://([\w.-]+|\[[0-9a-f:]+\])(?::([0-9]+))?/?", given.lower(), re.ASCII)
    if not found and given != "*":
        raise UsageError(
            f'"{given}" is not an origin.', "Write it as https://yasgui.example.com, with no path."
        )
    if not found:
        return given
    scheme, host, port = found.groups()
    return f"{scheme}://{host}" + ("" if port in (None, "443" if scheme == "https" else "80") else f":{port}")


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    """None for a name."""
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    """Whether a name or an address can mean only this machine."""
    return address.is_loopback if (address := as_address(host)) else host == "localhost"
