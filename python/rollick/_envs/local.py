"""Copies that are stepped one after another in this process."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from rollick import _core, _spaces
from rollick._envs import snapshot, statistics
from rollick._envs.buffers import Buffers, InexactResume, Report
from rollick._envs.calls import Call, call_each
from rollick._envs.copy import Copy, Options
from rollick._envs.layers import Env
from rollick._envs.statistics import Statistics
from rollick.errors import ConfigError


def ensure_distinct(envs: Sequence[object]) -> None:
    if len({id(env) for env in envs}) < len(envs):
        raise ConfigError(
            "several copies are the same object; the function must make a new environment each time"
        )


class LocalCopies:
    """Fills the slices of the buffers from copy number `first` on."""

    def __init__(
        self, envs: Sequence[Env], buffers: Buffers, options: Options, first: int = 0
    ) -> None:
        ensure_distinct([env.unwrapped for env in envs])
        for index, env in enumerate(envs, first):
            if _spaces.describe_pair(env.observation_space, env.action_space) != buffers.spaces:
                raise ConfigError(f"environment copy {index} has other spaces than the first")

        self.buffers, self.envs, self._is_scoring = buffers, list(envs), options.is_scoring
        self._copies = [Copy(env, index, buffers, options) for index, env in enumerate(envs, first)]
        self._time_limit = options.time_limit
        self._stepper = _stepper(buffers, slice(first, first + len(envs)))
        leaf = buffers.observation_layout.leaves[0]
        is_array = bool(leaf.shape) and not leaf.path and leaf.dtype.kind != "b"
        needs_python = any(copy.needs_every_step for copy in self._copies)
        self._uses_stepper = is_array and not needs_python
        self._has_masks = buffers.has_masks.data
        self._is_running = False
        self._marker: list[object] | None = None
        self._last_snapshots: list[bytes] | None = None
        """Taken on closing, after which an environment may not answer."""
        self._frozen_statistics = ExitStack()

    def reset(self, seeds: Sequence[int]) -> None:
        self._marker = self._last_snapshots = None
        for copy, seed in zip(self._copies, seeds, strict=True):
            copy.reset(seed)
        self._is_running = True

    def step(self) -> list[Report]:
        self._marker = self._last_snapshots = None
        if self._uses_stepper and not self._has_masks[0]:
            return self._stepper.step(self._copies, self._time_limit)
        reports = []
        for copy in self._copies:
            reports += copy.step()
        return reports

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        return call_each(functions, self.envs)

    def save(self) -> list[bytes]:
        return self._last_snapshots or [snapshot.save(copy) for copy in self._copies]

    def restore(self, snapshots: Sequence[bytes]) -> InexactResume | None:
        self._is_running = True
        return snapshot.restore_all(self._copies, snapshots)

    def statistics(self) -> Statistics:
        return statistics.pooled(self.statistics_of_each())

    def statistics_of_each(self) -> list[Statistics]:
        return [
            own for copy in self._copies if copy.statistics for own in statistics.read(copy.env)
        ]

    def adopt_statistics(self, given: Statistics) -> None:
        self.release()
        for env in self.envs:
            earlier = statistics.write(env, given, frozen=self._is_scoring)
            if self._is_scoring:
                self._frozen_statistics.callback(statistics.put_back, env, earlier)

    def remember(self) -> None:
        if self._is_running and self._marker is None:
            self._marker = [copy.change_marker() for copy in self._copies]

    def were_used(self) -> bool:
        if self._marker is None or self._last_snapshots:
            return False
        return self._marker != [copy.change_marker() for copy in self._copies]

    def release(self) -> None:
        """Gives wrappers that had statistics frozen their own again."""
        self._frozen_statistics.close()

    def close(self) -> None:
        if self._is_running and not self._is_scoring:
            self._last_snapshots = [b""] * len(self.envs) if self.were_used() else self.save()
        for env in self.envs:
            env.close()


def _stepper(buffers: Buffers, copies: slice) -> _core.Stepper:
    arrays = buffers.actions, buffers.rewards, buffers.outcomes, buffers.observations[0]
    actions, rewards, outcomes, observations = (buffers.rows(own, copies) for own in arrays)
    shape, choices = buffers.observation_layout.leaves[0].shape, buffers.action_layout.choices()
    return _core.Stepper(actions, rewards, outcomes, observations, shape, choices)
