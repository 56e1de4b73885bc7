"""A ready `VectorEnv`, in any autoreset mode, as copies that restart in the step that ends them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from rollick._envs.buffers import CONTINUED, IDLE, TERMINATED, TRUNCATED, Buffers, Report
from rollick._envs.copy import LAST_USER, OLD_API, Options
from rollick._envs.masks import MaskSlot, VectorMasks
from rollick._envs.reports import reports_of
from rollick._layout import Array, MisfitError
from rollick.errors import TrainingError

Vector: TypeAlias = VectorEnv[Any, Any, Any]


class VectorCopies:
    def __init__(self, env: Vector, buffers: Buffers, options: Options) -> None:
        self.buffers = buffers
        self._env, self._info_keys = env, options.info_keys
        self._observations = buffers.shaped(buffers.observations)
        self._finals = buffers.shaped(buffers.final_observations)
        self._restarting = np.zeros(buffers.count, bool)
        self._is_running = False

        takes_masks = options.action_masks and buffers.action_layout.mask_width > 0
        self._masks = VectorMasks(env) if takes_masks else None
        copies = range(buffers.count)
        self._slots = [MaskSlot(buffers, buffers.masks, copy) for copy in copies]
        self._final_slots = [MaskSlot(buffers, buffers.final_masks, copy) for copy in copies]

        # Vector environments can share one metadata dict, so their own attribute comes first.
        mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode) if mode else None
        # Where single copies can be reset, no step need be wasted on it.
        self._resets_copies = self._mode == AutoresetMode.DISABLED or type(env) is AsyncVectorEnv

    def reset(self, seeds: Sequence[int]) -> None:
        takes_list = isinstance(self._env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        seed: Any = list(seeds) if takes_list else seeds[0]
        result = self._env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2):
            raise TrainingError(f"the vector environment returned no info from reset, {OLD_API}")

        self._write(result[0], self._observations)
        self._write_masks(result[1])
        self._restarting[:] = False
        self._is_running = True
        vars(self._env.unwrapped)[LAST_USER] = id(self)

    def step(self) -> list[Report]:
        buffers = self.buffers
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

        ended = (buffers.outcomes == TERMINATED) | (buffers.outcomes == TRUNCATED)
        return self._end_episodes(ended, info) if ended.any() else []

    def save(self) -> list[bytes]:
        return [b""] * self.buffers.count

    def restore(self, snapshots: Sequence[bytes]) -> str:
        return (
            "the copies inside a ready VectorEnv cannot be replayed; pass a function that makes "
            "one copy instead"
        )

    def close(self) -> None:
        self._env.close()

    def park(self) -> None:
        """There is no state to remember."""

    def unpark(self) -> str | None:
        was_used = self._is_running and vars(self._env.unwrapped)[LAST_USER] != id(self)
        return self.restore([]) if was_used else None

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
                slot = self._slots[copy]
                self._final_slots[copy].write(slot.flags if slot.is_set else None)
                slot.write(None)

            if self._resets_copies:
                fresh, fresh_info = self._env.reset(options={"reset_mask": ended.copy()})
                self._write(fresh, self._observations, only=ended)
                self._write_masks(fresh_info, only=infos)
            else:
                self._restarting = ended

        return [
            report
            for copy, own in infos.items()
            for report in reports_of(copy, own, self._info_keys)
        ]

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
        except MisfitError as misfit:
            raise TrainingError(
                f"the vector environment gave {misfit}; see its single_observation_space"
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
