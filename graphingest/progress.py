"""How long work tells a front end where it stands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


class Progress:
    """Receives progress and shows nothing. A front end overrides `task`."""

    def note(self, text: str) -> None:
        """Tell why work is begun that the user did not ask for."""

    @contextmanager
    def task(self, description: str, unit: str = "", total: int | None = None) -> Iterator[Advance]:
        """Wrap one piece of work. The function given counts units done, from any thread."""
        yield lambda _units: None
