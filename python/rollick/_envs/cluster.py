"""Environments shared among the workers of a Dask cluster.

Each worker has one actor, with a shard for each of its threads. What was asked of an actor is kept
in a journal, so that the copies of a worker that is lost can be rebuilt on another.
"""

from __future__ import annotations

import pickle
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import distributed

from rollick._core import VERSION
from rollick._dask import POLL_SECONDS
from rollick._envs.actor import WRITE_RESULTS, Reply, Request, ShardActor
from rollick._envs.buffers import Buffers
from rollick._envs.layers import Env
from rollick._envs.shards import CALL_SECONDS, STARTUP_SECONDS, Shards, describe
from rollick._spaces import Description
from rollick.errors import TrainingError

STEPS_BETWEEN_SNAPSHOTS = 512
ATTEMPTS = 3
"""A step that ends this many workers in turn is taken to be the cause."""


class WorkerLostError(Exception):
    pass


@dataclass
class Host:
    """An actor, and what would make another like it."""

    numbers: list[int]
    """Those of its shards."""
    address: str
    actor: Any = None
    journal: list[list[Request]] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)
    """The latest that the journal led to."""

    def note(self, requests: list[Request], replies: list[Reply]) -> None:
        command = requests[0].command[0]
        if command in WRITE_RESULTS:
            self.results = [reply.results for reply in replies]
        if command == "save":
            command = "restore"
            requests = [Request((command, reply.answer)) for reply in replies]
        if command in ("reset", "restore"):
            self.journal = [own for own in self.journal if own[0].command[0] not in WRITE_RESULTS]
        if command != "statistics_of_each":
            self.journal.append(requests)


class ClusterPool(Shards):
    """Takes `threads` of the cluster's threads, or else all, and at most one for each copy."""

    def __init__(
        self,
        makers: Sequence[Callable[[], Env]],
        client: distributed.Client,
        threads: int | None,
        may_replay: bool,
    ) -> None:
        self._client, self._may_replay = client, may_replay
        if not client.nthreads():
            print("The cluster has no workers yet; the run waits for one.", file=sys.stderr)
            client.wait_for_workers(1)
        super().__init__(makers, min(len(makers), threads or len(self._threads())))
        self._hosts: list[Host] = []
        self._steps = 0

    @property
    def is_running(self) -> bool:
        return bool(self._hosts)

    def buffers(self, spaces: Description) -> Buffers:
        self._buffers = Buffers(spaces, self.count)
        return self._buffers

    def ask(self, commands: Sequence[tuple[Any, ...]], seconds: float) -> list[Any]:
        if not self._hosts:
            raise TrainingError("the workers have been closed")
        is_step = commands[0][0] == "step"
        self._steps += is_step
        if is_step and self._steps % STEPS_BETWEEN_SNAPSHOTS == 0:
            self.ask([("save",)] * len(commands), seconds)

        try:
            replies = self._gather(commands, seconds)
        except BaseException:
            self.close()
            raise

        for shard, reply in zip(self.shards, replies, strict=True):
            for array, result in zip(self._buffers.results(shard), reply.results, strict=False):
                array.data.cast("B")[:] = result
            self._buffers.has_masks[0] |= reply.has_masks
        return [reply.answer for reply in replies]

    def close(self) -> None:
        self._hosts = []

    def _threads(self) -> list[str]:
        """The address of each thread's worker, with the workers taking turns."""
        each = [[address] * count for address, count in sorted(self._client.nthreads().items())]
        return [address for turn in zip_longest(*each) for address in turn if address]

    def _launch(self) -> None:
        self._client.wait_for_workers(1, timeout=STARTUP_SECONDS)
        threads, hosts = self._threads(), dict[str, Host]()
        for number in range(len(self.shards)):
            address = threads[number % len(threads)]
            hosts.setdefault(address, Host([], address)).numbers.append(number)
        self._hosts = list(hosts.values())

    def _gather(self, commands: Sequence[tuple[Any, ...]], seconds: float) -> list[Reply]:
        def request(number: int) -> Request:
            actions = self._buffers.rows(self._buffers.actions, self.shards[number])
            return Request(commands[number], actions.tobytes() * (commands[number][0] == "step"))

        asked = [(host, [request(number) for number in host.numbers]) for host in self._hosts]
        futures = [self._send(host, requests) for host, requests in asked]
        replies: dict[int, Reply] = {}
        for (host, requests), future in zip(asked, futures, strict=True):
            try:
                own = self._receive(host, future, seconds)
            except WorkerLostError:
                own = self._rebuild(host, requests, seconds)
            host.note(requests, own)
            replies |= zip(host.numbers, own, strict=True)
        return [replies[number] for number in sorted(replies)]

    def _send(self, host: Host, requests: list[Request]) -> Any:
        """A future, or None if the worker is known to be lost."""
        with suppress(OSError, ValueError, distributed.TimeoutError, distributed.KilledWorker):
            if host.actor is None:
                slices = [self.shards[number] for number in host.numbers]
                made = self._client.submit(
                    ShardActor, VERSION, slices, actor=True, workers=[host.address], pure=False
                )
                while not made.done() and self._is_there(host):
                    time.sleep(0.01)
                made.result(timeout=None if made.done() else POLL_SECONDS)
                # An actor talks through whichever client is current when it is made.
                with self._client.as_current():
                    host.actor = distributed.Actor(ShardActor, host.address, made.key)
            return host.actor.serve(pickle.dumps(requests))
        return None

    def _receive(self, host: Host, future: Any, seconds: float) -> list[Reply]:
        deadline = time.monotonic() + seconds
        while future is not None:
            try:
                return self._checked(host, pickle.loads(future.result(POLL_SECONDS)))
            except distributed.TimeoutError:
                future = future if self._is_there(host) else None
            except (OSError, ValueError):
                future = None
            if future and time.monotonic() > deadline:
                raise TrainingError(
                    f"the worker {host.address} did not answer within {seconds:g} s "
                    "(env.worker_timeout)"
                )
        raise WorkerLostError

    def _checked(self, host: Host, replies: list[Reply]) -> list[Reply]:
        for number, reply in zip(host.numbers, replies, strict=True):
            if reply.traceback:
                raise TrainingError(
                    f"the worker {host.address} ({describe(self.shards[number])}) raised an "
                    f"exception:\n{reply.traceback}"
                )
        return replies

    def _is_there(self, host: Host) -> bool:
        try:
            return host.address in self._client.nthreads()
        except (OSError, RuntimeError) as error:
            raise TrainingError("the cluster was lost; resume from the last checkpoint") from error

    def _rebuild(self, host: Host, requests: list[Request], seconds: float) -> list[Reply]:
        """Replays a lost actor's journal on the least busy worker, and asks that one instead."""
        problem, lost = f"the worker {host.address} was lost, and", set()
        if not self._may_replay:
            raise TrainingError(f"{problem} env.replay_limit is 0; resume from the last checkpoint")

        for _ in range(ATTEMPTS):
            lost.add(host.address)
            host.address, host.actor = self._least_busy(lost, max(seconds, STARTUP_SECONDS)), None
            print(f"A worker was lost; its copies are rebuilt on {host.address}.", file=sys.stderr)
            with suppress(WorkerLostError):
                if not self._replay(host):
                    raise TrainingError(
                        f"{problem} a replay did not bring its copies back; for that, they "
                        "need all randomness from np_random, or save_state and restore_state"
                    )
                return self._receive(host, self._send(host, requests), seconds)
        raise TrainingError(f"{problem} so were the next {ATTEMPTS} that took its copies")

    def _replay(self, host: Host) -> bool:
        """Whether it led to the same observations, and restored every snapshot exactly."""
        observations = slice(len(self._buffers.observations))
        results = []
        for requests in host.journal:
            replies = self._receive(host, self._send(host, requests), CALL_SECONDS)
            if requests[0].command[0] == "restore" and any(reply.answer for reply in replies):
                return False
            if requests[0].command[0] == "step":
                results = [reply.results[observations] for reply in replies]
        return results in ([], [own[observations] for own in host.results])

    def _least_busy(self, lost: set[str], seconds: float) -> str:
        deadline = time.monotonic() + seconds
        while not (threads := {a: n for a, n in self._client.nthreads().items() if a not in lost}):
            if time.monotonic() > deadline:
                raise TrainingError(f"the cluster has had no workers for {seconds:g} s")
            time.sleep(POLL_SECONDS)

        def load(address: str) -> float:
            shards = sum(len(own.numbers) for own in self._hosts if own.address == address)
            return float(shards / threads[address])

        return str(min(threads, key=load))
