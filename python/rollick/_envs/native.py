"""The native environments for Gymnasium, as `rollick/<id>`."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np

from rollick import _core
from rollick._core_env import CoreEnv
from rollick._layout import Array


class NativeEnv(CoreEnv):
    """One copy of a native environment."""

    _kind = "native"

    def __init__(self, native_id: str, render_mode: str | None = None, **kwargs: Any) -> None:
        self._env = _core.NativeEnv(
            native_id, {key: np.asarray(value).tolist() for key, value in kwargs.items()}
        )
        super().__init__(f"rollick/{native_id}", self._env.spaces, render_mode)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return self._observations.assemble(self._env.reset(self._episode_seed(seed, options))), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        numbers = self._actions.join(action, ()).tolist()
        leaves, reward, terminated = self._env.step(numbers)
        return self._observations.assemble(leaves), reward, terminated, False, {}

    def _draw(self) -> tuple[int, Array]:
        return self._env.render()


def register_native_envs() -> None:
    for native_id, time_limit in _core.native_envs():
        gymnasium.register(
            f"rollick/{native_id}",
            f"{__name__}:NativeEnv",
            max_episode_steps=time_limit,
            kwargs={"native_id": native_id},
        )
