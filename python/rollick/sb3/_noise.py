"""Action noise. As in Stable-Baselines3, it is an object that is called at every step."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import ArrayLike, DTypeLike

from rollick._core import Trainer
from rollick._layout import Array
from rollick.errors import ConfigError
from rollick.sb3._library import Named


@dataclass
class NormalActionNoise:
    """Independent Gaussian noise on each action."""

    mean: ArrayLike
    sigma: ArrayLike
    dtype: DTypeLike = np.float32

    def __call__(self) -> Array:
        return np.asarray(
            np.random.normal(np.asarray(self.mean), np.asarray(self.sigma)), self.dtype
        )

    def reset(self) -> None:
        """It has no state."""


@dataclass
class OrnsteinUhlenbeckActionNoise:
    """The process `dx = θ (mean − x) dt + σ dW`, which restarts with each episode."""

    mean: ArrayLike
    sigma: ArrayLike
    theta: float = 0.15
    dt: float = 1e-2
    initial_noise: ArrayLike | None = None
    dtype: DTypeLike = np.float32

    def __post_init__(self) -> None:
        self.reset()

    def __call__(self) -> Array:
        mean = np.asarray(self.mean, float)
        drift = self.theta * (mean - self._x) * self.dt
        shock = np.asarray(self.sigma) * math.sqrt(self.dt) * np.random.normal(size=mean.shape)
        self._x: Array = self._x + drift + shock
        return np.asarray(self._x, self.dtype)

    def reset(self) -> None:
        self._x = np.asarray(0.0 if self.initial_noise is None else self.initial_noise)


KINDS = {kind.__name__: kind for kind in (NormalActionNoise, OrnsteinUhlenbeckActionNoise)}
ATTRIBUTES = {"_mu": "mean", "_sigma": "sigma", "_theta": "theta", "_dt": "dt"}
"""Where Stable-Baselines3's classes keep their arguments."""
ARGUMENTS = (*ATTRIBUTES.values(), "initial_noise")


def describe(kind: Named, attributes: dict[str, Any]) -> dict[str, Any]:
    """Plain data for a file. Of a class other than the two usual ones, it has only the name."""
    if kind.name not in KINDS or not (kind.is_sb3s or kind.module == __name__):
        return {"kind": f"{kind.module}.{kind.name}"}
    named = {ATTRIBUTES.get(key, key): value for key, value in attributes.items()}
    given = {key: np.asarray(named[key]).tolist() for key in ARGUMENTS if key in named}
    return {"kind": kind.name} | given


def from_description(description: dict[str, Any]) -> Any:
    if (kind := KINDS.get(description["kind"])) is None:
        return Missing(description["kind"])
    return kind(**{key: description[key] for key in ARGUMENTS if key in description})


def as_table(noise: Any) -> dict[str, Any]:
    """The `[noise]` table of one of the two usual kinds."""
    sigmas = np.unique(getattr(noise, "sigma", []))
    if len(sigmas) != 1 or np.any(noise.mean) or np.any(getattr(noise, "initial_noise", 0)):
        raise ConfigError(
            f"a config's noise is centred on 0 and has one deviation, unlike {noise!r}; load the "
            "model with rollick.sb3"
        )
    if isinstance(noise, NormalActionNoise):
        return {"kind": "gaussian", "sigma": sigmas[0]}
    # Rollick's process takes one unit of time for a step.
    return {"kind": "ou", "sigma": sigmas[0] * math.sqrt(noise.dt), "theta": noise.theta * noise.dt}


@dataclass
class Missing:
    """Stands for a noise of the user's own, which a file cannot hold."""

    name: str

    def reset(self) -> None:
        raise ConfigError(
            f"action_noise was a {self.name}, and code is never stored; pass it again to load"
        )


class Exploration:
    """Adds a noise to the actions of each copy, between −1 and 1."""

    def __init__(self, noise: Any, copies: int, space: Space[Any]) -> None:
        if not (isinstance(space, Box) and space.is_bounded() and space.dtype.kind == "f"):
            raise ConfigError(
                f"action_noise needs a bounded Box of floats, not {space}; use noise="
            )
        noise.reset()
        self.noise, self._space = noise, space
        many = [copy.deepcopy(noise) for _ in range(copies)] if copies > 1 else [noise]
        self._each = getattr(noise, "noises", many)

    def add(self, trainer: Trainer) -> None:
        low, high = self._space.low, self._space.high
        raw = trainer.raw_actions().reshape(-1, *low.shape)
        for row, noise in zip(raw, self._each, strict=True):
            row += noise()
        raw = np.clip(raw, -1, 1)
        actions = (low + 0.5 * (raw + 1) * (high - low)).clip(low, high)
        trainer.replace_actions(raw.ravel(), actions.astype(np.float32).ravel())

    def restart(self, copies: list[int]) -> None:
        for index in copies:
            self._each[index].reset()
