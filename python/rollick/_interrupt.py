"""Ctrl-C during training: the first waits for a moment at which the run can be saved."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Sets the event on a first Ctrl-C, and raises it on leaving. A second raises at once.

    A program that has a handler of its own keeps it.
    """
    requested = threading.Event()
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield requested
        return

    def defer(*_: object) -> None:
        requested.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # `print` fails if the signal arrived during another `print`.
        os.write(2, b"\nFinishing this update and saving. Press Ctrl-C again to stop at once.\n")

    signal.signal(signal.SIGINT, defer)
    try:
        yield requested
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if requested.is_set():
        raise KeyboardInterrupt
