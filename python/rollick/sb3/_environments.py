"""From what a script passes as `env` to a `VecEnv`, and on to what an agent takes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
from gymnasium.spaces import Dict, Space, Tuple
from gymnasium.wrappers import RecordEpisodeStatistics

from rollick import Agent, _spaces
from rollick._digest import digest
from rollick._envs import EnvFactory
from rollick._envs.buffers import Buffers
from rollick._envs.copy import Options
from rollick._envs.factory import Maker
from rollick._envs.gymnasium_ids import make_keywords
from rollick._envs.layers import Env, layers
from rollick._envs.local import LocalCopies
from rollick.errors import ConfigError
from rollick.sb3 import _library, _normalization
from rollick.sb3._copies import VecEnvCopies
from rollick.sb3._images import channels_first, parts
from rollick.sb3._normalization import Normalization
from rollick.sb3._vec_env import SUMMARY, DummyVecEnv, SubprocVecEnv, maker_of, monitored

SB3S_DUMMY = _library.Named(f"{_library.PACKAGE}.common.vec_env.dummy_vec_env", "DummyVecEnv")


def is_vec_env(env: Any) -> bool:
    return isinstance(env, DummyVecEnv) or (
        hasattr(type(env), "step_wait") and hasattr(env, "env_method")
    )


def vectorized(envs: Sequence[Env]) -> Any:
    """Monitored copies, in Stable-Baselines3's classes if it is installed and has the spaces."""
    is_nested = any(
        isinstance(own, Dict | Tuple)
        for own in (*parts(envs[0].observation_space).values(), envs[0].action_space)
    )
    if is_nested or not _library.is_installed():
        return DummyVecEnv(
            [partial(RecordEpisodeStatistics, env, stats_key=SUMMARY) for env in envs]
        )

    monitor = _library.module("common.monitor").Monitor

    def with_monitor(env: Env) -> Any:
        return env if any(isinstance(layer, monitor) for layer in layers(env)) else monitor(env)

    return _library.module("common.vec_env").DummyVecEnv(
        [partial(with_monitor, own) for own in envs]
    )


def vec_env_like(agent: Agent) -> Any:
    """A `VecEnv` in place of the id or the function that an agent trains on."""
    table, environments = agent.config["env"], agent._request.environments
    factory, count = environments.training, table["n_envs"]
    if table.get("tasks") or (factory and factory.vector):
        raise ConfigError(
            "tasks or a Gymnasium VectorEnv cannot be made a VecEnv; to score the model, use "
            "model.agent.evaluate"
        )

    makers: list[Maker]
    if factory is None:
        agent._trainer()  # It refuses an id that a file names, if that would import a module.
        makers = [maker_of(table["id"], make_keywords(table), table["atari"])] * count
    else:
        makers = factory.makers(count)
    if table.get("workers"):
        return SubprocVecEnv([partial(monitored, make) for make in makers])
    match [getattr(own, "copies", own) for own in environments.training_copies]:
        case [LocalCopies(envs=envs)] if factory:
            return vectorized(envs)
    return vectorized([own if isinstance(own, gymnasium.Env) else own() for own in makers])


class VecEnvFactory(EnvFactory):
    """A `VecEnv`, or until a loaded model is given one, only its spaces.

    Args:
        given: The `VecEnv`, or None.
        spaces: Those of a trained agent, whose images may have their axes in the other order.
        is_replayed: Whether experience goes into a replay buffer.
    """

    def __init__(
        self, given: Any, count: int, spaces: _spaces.Description | None, is_replayed: bool
    ) -> None:
        self.env, self._is_replayed = given, is_replayed
        self.normalization: Normalization | None = None
        self._bare: list[Env] = []
        if given is not None:
            spaces = self._take(given, spaces)
        super().__init__(self._bare or [self._refuse], count)
        self.spaces = spaces or {}

    @property
    def is_borrowed(self) -> bool:
        return True

    def label(self) -> dict[str, Any]:
        if self._bare:
            return super().label()
        *_, innermost = _normalization.layers(self.env)
        spec = getattr(next(iter(getattr(innermost, "envs", [None]))), "spec", None)
        return {"id": spec.id if spec else "VecEnv", "source": "given", "atari": False}

    def digest(self) -> int:
        wrappers = [type(layer).__name__ for layer in _normalization.layers(self.env)]
        return super().digest() if self._bare else digest(wrappers)

    def inspect(self, question: Any) -> Any:
        return super().inspect(question) if self._bare else []

    def own_copies(self, options: Options) -> VecEnvCopies:
        raw_from = self.normalization.wrapper if self.normalization and self._is_replayed else None
        buffers = Buffers(self.spaces, self.count or 1)
        return VecEnvCopies(self.env, self._bare, raw_from, buffers, options)

    def _take(self, given: Any, trained: _spaces.Description | None) -> _spaces.Description:
        space: Space[Any] = given.observation_space
        own = _spaces.describe_pair(space, given.action_space)
        is_plain = type(given) is DummyVecEnv or _library.Named.of(type(given)) == SB3S_DUMMY
        if trained:
            trained_space = _spaces.build(trained["observation"])
            if channels_first(space) == channels_first(trained_space):
                is_plain &= space == trained_space
                own["observation"] = own["observation"] if is_plain else trained["observation"]

        self._bare = given.envs if is_plain else []
        if wrapper := _normalization.find(given):
            self.normalization = Normalization(wrapper, _spaces.build(own["observation"]))
        if channels_first(space) != space and not isinstance(given, DummyVecEnv):
            self.env = _library.module("common.vec_env").VecTransposeImage(given)
        return own

    @staticmethod
    def _refuse() -> Env:
        raise ConfigError("no copy of the model's VecEnv can be made; pass env= or eval_env=")
