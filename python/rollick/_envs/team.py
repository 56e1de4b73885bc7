"""A PettingZoo `ParallelEnv`, held as one environment whose spaces are those of each agent."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from rollick import _spaces
from rollick.errors import ConfigError

OBSERVATION, STATE = "observation", "state"


def as_team(env: Any) -> Any:
    """A `Team` in place of a PettingZoo environment, and anything else as it is."""
    if (pettingzoo := sys.modules.get("pettingzoo")) is None:
        return env
    if isinstance(env, pettingzoo.AECEnv):
        raise ConfigError(
            f"the agents of {env} take turns; pass its parallel_env(), in which they act at once"
        )
    return Team(env) if isinstance(env, pettingzoo.ParallelEnv) else env


def as_with_state(observation: Any) -> Any:
    """An agent's own observation in the form that `env.global_state` gives, without the state."""
    is_whole = isinstance(observation, Mapping) and observation.keys() == {OBSERVATION, STATE}
    return observation if is_whole else {OBSERVATION: observation}


class Team(gymnasium.Env[Any, Any]):
    """Only `TeamCopies` steps it."""

    def __init__(self, parallel: Any) -> None:
        self.parallel, self.agents = parallel, list(parallel.possible_agents)
        if not self.agents:
            raise ConfigError(f"{parallel} has no possible_agents")
        self.observation_space = self._shared("observation_space", "pad_observations_v0")
        self.action_space = self._shared("action_space", "pad_action_space_v0")

    @property
    def name(self) -> str:
        own = self.parallel.unwrapped
        return str(getattr(own, "metadata", {}).get("name") or type(own).__name__)

    def spaces(self, global_state: bool) -> _spaces.Description:
        if not global_state:
            return _spaces.describe_pair(self.observation_space, self.action_space)
        both = Dict({OBSERVATION: self.observation_space, STATE: self._state_space})
        return _spaces.describe_pair(both, self.action_space)

    def get_wrapper_attr(self, name: str) -> Any:
        return getattr(self._owner_of(name), name)

    def has_wrapper_attr(self, name: str) -> bool:
        return hasattr(self._owner_of(name), name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        setattr(self.parallel.unwrapped, name, value)
        return True

    def close(self) -> None:
        self.parallel.close()

    def _owner_of(self, name: str) -> Any:
        return self.parallel if hasattr(self.parallel, name) else self.parallel.unwrapped

    def _shared(self, kind: str, wrapper: str) -> Any:
        first, *others = self.agents
        space = getattr(self.parallel, kind)(first)
        for agent in others:
            if (own := getattr(self.parallel, kind)(agent)) != space:
                raise ConfigError(
                    f"agents that share a policy need one {kind}, but {first!r} has {space} and "
                    f"{agent!r} has {own}; SuperSuit's {wrapper} makes them equal"
                )
        return space

    @cached_property
    def _state_space(self) -> Any:
        if self.has_wrapper_attr("state_space"):
            return self.get_wrapper_attr("state_space")
        try:
            self.parallel.reset(seed=0)
            return Box(-np.inf, np.inf, np.shape(self.parallel.state()))
        except NotImplementedError:
            raise ConfigError(f"env.global_state needs state(), which {self.name} lacks") from None
