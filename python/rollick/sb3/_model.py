"""What Stable-Baselines3's classes can do, on a Rollick agent."""

from __future__ import annotations

import random
import secrets
import sys
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from numbers import Real
from operator import attrgetter
from os import PathLike
from typing import Any, ClassVar, TypeVar

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike

import rollick
from rollick import _core
from rollick._envs import EnvFactory
from rollick._request import DEFAULT, SETTINGS, refuse_assignment
from rollick._spaces import Description, build
from rollick.errors import ConfigError
from rollick.sb3 import _library, _normalization, _translation
from rollick.sb3._engine import Engine, environment
from rollick.sb3._images import ImageOrder, channels_first
from rollick.sb3._learning import Learning
from rollick.sb3._logs import Logs
from rollick.sb3._mirror import Mirror
from rollick.sb3._policies import Policy, policy_name
from rollick.sb3._vec_env import SubprocVecEnv

Self = TypeVar("Self", bound="Model")


class Constant(float):
    """A number that can be called too, as Stable-Baselines3 makes a schedule of each."""

    def __call__(self, _progress_remaining: float) -> float:
        return float(self)


class Model:
    """A subclass names the algorithm."""

    _agent_class: ClassVar[Any]
    _policies: ClassVar[str]
    """Stable-Baselines3's module with the algorithm's policies."""
    _defaults: ClassVar[Mapping[str, Any]] = {}
    _unset: ClassVar[tuple[str, ...]] = ()
    """The settings that are None unless they are given."""
    _policy_suffix = "Policy"
    _log_interval = 1
    _uses_masks = False
    _is_deterministic = False
    _is_replayed = False

    action_noise: Any = None
    tensorboard_log: str | PathLike[str] | None
    _total_timesteps: float = 0
    _learning: Learning | None = None
    _mirror: Mirror | None = None
    _was_policy_read = False
    """Whether the callback that is running has asked for `policy`."""

    def __init__(
        self,
        policy: Any,
        env: Any,
        learning_rate: float | Callable[[float], float] | None = None,
        *,
        policy_kwargs: Mapping[str, Any] | None = None,
        stats_window_size: int = 100,
        verbose: int = 0,
        tensorboard_log: str | PathLike[str] | None = None,
        seed: int | None = None,
        device: Any = "auto",
        **settings: Any,
    ) -> None:
        ensure_one_folder(tensorboard_log, settings)
        seed_global_generators(seed)
        settings |= {} if learning_rate is None else {"learning_rate": learning_rate}
        noise = self._take_noise(settings)

        given, settings = environment(env, settings, None, self._is_replayed)
        factory = EnvFactory.of(given)
        name = policy_name(policy, self._policy_suffix)
        keywords = self._keywords(name, policy_kwargs or {}, settings, factory)
        if factory.is_by_id:
            factory.discard_sample()
        keywords["seed"] = secrets.randbits(31) if seed is None else seed
        keywords["device"] = _translation.device(device)

        agent = type(self)._agent_class(env if factory.is_by_id else factory, **keywords)
        self._set_up(agent, name, policy_kwargs or {}, stats_window_size)
        self.verbose, self.tensorboard_log, self.action_noise = verbose, tensorboard_log, noise
        self._seed_environment(seed)

    @property
    def agent(self) -> rollick.Agent:
        """The Rollick agent. It takes raw observations, also behind a `VecNormalize`."""
        self._sync()
        self._engine.supply_statistics()
        return self._engine.agent

    def learn(
        self: Self,
        total_timesteps: float,
        callback: Any = None,
        log_interval: int | None = DEFAULT,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Trains for `total_timesteps` more steps.

        Args:
            callback: As in Stable-Baselines3, or a function of the metrics after each update.
            log_interval: By default 1 update on-policy, but 100 for A2C, and 4 episodes off-policy.
        """
        engine = self._engine
        self.agent._training().ensure_idle()
        if engine.lacks_env:
            raise ConfigError("the model has no environment; call set_env, or pass env= to load")
        if reset_num_timesteps:
            self.num_timesteps, engine.needs_reset = 0, True
        self._total_timesteps = self.num_timesteps + total_timesteps
        if self.action_noise is not None:
            self.action_noise.reset()

        arguments = {
            "total_timesteps": self._total_timesteps,
            "callback": callback,
            "log_interval": self._log_interval if log_interval is DEFAULT else log_interval,
            "tb_log_name": tb_log_name or type(self).__name__,
            "reset_num_timesteps": reset_num_timesteps,
            "progress_bar": progress_bar,
        }
        self._learning = Learning(self, engine, self._logs, arguments)
        engine.apply_changes()
        self._prepare_to_learn()
        self._logs.start(
            self.verbose, self.tensorboard_log, arguments["tb_log_name"], reset_num_timesteps
        )
        try:
            self._learning.run()
        finally:
            self._sync(always=True)
        return self

    def predict(
        self,
        observation: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """As in Stable-Baselines3, this samples unless `deterministic` is set, and it takes what a
        `VecNormalize` gives. TD3 and DDPG never sample, because their noise is for training."""
        if isinstance(observation, tuple) and isinstance(self.observation_space.shape, tuple):
            _refuse_reset_pair(observation)
        deterministic = deterministic or self._is_deterministic
        observation = self._in_order(observation)
        self._sync()
        action, state = self._engine.agent._act(
            observation, state, episode_start, deterministic, action_masks, is_normalized=True
        )
        return np.asarray(action) if isinstance(action, np.generic) else action, state

    def get_env(self) -> Any:
        """The `VecEnv` that the model trains on. One is made for an id or a function."""
        self._engine.require_vec_env()
        return self._engine.env

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Goes on training, in new episodes of another environment with the same spaces."""
        if env is not None and (force_reset or env is not self._engine.env):
            self._engine.set_env(env, {})

    def get_vec_normalize_env(self) -> Any:
        return _normalization.find(self._engine.env)

    def set_random_seed(self, seed: int | None = None) -> None:
        seed_global_generators(seed)
        self._seed_environment(seed)
        if seed is not None:
            self._engine.assign({"seed": seed})
            self.agent._seed_predictions(seed)

    @property
    def logger(self) -> Any:
        return self._logs.logger

    def set_logger(self, logger: Any) -> None:
        self._logs.custom_logger = logger

    def dump_logs(self, iteration: int = 0) -> None:
        self._logs.dump(iteration)

    @property
    def policy(self) -> Any:
        """A Stable-Baselines3 policy with the present weights. Changes reach the model."""
        if self._mirror is None:
            policy_class = getattr(self._policy_module(), self._policy_name)
            self._mirror = Mirror(self._engine.agent, policy_class, self._mirror_kwargs())
        self._sync(always=True)
        self._was_policy_read = True

        if callable(rate := self.learning_rate) or isinstance(rate, Real):
            for optimizer in self._mirror.optimizers().values():
                optimizer.param_groups[0]["lr"] = self.lr_schedule(self._current_progress_remaining)
        return self._mirror.policy

    @policy.setter
    def policy(self, policy: Any) -> None:
        """Takes its weights. Compiling one changes nothing, since PyTorch does not train it."""
        self.policy.load_state_dict(getattr(policy, "_orig_mod", policy).state_dict())

    @property
    def env(self) -> Any:
        return self.get_env()

    @env.setter
    def env(self, env: Any) -> None:
        self.set_env(env)

    @env.deleter
    def env(self) -> None:
        self._engine.agent.close()

    @property
    def num_timesteps(self) -> int:
        return self._engine.num_timesteps

    @num_timesteps.setter
    def num_timesteps(self, count: int) -> None:
        self._engine.origin += self.num_timesteps - count

    @property
    def lr_schedule(self) -> Callable[[float], float]:
        return rate if callable(rate := self.learning_rate) else Constant(rate)

    @lr_schedule.setter
    def lr_schedule(self, schedule: Callable[[float], float]) -> None:
        self.learning_rate = schedule

    @cached_property
    def observation_space(self) -> Space[Any]:
        return channels_first(self.agent.observation_space)

    @cached_property
    def action_space(self) -> Space[Any]:
        return self.agent.action_space

    @property
    def device(self) -> Any:
        """Where `policy` is."""
        return sys.modules["torch"].device("cpu") if "torch" in sys.modules else "cpu"

    @property
    def policy_kwargs(self) -> dict[str, Any]:
        return dict(self._policy_kwargs)

    ep_info_buffer = property(attrgetter("_logs.ep_info_buffer"))
    ep_success_buffer = property(attrgetter("_logs.ep_success_buffer"))
    start_time = property(attrgetter("_logs.start_time"))

    # These are private in Stable-Baselines3, and many callbacks read them all the same.
    _episode_num = property(attrgetter("_logs.episodes"))
    _n_updates = property(attrgetter("_logs.n_updates"))
    _num_timesteps_at_start = property(attrgetter("_logs.steps_at_start"))
    _last_obs = property(attrgetter("_engine.copies.last_obs"))
    _last_episode_starts = property(attrgetter("_learning.episode_starts"))
    _vec_normalize_env = property(get_vec_normalize_env)

    @property
    def _current_progress_remaining(self) -> float:
        total = self._total_timesteps
        return max(1 - self.num_timesteps / total, 0.0) if total else 1.0

    def _setup_lr_schedule(self) -> None:
        """Scripts call this after assigning `learning_rate`, which has had its effect by then."""

    def __getattr__(self, name: str) -> Any:
        if isinstance(getattr(type(self), name, None), property):
            return object.__getattribute__(self, name)
        if name.startswith("_"):
            raise AttributeError(name)

        settings = self._settings()
        if name not in settings:
            raise AttributeError(
                f"rollick.sb3 has no {type(self).__name__}.{name}; model.agent is the Rollick "
                "agent, with parameters(), value(), log_prob(), metrics() and config"
            )
        is_schedule = name.startswith("clip_range") and isinstance(settings[name], float)
        return Constant(settings[name]) if is_schedule else settings[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in SETTINGS or isinstance(getattr(type(self), name, None), property):
            super().__setattr__(name, value)
        elif name not in self._hyperparameters():
            refuse_assignment(name, f"{type(self).__name__}.load")
        elif callable(value) or value != getattr(self, name):
            self._engine.assign(self._translated({name: value}, lambda: self.action_space))

    def __repr__(self) -> str:
        return f"<rollick.sb3.{type(self).__name__} {self._policy_name} of {self.agent!r}>"

    @classmethod
    def _design(cls, policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords that a policy stands for."""
        raise NotImplementedError

    @classmethod
    def _translated(
        cls, settings: Mapping[str, Any], actions: Callable[[], Space[Any]]
    ) -> dict[str, Any]:
        """Hyperparameters as Rollick's keywords, for a new model or as changes to one."""
        return _translation.without_fixed(settings)

    @classmethod
    def _keywords(
        cls,
        policy: str,
        policy_kwargs: Mapping[str, Any],
        settings: Mapping[str, Any],
        factory: EnvFactory,
    ) -> dict[str, Any]:
        """All keywords of a new agent."""
        spaces: Description = factory.spaces
        as_in_sb3: dict[str, Any] = {"action_masks": cls._uses_masks}
        if not settings.get("normalize_obs"):
            as_in_sb3["normalize_leaves"] = []
        settings = {**as_in_sb3, **cls._defaults, **settings}

        design = cls._design(Policy(policy, policy_kwargs, spaces), settings)
        network = design["network"] | settings.get("network", {})
        keywords = design | settings | {"network": network}
        return cls._translated(keywords, lambda: build(spaces["action"]))

    @classmethod
    @cache
    def _hyperparameters(cls) -> set[str]:
        settings = _core.Settings()
        settings.set("env.id", "CartPole-v1")
        settings.set("algo.name", cls._agent_class._algo)
        return {*settings.resolve()["algo"], *cls._unset} - {"name"}

    @classmethod
    def _take_noise(cls, settings: dict[str, Any]) -> Any:
        """Removes `action_noise` from the settings, if the algorithm has it."""

    @classmethod
    def _policy_module(cls) -> Any:
        return _library.module(cls._policies, "model.policy")

    def _mirror_kwargs(self) -> dict[str, Any]:
        uses_sde = self._settings().get("use_sde")
        return self.policy_kwargs | ({"use_sde": True} if uses_sde else {})

    def _prepare_to_learn(self) -> None:
        """Tells the trainer what it must know before `learn` starts."""

    def _set_up(
        self, agent: rollick.Agent, policy: str, policy_kwargs: Mapping[str, Any], window: int
    ) -> None:
        self._engine = Engine(agent, self._is_replayed)
        self._logs = Logs(self._engine, window)
        self._policy_name, self._policy_kwargs = policy, dict(policy_kwargs)
        self._in_order = ImageOrder(agent.observation_space)

    def _settings(self) -> dict[str, Any]:
        if not self._engine.agent._is_checkpoint:
            return {}
        config = self._engine.agent.config
        settings: dict[str, Any] = dict.fromkeys(self._unset) | {"use_sde": False} | config["algo"]
        settings |= {"n_envs": config["env"]["n_envs"], "seed": config["seed"]}
        changes = {key: own for key, own in self._engine.changes.items() if key in settings}
        return settings | changes | self._engine.schedules

    def _sync(self, always: bool = False) -> None:
        """Comparing all weights takes time, so in `learn` it waits for a use of `policy`."""
        training = self._engine.agent._started
        if self._mirror and (
            always or self._was_policy_read or not (training and training.is_learning)
        ):
            self._mirror.sync()

    def _sync_after_callback(self) -> None:
        if self._was_policy_read:
            self._sync()
            self._was_policy_read = False

    def _seed_environment(self, seed: int | None) -> None:
        if seed is None:
            return
        self.action_space.seed(seed)
        if (env := self._engine.env) is not None:
            env.action_space.seed(seed)
            env.seed(seed)
        if isinstance(env, SubprocVecEnv) and env.pool:
            env.pool.call([partial(seed_global_generators, seed + i) for i in range(env.num_envs)])


def ensure_one_folder(tensorboard_log: object, settings: Mapping[str, Any]) -> None:
    if tensorboard_log is not None and settings.get("out") is not None:
        raise ConfigError(
            "tensorboard_log and out each name the run folder, which has TensorBoard's events, "
            "the checkpoints and the best policy; pass one of them"
        )


def _refuse_reset_pair(observation: tuple[Any, ...]) -> None:
    if len(observation) == 2 and isinstance(observation[1], dict):
        raise ConfigError(
            "predict was given (observation, info), from mixing Gym API and VecEnv API: a VecEnv's "
            "reset returns only the observation; pass only the first"
        )


def seed_global_generators(seed: int | None, _env: object = None) -> None:
    """As Stable-Baselines3 does, since many environments and its noises draw from them."""
    if isinstance(seed, int | np.integer) and seed >= 0:
        random.seed(int(seed))
        np.random.seed(seed % 2**32)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
