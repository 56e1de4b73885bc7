"""The program that a worker process runs: its share of the copies, on command."""

from __future__ import annotations

import mmap
import os
import pickle
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from typing import Any

from rollick._envs.buffers import Buffers
from rollick._envs.calls import call_each
from rollick._envs.copy import Options
from rollick._envs.layers import Env
from rollick._envs.local import LocalCopies
from rollick._spaces import Description


class Shard:
    """A command names one of these methods, or else one of the attached copies'."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self.envs: list[Env] = []
        self.copies: LocalCopies | None = None

    def start(self, makers: bytes) -> None:
        self.envs = [make() for make in pickle.loads(makers)]

    def attach(self, spaces: Description, count: int, options: Options, first: int) -> None:
        buffers = Buffers(spaces, count, lambda size: mmap.mmap(self._memory, size))
        self.copies = LocalCopies(self.envs, buffers, options, first)

    def call(self, calls: bytes) -> list[Any] | Exception:
        """Each environment's answer. An exception is one too, so that the worker lives on."""
        try:
            return call_each(pickle.loads(calls), self.envs)
        except Exception as error:
            return error


def serve(connection: Connection, memory: int) -> None:
    shard = Shard(memory)
    while True:
        try:
            command, *arguments = connection.recv()
        except (EOFError, ConnectionError):
            break

        try:
            method = getattr(shard if hasattr(shard, command) else shard.copies, command)
            connection.send((method(*arguments), None))
        except Exception:
            connection.send((None, traceback.format_exc()))

    for env in shard.envs:
        env.close()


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
