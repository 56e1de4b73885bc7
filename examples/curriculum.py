"""A curriculum: the goal moves further away each time that the agent has learned to reach it.

A random walk almost never gets 25 steps down the corridor, so the last stage alone pays nothing.
"""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np

import rollick

FARTHEST = 25


class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    distance = FARTHEST

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.position = 0
        return np.zeros(1, np.float32), {}

    def step(self, action: int) -> Any:
        """Action 1 goes on, and action 0 ends the episode."""
        self.position += action
        has_arrived = self.position >= self.distance
        observation = np.float32([self.position / FARTHEST])
        is_over = has_arrived or action == 0
        return observation, float(has_arrived), is_over, False, {"is_success": has_arrived}


def train(seed: int = 0, first_distance: int = 2, workers: int = 0) -> rollick.Agent:
    agent = rollick.PPO(Corridor, n_envs=4, workers=workers, n_steps=128, seed=seed)
    agent.set_attr("distance", first_distance)

    def raise_the_bar(metrics: dict[str, float]) -> None:
        [distance] = agent.get_attr("distance", indices=0)
        agent.record("curriculum/distance", distance)
        if metrics["rollout/success_rate"] > 0.6:
            agent.set_attr("distance", min(distance + 2, FARTHEST))

    return agent.learn(30_000, raise_the_bar)


if __name__ == "__main__":
    with train(workers=2) as trained:
        print(trained.metrics()["curriculum/distance"])
        print(trained.evaluate(deterministic=False).success_rate)
