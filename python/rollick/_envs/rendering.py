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
from rollick._pictures import MODE, Picture, to_picture
from rollick.errors import ConfigError

USUAL_FRAME_RATE = 30


class RenderedCopy(LocalCopies):
    def __init__(self, env: Env, buffers: Buffers, options: Options) -> None:
        self._recorder = _FrameRecorder(env)
        super().__init__([self._recorder], buffers, options)

    def render(self) -> Picture:
        picture = self._recorder.pictures.popleft()
        if isinstance(picture, Exception):
            raise ConfigError(f"the environment cannot render: {picture!r}") from picture
        return to_picture(picture, self._recorder.metadata.get("render_fps") or USUAL_FRAME_RATE)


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
