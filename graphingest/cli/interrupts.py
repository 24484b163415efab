"""Ctrl-C, also while a database driver holds the main thread and Python cannot raise anything."""

import os
import signal
import threading
import time

from graphingest.cli.output import note

INTERRUPTED = 130
_GRACE_SECONDS = 3


def exit_soon_after_interrupt() -> None:
    """If a command has not cleaned up and ended soon after Ctrl-C, end it. A workspace survives any kill."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing)

    def watch() -> None:
        while os.read(reading, 1)[0] != signal.SIGINT:
            pass
        time.sleep(_GRACE_SECONDS)
        note("Interrupted.")
        os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
