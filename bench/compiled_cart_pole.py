"""CartPole as a compiled environment, with the rules of the native one."""

from __future__ import annotations

import math
from typing import Any

import gymnasium

import rollick

MAX_ANGLE = math.radians(12)


def reset(state: Any, rng: Any, obs: Any) -> None:
    for index in range(4):
        obs[index] = state[index] = rng.uniform(-0.05, 0.05)


def step(state: Any, action: int, rng: Any, obs: Any) -> tuple[float, bool]:
    velocity, spin = state[1], state[3]
    sin, cos = math.sin(state[2]), math.cos(state[2])
    push = ((10.0 if action else -10.0) + 0.05 * spin * spin * sin) / 1.1
    spin_rate = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos * cos / 1.1))
    acceleration = push - 0.05 * spin_rate * cos / 1.1

    for index, rate in enumerate((velocity, acceleration, spin, spin_rate)):
        obs[index] = state[index] = state[index] + 0.02 * rate
    return 1.0, abs(state[0]) > 2.4 or abs(state[2]) > MAX_ANGLE


original = gymnasium.make("CartPole-v1")
env = rollick.CompiledEnv(
    reset,
    step,
    state=4,
    observation_space=original.observation_space,
    action_space=original.action_space,
    max_episode_steps=500,
)
