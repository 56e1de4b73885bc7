"""Copies that start in this process, and move to workers once that would have paid."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from rollick._envs.buffers import Copies, Report
from rollick._envs.calls import Call
from rollick._envs.copy import Options
from rollick._envs.isolation import SharedStateError, own_attributes, shared_variables
from rollick._envs.layers import Env, attributes
from rollick._envs.local import LocalCopies
from rollick._envs.pool import WorkerPool
from rollick._envs.workers import WorkerCopies
from rollick._references import MISSING, Reference
from rollick._spaces import Description
from rollick.errors import ConfigError, TrainingError

ROUND_TRIP_SECONDS = 0.0003
"""What a step on workers costs beside the environments, with a margin."""
STARTUP_SECONDS = 1.0
"""Workers start once they would have saved this much. So a short run never waits for them."""


class AdaptiveCopies:
    """They move as a run resumes, and only if the workers' copies then prove to be the same."""

    def __init__(
        self,
        envs: Sequence[Env],
        maker: Callable[[], Env],
        spaces: Description,
        options: Options,
        workers: int,
        timeout: float,
    ) -> None:
        self._maker, self._count = maker, workers
        pool = WorkerPool([maker] * len(envs), workers)
        self._workers = WorkerCopies(pool, spaces, options, timeout)
        self.buffers = self._workers.buffers
        self._local = LocalCopies(envs, self.buffers, options)
        self.copies: Copies = self._local

        self._may_move, self._saving = True, 0.0
        self._variables: list[tuple[str, Reference, Any]] = []
        """What the workers' code reads from the program, with the values that they have."""

    def step(self) -> list[Report]:
        if self._saving > STARTUP_SECONDS:
            self._may_move, self._saving = False, 0.0
            self._try_moving()
        if not self._may_move:
            self._send_changes()
            return self.copies.step()

        started = time.perf_counter()
        reports = self.copies.step()
        saved = (time.perf_counter() - started) * (1 - 1 / self._count) - ROUND_TRIP_SECONDS
        # One long pause, such as for a first import, says nothing of the steps to come.
        self._saving = max(self._saving + min(saved, STARTUP_SECONDS / 8), 0.0)
        return reports

    def reset(self, seeds: Sequence[int]) -> None:
        if self._variables and not self._workers.pool.is_running:
            # Workers that start again after a failure have the variables' first values.
            self._workers.attach()
            self._variables = [(name, own, MISSING) for name, own, _ in self._variables]
        self._send_changes()
        self.copies.reset(seeds)

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        """What the user has got from these objects, or given them, may be shared from now on."""
        self._may_move, self._saving = False, 0.0
        self._send_changes()
        return self.copies.call(functions)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.copies, name)

    def _try_moving(self) -> None:
        # A replay writes to the buffers, which hold the actions for the next step.
        before = bytes(self.buffers.block)
        try:
            self._move()
            print(
                f"The environment is slow, so it steps on {self._count} workers.", file=sys.stderr
            )
        except (SharedStateError, ConfigError, TrainingError, OSError) as error:
            self._workers.pool.close()
            why = error if isinstance(error, SharedStateError) else "cannot be made on a worker"
            print(
                f"The environment is slow, but stays in this process because it {why}. If its "
                f"copies are independent, set env.workers to {self._count}.",
                file=sys.stderr,
            )
        finally:
            self.buffers.block[:] = before

    def _move(self) -> None:
        local, workers = self._local, self._workers
        variables = shared_variables(self._maker, local.envs[0])
        values = {name: reference.get() for name, reference in variables.items()}
        names = own_attributes(local.envs[0])

        is_exact = workers.restore(local.save()) is None
        seen = workers.pool.variables()
        describe = [lambda env: _described(env, names)] * len(local.envs)
        if (
            not is_exact
            or seen != [values] * self._count
            or workers.call(describe) != local.call(describe)
        ):
            raise SharedStateError("has state that a replay does not bring back")

        self._variables = [(name, variables[name], value) for name, value in values.items()]
        self.copies = workers
        local.close()

    def _send_changes(self) -> None:
        if any(reference.get() is not value for _, reference, value in self._variables):
            self._variables = [(name, own, own.get()) for name, own, _ in self._variables]
            self._workers.pool.assign({name: value for name, _, value in self._variables})


def _described(env: Env, names: set[str]) -> dict[str, int]:
    return {key: own for key, own in attributes(env).items() if key.partition(".")[2] in names}
