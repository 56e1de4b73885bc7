"""Twin delayed DDPG (Fujimoto et al. 2018, algorithm 1)."""

from __future__ import annotations

from typing import Any

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.nn import functional as F

import rollick
from rollick.torch import Algorithm, Target, Update


def mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    hidden = [nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class Critics(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first, self.second = mlp(inputs, width, 1), mlp(inputs, width, 1)

    def forward(self, obs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        both = torch.cat([obs, action], 1)
        return self.first(both).squeeze(1), self.second(both).squeeze(1)


class TD3(Algorithm):
    def __init__(self, observation_space: Box, action_space: Box, width: int = 64) -> None:
        super().__init__()
        (observed,), (actions,) = observation_space.shape, action_space.shape
        self.actor = mlp(observed, width, actions).append(nn.Tanh())
        self.critics = Critics(observed + actions, width)
        self.target_actor = Target(self.actor, tau=0.005, every=2)
        self.target_critics = Target(self.critics, tau=0.005, every=2)

    def act(self, obs: Tensor, deterministic: bool) -> Tensor:
        action = self.actor(obs)
        return action if deterministic else action + 0.1 * torch.randn_like(action)

    def critic_loss(self, batch: Any) -> Tensor:
        with torch.no_grad():
            noise = (0.2 * torch.randn_like(batch.action)).clamp(-0.5, 0.5)
            action = (self.target_actor(batch.next_obs) + noise).clamp(-1, 1)
            next_value = torch.min(*self.target_critics(batch.next_obs, action))
            target = batch.reward + batch.discount * next_value
        first, second = self.critics(batch.obs, batch.action)
        return F.mse_loss(first, target) + F.mse_loss(second, target)

    def actor_loss(self, batch: Any) -> Tensor:
        both = torch.cat([batch.obs, self.actor(batch.obs)], 1)
        return -self.critics.first(both).mean()

    def updates(self) -> list[Update]:
        return [
            Update(self.critic_loss, self.critics, lr=1e-3),
            Update(self.actor_loss, self.actor, lr=1e-3, every=2),
        ]


if __name__ == "__main__":
    agent = rollick.OffPolicy(TD3, "Pendulum-v1", learning_starts=1_000).learn(30_000)
    print(agent.evaluate().mean_return)
