"""Stable-Baselines3's action noise, as descriptions of a `[noise]` table."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rollick.errors import ConfigError

INSTEAD = (
    "Rollick's noise is centred on 0 and has one deviation for all actions, whose range counts "
    "as −1 to 1, as in rollick.TD3(noise={'kind': 'gaussian', 'sigma': 0.1})"
)


@dataclass
class NormalActionNoise:
    """Independent Gaussian noise on each action."""

    mean: ArrayLike
    sigma: ArrayLike
    dtype: DTypeLike = np.float32


@dataclass
class OrnsteinUhlenbeckActionNoise:
    """The process `dx = θ (mean − x) dt + σ dW`, which restarts with each episode."""

    mean: ArrayLike
    sigma: ArrayLike
    theta: float = 0.15
    dt: float = 1e-2
    initial_noise: ArrayLike | None = None
    dtype: DTypeLike = np.float32


def noise_table(noise: Any) -> dict[str, Any]:
    if not isinstance(noise, NormalActionNoise | OrnsteinUhlenbeckActionNoise):
        raise ConfigError(
            f"cannot translate action_noise={noise!r}; import NormalActionNoise or "
            f"OrnsteinUhlenbeckActionNoise from rollick.sb3. {INSTEAD}"
        )

    sigmas = np.unique(np.asarray(noise.sigma, float))
    if np.any(noise.mean) or len(sigmas) != 1:
        raise ConfigError(f"cannot translate the mean or the sigma of {noise!r}. {INSTEAD}")
    if isinstance(noise, NormalActionNoise):
        return {"kind": "gaussian", "sigma": sigmas[0]}

    if noise.initial_noise is not None and np.any(noise.initial_noise):
        raise ConfigError("cannot translate initial_noise; Rollick's process starts from 0")
    if not noise.dt > 0:
        raise ConfigError(f"the dt of action_noise must be positive, not {noise.dt!r}")
    # Rollick's process takes one unit of time for a step.
    return {"kind": "ou", "sigma": sigmas[0] * math.sqrt(noise.dt), "theta": noise.theta * noise.dt}
