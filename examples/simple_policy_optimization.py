"""PPO with the surrogate of Simple Policy Optimization (Xie et al. 2025).

A quadratic penalty takes the place of clipping, so a ratio that has gone too far is pulled back.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor

import rollick


def surrogate(batch: Any, policy: Any) -> Tensor:
    ratio = (batch.log_prob - batch.old_log_prob).exp()
    penalty = batch.advantage.abs() / (2 * batch.clip_range) * (ratio - 1).square()
    return (penalty - ratio * batch.advantage).mean()


if __name__ == "__main__":
    agent = rollick.PPO("CartPole-v1", n_envs=8, n_steps=128, losses={"policy": surrogate})
    print(agent.learn(50_000).evaluate().mean_return)
