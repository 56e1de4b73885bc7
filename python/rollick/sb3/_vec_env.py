"""Stable-Baselines3's vector environments. Training and stepping by hand use the same copies."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from gymnasium.wrappers import RecordEpisodeStatistics
from numpy.typing import NDArray

from rollick._envs import sharing
from rollick._envs.factory import Maker
from rollick._envs.gymnasium_ids import portable_maker
from rollick._envs.layers import Env
from rollick.errors import ConfigError, RollickWarning

if TYPE_CHECKING:
    from rollick._envs.pool import WorkerPool

Indices: TypeAlias = int | Iterable[int] | None
Call: TypeAlias = Callable[[Env], Any]

ARRAYS = "rgb_array"
SUMMARY = "_rollick_episode"
"""Where `make_vec_env` sums an episode up, out of the way of wrappers that write `episode`."""


class DummyVecEnv:
    """Copies in this process, which restart in the step that ends their episode."""

    num_envs: int
    reset_infos: list[dict[str, Any]]
    _seed: int | None

    def __init__(self, env_fns: Sequence[Maker]) -> None:
        self._set_up(len(env_fns))
        self._envs = [make() for make in env_fns]

    @property
    def envs(self) -> list[Env]:
        return self._envs

    @cached_property
    def observation_space(self) -> Space[Any]:
        space: Space[Any] = self.call(attrgetter("observation_space"), 0)[0]
        return space

    @cached_property
    def action_space(self) -> Space[Any]:
        space: Space[Any] = self.call(attrgetter("action_space"), 0)[0]
        return space

    def seed(self, seed: int | None = None) -> None:
        """Seeds the next reset; copy i gets `seed + i`."""
        self._seed = seed

    def reset(self) -> Any:
        seed, self._seed = self._seed, None
        seeds = [None if seed is None else seed + i for i in range(self.num_envs)]
        self._take()
        results = self.call_each([methodcaller("reset", seed=own) for own in seeds])
        self.reset_infos = [info for _, info in results]
        return self._batched([observation for observation, _ in results])

    def step(
        self, actions: Any
    ) -> tuple[Any, NDArray[np.float32], NDArray[np.bool_], list[dict[str, Any]]]:
        each = iterate(batch_space(self.action_space, self.num_envs), actions)
        self._take()
        results = self.call_each([partial(_step, action) for action in each])
        observations, rewards, infos, reset_infos = zip(*results, strict=True)

        for i, info in enumerate(reset_infos):
            self.reset_infos[i] = self.reset_infos[i] if info is None else info
        dones = np.array([info is not None for info in reset_infos])
        return self._batched(observations), np.array(rewards, np.float32), dones, list(infos)

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return self.call(methodcaller("get_wrapper_attr", attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        """Sets it on the layer that has it."""
        self.call(methodcaller("set_wrapper_attr", attr_name, value), indices)

    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name in ("reset", "step"):
            self._take()
        return self.call(partial(_call_method, method_name, args, kwargs), indices)

    def render(self, mode: str | None = None) -> Any:
        """Renders the first copy in its own `render_mode`, and shows an array if asked to."""
        [own] = self.call(attrgetter("render_mode"), 0)
        if mode not in (None, own) and (mode, own) != ("human", ARRAYS):
            message = f"to render as {mode!r}, make the environment with render_mode={mode!r}"
            warnings.warn(message, RollickWarning, stacklevel=2)
            return None
        [picture] = self.call(methodcaller("render"), 0)
        return picture if mode in (None, own) else _show(picture)

    def close(self) -> None:
        self.call(methodcaller("close"))

    def call(self, function: Call, indices: Indices = None) -> list[Any]:
        """What the function makes of each of these copies."""
        every = range(self.num_envs)
        given = [indices] if isinstance(indices, int | np.integer) else indices
        chosen = [every[i] for i in (every if given is None else given)]
        answers = self.call_each([function if i in chosen else None for i in every])
        return [answers[i] for i in chosen]

    def call_each(self, functions: Sequence[Call | None]) -> list[Any]:
        return [
            function and function(env) for function, env in zip(functions, self._envs, strict=True)
        ]

    def _set_up(self, count: int) -> None:
        self.num_envs = count
        self.reset_infos = [{} for _ in range(count)]
        self._seed = None

    def _take(self) -> None:
        """Tells training that its episodes are gone."""
        for env in self._envs:
            sharing.take(env, self)

    def _batched(self, observations: Sequence[Any]) -> Any:
        space = self.observation_space
        if space.shape is not None:
            observations = [
                np.asarray(own, space.dtype).reshape(space.shape) for own in observations
            ]
        batch: Any = create_empty_array(space, self.num_envs)
        return concatenate(space, observations, batch)


class SubprocVecEnv(DummyVecEnv):
    """Copies in worker processes. Windows has none, and the result is the same without them."""

    pool: WorkerPool | None = None

    def __init__(self, env_fns: Sequence[Maker], start_method: str | None = None) -> None:
        if start_method is not None:
            raise ConfigError(
                "cannot translate start_method, as workers start in one way; leave it out"
            )
        if os.name != "posix":
            super().__init__(env_fns)
            return

        from rollick._envs.pool import WorkerPool

        self._set_up(len(env_fns))
        self.pool = WorkerPool(list(env_fns), min(len(env_fns), os.cpu_count() or 1))

    @classmethod
    def of_pool(cls, pool: WorkerPool) -> SubprocVecEnv:
        vec_env = cls.__new__(cls)
        vec_env._set_up(pool.count)
        vec_env.pool = pool
        return vec_env

    @property
    def envs(self) -> list[Env]:
        if self.pool:
            raise AttributeError(
                "the copies of a SubprocVecEnv are in other processes; reach them with env_method, "
                "get_attr and set_attr"
            )
        return super().envs

    def close(self) -> None:
        if self.pool:
            self.pool.close()
        else:
            super().close()

    def call_each(self, functions: Sequence[Call | None]) -> list[Any]:
        return self.pool.call(functions) if self.pool else super().call_each(functions)

    def _take(self) -> None:
        if self.pool:
            self.pool.user = None
        else:
            super()._take()


class NativeVecEnv(DummyVecEnv):
    """Gymnasium's version of a native environment, whose training copies are no Python objects."""

    @property
    def envs(self) -> list[Env]:
        raise self._refusal()

    def set_attr(self, *_: Any, **__: Any) -> None:
        raise self._refusal()

    def env_method(self, *_: Any, **__: Any) -> list[Any]:
        raise self._refusal()

    @staticmethod
    def _refusal() -> ConfigError:
        return ConfigError(
            "the model trains on a native environment, which no change to these copies would "
            "reach; give it make_vec_env(id) in place of the id"
        )


def make_vec_env(
    env_id: str | Callable[..., Env],
    n_envs: int = 1,
    seed: int | None = None,
    *,
    wrapper_class: Callable[..., Env] | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    vec_env_cls: type[DummyVecEnv] | None = None,
    wrapper_kwargs: Mapping[str, Any] | None = None,
    **others: Any,
) -> DummyVecEnv:
    """Copies of an environment. `seed` is for stepping by hand; training uses the model's."""
    if refused := [name for name, value in others.items() if value]:
        raise ConfigError(
            f"make_vec_env cannot translate {', '.join(refused)}; to log episodes or "
            "info keys, use "
            "rollick.PPO(out=..., log={'episodes': True, 'info_keys': [...]})"
        )
    if vec_env_cls not in (None, DummyVecEnv, SubprocVecEnv):
        raise ConfigError("vec_env_cls must be the DummyVecEnv or SubprocVecEnv of rollick.sb3")

    kwargs = dict(env_kwargs or {})
    make = maker_of(env_id, kwargs) if isinstance(env_id, str) else partial(env_id, **kwargs)
    wrap = partial(wrapper_class, **wrapper_kwargs or {}) if wrapper_class else None

    vec_env = (vec_env_cls or DummyVecEnv)([partial(_monitored, make, wrap)] * n_envs)
    vec_env.seed(seed)
    return vec_env


def maker_of(env_id: str, kwargs: dict[str, Any]) -> Maker:
    """As in Stable-Baselines3, the environment renders as arrays if it takes a `render_mode`."""
    rendering = portable_maker(env_id, {"render_mode": ARRAYS} | kwargs, atari=False)
    return partial(_first_possible, rendering, portable_maker(env_id, kwargs, atari=False))


def _first_possible(make: Maker, otherwise: Maker) -> Env:
    try:
        return make()
    except ConfigError:
        return otherwise()


def _monitored(make: Maker, wrap: Callable[[Env], Env] | None) -> Env:
    """Like a `Monitor`, it sees the rewards before any `wrapper_class` does."""
    env: Env = RecordEpisodeStatistics(make(), stats_key=SUMMARY)
    return wrap(env) if wrap else env


def _step(action: Any, env: Env) -> tuple[Any, Any, dict[str, Any], dict[str, Any] | None]:
    """The observation, reward and info, and the reset's info if the episode has ended."""
    observation, reward, terminated, truncated, info = env.step(action)
    info, reset_info = info | {"TimeLimit.truncated": truncated and not terminated}, None
    if SUMMARY in info:
        info.setdefault("episode", info.pop(SUMMARY))
    if terminated or truncated:
        info["terminal_observation"] = copy.deepcopy(observation)
        observation, reset_info = env.reset()
    return observation, reward, info, reset_info


def _call_method(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], env: Env) -> Any:
    return env.get_wrapper_attr(name)(*args, **kwargs)


def _show(picture: NDArray[np.uint8]) -> None:
    try:
        import pygame
    except ImportError as error:
        raise ConfigError("showing a window needs pygame; run: pip install pygame-ce") from error

    surface = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
    window = pygame.display.get_surface()
    if window is None or window.get_size() != surface.get_size():
        window = pygame.display.set_mode(surface.get_size())
    window.blit(surface, (0, 0))
    pygame.event.pump()
    pygame.display.flip()
