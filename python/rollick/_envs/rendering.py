"""One copy of an environment, rendered after each reset and step."""

from __future__ import annotations

from collections import deque
from typing import Any

import gymnasium
import numpy as np

from rollick._envs.buffers import Buffers
from rollick._envs.copy import Options
from rollick._envs.layers import Env
from rollick._envs.local import LocalCopies
from rollick.errors import ConfigError

MODE = "rgb_array"
USUAL_FRAME_RATE = 30


class RenderedCopy(LocalCopies):
    def __init__(self, env: Env, buffers: Buffers, options: Options) -> None:
        self._recorder = _FrameRecorder(env)
        super().__init__([self._recorder], buffers, options)

    def render(self) -> tuple[int, bytes, float]:
        """The width, the pixels, and the seconds for which to show them."""
        picture = self._recorder.pictures.popleft()
        if isinstance(picture, Exception):
            raise ConfigError(f"the environment cannot render: {picture!r}") from picture
        if picture.ndim != 3 or picture.shape[2] < 3:
            raise ConfigError(f"the environment's render gives no picture in the mode {MODE!r}")
        if picture.dtype.kind == "f" and picture.max(initial=0) <= 1:
            picture = np.round(picture * 255)

        rate = self._recorder.metadata.get("render_fps") or USUAL_FRAME_RATE
        return picture.shape[1], picture[..., :3].clip(0, 255).astype(np.uint8).tobytes(), 1 / rate


class _FrameRecorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Takes each picture at once, because a reset follows an episode's last step."""

    def __init__(self, env: Env) -> None:
        if MODE not in env.metadata.get("render_modes", ()):
            raise ConfigError(f"the environment cannot render: {MODE!r} is not in its render_modes")
        super().__init__(env)
        self.pictures: deque[Any] = deque()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self.pictures.clear()
        self._take()
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._take()
        return result

    def _take(self) -> None:
        try:
            self.pictures.append(np.array(self.env.render()))
        except (gymnasium.error.Error, ImportError, NotImplementedError) as error:
            # Raised within a step, it would count as the environment's failure.
            self.pictures.append(error)
