"""Training copies that live in a pool of workers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rollick._envs.buffers import Buffers, InexactResume, Report
from rollick._envs.copy import Options
from rollick._envs.pool import STARTUP_SECONDS, WorkerPool
from rollick._envs.statistics import Statistics, pooled
from rollick._spaces import Description
from rollick.errors import TrainingError


class WorkerCopies:
    """What was last known of the copies outlives the workers, so that the agent can still save."""

    def __init__(
        self, pool: WorkerPool, spaces: Description, options: Options, timeout: float
    ) -> None:
        self.pool, self._options, self._timeout = pool, options, timeout
        self.buffers = Buffers(spaces, pool.count, pool.map_memory)
        self._token: object = object()
        self._is_running = False
        self._last_snapshots: list[bytes] | None = None
        self._statistics: Statistics = {}

    def reset(self, seeds: Sequence[int]) -> None:
        self._attach()
        self.pool.ask([("reset", seeds[shard]) for shard in self.pool.shards], self._timeout)

    def step(self) -> list[Report]:
        return self._gather("step")

    def save(self) -> list[bytes]:
        if self._is_attached:
            with suppress(TrainingError):
                return self._gather("save")
        return self._last_snapshots or [b""] * self.pool.count

    def restore(self, snapshots: Sequence[bytes]) -> InexactResume | None:
        self._attach()
        # A replay is many steps in one command.
        seconds = max(self._timeout, STARTUP_SECONDS) * len(snapshots)
        commands = [("restore", snapshots[shard]) for shard in self.pool.shards]
        inexact: list[InexactResume] = [own for own in self.pool.ask(commands, seconds) if own]
        return max(inexact, key=lambda own: own.needs_reset, default=None)

    def statistics(self) -> Statistics:
        if self._is_attached:
            with suppress(TrainingError):
                self._statistics = pooled(self._gather("statistics_of_each"))
        return self._statistics

    def adopt_statistics(self, given: Statistics) -> None:
        self._statistics = given

    def remember(self) -> None:
        """The pool knows who has used it."""

    def were_used(self) -> bool:
        return self._is_running and self.pool.is_running and not self._is_attached

    def close(self) -> None:
        self._last_snapshots = self.save()
        self.statistics()
        self.pool.close()

    @property
    def _is_attached(self) -> bool:
        return self.pool.is_running and self.pool.user is self._token

    def _attach(self) -> None:
        if self._is_attached:
            return

        pool, seconds = self.pool, max(self._timeout, STARTUP_SECONDS)
        are_new = not (pool.is_running and self._is_running)
        pool.start(seconds)
        shared = self.buffers.spaces, pool.count, self._options
        pool.ask([("attach", *shared, shard.start) for shard in pool.shards], seconds)
        if are_new:
            pool.ask([("adopt_statistics", self._statistics)] * len(pool.shards), seconds)
        pool.user, self._is_running, self._last_snapshots = self._token, True, None

    def _gather(self, command: str) -> list[Any]:
        answers = self.pool.ask([(command,)] * len(self.pool.shards), self._timeout)
        return [own for answer in answers for own in answer]
