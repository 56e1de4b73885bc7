"""The native environments for Gymnasium, as `rollick/<id>`."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np

from rollick import _core, _spaces
from rollick._layout import Layout
from rollick.errors import ConfigError


class NativeEnv(gymnasium.Env[Any, Any]):
    """One copy of a native environment."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, native_id: str, render_mode: str | None = None, **kwargs: Any) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ConfigError(f"rollick/{native_id} renders as 'rgb_array', not {render_mode!r}")
        self.render_mode = render_mode

        self._env = _core.NativeEnv(
            native_id, {key: np.asarray(value).tolist() for key, value in kwargs.items()}
        )
        spaces = self._env.spaces
        self.observation_space = _spaces.build(spaces["observation"])
        self.action_space = _spaces.build(spaces["action"])
        self._observations = Layout("obs", spaces["observation"])
        self._actions = Layout("action", spaces["action"])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            raise ConfigError(f"native environments take no reset options, but got {options}")
        super().reset(seed=seed)
        return self._observations.assemble(self._env.reset(int(self.np_random.integers(2**63)))), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        numbers = self._actions.join(action, ()).tolist()
        leaves, reward, terminated = self._env.step(numbers)
        return self._observations.assemble(leaves), reward, terminated, False, {}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        width, pixels = self._env.render()
        return pixels.reshape(-1, width, 3)


def register_native_envs() -> None:
    for native_id, time_limit in _core.native_envs():
        gymnasium.register(
            f"rollick/{native_id}",
            f"{__name__}:NativeEnv",
            max_episode_steps=time_limit,
            kwargs={"native_id": native_id},
        )
