"""Environments shared among worker processes.

Workers are plain subprocesses, so a script needs no `__main__` guard. Arrays pass through a mapped
file, and only short commands through the pipes.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import pickle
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

import cloudpickle

from rollick._envs.layers import Env
from rollick.errors import ConfigError, TrainingError

STARTUP_SECONDS = 120.0
"""Importing a simulator may take longer than any step should."""
CALL_SECONDS = 1e6
"""A call that the user makes has no time limit."""
EXIT_SECONDS = 2.0


@dataclass
class Worker:
    number: int
    shard: slice
    process: subprocess.Popen[bytes]
    connection: Connection


class WorkerPool:
    """Workers start when they are first needed, and again after a failure."""

    def __init__(self, makers: Sequence[Callable[[], Env]], workers: int) -> None:
        if os.name != "posix":
            raise ConfigError("env.workers needs Linux or macOS; set it to 0")
        self.count = len(makers)
        self.shards = [
            slice(self.count * i // workers, self.count * (i + 1) // workers)
            for i in range(workers)
        ]
        self._makers = self._pickled(makers, "the function that makes the environment")

        self._workers: list[Worker] = []
        with tempfile.TemporaryFile() as file:
            self._memory = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._memory)
        weakref.finalize(self, _stop, self._workers, EXIT_SECONDS, os.getpid())

    @property
    def is_running(self) -> bool:
        return bool(self._workers)

    def call(self, functions: Sequence[Callable[[Env], Any] | None]) -> list[Any]:
        """What each function makes of its environment. None leaves that one alone."""
        calls = self._pickled(functions, "this call")
        self.start()
        answers = self.ask([("call", shard) for shard in calls], CALL_SECONDS)
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return [own for answer in answers for own in answer]

    def close(self) -> None:
        _stop(self._workers, EXIT_SECONDS, os.getpid())

    def map_memory(self, size: int) -> mmap.mmap:
        os.ftruncate(self._memory, size)
        return mmap.mmap(self._memory, size)

    def start(self, seconds: float = STARTUP_SECONDS) -> None:
        if self._workers:
            return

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
        self.ask([("start", shard) for shard in self._makers], seconds)

    def ask(self, commands: Sequence[tuple[Any, ...]], seconds: float) -> list[Any]:
        """Sends each worker its command, and gathers the answers. Any failure ends all workers."""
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

    def _pickled(self, each: Sequence[Any], what: str) -> list[bytes]:
        try:
            return [cloudpickle.dumps(each[shard]) for shard in self.shards]
        except (pickle.PicklingError, TypeError) as error:
            raise ConfigError(f"{what} cannot be sent to a worker: {error}") from error


def _name(worker: Worker) -> str:
    first, last = worker.shard.start, worker.shard.stop - 1
    return (
        f"worker {worker.number} "
        f"({f'copy {first}' if first == last else f'copies {first} to {last}'})"
    )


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
