"""MiniGrid's observations without their text, which no network here can read."""

from __future__ import annotations

from typing import Any

import gymnasium
from gymnasium.spaces import Dict
from gymnasium.utils import RecordConstructorArgs

from rollick._envs.copy import Env

MISSION = "mission"


class WithoutMission(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        gymnasium.ObservationWrapper.__init__(self, env)
        self.observation_space = Dict(self.observation(env.observation_space))

    @staticmethod
    def applies_to(env: Env) -> bool:
        return isinstance(env.observation_space, Dict) and MISSION in env.observation_space.spaces

    def observation(self, observation: Any) -> dict[str, Any]:
        return {key: part for key, part in observation.items() if key != MISSION}
