"""Vector environments like Stable-Baselines3's, for scripts that run without it."""

from __future__ import annotations

import copy
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from gymnasium.wrappers import RecordEpisodeStatistics
from numpy.typing import NDArray

from rollick._envs import sharing
from rollick._envs.calls import Call, CallsCopies, Indices, call_each
from rollick._envs.factory import Maker
from rollick._envs.gymnasium_ids import portable_maker
from rollick._envs.layers import Env
from rollick._pictures import MODE
from rollick.errors import ConfigError, RollickWarning

if TYPE_CHECKING:
    from rollick._envs.pool import WorkerPool

SUMMARY = "_rollick_episode"
"""Where `make_vec_env` sums an episode up, out of the way of wrappers that write `episode`."""


class DummyVecEnv(CallsCopies):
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
        space: Space[Any] = self._call(attrgetter("observation_space"), 0)[0]
        return space

    @cached_property
    def action_space(self) -> Space[Any]:
        space: Space[Any] = self._call(attrgetter("action_space"), 0)[0]
        return space

    @cached_property
    def _batch_of_actions(self) -> Space[Any]:
        return batch_space(self.action_space, self.num_envs)

    def seed(self, seed: int | None = None) -> None:
        """Seeds the next reset; copy i gets `seed + i`."""
        self._seed = seed

    def reset(self) -> Any:
        seed, self._seed = self._seed, None
        seeds = [None if seed is None else seed + i for i in range(self.num_envs)]
        self._take()
        results = self._call_each([methodcaller("reset", seed=own) for own in seeds])
        self.reset_infos = [info for _, info in results]
        return self._batched([observation for observation, _ in results])

    def step(
        self, actions: Any
    ) -> tuple[Any, NDArray[np.float32], NDArray[np.bool_], list[dict[str, Any]]]:
        each = iterate(self._batch_of_actions, actions)
        self._take()
        results = self._call_each([partial(_step, action) for action in each])
        observations, rewards, infos, reset_infos = zip(*results, strict=True)

        for i, info in enumerate(reset_infos):
            self.reset_infos[i] = self.reset_infos[i] if info is None else info
        dones = np.array([info is not None for info in reset_infos])
        return self._batched(observations), np.array(rewards, np.float32), dones, list(infos)

    def has_attr(self, attr_name: str) -> bool:
        return all(self._call(methodcaller("has_wrapper_attr", attr_name)))

    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name in ("reset", "step"):
            self._take()
        return super().env_method(method_name, *args, indices=indices, **kwargs)

    def render(self, mode: str | None = None) -> Any:
        """Renders the first copy in its own `render_mode`, and shows an array if asked to."""
        [own] = self._call(attrgetter("render_mode"), 0)
        if mode not in (None, own) and (mode, own) != ("human", MODE):
            message = f"to render as {mode!r}, make the environment with render_mode={mode!r}"
            warnings.warn(message, RollickWarning, stacklevel=2)
            return None
        [picture] = self._call(methodcaller("render"), 0)
        return picture if mode in (None, own) else _show(picture)

    def close(self) -> None:
        self._call(methodcaller("close"))

    def _count_copies(self) -> int:
        return self.num_envs

    def _call_each(self, functions: Sequence[Call | None]) -> list[Any]:
        return call_each(functions, self._envs)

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

    def _call_each(self, functions: Sequence[Call | None]) -> list[Any]:
        return self.pool.call(functions) if self.pool else super()._call_each(functions)

    def _take(self) -> None:
        if not self.pool:
            super()._take()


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
    """Copies of an environment. A model's own `seed` takes the place of this one."""
    if refused := [name for name, value in others.items() if value]:
        raise ConfigError(
            f"this make_vec_env cannot translate {', '.join(refused)}; import the one in "
            "stable_baselines3.common.env_util, or use rollick.PPO(out=..., log={'episodes': True})"
        )
    if vec_env_cls not in (None, DummyVecEnv, SubprocVecEnv):
        raise ConfigError("vec_env_cls must be the DummyVecEnv or SubprocVecEnv of rollick.sb3")

    kwargs = dict(env_kwargs or {})
    make = maker_of(env_id, kwargs) if isinstance(env_id, str) else partial(env_id, **kwargs)
    wrap = partial(wrapper_class, **wrapper_kwargs or {}) if wrapper_class else None

    vec_env = (vec_env_cls or DummyVecEnv)([partial(monitored, make, wrap)] * n_envs)
    vec_env.seed(seed)
    return vec_env


def maker_of(env_id: str, kwargs: dict[str, Any], atari: bool = False) -> Maker:
    """As in Stable-Baselines3, the environment renders as arrays if it takes a `render_mode`."""
    rendering = portable_maker(env_id, {"render_mode": MODE} | kwargs, atari)
    return partial(_first_possible, rendering, portable_maker(env_id, kwargs, atari))


def _first_possible(make: Maker, otherwise: Maker) -> Env:
    try:
        return make()
    except ConfigError:
        return otherwise()


def monitored(make: Maker, wrap: Callable[[Env], Env] | None = None) -> Env:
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
