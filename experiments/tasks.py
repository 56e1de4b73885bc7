"""Environments that only the experiments use. Configs name them as `tasks:<id>`."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import TransformObservation

import rollick


class Fork(gymnasium.Env[int, int]):
    """One choice between two ways that both pay 1 at their end.

    Left (0) has five more steps, each with four equivalent actions. Right (1) ends at once.
    """

    def __init__(self) -> None:
        self.observation_space, self.action_space, self.depth = Discrete(7), Discrete(4), 0

    def action_masks(self) -> list[bool]:
        return [True, True, self.depth > 0, self.depth > 0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.depth = 0
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        has_ended = self.depth == 5 or (self.depth == 0 and action == 1)
        self.depth += 1
        return self.depth, float(has_ended), has_ended, False, {}


def cart_pole(
    as_dict: bool = False, scales: tuple[float, float] = (1, 1)
) -> gymnasium.Env[Any, Any]:
    """CartPole's two positions and then its two velocities, each pair with its own scale."""

    def regroup(observation: Any) -> Any:
        positions, velocities = observation.reshape(2, 2).T * np.float32(scales)[:, None]
        parts = {"velocities": velocities, "positions": positions}
        return parts if as_dict else np.concatenate([positions, velocities])

    pair = Box(-np.inf, np.inf, (2,))
    space = Dict(velocities=pair, positions=pair) if as_dict else Box(-np.inf, np.inf, (4,))
    return TransformObservation(rollick.make_env("CartPole-v1"), regroup, space)


gymnasium.register("Fork-v0", Fork)
gymnasium.register("RegroupedCartPole-v0", cart_pole)
