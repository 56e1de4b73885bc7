"""Training copies that live in a pool of workers."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rollick._envs.buffers import InexactResume, Report
from rollick._envs.calls import Call
from rollick._envs.copy import Options
from rollick._envs.shards import STARTUP_SECONDS, Shards
from rollick._envs.statistics import Statistics, pooled
from rollick._spaces import Description
from rollick.errors import TrainingError


class WorkerCopies:
    """What was last known of the copies outlives the workers, so that the agent can still save."""

    def __init__(self, pool: Shards, spaces: Description, options: Options, timeout: float) -> None:
        self.pool, self._options, self._timeout = pool, options, timeout
        self.buffers = pool.buffers(spaces)
        self._last_snapshots: list[bytes] | None = None
        self._statistics: Statistics = {}

    def reset(self, seeds: Sequence[int]) -> None:
        self.attach()
        self.pool.ask([("reset", seeds[shard]) for shard in self.pool.shards], self._timeout)

    def step(self) -> list[Report]:
        return self._gather("step")

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        self.attach()
        return self.pool.call(functions)

    def save(self) -> list[bytes]:
        if self.pool.is_running:
            with suppress(TrainingError):
                return self._gather("save")
        return self._last_snapshots or [b""] * self.pool.count

    def restore(self, snapshots: Sequence[bytes]) -> InexactResume | None:
        self.attach()
        # A replay is many steps in one command.
        seconds = max(self._timeout, STARTUP_SECONDS) * len(snapshots)
        commands = [("restore", snapshots[shard]) for shard in self.pool.shards]
        inexact: list[InexactResume] = [own for own in self.pool.ask(commands, seconds) if own]
        return max(inexact, key=lambda own: own.needs_reset, default=None)

    def statistics(self) -> Statistics:
        if self.pool.is_running:
            with suppress(TrainingError):
                self._statistics = pooled(self._gather("statistics_of_each"))
        return self._statistics

    def adopt_statistics(self, given: Statistics) -> None:
        self._statistics = given
        if self.pool.is_running:
            self.pool.ask([("adopt_statistics", given)] * len(self.pool.shards), self._timeout)

    def remember(self) -> None:
        """Nobody else holds these copies."""

    def were_used(self) -> bool:
        return False

    def close(self) -> None:
        self._last_snapshots = self.save()
        self.statistics()
        self.pool.close()

    def attach(self) -> None:
        """Starts the workers, unless they are running."""
        pool, seconds = self.pool, max(self._timeout, STARTUP_SECONDS)
        if pool.is_running:
            return

        pool.start(seconds)
        shared = self.buffers.spaces, pool.count, self._options
        pool.ask([("attach", *shared, shard.start) for shard in pool.shards], seconds)
        pool.ask([("adopt_statistics", self._statistics)] * len(pool.shards), seconds)
        self._last_snapshots = None

    def _gather(self, command: str) -> list[Any]:
        answers = self.pool.ask([(command,)] * len(self.pool.shards), self._timeout)
        return [own for answer in answers for own in answer]
