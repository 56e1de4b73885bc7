"""The program that a worker process runs: its share of the copies, on command."""

from __future__ import annotations

import mmap
import os
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from rollick._envs.shard import Shard


def serve(connection: Connection, memory: int) -> None:
    shard = Shard(lambda size: mmap.mmap(memory, size))
    while True:
        try:
            command = connection.recv()
        except (EOFError, ConnectionError):
            break

        answer = shard.run(*command)
        try:
            connection.send(answer)
        except Exception:
            connection.send((None, traceback.format_exc()))
    shard.close()


def exit_with_parent() -> None:
    """The worker leads a process group, so any simulator that it has started ends too."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    pipe, memory = map(int, sys.argv[1:])
    # A process that the environment starts must not keep the pipe open after this one has died.
    os.set_inheritable(pipe, False)
    # A scheduler signals every process of a job, and the parent needs its workers in order to save.
    signal.signal(signal.SIGTERM, lambda *_: None)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    serve(Connection(pipe), memory)
