"""Bit flipping (Andrychowicz et al. 2017, section 3.1): a goal that chance all but never meets."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary
from numpy.typing import NDArray

import rollick

Bits = NDArray[np.int8]


class BitFlipping(gymnasium.Env):
    """Each step flips one bit and costs 1, until the bits match the goal."""

    def __init__(self, bits: int = 15) -> None:
        self.bits, self.action_space = bits, Discrete(bits)
        self.observation_space = Dict(
            achieved_goal=MultiBinary(bits), desired_goal=MultiBinary(bits)
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.state, self.goal = self.np_random.integers(2, size=(2, self.bits), dtype=np.int8)
        self.steps = 0
        return self.observe(), {}

    def step(self, action: int) -> Any:
        self.state[action] ^= 1
        self.steps += 1
        reward = self.compute_reward(self.state, self.goal, {})
        is_success = self.compute_terminated(self.state, self.goal, {})
        is_late = self.steps == self.bits
        return self.observe(), reward, is_success, is_late, {"is_success": is_success}

    def observe(self) -> dict[str, Bits]:
        return {"achieved_goal": self.state.copy(), "desired_goal": self.goal}

    def compute_terminated(self, achieved_goal: Bits, desired_goal: Bits, info: Any) -> Any:
        return (achieved_goal == desired_goal).all(axis=-1)

    def compute_reward(self, achieved_goal: Bits, desired_goal: Bits, info: Any) -> Any:
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0


if __name__ == "__main__":
    agent = rollick.DQN(
        BitFlipping,
        her={},
        learning_rate=1e-3,
        gamma=0.95,
        batch_size=128,
        target_update_interval=500,
        network={"hidden": [256]},
    )
    print(agent.learn(60_000).evaluate(100).success_rate)
