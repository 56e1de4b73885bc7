"""What Stable-Baselines3's classes can do, on a Rollick agent."""

from __future__ import annotations

import inspect
import itertools
import random
import secrets
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial, update_wrapper
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import gymnasium
import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike

import rollick
from rollick._envs import EnvFactory
from rollick._envs.gymnasium_ids import make_keywords
from rollick._envs.local import LocalCopies
from rollick._request import DEFAULT, SCHEDULES, refuse_assignment
from rollick._spaces import Description, build
from rollick.errors import ConfigError
from rollick.sb3 import _files, _translation
from rollick.sb3._vec_env import DummyVecEnv, NativeVecEnv, SubprocVecEnv, maker_of

_NOT_ASSIGNED = {
    "env": "call set_env",
    "exploration_rate": "pass deterministic=True to predict, or exploration_final_eps= to load",
    "lr_schedule": "save, and pass learning_rate= to load",
    "policy_kwargs": "a network is fixed once it is made",
}

Self = TypeVar("Self", bound="Model")


class Model(ABC):
    """A subclass names the algorithm."""

    _agent_class: ClassVar[Callable[..., rollick.Agent]]
    _defaults: ClassVar[Mapping[str, Any]] = {}
    _log_interval = 1
    _uses_masks = False
    _is_deterministic = False

    agent: rollick.Agent
    verbose: int
    tensorboard_log: str | PathLike[str] | None
    _env: Any
    _training_env: Any
    """The environment as it was given, which `get_env` leaves alone."""
    _changes: dict[str, Any]
    """What must be passed again when the agent is loaded anew."""
    _is_recording: bool
    _next_seed: int | None
    """For the first reset by hand, once `get_env` has made a `VecEnv`."""

    def __init__(
        self,
        policy: str,
        env: Any,
        learning_rate: float | Callable[[float], float] | None = None,
        *,
        policy_kwargs: Mapping[str, Any] | None = None,
        verbose: int = 0,
        tensorboard_log: str | PathLike[str] | None = None,
        seed: int | None = None,
        device: Any = "auto",
        **settings: Any,
    ) -> None:
        self._remember(env, verbose, tensorboard_log, settings)
        _seed_global_generators(seed)

        environment, keywords = _translation.environment(env)
        factory = EnvFactory.of(environment)
        network = self._network(policy, policy_kwargs or {}, factory.spaces)
        if factory.is_by_id:
            factory.discard_sample()
        else:
            environment = factory

        keywords |= {
            "network": network | settings.pop("network", {}),
            "seed": secrets.randbits(31) if seed is None else seed,
            "device": _translation.device(device),
        }
        keywords |= {} if learning_rate is None else {"learning_rate": learning_rate}
        as_in_sb3 = {"action_masks": self._uses_masks, "normalize_obs": False}
        settings = self._scaled_to_actions(
            {**as_in_sb3, **self._defaults, **settings}, lambda: build(factory.spaces["action"])
        )
        keywords = self._translated(keywords | settings)
        self.agent = type(self)._agent_class(environment, **keywords)
        self._training_env, self._changes = env, self._unstored(keywords)
        self._seed_spaces_and_copies(seed)

    @classmethod
    def load(
        cls: type[Self],
        path: str | PathLike[str],
        env: Any = None,
        device: Any = "auto",
        custom_objects: Mapping[str, Any] | None = None,
        *,
        verbose: int = 0,
        tensorboard_log: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> Self:
        """Loads what `save` wrote. Schedules that are functions must be passed again to train."""
        file = _files.to_read(path)
        model = cls.__new__(cls)
        model._remember(env, verbose, tensorboard_log, settings)
        _seed_global_generators(settings.get("seed"))
        # A stored run is on the CPU, and a policy file takes no settings.
        if (own_device := _translation.device(device)) != "cpu":
            settings["device"] = own_device
        # Stable-Baselines3 itself makes `lr_schedule` anew from `learning_rate`.
        objects = {
            key: value for key, value in (custom_objects or {}).items() if key != "lr_schedule"
        }
        model._load(
            file, env, _translation.without_fixed(objects | settings, _translation.FIXED_ON_LOAD)
        )

        if type(model.agent) is not cls._agent_class:
            name = type(model.agent).__name__
            raise ConfigError(
                f"{file} was trained with {name}, so {cls.__name__} cannot load it; "
                "use that class, or rollick.load"
            )
        model._seed_spaces_and_copies(settings.get("seed"))
        return model

    @property
    def num_timesteps(self) -> int:
        return self.agent.steps - self._first_step

    @property
    def observation_space(self) -> Space[Any]:
        return self.agent.observation_space

    @cached_property
    def action_space(self) -> Space[Any]:
        return self.agent.action_space

    def learn(
        self: Self,
        total_timesteps: float,
        callback: Callable[[dict[str, float]], object] | None = None,
        log_interval: int | None = DEFAULT,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Trains for `total_timesteps` more steps. The callback is Rollick's kind.

        `log_interval` is by default 1 update on-policy, but 100 for A2C, and 4 episodes off-policy.
        """
        if callback is not None and not _takes_one_argument(callback):
            raise ConfigError(
                "cannot translate this callback; pass a function that takes the metrics after "
                "each update, and "
                "returns False to stop. For evaluation and checkpoints, use eval_env=, eval= "
                "and checkpoint="
            )

        if reset_num_timesteps:
            self._first_step = self.agent.steps
        self._total_timesteps = self.num_timesteps + total_timesteps
        if self.tensorboard_log is not None and (reset_num_timesteps or not self._is_recording):
            name = tb_log_name or type(self).__name__
            folders = (Path(self.tensorboard_log, f"{name}_{n}") for n in itertools.count(1))
            self.agent._write_run_to(next(folder for folder in folders if not folder.exists()))
            self._is_recording = True

        interval = self._log_interval if log_interval is DEFAULT else log_interval
        updates, printed = itertools.count(1), 0

        def watch(metrics: dict[str, float]) -> object:
            nonlocal printed
            count = self._log_count(next(updates), metrics)
            if self.verbose and interval and count // interval > printed:
                printed = count // interval
                print(
                    "-" * 48,
                    *(f"{key:<34}{value:>14.7g}" for key, value in metrics.items()),
                    sep="\n",
                )
            return callback(metrics) if callback else None

        self.agent.learn(total_timesteps, watch if self.verbose or callback else None, progress_bar)
        return self

    def predict(
        self,
        observation: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """As in Stable-Baselines3, this samples unless `deterministic` is set. TD3 and DDPG never
        do, because their action noise is for training alone."""
        deterministic = deterministic or self._is_deterministic
        return self.agent.predict(observation, state, episode_start, deterministic, action_masks)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a checkpoint without replay, adding `.safetensors` to a bare name."""
        self.agent.save(_files.to_write(path), replay=False)

    def get_env(self) -> DummyVecEnv | None:
        """The environment as a `VecEnv`, for stepping by hand."""
        if self._env is not None and not isinstance(self._env, DummyVecEnv):
            self._env = self._training_copies()
            self._env.seed(self._next_seed)
        return self._env

    def set_env(self, env: Any) -> None:
        """Goes on training in another environment with the same spaces."""
        changes = self._changes
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "agent")
            # Saving a loaded agent's changed settings would need the old environment.
            if unstarted := self.agent._saved:
                unstarted.copy_to(file, True)
            else:
                self.agent.save(file)
            self._load(file, env, changes if unstarted else self._unstored(changes))
        self.agent._trainer().abandon_episodes()
        self._env, self._changes, self._is_recording = env, changes, False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "agent":
            raise AttributeError(name)
        if name == "env":
            return self.get_env()
        if self.agent._is_checkpoint:
            config = self.agent.config
            settings = config["algo"] | {"n_envs": config["env"]["n_envs"], "seed": config["seed"]}
            if name in settings:
                return settings[name]
        raise AttributeError(
            f"rollick.sb3 has no {type(self).__name__}.{name}; model.agent is the Rollick agent, "
            "with parameters(), value(), log_prob(), metrics() and config"
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _NOT_ASSIGNED:
            raise AttributeError(f"assigning {name} would have no effect; {_NOT_ASSIGNED[name]}")
        refuse_assignment(name, f"{type(self).__name__}.load")
        super().__setattr__(name, value)

    @abstractmethod
    def _network(
        self, policy: Any, policy_kwargs: Mapping[str, Any], spaces: Description
    ) -> dict[str, Any]:
        """The `[network]` table."""

    def _scaled_to_actions(
        self, settings: Mapping[str, Any], actions: Callable[[], Space[Any]]
    ) -> dict[str, Any]:
        """Translates the settings whose meaning depends on the action space."""
        return dict(settings)

    def _log_count(self, updates: int, metrics: Mapping[str, float]) -> int:
        """What `log_interval` counts."""
        return updates

    def _remember(
        self,
        env: Any,
        verbose: int,
        tensorboard_log: str | PathLike[str] | None,
        settings: Mapping[str, Any],
    ) -> None:
        if tensorboard_log is not None and settings.get("out") is not None:
            raise ConfigError(
                "tensorboard_log and out each name the run folder, which has TensorBoard's events, "
                "the checkpoints and the best policy; pass one of them"
            )
        self._env, self._next_seed = env, None
        self.verbose, self.tensorboard_log = verbose, tensorboard_log
        self._first_step, self._total_timesteps, self._is_recording = 0, 1.0, False

    def _unstored(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords that a checkpoint does not hold."""
        return self._schedules | {
            key: keywords[key] for key in keywords.keys() & {"device", "eval_env"}
        }

    def _load(self, file: Path, env: Any, settings: Mapping[str, Any]) -> None:
        environment, keywords = (None, {}) if env is None else _translation.environment(env)
        keywords |= self._scaled_to_actions(settings, lambda: rollick.load(file).action_space)
        self.agent = rollick.load(file, environment, **self._translated(keywords))
        self._training_env, self._changes = env, dict(settings)

    def _translated(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Schedules see the progress of the present `learn`, which may have reset the count."""
        keywords = _translation.without_fixed(keywords)
        self._schedules = {
            name: value
            for name, value in keywords.items()
            if f"algo.{name}" in SCHEDULES and callable(value)
        }
        return keywords | {
            name: self._following_learn(function) for name, function in self._schedules.items()
        }

    def _following_learn(self, schedule: Callable[[float], float]) -> Callable[[float], float]:
        def following(_: float) -> float:
            return schedule(1 - self.num_timesteps / self._total_timesteps)

        return update_wrapper(following, schedule, updated=())

    def _seed_spaces_and_copies(self, seed: int | None) -> None:
        if seed is None:
            return
        self._next_seed = seed
        self.action_space.seed(seed)
        if isinstance(self._env, gymnasium.Env | DummyVecEnv):
            self._env.action_space.seed(seed)
        if isinstance(self._env, DummyVecEnv):
            self._env.seed(seed)
        if isinstance(self._env, SubprocVecEnv) and self._env.pool:
            copies = range(self._env.num_envs)
            self._env.call_each([partial(_seed_global_generators, seed + i) for i in copies])

    def _training_copies(self) -> DummyVecEnv:
        from rollick._envs.workers import WorkerCopies

        table = self.agent.config["env"]
        match self.agent._request.environments.training_copies:
            case [LocalCopies(envs=envs)]:
                return DummyVecEnv([partial(envs.__getitem__, i) for i in range(len(envs))])
            case [WorkerCopies(pool=pool)]:
                return SubprocVecEnv.of_pool(pool)
            case [] if not table.get("tasks"):
                make = maker_of(table["id"], make_keywords(table))
                return NativeVecEnv([make] * table["n_envs"])
        raise ConfigError(
            "get_env cannot translate tasks or a Gymnasium VectorEnv; to score the model, use "
            "model.agent.evaluate"
        )


def _seed_global_generators(seed: int | None, _env: object = None) -> None:
    """As Stable-Baselines3 does, since many environments draw from them."""
    if isinstance(seed, int | np.integer) and seed >= 0:
        random.seed(int(seed))
        np.random.seed(seed % 2**32)


def _takes_one_argument(callback: Any) -> bool:
    try:
        inspect.signature(callback).bind({})
    except (TypeError, ValueError):
        return False
    return True
