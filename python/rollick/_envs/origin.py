"""The many ways to give an environment, in one form."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import gymnasium
from gymnasium.vector import SyncVectorEnv, VectorEnv

from rollick import _spaces
from rollick._envs.copy import Env
from rollick._envs.gymnasium_ids import identify, label, portable_maker
from rollick._envs.vector import Vector
from rollick.errors import ConfigError

Maker: TypeAlias = Callable[[], Env]
EnvLike: TypeAlias = str | Env | Maker | Vector | Sequence[Env | Maker]


class Origin:
    """Where copies come from: one maker for any number of them, or a fixed set."""

    def __init__(self, parts: Sequence[Any], count: int | None, env_id: str | None = None) -> None:
        self.parts, self.count, self.env_id = parts, count, env_id
        self._spare: Env | None = None

    @staticmethod
    def of(given: Any) -> Origin:
        if isinstance(given, str):
            return Origin.by_id(given, {})
        if type(given) is SyncVectorEnv:
            # Stepping its copies ourselves makes them replayable, whatever the autoreset mode.
            return Origin(given.envs, given.num_envs)
        if isinstance(given, VectorEnv):
            return Origin([given], given.num_envs)

        is_list = isinstance(given, list | tuple) and len(given) > 0
        parts = [
            part if callable(part) else _checked(part) for part in (given if is_list else [given])
        ]
        return Origin(
            parts, None if callable(given) and not isinstance(given, gymnasium.Env) else len(parts)
        )

    @staticmethod
    def by_id(env_id: str, kwargs: Mapping[str, Any], atari: bool | None = None) -> Origin:
        return Origin([portable_maker(env_id, kwargs, atari)], None, env_id)

    @property
    def is_by_id(self) -> bool:
        return self.env_id is not None

    @property
    def vector(self) -> Vector | None:
        return self.parts[0] if isinstance(self.parts[0], VectorEnv) else None

    @property
    def is_borrowed(self) -> bool:
        """Whether the objects are the user's own, rather than made here."""
        return any(isinstance(part, gymnasium.Env | VectorEnv) for part in self.parts)

    @cached_property
    def spaces(self) -> _spaces.Description:
        if self.vector:
            return _spaces.describe_pair(
                self.vector.single_observation_space, self.vector.single_action_space
            )
        env = self.sample()
        return _spaces.describe_pair(
            *(getattr(env, name, None) for name in ("observation_space", "action_space"))
        )

    def identity(self) -> dict[str, Any]:
        """The `[env]` settings that stand for this environment in saved files."""
        if self.vector:
            return label(self.vector)

        identity = identify(self.sample())
        are_alike = all(
            part is self.parts[0]
            or (isinstance(part, gymnasium.Env) and identify(part) == identity)
            for part in self.parts
        )
        return identity if are_alike else label(self.sample())

    def sample(self) -> Env:
        """An environment to look at. It becomes the first copy, so none is made in vain."""
        if self._spare is None:
            self._spare = _made(self.parts[0])
        return self._spare

    def makers(self, count: int) -> list[Any]:
        return list(self.parts[:count] if self.count else [self.parts[0]] * count)

    def envs(self, count: int) -> list[Env]:
        first, self._spare = self.sample(), None
        return [first, *map(_made, self.makers(count)[1:])]

    def discard_sample(self) -> None:
        if self._spare is not None and not self.is_borrowed:
            self._spare.close()
        self._spare = None


def _made(part: Any) -> Env:
    return part if isinstance(part, gymnasium.Env) else _checked(part())


def _checked(env: Any) -> Env:
    if isinstance(env, gymnasium.Env):
        return env

    kind = f"{type(env).__module__}.{type(env).__name__}"
    if isinstance(env, VectorEnv):
        advice = "pass a VectorEnv itself, not a list of them or a function that makes one"
    elif hasattr(env, "env_fns"):
        advice = "pass its env_fns, or use the classes in rollick.sb3"
    elif hasattr(env, "step_async"):
        advice = (
            "in place of Stable-Baselines3's VecEnv, pass a function and n_envs, or use "
            "rollick.sb3.make_vec_env"
        )
    elif hasattr(env, "step"):
        advice = (
            "subclass gymnasium.Env; if it uses the old Gym API, port it or wrap it with Shimmy"
        )
    else:
        advice = "pass an id, a gymnasium.Env, a function that makes one, or a VectorEnv"
    raise ConfigError(f"{kind} is not a gymnasium.Env; {advice}")
