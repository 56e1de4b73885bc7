"""What native and compiled environments share as Gymnasium's."""

from __future__ import annotations

from typing import Any, ClassVar

import gymnasium

from rollick import _spaces
from rollick._layout import Array, Layout
from rollick._pictures import MODE
from rollick.errors import ConfigError


class CoreEnv(gymnasium.Env[Any, Any]):
    """One copy that the core steps. `name` and `_kind` are what messages call it."""

    metadata = {"render_modes": [MODE], "render_fps": 30}  # noqa: RUF012
    _kind: ClassVar[str]

    def __init__(self, name: str, spaces: _spaces.Description, render_mode: str | None) -> None:
        if render_mode not in (None, MODE):
            raise ConfigError(f"{name} renders as {MODE!r}, not {render_mode!r}")
        self.render_mode = render_mode

        self.observation_space = _spaces.build(spaces["observation"])
        self.action_space = _spaces.build(spaces["action"])
        self._observations = Layout("obs", spaces["observation"])
        self._actions = Layout("action", spaces["action"])

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        width, pixels = self._draw()
        return pixels.reshape(-1, width, 3)

    def _draw(self) -> tuple[int, Array]:
        """The width and the flat pixels."""
        raise NotImplementedError

    def _episode_seed(self, seed: int | None, options: dict[str, Any] | None) -> int:
        """From the arguments of `reset` to the seed of the core's episode."""
        if options:
            raise ConfigError(f"{self._kind} environments take no reset options, but got {options}")
        super().reset(seed=seed)
        return int(self.np_random.integers(2**63))
