"""Quantile regression DQN (Dabney et al. 2018, algorithm 1)."""

from __future__ import annotations

from typing import Any

import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor, nn
from torch.nn import functional as F

import rollick
from rollick.torch import Algorithm, Target, Update

QUANTILES = 16


class QuantileDQN(Algorithm):
    def __init__(self, observation_space: Box, action_space: Discrete, width: int = 64) -> None:
        super().__init__()
        self.actions = int(action_space.n)
        self.quantiles = nn.Sequential(
            nn.Flatten(),
            nn.Linear(observation_space.low.size, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, self.actions * QUANTILES),
            nn.Unflatten(1, (self.actions, QUANTILES)),
        )
        self.target = Target(self.quantiles, tau=0.01)
        self.register_buffer("levels", (torch.arange(QUANTILES) + 0.5) / QUANTILES)

    def act(self, obs: Tensor, deterministic: bool, progress: Tensor) -> Tensor:
        best = self.quantiles(obs).mean(2).argmax(1)
        if deterministic:
            return best
        epsilon = (1 - 5 * progress).clamp(min=0.05)
        explores = torch.rand(len(obs)) < epsilon
        return torch.where(explores, torch.randint_like(best, self.actions), best)

    def quantile_loss(self, batch: Any) -> Tensor:
        rows = torch.arange(len(batch.action))
        with torch.no_grad():
            following = self.target(batch.next_obs)
            following = following[rows, following.mean(2).argmax(1)]
            targets = batch.reward[:, None] + batch.discount[:, None] * following

        # Each estimate, along the middle axis, meets each target along the last.
        estimates = self.quantiles(batch.obs)[rows, batch.action]
        estimates, targets = torch.broadcast_tensors(estimates[:, :, None], targets[:, None, :])
        weights = (self.levels[:, None] - (targets < estimates).float()).abs()
        return (weights * F.huber_loss(estimates, targets, reduction="none")).mean(2).sum(1).mean()

    def updates(self) -> list[Update]:
        return [Update(self.quantile_loss, self.quantiles, lr=1e-3)]


if __name__ == "__main__":
    agent = rollick.OffPolicy(QuantileDQN, "CartPole-v1", batch_size=64, n_steps=3).learn(50_000)
    print(agent.evaluate().mean_return)
