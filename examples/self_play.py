"""Self-play at Nim: the environment asks the agent itself for the opponent's move.

The players take turns at removing one to three stones, and whoever takes the last one wins.
Perfect play leaves a multiple of four.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium

import rollick

MOST_STONES = 15


class Nim(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(MOST_STONES + 1)
    action_space = gymnasium.spaces.Discrete(3, start=1)

    def __init__(self, opponent: Callable[[int], int]) -> None:
        self.opponent = opponent

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.stones = int(self.np_random.integers(1, MOST_STONES + 1))
        return self.stones, {}

    def step(self, action: int) -> Any:
        self.stones -= action
        if self.stones <= 0:
            return 0, 1.0, True, False, {}
        self.stones -= self.opponent(self.stones)
        if self.stones <= 0:
            return 0, -1.0, True, False, {}
        return self.stones, 0.0, False, False, {}


def train(seed: int = 0, opponent: Callable[[int], int] | None = None) -> rollick.Agent:
    def itself(stones: int) -> int:
        return agent.predict(stones, deterministic=False)[0]

    agent = rollick.PPO(lambda: Nim(opponent or itself), n_envs=4, n_steps=128, seed=seed)
    return agent.learn(20_000)


def perfect_moves(agent: rollick.Agent) -> float:
    """The share of the positions that can be won, in which it makes the winning move."""
    positions = [stones for stones in range(4, MOST_STONES + 1) if stones % 4]
    return sum(agent.predict(stones)[0] == stones % 4 for stones in positions) / len(positions)


if __name__ == "__main__":
    print(perfect_moves(train()))
