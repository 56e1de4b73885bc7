"""A ready `VectorEnv`, in any autoreset mode, as copies that restart in the step that ends them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from rollick._envs import sharing, statistics
from rollick._envs.buffers import (
    CONTINUED,
    IDLE,
    TERMINATED,
    TRUNCATED,
    Buffers,
    InexactResume,
    Report,
)
from rollick._envs.calls import Call
from rollick._envs.copy import OLD_API, Options
from rollick._envs.goals import Method
from rollick._envs.layers import Vector, attributes
from rollick._envs.masks import MaskSlot, VectorMasks
from rollick._envs.reports import Reporter
from rollick._envs.statistics import Statistics
from rollick._layout import Array, MismatchError
from rollick.errors import ConfigError, TrainingError

_pending_restarts: WeakKeyDictionary[Vector, Array] = WeakKeyDictionary()
"""Without shared memory, an `AsyncVectorEnv` still restarts an ended copy after a reset."""


class VectorCopies:
    def __init__(self, env: Vector, buffers: Buffers, options: Options) -> None:
        self.buffers = buffers
        self._env = env
        self._observations = buffers.shaped(buffers.observations)
        self._finals = buffers.shaped(buffers.final_observations)
        self._is_scoring, self._is_running = options.is_scoring, False
        self._marker: object = None
        self._own_statistics: statistics.Running = {}
        self._has_statistics = bool(statistics.read(env))

        inner: Any = env.unwrapped
        self._keeps_restarts = isinstance(inner, AsyncVectorEnv) and not inner.shared_memory
        self._restarting = np.zeros(buffers.count, bool)
        if self._keeps_restarts:
            self._restarting = _pending_restarts.setdefault(inner, self._restarting)

        self._masks = VectorMasks(env) if options.takes_masks(buffers) else None
        copies = range(buffers.count)
        self._reporters = [Reporter(copy, options.info_keys) for copy in copies]
        self._slots = [MaskSlot(buffers, buffers.masks, copy) for copy in copies]
        self._final_slots = [MaskSlot(buffers, buffers.final_masks, copy) for copy in copies]

        # Vector environments can share one metadata dict, so their own attribute comes first.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode) if mode else None
        # Where single copies can be reset, no step need be wasted on it.
        self._resets_copies = self._mode == AutoresetMode.DISABLED or (
            type(env) is AsyncVectorEnv and not self._keeps_restarts
        )

    def reset(self, seeds: Sequence[int]) -> None:
        takes_list = isinstance(self._env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        seed: Any = list(seeds) if takes_list else seeds[0]
        result = self._env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TrainingError(f"the vector environment returned no info from reset, {OLD_API}")

        self._write(result[0], self._observations)
        self._write_masks(result[1])
        self._restarting &= self._keeps_restarts
        for reporter in self._reporters:
            reporter.totals = {}
        self._is_running, self._marker = True, None
        sharing.take(self._env, self)

    def step(self) -> list[Report]:
        buffers, self._marker = self.buffers, None
        result = self._env.step(
            buffers.action_layout.split(buffers.actions.reshape(buffers.count, -1))
        )
        if len(result) != 5:
            raise TrainingError(
                f"the vector environment returned {len(result)} values from step, {OLD_API}"
            )
        observations, rewards, terminated, truncated, info = result
        if any(np.shape(array) != (buffers.count,) for array in (rewards, terminated, truncated)):
            raise TrainingError(
                "the vector environment must give rewards and flags of the shape "
                f"({buffers.count},)"
            )

        self._write(observations, self._observations)
        self._write_masks(info)
        buffers.rewards[:] = rewards
        buffers.outcomes[:] = np.where(
            terminated, TERMINATED, np.where(truncated, TRUNCATED, CONTINUED)
        )
        buffers.outcomes[self._restarting] = IDLE
        self._restarting[:] = False
        for copy in np.flatnonzero(buffers.outcomes != IDLE) if self._reporters[0].summed else ():
            own = _info_of(info, copy)
            self._reporters[copy].add(own.get("final_info", own))

        ended = (buffers.outcomes == TERMINATED) | (buffers.outcomes == TRUNCATED)
        return self._end_episodes(ended, info) if ended.any() else []

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        raise ConfigError(
            "the copies of a ready VectorEnv are its own; use its methods, such as call and "
            "set_attr, or pass a function that makes one copy"
        )

    def method_of_first(self, name: str) -> Method | None:
        own: Any = self._env.unwrapped
        if not isinstance(own, SyncVectorEnv | AsyncVectorEnv):
            return getattr(own, name, None)
        has_it = own.call("has_wrapper_attr", name)[0]
        return (lambda *arguments: own.call(name, *arguments)[0]) if has_it else None

    def save(self) -> list[bytes]:
        return [b""] * self.buffers.count

    def restore(self, snapshots: Sequence[bytes]) -> InexactResume:
        reason = (
            "the copies inside a ready VectorEnv cannot be replayed; pass a function that makes "
            "one copy instead"
        )
        return InexactResume(True, reason)

    def statistics(self) -> Statistics:
        is_there = self._has_statistics and not self._env.unwrapped.closed
        return statistics.pooled(statistics.read(self._env)) if is_there else {}

    def adopt_statistics(self, given: Statistics) -> None:
        self.release()
        earlier = statistics.write(self._env, given, frozen=self._is_scoring)
        self._own_statistics = earlier if self._is_scoring else {}

    def remember(self) -> None:
        if self._is_running and self._marker is None:
            self._marker = self._change_marker()

    def were_used(self) -> bool:
        return self._marker is not None and self._marker != self._change_marker()

    def release(self) -> None:
        """Gives wrappers that had statistics frozen their own again."""
        statistics.put_back(self._env, self._own_statistics)
        self._own_statistics = {}

    def close(self) -> None:
        self._env.close()

    def _change_marker(self) -> object:
        return sharing.is_taken_by(self._env, self), attributes(self._env.unwrapped)

    def _end_episodes(self, ended: Array, info: Any) -> list[Report]:
        infos = {int(copy): _info_of(info, copy) for copy in np.flatnonzero(ended)}
        has_finals = all("final_obs" in own for own in infos.values())
        if self._mode == AutoresetMode.SAME_STEP and not has_finals:
            raise TrainingError(
                "the vector environment resets in the same step, but gave no info['final_obs']"
            )

        if has_finals and self._mode in (AutoresetMode.SAME_STEP, None):
            for copy, own in infos.items():
                self._write(own["final_obs"], [view[copy, ...] for view in self._finals], batch=())
            infos = {copy: own.get("final_info", own) for copy, own in infos.items()}
            for copy, own in infos.items():
                self._final_slots[copy].write(self._masks.final(own) if self._masks else None)
        else:
            for final, observation in zip(self._finals, self._observations, strict=True):
                final[ended] = observation[ended]
            for copy in infos:
                self._final_slots[copy].copy_from(self._slots[copy])
                self._slots[copy].write(None)

            if self._resets_copies:
                fresh, fresh_info = self._env.reset(options={"reset_mask": ended.copy()})
                self._write(fresh, self._observations, only=ended)
                self._write_masks(fresh_info, only=infos)
            else:
                self._restarting[:] = ended
                self._make_readable(self.buffers.outcomes == TERMINATED)

        return [
            report for copy, own in infos.items() for report in self._reporters[copy].finish(own)
        ]

    def _make_readable(self, copies: Array) -> None:
        """These copies show their last observation until they restart, and that may be anything."""
        leaves = self.buffers.observation_layout.leaves
        for leaf, view in zip(leaves, self._observations, strict=True):
            view[copies] = leaf.nearest_readable(view[copies])

    def _write_masks(self, info: Any, only: Iterable[int] | None = None) -> None:
        masks = self._masks.offered(info) if self._masks else None
        if masks or self.buffers.has_masks[0]:
            for copy in range(self.buffers.count) if only is None else only:
                self._slots[copy].write(masks[copy] if masks else None)

    def _write(
        self,
        value: Any,
        targets: list[Array],
        batch: tuple[int, ...] | None = None,
        only: Any = ...,
    ) -> None:
        batch = (self.buffers.count,) if batch is None else batch
        try:
            for leaf, target in zip(self.buffers.observation_layout.leaves, targets, strict=True):
                target[only] = leaf.take(value, batch)[only]
        except MismatchError as mismatch:
            raise TrainingError(
                f"the vector environment gave {mismatch}; see its single_observation_space"
            ) from None


def _info_of(info: Any, copy: Any) -> Any:
    """One copy's info, from a dict of arrays in which `_key` marks where `key` is present."""
    if isinstance(info, list | tuple):
        return info[copy]
    present = (key for key in info if f"_{key}" not in info or info[f"_{key}"][copy])
    columns = {key: info[key] for key in present if isinstance(info[key], dict | list | np.ndarray)}
    return {
        key: _info_of(column, copy) if isinstance(column, dict) else column[copy]
        for key, column in columns.items()
    }
