"""A model's agent, with all that a script may change under it between two steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

from rollick import Agent
from rollick._core import Stage
from rollick._request import SCHEDULES
from rollick._spaces import Description
from rollick.errors import ConfigError
from rollick.sb3._copies import VecEnvCopies
from rollick.sb3._environments import VecEnvFactory, is_vec_env, vec_env_like, vectorized
from rollick.sb3._normalization import UNNORMALIZED

AT_ONCE = ("learning_rate", "clip_range")
"""Settings that the engine always reads anew, so that assigning one rebuilds nothing."""


def environment(
    env: Any, keywords: Mapping[str, Any], trained: Description | None, is_replayed: bool
) -> tuple[Any, dict[str, Any]]:
    """An environment as an agent takes it, and the keywords with those that it implies."""
    keywords = dict(keywords)
    if isinstance(env, gymnasium.Env):
        limit = keywords.pop("max_episode_steps", None)
        env = vectorized([TimeLimit(env, limit) if limit else env])
    if not is_vec_env(env):
        return env, keywords

    factory = VecEnvFactory(env, env.num_envs, trained, is_replayed)
    keywords.setdefault("n_envs", env.num_envs)
    return factory, keywords | (factory.normalization.settings() if factory.normalization else {})


class Engine:
    def __init__(self, agent: Agent, is_replayed: bool) -> None:
        self.agent, self.is_replayed = agent, is_replayed
        self.origin = 0
        """The agent's steps at which the model's count starts."""
        self.steps_in_progress = 0
        """Those that the environment has taken, and the agent has yet to count."""
        self.schedules: dict[str, float | Callable[[float], float]] = {
            key.removeprefix("algo."): function
            for key, function in agent._request.functions.items()
        }
        """What takes the place of the config's value."""
        self.factory = agent._request.environments.training
        self.changes: dict[str, Any] = {}
        """Keywords that wait for the end of an update, with the factory as `env`."""
        self.needs_reset = True

    @property
    def num_timesteps(self) -> int:
        return self.agent.steps + self.steps_in_progress - self.origin

    @property
    def env(self) -> Any:
        """The `VecEnv`, if there is one by now."""
        return self.factory.env if isinstance(self.factory, VecEnvFactory) else None

    @property
    def lacks_env(self) -> bool:
        return isinstance(self.factory, VecEnvFactory) and self.factory.env is None

    @property
    def copies(self) -> VecEnvCopies | None:
        own = next(iter(self.agent._training().environments.training_copies), None)
        return own if isinstance(own, VecEnvCopies) else None

    @property
    def is_normalized(self) -> bool:
        """Whether a script's observations have been through a `VecNormalize`."""
        return bool(self.agent._request.settings.get("env.normalize_leaves"))

    def require_vec_env(self) -> None:
        """Goes over to a `VecEnv`, if the agent has been making its own copies."""
        if not isinstance(self.factory, VecEnvFactory) and self.agent._is_checkpoint:
            env = vec_env_like(self.agent)
            env.seed(self.agent.config["seed"])
            self.set_env(env, {"max_episode_steps": None}, is_urgent=False)

    def set_env(self, env: Any, keywords: Mapping[str, Any], is_urgent: bool = True) -> None:
        factory, keywords = environment(env, keywords, self.agent._spaces, self.is_replayed)
        if self.is_normalized and "normalize_leaves" not in keywords:
            keywords |= UNNORMALIZED
        earlier, self.factory = self.factory, factory
        self.changes |= keywords | {"env": factory}
        try:
            if is_urgent:
                self.apply_changes()
        except ConfigError:
            self.factory = earlier
            raise

    def assign(self, keywords: Mapping[str, Any]) -> None:
        for name, value in keywords.items():
            is_schedule = f"algo.{name}" in SCHEDULES and not (
                name == "ent_coef" and self.is_replayed
            )
            if not (is_schedule and (callable(value) or isinstance(value, Real))):
                self.schedules.pop(name, None)
                self.changes[name] = value
                continue

            if name not in self.schedules and name not in AT_ONCE:
                self.changes[name] = value if callable(value) else lambda _, own=value: own
            self.schedules[name] = value
        self.apply_changes()

    def apply_changes(self) -> None:
        """Rebuilds the agent's trainer if anything has changed, unless an update is in progress."""
        training = self.agent._started
        if not self.changes or (training and training.stage != Stage.BEGIN):
            return

        changes, self.changes = self.changes, {}
        self.needs_reset |= "env" in changes
        self.agent._change(changes.pop("env", None), changes)
        if training:
            self.connect()

    def connect(self) -> None:
        """Tells the trainer what no checkpoint holds."""
        training = self.agent._training()
        if self.needs_reset:
            training.abandon_episodes()
        self.needs_reset = False
        training.trainer.count_from(max(self.num_timesteps, 0))
        training.trainer.bypass_normalizer(self._normalization is not None and not self.is_replayed)
        if self.is_replayed and (copies := self.copies):
            copies.after_step = self.supply_statistics
        self.supply_statistics()

    def supply_statistics(self) -> None:
        if self._normalization:
            self._normalization.supply(self.agent._trainer(), self.is_replayed)

    def supply_schedules(self, progress_remaining: float, names: Any = None) -> None:
        trainer = self.agent._trainer()
        for name, schedule in self.schedules.items():
            if names is None or name in names:
                value = schedule(progress_remaining) if callable(schedule) else schedule
                trainer.supply(f"algo.{name}", float(value))

    @property
    def _normalization(self) -> Any:
        return getattr(self.agent._request.environments.training, "normalization", None)
