"""The times that users give for accounts and for the audit log."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal

from graphingest.errors import UsageError

_SPAN = re.compile(r"([1-9][0-9]{0,4}) ?([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def span(text: str) -> timedelta:
    """A length of time, such as 12h or 90d."""
    if not (found := _SPAN.fullmatch(text.strip())):
        raise UsageError(f'"{text}" is not a length of time.', "Write it as 12h or 90d.")
    return timedelta(seconds=int(found[1]) * _SECONDS[found[2]])


def moment(given: str | datetime, direction: Literal[-1, 1]) -> datetime:
    """A date or a time, in UTC unless it has a zone, or the one that lies so long before or after now."""
    try:
        if isinstance(given, str) and _SPAN.fullmatch(given.strip()):
            return datetime.now(UTC).replace(microsecond=0) + direction * span(given)
        found = datetime.fromisoformat(given.strip()) if isinstance(given, str) else given
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise UsageError(f'"{given}" is not a time.', "Write it as 12h, 90d or 2030-06-30.") from None
