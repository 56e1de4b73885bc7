"""Environments shared among worker processes.

Workers are plain subprocesses, so a script needs no `__main__` guard. Arrays pass through a mapped
file, and only short commands through the pipes.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from rollick._envs.buffers import Buffers
from rollick._envs.layers import Env
from rollick._envs.shards import Shards, describe
from rollick._spaces import Description
from rollick.errors import ConfigError, TrainingError

EXIT_SECONDS = 2.0


@dataclass
class Worker:
    number: int
    shard: slice
    process: subprocess.Popen[bytes]
    connection: Connection


class WorkerPool(Shards):
    def __init__(self, makers: Sequence[Callable[[], Env]], workers: int) -> None:
        if os.name != "posix":
            raise ConfigError("env.workers needs Linux or macOS; set it to 0")
        super().__init__(makers, workers)

        self._workers: list[Worker] = []
        with tempfile.TemporaryFile() as file:
            self._memory = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._memory)
        weakref.finalize(self, _stop, self._workers, EXIT_SECONDS, os.getpid())

    @property
    def is_running(self) -> bool:
        return bool(self._workers)

    def close(self) -> None:
        _stop(self._workers, EXIT_SECONDS, os.getpid())

    def buffers(self, spaces: Description) -> Buffers:
        return Buffers(spaces, self.count, self._map_memory)

    def _map_memory(self, size: int) -> mmap.mmap:
        os.ftruncate(self._memory, size)
        return mmap.mmap(self._memory, size)

    def _launch(self) -> None:
        for number, shard in enumerate(self.shards):
            ours, theirs = Pipe()
            with theirs:
                handles = theirs.fileno(), self._memory
                process = subprocess.Popen(
                    [sys.executable, "-m", "rollick._envs.worker", *map(str, handles)],
                    pass_fds=handles,
                    # A worker exits when this pipe closes, so none outlives a killed parent.
                    stdin=subprocess.PIPE,
                    # Its prints stay out of our output, and the terminal's Ctrl-C is ours alone.
                    stdout=2,
                    start_new_session=True,
                    env=os.environ
                    | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                )
            self._workers.append(Worker(number, shard, process, ours))

    def ask(self, commands: Sequence[tuple[Any, ...]], seconds: float) -> list[Any]:
        if not self._workers:
            raise TrainingError("the workers have been closed")

        try:
            for worker, command in zip(self._workers, commands, strict=True):
                # A dead worker is reported below, with its status.
                with contextlib.suppress(ConnectionError):
                    worker.connection.send(command)

            waiting = {worker.connection: worker for worker in self._workers}
            answers, deadline = {}, time.monotonic() + seconds
            while waiting:
                ready = wait(list(waiting), deadline - time.monotonic())
                if not ready:
                    late = next(iter(waiting.values()))
                    raise TrainingError(
                        f"{_name(late)} did not answer within {seconds:g} s (env.worker_timeout)"
                    )
                for worker in [
                    worker for connection, worker in waiting.items() if connection in ready
                ]:
                    answers[worker.number] = _receive(waiting.pop(worker.connection))
        except BaseException:
            _stop(self._workers, 0, os.getpid())
            raise
        return [answers[number] for number in sorted(answers)]


def _name(worker: Worker) -> str:
    return f"worker {worker.number} ({describe(worker.shard)})"


def _receive(worker: Worker) -> Any:
    try:
        answer, traceback = worker.connection.recv()
    except (EOFError, ConnectionError):
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.process.wait(EXIT_SECONDS)
        raise TrainingError(
            f"{_name(worker)} exited with status {worker.process.returncode}"
        ) from None
    if traceback:
        raise TrainingError(f"{_name(worker)} raised an exception:\n{traceback}")
    return answer


def _stop(workers: list[Worker], seconds: float, owner: int) -> None:
    """Gives the workers `seconds` to close their environments, and then kills them."""
    if os.getpid() != owner:
        return
    for worker in workers:
        worker.connection.close()

    deadline = time.monotonic() + seconds
    while workers:
        with workers.pop().process as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            if process.returncode != 0:
                # With its group, so that no simulator is left behind.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
