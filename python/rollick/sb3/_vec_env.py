"""Stable-Baselines3's vector environments, for training on and for stepping by hand."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from rollick._envs.copy import Env
from rollick._envs.gymnasium_ids import portable_maker
from rollick._envs.origin import Maker
from rollick.errors import ConfigError


class DummyVecEnv:
    """Copies in this process, which restart in the step that ends their episode."""

    def __init__(self, env_fns: Sequence[Maker]) -> None:
        self.env_fns, self.num_envs = list(env_fns), len(env_fns)
        self.reset_infos: list[dict[str, Any]] = [{} for _ in env_fns]
        self._seed: int | None = None

    @cached_property
    def envs(self) -> list[Env]:
        return [make() for make in self.env_fns]

    @property
    def observation_space(self) -> Space[Any]:
        return self.envs[0].observation_space

    @property
    def action_space(self) -> Space[Any]:
        return self.envs[0].action_space

    def seed(self, seed: int | None = None) -> None:
        """Seeds the next reset; copy i gets `seed + i`."""
        self._seed = seed

    def reset(self) -> Any:
        seed, self._seed = self._seed, None
        results = [
            env.reset(seed=None if seed is None else seed + i) for i, env in enumerate(self.envs)
        ]
        self.reset_infos = [info for _, info in results]
        return self._batched([observation for observation, _ in results])

    def step(
        self, actions: Any
    ) -> tuple[Any, NDArray[np.float32], NDArray[np.bool_], list[dict[str, Any]]]:
        observations, rewards, dones, infos = [], [], [], []
        each = iterate(batch_space(self.action_space, self.num_envs), actions)
        for i, (env, action) in enumerate(zip(self.envs, each, strict=True)):
            observation, reward, terminated, truncated, info = env.step(action)
            info = info | {"TimeLimit.truncated": truncated and not terminated}
            if terminated or truncated:
                info["terminal_observation"] = copy.deepcopy(observation)
                observation, self.reset_infos[i] = env.reset()

            observations.append(observation)
            rewards.append(reward)
            dones.append(terminated or truncated)
            infos.append(info)
        return (
            self._batched(observations),
            np.array(rewards, np.float32),
            np.array(dones, bool),
            infos,
        )

    def render(self, mode: str | None = None) -> Any:
        """Renders the first copy, in the `render_mode` that it was made with."""
        if mode is not None and mode != self.envs[0].render_mode:
            raise ConfigError(
                f"to render as {mode!r}, make the environment with render_mode={mode!r}"
            )
        return self.envs[0].render()

    def close(self) -> None:
        for env in vars(self).get("envs", ()):
            env.close()

    def _batched(self, observations: list[Any]) -> Any:
        batch: Any = create_empty_array(self.observation_space, self.num_envs)
        return concatenate(self.observation_space, observations, batch)


class SubprocVecEnv(DummyVecEnv):
    """Training runs these copies in worker processes. Stepping by hand uses others, in this one."""

    def __init__(self, env_fns: Sequence[Maker], start_method: str | None = None) -> None:
        if start_method is not None:
            raise ConfigError(
                "cannot translate start_method, as workers start in one way; leave it out"
            )
        super().__init__(env_fns)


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

    kwargs = env_kwargs or {}
    make = (
        portable_maker(env_id, kwargs, atari=False)
        if isinstance(env_id, str)
        else partial(env_id, **kwargs)
    )
    if wrapper_class:
        make = partial(_wrapped, make, partial(wrapper_class, **wrapper_kwargs or {}))

    vec_env = (vec_env_cls or DummyVecEnv)([make] * n_envs)
    vec_env.seed(seed)
    return vec_env


def _wrapped(make: Maker, wrap: Callable[[Env], Env]) -> Env:
    return wrap(make())
