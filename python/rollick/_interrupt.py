"""Signals during training wait for a moment at which the run can be saved."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def deferred_signals(saves: bool) -> Iterator[list[int]]:
    """Lists the signals that arrive, and lets the last one take its course on leaving.

    A second Ctrl-C raises at once. Signals that would end the process wait only if the run `saves`.
    A program that has a handler of its own keeps it.
    """
    usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
    usual |= dict.fromkeys(TERMINATING if saves else [], signal.SIG_DFL)
    is_main = threading.current_thread() is threading.main_thread()
    usual = {
        number: own for number, own in usual.items() if is_main and signal.getsignal(number) is own
    }
    received: list[int] = []

    def defer(number: int, _: object) -> None:
        received.append(number)
        if number == signal.SIGINT:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            # `print` fails if the signal arrived during another `print`.
            os.write(
                2, b"\nFinishing this update and saving. Press Ctrl-C again to stop at once.\n"
            )

    for number in usual:
        signal.signal(number, defer)
    try:
        yield received
    finally:
        for number, own in usual.items():
            signal.signal(number, own)
    if received:
        signal.raise_signal(received[-1])
