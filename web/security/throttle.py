"""Slows down the guessing of passwords."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from werkzeug.exceptions import TooManyRequests

_WINDOW_SECONDS = 300
# One address cannot reach the limit for a name, so it cannot lock the account's owner out.
_MOST_FOR_BOTH, _MOST_FOR_ADDRESS, _MOST_FOR_NAME = 5, 25, 50


class _Failure(NamedTuple):
    at: float
    address: str
    name: str


class Throttle:
    """Counts the recent failures of each address and name. Callers take turns."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._failures: deque[_Failure] = deque()

    def check(self, address: str, name: str) -> None:
        """Raise if another attempt has to wait."""
        start = self._clock() - _WINDOW_SECONDS
        while self._failures and self._failures[0].at <= start:
            self._failures.popleft()
        of_address = [each for each in self._failures if each.address == address]
        for failures, most in (
            ([each for each in of_address if each.name == name], _MOST_FOR_BOTH),
            (of_address, _MOST_FOR_ADDRESS),
            ([each for each in self._failures if each.name == name], _MOST_FOR_NAME),
        ):
            if len(failures) >= most:
                wait = math.ceil(failures[-most].at - start)
                raise TooManyRequests(
                    f"Too many wrong passwords. Try again in {wait} seconds.", retry_after=wait
                )

    def count_failure(self, address: str, name: str) -> None:
        """Remember a wrong password."""
        self._failures.append(_Failure(self._clock(), address, name))
