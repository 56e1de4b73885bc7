"""What a callback finds in `locals`. What needs PyTorch is computed only if it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Dict, Discrete

from rollick._layout import Array
from rollick.sb3 import _library
from rollick.sb3._copies import Transition


class Locals(dict[str, Any]):
    def __init__(self, given: dict[str, Any], lazy: dict[str, Callable[[], Any]]) -> None:
        super().__init__(given)
        self._lazy = lazy

    def __missing__(self, key: str) -> Any:
        return self._lazy[key]()

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self._lazy

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class RolloutStep(NamedTuple):
    observations: Any
    actions: Array
    """Before any clipping."""
    episode_starts: Array
    transition: Transition


def evaluate(policy: Any, step: RolloutStep) -> tuple[Any, Any]:
    """The values of a step's observations, and the log-probabilities of its actions."""
    import torch

    actions = torch.as_tensor(step.actions)
    if not isinstance(policy.action_space, Discrete):
        actions = actions.reshape(len(actions), -1).float()
    with torch.no_grad():
        observations, _ = policy.obs_to_tensor(step.observations)
        values, log_probs, _ = policy.evaluate_actions(observations, actions)
    return values, log_probs


def rollout_buffer(model: Any, steps: Sequence[RolloutStep]) -> Any:
    """A copy of the rollout so far. It is read-only, since training would not see a change."""
    buffers, policy = _library.module("common.buffers"), model.policy
    is_dict = isinstance(policy.observation_space, Dict)
    buffer = (buffers.DictRolloutBuffer if is_dict else buffers.RolloutBuffer)(
        model.n_steps,
        policy.observation_space,
        policy.action_space,
        "cpu",
        model.gae_lambda,
        model.gamma,
        model.n_envs,
    )

    def value(observations: Any) -> Any:
        return policy.predict_values(policy.obs_to_tensor(observations)[0]).detach()

    for step in steps:
        _, rewards, dones, infos = step.transition
        rewards = rewards.copy()
        for copy in np.flatnonzero(dones).tolist():
            if infos[copy].get("TimeLimit.truncated") and "terminal_observation" in infos[copy]:
                rewards[copy] += model.gamma * value(infos[copy]["terminal_observation"]).item()
        buffer.add(*step[:2], rewards, step.episode_starts, *evaluate(policy, step))
    if buffer.full:
        last = steps[-1].transition
        buffer.compute_returns_and_advantage(value(last.new_obs), last.dones)

    for held in vars(buffer).values():
        for array in held.values() if isinstance(held, dict) else [held]:
            if isinstance(array, np.ndarray):
                array.flags.writeable = False
    return buffer
