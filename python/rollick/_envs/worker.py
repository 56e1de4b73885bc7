"""The program that a worker process runs: its share of the copies, on command."""

from __future__ import annotations

import mmap
import os
import pickle
import sys
import threading
import traceback
from multiprocessing.connection import Connection

from rollick._envs.buffers import Buffers
from rollick._envs.local import LocalCopies


def serve(connection: Connection, memory: int) -> None:
    copies = None
    while True:
        try:
            command, *arguments = connection.recv()
        except (EOFError, ConnectionError):
            break

        try:
            if command == "start":
                makers, spaces, count, options, first = pickle.loads(*arguments)
                buffers = Buffers(spaces, count, lambda size: mmap.mmap(memory, size))
                copies, answer = (
                    LocalCopies([make() for make in makers], buffers, options, first),
                    None,
                )
            else:
                answer = getattr(copies, command)(*arguments)
        except Exception:
            connection.send((None, traceback.format_exc()))
        else:
            connection.send((answer, None))

    if copies:
        copies.close()


def exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    pipe, memory = map(int, sys.argv[1:])
    # A process that the environment starts must not keep the pipe open after this one has died.
    os.set_inheritable(pipe, False)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    serve(Connection(pipe), memory)
