"""Jobs on Dask distributed. A run folder travels to the worker and back as a ZIP archive.

Dask does the scheduling, and gives the job of a worker that dies to another.
"""

from __future__ import annotations

import io
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from typing import Any

import distributed

from rollick._command.launch import launch_command
from rollick._core import VERSION
from rollick._dask import POLL_SECONDS, connect, ensure_version
from rollick.errors import TrainingError

CHECKPOINT = "checkpoint.safetensors"
PRINTED_BYTES = 1 << 16

_stopping: set[object] = set()
"""On a worker: the keys of the jobs that have been asked to save and stop."""


class Cluster:
    def __init__(self, address: str) -> None:
        self._client = connect(address)
        if not self.width():
            print("The cluster has no workers yet; the runs will wait for some.", file=sys.stderr)

    def width(self) -> int:
        return sum(self._client.nthreads().values())

    def submit(self, spec: str, folder: str | os.PathLike[str]) -> Job:
        folder = Path(folder)
        earlier = _pack(folder, _files(folder))
        return Job(self._client.submit(train, spec, earlier, VERSION, pure=False), folder)

    def close(self) -> None:
        self._client.close()


class Job:
    def __init__(self, future: Any, folder: Path) -> None:
        self._future, self._folder = future, folder

    def poll(self, is_stopped: bool) -> str | None:
        """Once the job has ended, brings its files back and returns what it printed."""
        if is_stopped and not self._ask_to_stop():
            self._future.cancel()
            return ""

        with suppress(distributed.TimeoutError, CancelledError):
            self._future.exception(timeout=POLL_SECONDS)
        if self._future.cancelled():
            raise TrainingError("the cluster was lost; the same command takes up the rest")
        if not self._future.done():
            return None

        try:
            printed, files = self._future.result()
        except (distributed.KilledWorker, OSError) as error:
            return str(error)
        _unpack(files, self._folder)
        return str(printed)

    def _ask_to_stop(self) -> bool:
        """Whether a worker has begun the job, so that there is something to wait for."""
        return self._future.done() or any(self._future.client.run(stop, self._future.key).values())


def stop(key: str, dask_worker: distributed.Worker) -> bool:
    """On a worker: asks a job to save and stop, and says whether it has begun here."""
    task = dask_worker.state.tasks.get(key)
    if task and task.state == "executing":
        _stopping.add(key)
    return bool(task and task.state in ("executing", "memory"))


def train(spec: str, earlier: bytes, version: str) -> tuple[str, bytes]:
    """On a worker: does a job, and returns the end of what it printed and the files it wrote."""
    ensure_version(version)
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with (
        tempfile.TemporaryDirectory(dir=worker.local_directory) as scratch,
        tempfile.TemporaryFile(dir=scratch) as printed,
    ):
        folder = Path(scratch, "run").absolute()
        zipfile.ZipFile(io.BytesIO(earlier)).extractall(folder)
        for file in _files(folder):
            os.utime(file, (0, 0))

        command = [*launch_command(), "job", os.fspath(folder)]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=printed, stderr=printed
        ) as job:
            assert job.stdin
            job.stdin.write(f"{spec}\n".encode())
            job.stdin.flush()
            # Leaving the block ends the job's input, which stops it.
            while (
                job.returncode is None and task.state != "cancelled" and task.key not in _stopping
            ):
                with suppress(subprocess.TimeoutExpired):
                    job.wait(POLL_SECONDS)

        _stopping.discard(task.key)
        printed.seek(max(0, printed.seek(0, os.SEEK_END) - PRINTED_BYTES))
        text = f"{printed.read().decode(errors='replace')}(exit status {job.returncode})"
        return text, _pack(folder, [file for file in _files(folder) if file.stat().st_mtime])


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"]


def _pack(folder: Path, files: Iterable[Path]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", strict_timestamps=False) as writer:
        for file in files:
            writer.write(file, file.relative_to(folder))
    return archive.getvalue()


def _unpack(archive: bytes, folder: Path) -> None:
    """Wherever this is cut off, the folder's checkpoint is not ahead of its other files."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        arrived = Path(scratch, "run")
        zipfile.ZipFile(io.BytesIO(archive)).extractall(arrived)
        if arrived.exists() and not folder.exists():
            arrived.rename(folder)

        for file in sorted(_files(arrived), key=lambda file: file.name == CHECKPOINT):
            target = folder / file.relative_to(arrived)
            target.parent.mkdir(exist_ok=True)
            if target.exists():
                shutil.copymode(target, file)
            file.replace(target)
