"""The classes of Stable-Baselines3 and sb3-contrib."""

from __future__ import annotations

from types import MappingProxyType

import rollick
from rollick.sb3.model import Model


class PPO(Model):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.PPO`."""

    _agent_class = rollick.PPO


class A2C(Model):
    """Takes Stable-Baselines3's arguments, and any further keyword of `rollick.A2C`."""

    _agent_class = rollick.A2C


class TRPO(Model):
    """Takes sb3-contrib's arguments, and any further keyword of `rollick.TRPO`."""

    _agent_class = rollick.TRPO
    _may_share_weights = False


class MaskablePPO(PPO):
    """The same as `PPO`, which uses an environment's masks whenever it has them."""


class RecurrentPPO(PPO):
    """`PPO` with sb3-contrib's defaults and its LSTM policies, such as `"MlpLstmPolicy"`."""

    _defaults = MappingProxyType({"n_steps": 128, "batch_size": 128})
    _is_recurrent = True
