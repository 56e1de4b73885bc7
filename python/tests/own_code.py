"""Code as users write it, for the draws: PyTorch that takes any spaces, and a compiled task."""

from functools import cache

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, flatdim
from torch import nn

import rollick

WALK_OBSERVATIONS = Box(-2, 2, (3,))


def flat(value):
    """A batch of nested observations, as `[batch, n]`."""
    if isinstance(value, dict | tuple | list):
        parts = value.values() if isinstance(value, dict) else value
        return torch.cat([flat(part) for part in parts], 1)
    return value.unsqueeze(-1).flatten(1)


class Gated(nn.Module):
    """An encoder."""

    def __init__(self, space):
        super().__init__()
        self.layer, self.norm = nn.Linear(flatdim(space), 12), nn.LayerNorm(6)

    def forward(self, observation):
        return self.norm(nn.functional.glu(self.layer(flat(observation))))


def small_features(batch, policy):
    return 0.1 * batch.features.square().mean(1)


def steady_features(batch, policy):
    return batch.progress * (policy(batch.next_obs).features - batch.features).abs().mean(1)


class Surprise(nn.Module):
    """A bonus."""

    def __init__(self, observation_space, action_space):
        super().__init__()
        self.model = nn.Linear(flatdim(observation_space), 1)

    def reward(self, batch):
        return (self.model(flat(batch.obs))[:, 0] - flat(batch.next_obs).mean(1)).square()

    def loss(self, batch):
        return self.reward(batch).mean()


def reset(state, rng, obs):
    for index in range(3):
        obs[index] = rng.uniform(-1, 1)


def step(state, action, rng, obs):
    state[0] += np.asarray(action).sum()
    obs[rng.integers(3)] = np.sin(state[0]) + rng.uniform(-1, 1)
    return np.cos(state[0]), rng.random() < 0.07


def forbid_one(state, mask):
    mask[int(abs(state[0])) % len(mask)] = 0


@cache
def walk(is_discrete):
    """Compiling takes seconds, so there are only these two."""
    return rollick.CompiledEnv(
        reset,
        step,
        state=1,
        observation_space=WALK_OBSERVATIONS,
        action_space=Discrete(5) if is_discrete else Box(-2, 3, (3,)),
        max_episode_steps=19,
        action_masks=forbid_one if is_discrete else None,
    )
