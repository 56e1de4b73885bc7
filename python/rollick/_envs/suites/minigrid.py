"""MiniGrid's observations without their text, which no network here can read."""

from __future__ import annotations

from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, MultiDiscrete
from gymnasium.utils import RecordConstructorArgs

from rollick._envs.layers import Env

MISSION = "mission"
TOLD_THEIR_GOAL = {"FetchEnv", "GoToDoorEnv", "GoToObjectEnv", "PutNearEnv"}
"""The tasks in which only the mission says what to go for."""


class WithoutText(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """With `missions`, one that names the goal becomes a category for each word that varies."""

    def __init__(self, env: Env, missions: bool) -> None:
        RecordConstructorArgs.__init__(self, missions=missions)
        gymnasium.ObservationWrapper.__init__(self, env)
        assert isinstance(env.observation_space, Dict)
        parts: dict[str, Any] = dict(env.observation_space.spaces)
        text = parts.pop(MISSION)

        self._codes: dict[str, tuple[int, ...]] = {}
        if missions and type(env.unwrapped).__name__ in TOLD_THEIR_GOAL:
            words = text.ordered_placeholders
            parts[MISSION] = MultiDiscrete([len(own) for own in words])
            codes = product(*(range(len(own)) for own in words))
            sentences = (text.mission_func(*chosen) for chosen in product(*words))
            self._codes = dict(zip(sentences, codes, strict=True))
        self.observation_space = Dict(parts)

    @staticmethod
    def applies_to(env: Env) -> bool:
        return isinstance(env.observation_space, Dict) and MISSION in env.observation_space.spaces

    def observation(self, observation: Any) -> dict[str, Any]:
        parts = dict(observation)
        mission = parts.pop(MISSION)
        return parts | {MISSION: np.array(self._codes[mission])} if self._codes else parts
