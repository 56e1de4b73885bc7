"""Stable-Baselines3's off-policy classes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import attrgetter
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import Space

import rollick
from rollick.errors import ConfigError
from rollick.sb3._policies import Policy
from rollick.sb3._replay_model import ReplayModel
from rollick.sb3._translation import without_fixed

EPSILON = "normalizer.epsilon"


class DQN(ReplayModel):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.DQN`."""

    _agent_class = rollick.DQN
    _policies = "dqn.policies"
    _defaults = MappingProxyType({"double": False})

    q_net = property(attrgetter("policy.q_net"))
    q_net_target = property(attrgetter("policy.q_net_target"))

    @property
    def exploration_rate(self) -> float:
        """The chance of a random action. Training sets it at every step."""
        return float(self.agent.parameters()[EPSILON][0])

    @exploration_rate.setter
    def exploration_rate(self, rate: float) -> None:
        self.agent._trainer().set_variables({EPSILON: np.array([rate], np.float32)})

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "exploration_schedule":
            raise AttributeError(
                "assigning exploration_schedule would have no effect; assign exploration_fraction, "
                "exploration_initial_eps or exploration_final_eps"
            )
        super().__setattr__(name, value)

    @classmethod
    def _design(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        return policy.q_network()


class _WithActionNoise(ReplayModel):
    _policies = "td3.policies"
    _defaults = MappingProxyType({"noise": "off"})
    _widths: tuple[int, ...] = (400, 300)
    _critics = 2

    actor = property(attrgetter("policy.actor"))
    actor_target = property(attrgetter("policy.actor_target"))
    critic = property(attrgetter("policy.critic"))
    critic_target = property(attrgetter("policy.critic_target"))

    @classmethod
    def _design(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        return policy.actor_and_critics(list(cls._widths), cls._critics)

    @classmethod
    def _take_noise(cls, settings: dict[str, Any]) -> Any:
        if (noise := settings.pop("action_noise", None)) is None:
            return None
        if not (callable(noise) and hasattr(noise, "reset")) or isinstance(noise, type):
            raise ConfigError(f"action_noise must be such as a NormalActionNoise, not {noise!r}")
        if "noise" in settings:
            raise ConfigError("action_noise and noise say the same thing; pass one of them")
        return noise

    def _mirror_kwargs(self) -> dict[str, Any]:
        return super()._mirror_kwargs() | {"n_critics": self.n_critics}


class TD3(_WithActionNoise):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.TD3`."""

    _agent_class = rollick.TD3
    _is_deterministic = True


class DDPG(_WithActionNoise):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.DDPG`."""

    _agent_class = rollick.DDPG
    _is_deterministic = True
    _critics = 1


class SAC(_WithActionNoise):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.SAC`."""

    _agent_class = rollick.SAC
    _policies = "sac.policies"
    _widths = (256, 256)

    @classmethod
    def _design(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        fixed = {"clip_mean": 2.0, "use_expln": False}
        policy.rest = without_fixed(policy.rest, fixed)
        if (start := policy.rest.pop("log_std_init", None)) is None:
            return super()._design(policy, settings)

        if not settings.get("use_sde"):
            raise ConfigError(
                "Stable-Baselines3's SAC ignores log_std_init without use_sde; remove it, or "
                "give it an effect with network={'log_std_init': ...}"
            )
        keywords = super()._design(policy, settings)
        keywords["network"]["log_std_init"] = start
        return keywords

    @classmethod
    def _translated(
        cls, settings: Mapping[str, Any], actions: Callable[[], Space[Any]]
    ) -> dict[str, Any]:
        keywords = super()._translated(settings, actions)
        return ({"sde_follows_rollouts": True} if keywords.get("use_sde") else {}) | keywords
