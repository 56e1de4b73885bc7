"""What a `VecNormalize` does, told to an agent, which then takes raw observations."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space

from rollick._core import Trainer
from rollick.errors import ConfigError
from rollick.sb3._images import parts

UNNORMALIZED: dict[str, Any] = {"normalize_leaves": [], "clip_obs": 10.0}
"""The settings of an agent whose observations no `VecNormalize` changes."""


def layers(env: Any) -> Iterator[Any]:
    """A `VecEnv`'s wrappers from the outside in, and then what holds its copies."""
    yield env
    if "venv" in getattr(env, "__dict__", ()):
        yield from layers(env.venv)


def find(env: Any) -> Any:
    """The outermost `VecNormalize`, or None."""
    return next(
        (layer for layer in layers(env) if "ret_rms" in getattr(layer, "__dict__", ())), None
    )


class Normalization:
    """Reads the wrapper, or anything with its attributes, for a model that sees `space`."""

    def __init__(self, wrapper: Any, space: Space[Any]) -> None:
        self.wrapper = wrapper
        self._shapes = {key: part.shape or () for key, part in parts(space).items()}
        self.keys = sorted(self._statistics()) if wrapper.norm_obs else []
        if unknown := [key for key in self.keys if key not in self._shapes]:
            raise ConfigError(
                f"the VecNormalize has statistics of {unknown[0]}, which {space} lacks"
            )

    def settings(self) -> dict[str, Any]:
        leaves = ["obs" if key is None else f"obs.{key}" for key in self.keys]
        own = {"normalize_leaves": leaves, "clip_obs": self.wrapper.clip_obs}
        return own if leaves else UNNORMALIZED

    def supply(self, trainer: Trainer, scales_rewards: bool) -> None:
        wrapper = self.wrapper
        if self.keys:
            each = [(self._statistics()[key], self._shapes[key]) for key in self.keys]
            means = np.concatenate([_tiled(own.mean, shape) for own, shape in each])
            variances = np.concatenate([_tiled(own.var, shape) for own, shape in each])
            deviations = np.sqrt(variances + wrapper.epsilon)
            if not wrapper.norm_obs:
                means, deviations = 0 * means, 1 + 0 * deviations
            count = int(each[0][0].count)
            trainer.supply_statistics(
                means.astype(np.float32), deviations.astype(np.float32), count
            )

        if scales_rewards:
            returns, scale = wrapper.ret_rms, (1.0, math.inf)
            if wrapper.norm_reward:
                scale = math.sqrt(returns.var + wrapper.epsilon), wrapper.clip_reward
            trainer.supply_reward_scale(*scale, int(returns.count))

    def _statistics(self) -> dict[Any, Any]:
        statistics = self.wrapper.obs_rms
        return statistics if isinstance(statistics, dict) else {None: statistics}


def _tiled(values: Any, shape: tuple[int, ...]) -> Any:
    """Frames that are stacked after normalising each have the same statistics."""
    if values.shape == shape:
        return values.ravel()
    if values.ndim != len(shape) or any(np.mod(shape, values.shape)):
        raise ConfigError(
            f"the VecNormalize has statistics of the shape {values.shape}, but the model sees "
            f"{shape}; put it outside the wrappers that change the shape"
        )
    return np.tile(values, np.floor_divide(shape, values.shape)).ravel()
