"""The on-policy classes of Stable-Baselines3 and sb3-contrib."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Real
from types import MappingProxyType
from typing import Any

from gymnasium.spaces import Box, MultiBinary, Space, flatdim

import rollick
from rollick._spaces import Description
from rollick.sb3._model import Model
from rollick.sb3._policies import translate_actor_critic


class _OnPolicy(Model):
    _is_recurrent = False
    _may_share_weights = True

    def _network(
        self, policy: Any, policy_kwargs: Mapping[str, Any], spaces: Description
    ) -> dict[str, Any]:
        return translate_actor_critic(
            policy, policy_kwargs, spaces, self._is_recurrent, self._may_share_weights
        )


class PPO(_OnPolicy):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.PPO`."""

    _agent_class = rollick.PPO


class A2C(_OnPolicy):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.A2C`."""

    _agent_class = rollick.A2C


class TRPO(_OnPolicy):
    """Takes sb3-contrib's arguments, and any further keyword of `rollick.TRPO`."""

    _agent_class = rollick.TRPO
    _defaults = MappingProxyType({"target_kl": 0.01, "cg_damping": 0.1})
    _may_share_weights = False

    def _sized(
        self, settings: Mapping[str, Any], actions: Callable[[], Space[Any]]
    ) -> dict[str, Any]:
        """sb3-contrib averages the KL over an action's numbers or bits, where Rollick sums it."""
        in_units_of_kl = [key for key in self._defaults if isinstance(settings.get(key), Real)]
        if not in_units_of_kl or not isinstance(space := actions(), Box | MultiBinary):
            return dict(settings)
        return {**settings, **{key: settings[key] * flatdim(space) for key in in_units_of_kl}}


class MaskablePPO(PPO):
    """The same as `PPO`, which uses an environment's masks whenever it has them."""


class RecurrentPPO(PPO):
    """`PPO` with sb3-contrib's defaults and its LSTM policies, such as `"MlpLstmPolicy"`."""

    _defaults = MappingProxyType({"n_steps": 128, "batch_size": 128})
    _is_recurrent = True
