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
    _log_interval = 100


class TRPO(_OnPolicy):
    """Takes sb3-contrib's arguments, and any further keyword of `rollick.TRPO`."""

    _agent_class = rollick.TRPO
    _defaults = MappingProxyType({"target_kl": 0.01, "cg_damping": 0.1})
    _may_share_weights = False

    def _scaled_to_actions(
        self, settings: Mapping[str, Any], actions: Callable[[], Space[Any]]
    ) -> dict[str, Any]:
        """sb3-contrib averages the KL over an action's numbers or bits, where Rollick sums it."""
        in_units_of_kl = [key for key in self._defaults if isinstance(settings.get(key), Real)]
        if not in_units_of_kl or not isinstance(space := actions(), Box | MultiBinary):
            return dict(settings)
        return {**settings, **{key: settings[key] * flatdim(space) for key in in_units_of_kl}}


class MaskablePPO(PPO):
    """`PPO` that takes only legal actions, and refuses an environment without masks."""

    _uses_masks = True

    def learn(self, *args: Any, **kwargs: Any) -> MaskablePPO:
        if self.agent.config["env"]["action_masks"]:
            self.agent._trainer().require_masks()
        return super().learn(*args, **kwargs)


class RecurrentPPO(PPO):
    """`PPO` with sb3-contrib's defaults and its LSTM policies, such as `"MlpLstmPolicy"`."""

    _defaults = MappingProxyType({"n_steps": 128, "batch_size": 128})
    _is_recurrent = True

    def __init__(self, policy: str, env: Any, *learning_rate: Any, **settings: Any) -> None:
        # As in sb3-contrib, a gradient reaches back to the start of the minibatch or the rollout.
        spans = [settings.get(key, default) for key, default in self._defaults.items()]
        self._sequence_length = min((own for own in spans if isinstance(own, Real)), default=128)
        super().__init__(policy, env, *learning_rate, **settings)

    def _network(
        self, policy: Any, policy_kwargs: Mapping[str, Any], spaces: Description
    ) -> dict[str, Any]:
        table = super()._network(policy, policy_kwargs, spaces)
        table["memory"]["sequence_length"] = self._sequence_length
        return table
