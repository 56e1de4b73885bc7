"""The on-policy classes of Stable-Baselines3 and sb3-contrib."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from numbers import Real
from types import MappingProxyType
from typing import Any

from gymnasium.spaces import Box, MultiBinary, Space, flatdim

import rollick
from rollick.sb3 import _library, _locals
from rollick.sb3._policies import Policy
from rollick.sb3._saving import SavedModel


class _OnPolicy(SavedModel):
    _policies = "ppo.policies"
    _normalizes_advantage = True

    @property
    def rollout_buffer(self) -> Any:
        """A read-only copy of the latest rollout that a callback has seen."""
        return _locals.rollout_buffer(self, self._learning.rollout if self._learning else [])

    @classmethod
    def _design(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        normalizes = settings.get("normalize_advantage", cls._normalizes_advantage)
        return policy.actor_critic(is_recurrent=False) | {"normalize_advantage": normalizes}

    @classmethod
    def _translated(
        cls, settings: Mapping[str, Any], actions: Callable[[], Space[Any]]
    ) -> dict[str, Any]:
        keywords = super()._translated(settings, actions)
        if "normalize_advantage" in keywords:
            keywords.setdefault("bessel_correction", keywords["normalize_advantage"])
        return keywords


class PPO(_OnPolicy):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.PPO`."""

    _agent_class = rollick.PPO
    _unset = ("target_kl", "clip_range_vf")


class A2C(_OnPolicy):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.A2C`."""

    _agent_class = rollick.A2C
    _log_interval = 100
    _normalizes_advantage = False

    def _mirror_kwargs(self) -> dict[str, Any]:
        rule = {"optimizer_class": _library.Named("torch.optim", "RMSprop")}
        return (rule if self.use_rms_prop else {}) | super()._mirror_kwargs()


class TRPO(_OnPolicy):
    """Takes sb3-contrib's arguments, and any further keyword of `rollick.TRPO`."""

    _agent_class = rollick.TRPO
    _defaults = MappingProxyType({"target_kl": 0.01, "cg_damping": 0.1})

    @classmethod
    def _translated(
        cls, settings: Mapping[str, Any], actions: Callable[[], Space[Any]]
    ) -> dict[str, Any]:
        """sb3-contrib averages the KL over an action's numbers or bits, where Rollick sums it."""
        keywords = super()._translated(settings, actions)
        in_units_of_kl = [key for key in cls._defaults if isinstance(keywords.get(key), Real)]
        if not in_units_of_kl or not isinstance(space := actions(), Box | MultiBinary):
            return keywords
        return keywords | {key: keywords[key] * flatdim(space) for key in in_units_of_kl}


class MaskablePPO(PPO):
    """`PPO` that takes only legal actions, and refuses an environment without masks."""

    _uses_masks = True

    def _prepare_to_learn(self) -> None:
        super()._prepare_to_learn()
        if self.agent.config["env"]["action_masks"]:
            self.agent._trainer().require_masks()

    @classmethod
    def _policy_module(cls) -> Any:
        if _library.is_installed("sb3_contrib"):
            return importlib.import_module("sb3_contrib.ppo_mask.policies")
        return super()._policy_module()


class RecurrentPPO(PPO):
    """`PPO` with sb3-contrib's defaults and its LSTM policies, such as `"MlpLstmPolicy"`."""

    _defaults = MappingProxyType({"n_steps": 128, "batch_size": 128})
    _policy_suffix = "LstmPolicy"

    @classmethod
    def _design(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        keywords = policy.actor_critic(is_recurrent=True)
        # As in sb3-contrib, a gradient reaches back to the start of the minibatch or the rollout.
        spans = [settings[key] for key in cls._defaults if isinstance(settings[key], Real)]
        keywords["network"]["memory"]["sequence_length"] = min(spans, default=128)
        return keywords | {"normalize_advantage": True}
