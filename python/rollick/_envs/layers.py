"""What can be seen of an environment from outside: its wrappers and their attributes."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any, TypeAlias

import gymnasium
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, RecordEpisodeStatistics, TimeLimit

from rollick._digest import digest

Env: TypeAlias = gymnasium.Env[Any, Any]
Vector: TypeAlias = VectorEnv[Any, Any, Any]

ADDED_BY_MAKE = (TimeLimit, OrderEnforcing, PassiveEnvChecker)
BOOKKEEPING = (*ADDED_BY_MAKE, RecordEpisodeStatistics)
"""Wrappers of which only the episode's age can affect what the agent is given."""

_NOT_STATE = {"spec", "_cached_spec", "_saved_kwargs", "_np_random", "_np_random_seed"}
_NOT_SETTINGS = {"seed", "render_mode"}


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, and then the environment, be it single or vector."""
    yield env
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield from layers(env.env)


def active_layers(env: Any) -> list[Any]:
    """The layers that do more than keep the books."""
    return [
        layer
        for layer in layers(env)
        if type(layer) not in BOOKKEEPING
        and type(layer).__module__ != "stable_baselines3.common.monitor"
    ]


def is_bare(env: Env) -> bool:
    """Whether it has only the wrappers that `gymnasium.make` adds, and no replaced method."""
    every = list(layers(env))
    is_patched = any(callable(value) for layer in every for value in vars(layer).values())
    return all(type(layer) in ADDED_BY_MAKE for layer in every[:-1]) and not is_patched


def time_limits(env: Any) -> list[TimeLimit[Any, Any]]:
    return [layer for layer in layers(env) if isinstance(layer, TimeLimit)]


def step_limits(env: Any) -> list[int]:
    return [limit._max_episode_steps for limit in time_limits(env)]


def generator_state(env: Any) -> Any:
    """The state of the environment's `np_random`, or an empty dict if it has not used one."""
    # Asking for `np_random` itself would create a generator, seeded at random.
    generator = getattr(env.unwrapped._np_random, "bit_generator", None)
    return generator.state if generator else {}


def attributes(env: Any, names: set[str] | None = None) -> dict[str, int]:
    """A digest of each attribute, or of the named ones, as `Class.attribute`."""
    named = (
        (f"{type(layer).__name__}.{name}", value)
        for layer in active_layers(env)
        for name, value in list(vars(layer).items())
        if name not in _NOT_STATE and not isinstance(value, VectorEnv)
    )
    return {name: digest(value) for name, value in named if names is None or name in names}


def changed(before: dict[str, int], now: dict[str, int]) -> dict[str, int]:
    """The attributes that are not as before."""
    return {name: own for name, own in now.items() if own != before.get(name, digest(None))}


def settings_digest(env: Any) -> int:
    """Tells apart environments that were made with other arguments, or with other wrappers."""
    kwargs = getattr(env.unwrapped.spec, "kwargs", {})
    settings: list[Any] = [(key, kwargs[key]) for key in sorted(kwargs.keys() - _NOT_SETTINGS)]
    settings += step_limits(env)
    for layer in active_layers(env):
        names = inspect.signature(type(layer).__init__).parameters.keys() - _NOT_SETTINGS
        values = [vars(layer).get(name) for name in sorted(names)]
        # Text is mostly a path or a name, in which repeats of a run may differ.
        settings += [type(layer).__name__, *(own for own in values if not isinstance(own, str))]
    return digest([digest(setting) for setting in settings])
