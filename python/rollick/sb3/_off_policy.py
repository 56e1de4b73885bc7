"""Stable-Baselines3's off-policy classes."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import rollick
from rollick._spaces import Description
from rollick.errors import ConfigError
from rollick.sb3._noise import noise_table
from rollick.sb3._policies import translate_actor_and_critics, translate_q_network
from rollick.sb3._replay_model import ReplayModel
from rollick.sb3._translation import without_fixed


class DQN(ReplayModel):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.DQN`."""

    _agent_class = rollick.DQN
    _defaults = MappingProxyType({"double": False})

    def _network(
        self, policy: Any, policy_kwargs: Mapping[str, Any], spaces: Description
    ) -> dict[str, Any]:
        return translate_q_network(policy, policy_kwargs, spaces)


class _WithActionNoise(ReplayModel):
    _defaults = MappingProxyType({"action_noise": None})
    _widths: tuple[int, ...] = (400, 300)
    _critics = 2

    def _network(
        self, policy: Any, policy_kwargs: Mapping[str, Any], spaces: Description
    ) -> dict[str, Any]:
        return translate_actor_and_critics(
            policy, policy_kwargs, spaces, list(self._widths), self._critics
        )

    def _translated(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        keywords = super()._translated(keywords)
        if "action_noise" not in keywords:
            return keywords

        if (noise := keywords.pop("action_noise")) is None:
            return {"noise": "off"} | keywords
        if "noise" in keywords:
            raise ConfigError("action_noise and noise say the same thing; pass one of them")
        return keywords | {"noise": noise_table(noise)}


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
    _widths = (256, 256)

    def __init__(
        self,
        policy: str,
        env: Any,
        *learning_rate: Any,
        policy_kwargs: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        rest = without_fixed(policy_kwargs or {}, {"clip_mean": 2.0, "use_expln": False})
        if "log_std_init" in rest:
            if not settings.get("use_sde"):
                raise ConfigError(
                    "Stable-Baselines3's SAC ignores log_std_init without use_sde; remove it, or "
                    "give it an effect with network={'log_std_init': ...}"
                )
            start = {"log_std_init": rest.pop("log_std_init")}
            settings["network"] = start | settings.get("network", {})

        if settings.get("use_sde"):
            settings["sde_sample_freq"] = _noise_period(
                settings.get("sde_sample_freq", -1), settings.get("train_freq", 1)
            )
        super().__init__(policy, env, *learning_rate, policy_kwargs=rest, **settings)


def _noise_period(sde_sample_freq: Any, train_freq: Any) -> Any:
    """Stable-Baselines3 also draws state-dependent noise anew each time that it has trained."""
    match sde_sample_freq, train_freq:
        case int(period), int(steps) | (int(steps), "step"):
            return steps if period == -1 else min(period, steps)
    return sde_sample_freq
