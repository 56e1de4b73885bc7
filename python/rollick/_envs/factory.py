"""The many ways to give an environment, in one form."""

from __future__ import annotations

import dis
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import CellType, CodeType, FunctionType
from typing import Any, TypeAlias, TypeVar

import gymnasium
from gymnasium.vector import SyncVectorEnv, VectorEnv

from rollick import _spaces
from rollick._compiled import CompiledEnv, MachineCodeEnv
from rollick._digest import digest, is_filled
from rollick._envs.buffers import Copies
from rollick._envs.copy import Options
from rollick._envs.gymnasium_ids import portable_maker
from rollick._envs.layers import Env, Vector, active_layers, settings_digest
from rollick._envs.suites.atari import Atari
from rollick._envs.team import Team, as_team
from rollick.errors import ConfigError

Maker: TypeAlias = Callable[[], Env]
EnvLike: TypeAlias = str | Env | Maker | Vector | Sequence[Env | Maker]
Answer = TypeVar("Answer")


class EnvFactory:
    """Where copies come from: one maker for any number of them, or a fixed set."""

    def __init__(self, parts: Sequence[Any], count: int | None, env_id: str | None = None) -> None:
        self.parts, self.count, self.env_id = parts, count, env_id
        self._later = _as_now(parts[0])
        self._spare: Env | None = None

    @staticmethod
    def of(given: Any) -> EnvFactory:
        if isinstance(given, EnvFactory):
            return given
        if isinstance(given, str):
            return EnvFactory.by_id(given, {})
        if isinstance(given, MachineCodeEnv):
            return EnvFactory([given.another], None)
        if type(given) is SyncVectorEnv:
            # Stepping its copies ourselves makes them replayable, whatever the autoreset mode.
            return EnvFactory(given.envs, given.num_envs)
        if isinstance(given, VectorEnv):
            return EnvFactory([given], given.num_envs)

        is_list = isinstance(given, list | tuple) and len(given) > 0
        parts = [
            part if callable(part) else _checked(part) for part in (given if is_list else [given])
        ]
        return EnvFactory(
            parts, None if callable(given) and not isinstance(given, gymnasium.Env) else len(parts)
        )

    @staticmethod
    def by_id(
        env_id: str, kwargs: Mapping[str, Any], atari: bool | None = None, missions: bool = True
    ) -> EnvFactory:
        return EnvFactory([portable_maker(env_id, kwargs, atari, missions)], None, env_id)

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
    def team(self) -> Team | None:
        """One of the copies, if this is a PettingZoo environment."""
        return self.inspect(_team) or None

    @cached_property
    def spaces(self) -> _spaces.Description:
        return self.inspect(_describe)

    def label(self) -> dict[str, Any]:
        """The `[env]` settings that stand for an object. It may have been changed in any way since
        it was made, so they never make it again."""
        return self.inspect(_label)

    def digest(self) -> int:
        """Tells it from other objects with the same label."""
        if team := self.team:
            return digest([team.name, len(team.agents)])
        objects = [part for part in self.parts[1:] if isinstance(part, gymnasium.Env)]
        digests = [self.inspect(settings_digest), *map(settings_digest, objects)]
        if isinstance(own := self.inspect(lambda env: env.unwrapped), CompiledEnv):
            digests += map(digest, [*own.source.functions(), own.code.time_limit])
        return digest(digests)

    def inspect(self, question: Callable[[Any], Answer]) -> Answer:
        """Asks about the first copy. One that is made for this is kept, so none is made in vain."""
        return question(self.vector or self._sample())

    def own_copies(self, options: Options) -> Copies | None:
        """The copies to train on, if this is a kind of environment that steps them itself."""
        return None

    def makers(self, count: int) -> list[Any]:
        return list(self.parts[:count] if self.count else [self.parts[0]] * count)

    def envs(self, count: int) -> list[Env]:
        first, self._spare = self._sample(), None
        return [first, *map(_made, self.makers(count)[1:])]

    def env_for_scoring(self) -> Env:
        """One more like the first, whatever has become of the variables that its function reads."""
        _ = self.spaces, self.team
        spare, self._spare = self._spare, None
        return _made(self._later) if spare is None else spare

    def discard_sample(self) -> None:
        if self._spare is not None and not self.is_borrowed:
            self._spare.close()
        self._spare = None

    def _sample(self) -> Env:
        if self._spare is None:
            self._spare = _made(self.parts[0])
        return self._spare


def _describe(env: Any) -> _spaces.Description:
    prefix = "single_" if isinstance(env, VectorEnv) else ""
    return _spaces.describe_pair(
        *(getattr(env, prefix + name, None) for name in ("observation_space", "action_space"))
    )


def _team(env: Any) -> Team | None:
    return env.unwrapped if isinstance(env.unwrapped, Team) else None


def _label(env: Any) -> dict[str, Any]:
    spec = env.unwrapped.spec
    own_name = team.name if (team := _team(env)) else type(env.unwrapped).__name__
    name = spec.id if spec else own_name
    return {"id": name, "source": "given", "atari": isinstance(active_layers(env)[0], Atari)}


def _as_now(maker: Any) -> Any:
    """A function as it is now. One made in a loop would otherwise see the loop's last value."""
    if not isinstance(maker, FunctionType):
        return maker
    code = maker.__code__
    assigns = any(
        own.opname in ("STORE_GLOBAL", "STORE_DEREF") for own in dis.get_instructions(code)
    )
    if assigns or any(isinstance(constant, CodeType) for constant in code.co_consts):
        # It counts on the variables themselves, or hands them on.
        return maker

    cells = [
        CellType(own.cell_contents) if is_filled(own) else own for own in maker.__closure__ or ()
    ]
    now = FunctionType(code, dict(maker.__globals__), None, maker.__defaults__, tuple(cells))
    now.__kwdefaults__ = maker.__kwdefaults__
    return now


def _made(part: Any) -> Env:
    return part if isinstance(part, gymnasium.Env) else _checked(part())


def _checked(env: Any) -> Env:
    if isinstance(env := as_team(env), gymnasium.Env):
        return env

    kind = f"{type(env).__module__}.{type(env).__name__}"
    if isinstance(env, VectorEnv):
        advice = "pass a VectorEnv itself, not a list of them or a function that makes one"
    elif hasattr(env, "step_async") or hasattr(env, "env_fns"):
        advice = (
            "the classes in rollick.sb3 take Stable-Baselines3's VecEnv; here, pass a function and "
            "n_envs"
        )
    elif hasattr(env, "step"):
        advice = (
            "subclass gymnasium.Env; if it uses the old Gym API, port it or wrap it with Shimmy"
        )
    else:
        advice = "pass an id, a gymnasium.Env, a function that makes one, or a VectorEnv"
    raise ConfigError(f"{kind} is not a gymnasium.Env; {advice}")
