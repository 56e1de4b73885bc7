"""What runs on a Dask worker: some shards of a run's copies, each on a thread of its own."""

from __future__ import annotations

import asyncio
import pickle
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from rollick._dask import ensure_version
from rollick._envs.shard import Shard

WRITE_RESULTS = ("reset", "step", "restore")


class Request(NamedTuple):
    command: tuple[Any, ...]
    actions: bytes = b""


class Reply(NamedTuple):
    answer: Any
    traceback: str | None
    results: Sequence[bytes] = ()
    """The shard's `Buffers.results`, if the command wrote them."""
    has_masks: bool = False


class ShardActor:
    def __init__(self, version: str, slices: Sequence[slice]) -> None:
        ensure_version(version)
        self._shards = [(ThreadPoolExecutor(1), Shard(bytearray), own) for own in slices]
        for thread, shard, _ in self._shards:
            # Dask drops an actor when its client lets go of it, or dies.
            weakref.finalize(self, thread.submit, shard.close).atexit = False

    async def serve(self, requests: bytes) -> bytes:
        """Takes a request for each shard. As bytes, Dask passes them on without a look inside."""
        pairs = zip(self._shards, pickle.loads(requests), strict=True)
        futures = [thread.submit(_serve, shard, rows, own) for (thread, shard, rows), own in pairs]
        # Waiting for the last one first, the event loop usually wakes only once.
        for future in reversed(futures):
            if not future.done():
                await asyncio.wrap_future(future)
        return pickle.dumps([future.result() for future in futures])


def _serve(shard: Shard, copies: slice, request: Request) -> Reply:
    if not (shard.copies and request.command[0] in WRITE_RESULTS):
        return Reply(*shard.run(*request.command))

    buffers = shard.copies.buffers
    if request.actions:
        buffers.rows(buffers.actions, copies).data.cast("B")[:] = request.actions
    answer, traceback = shard.run(*request.command)
    results = [own.tobytes() for own in buffers.results(copies)]
    return Reply(answer, traceback, results, bool(buffers.has_masks[0]))
