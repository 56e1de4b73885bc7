"""Random network distillation (Burda et al. 2019): the error in imitating a random network."""

from __future__ import annotations

from typing import Any

from gymnasium import Space
from gymnasium.spaces import flatdim
from torch import Tensor, nn

import rollick


class RND(nn.Module):
    def __init__(self, observation_space: Space, action_space: Space) -> None:
        super().__init__()
        self.predictor, self.target = (
            nn.Sequential(
                nn.Flatten(),
                nn.Linear(flatdim(observation_space), 128),
                nn.ReLU(),
                nn.Linear(128, 32),
            )
            for _ in range(2)
        )
        self.target.requires_grad_(False)

    def reward(self, batch: Any) -> Tensor:
        return (self.predictor(batch.next_obs) - self.target(batch.next_obs)).square().mean(1)

    def loss(self, batch: Any) -> Tensor:
        return self.reward(batch).mean()


# The paper standardises observations, scales rewards by their return, and gives them a critic.
AS_IN_THE_PAPER = {"normalize_obs": True, "normalize": "discounted", "value_head": True}

if __name__ == "__main__":
    settings = {"n_envs": 16, "n_steps": 128, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.01}
    bonus = {"novelty": {"module": RND, **AS_IN_THE_PAPER}}
    print(rollick.PPO("Rooms-v0", bonus=bonus, **settings).learn(400_000).evaluate().mean_return)
