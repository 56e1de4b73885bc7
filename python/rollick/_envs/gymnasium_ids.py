"""From an id to an environment, and from an environment back to its id."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from rollick import _core
from rollick._envs import suites
from rollick._envs.copy import Env
from rollick._envs.snapshot import USUAL_WRAPPERS, layers, time_limits
from rollick._envs.suites.atari import FIXED_KWARGS, Atari
from rollick.errors import ConfigError

NATIVE_IDS = {env_id.lower(): env_id for env_id, _ in _core.native_envs()}


def make_env(env_id: str, /, **kwargs: Any) -> Env:
    """The single Gymnasium environment that training on this id sees.

    It leaves out frame stacking and normalisation, which are part of the policy.

    Args:
        env_id: A native id, else a Gymnasium one.
        kwargs: As in `env.kwargs`, and also `max_episode_steps` and `atari` as in `[env]`.
    """
    if env_id.lower() in NATIVE_IDS and kwargs.keys() <= {"max_episode_steps", "atari"}:
        env_id = f"rollick/{NATIVE_IDS[env_id.lower()]}"
    return make_by_id(env_id, **kwargs)


def make_by_id(env_id: str, /, *, atari: bool | None = None, **kwargs: Any) -> Env:
    """Like `make_env`, but Gymnasium's version of a native id comes first."""
    return _make(env_id, kwargs, atari)


def _make(env_id: str, kwargs: dict[str, Any], atari: bool | None) -> Env:
    """Gymnasium's complaints about the id or the keywords become `ConfigError`."""
    if is_only_native(env_id):
        env_id = f"rollick/{NATIVE_IDS[env_id.lower()]}"

    try:
        return suites.make(env_id, kwargs, suites.is_ale(env_id) if atari is None else atari)
    except gymnasium.error.NameNotFound as error:
        raise ConfigError(
            f"cannot make env.id {env_id!r}: {error} An environment of your own needs "
            "gymnasium.register, and 'my_module:Name-v0' imports a module that calls it"
        ) from error
    except (gymnasium.error.Error, ImportError) as error:
        raise ConfigError(f"cannot make env.id {env_id!r}: {error}") from error
    except TypeError as error:
        if "unexpected keyword argument" in str(error) or "gymnasium.Env" in str(error):
            raise ConfigError(f"cannot make env.id {env_id!r}: {error}") from error
        raise


def is_only_native(env_id: str) -> bool:
    """Whether Rollick has the id, and Gymnasium does not."""
    native_id = NATIVE_IDS.get(env_id.lower())
    return native_id is not None and not gymnasium.registry.keys() & {env_id, native_id}


def portable_maker(
    env_id: str, kwargs: Mapping[str, Any], atari: bool | None = None
) -> Callable[[], Env]:
    """A maker that also works in a worker, which knows nothing of what this process registered."""
    spec = gymnasium.registry.get(env_id)
    if spec is None:
        return partial(_make_registered, env_id, None, dict(kwargs), atari)
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        creator: Any = load_env_creator(spec.entry_point)
        spec = dataclasses.replace(spec, entry_point=creator)
    return partial(_make_registered, env_id, spec, dict(kwargs), atari)


def _make_registered(env_id: str, spec: Any, kwargs: dict[str, Any], atari: bool | None) -> Env:
    if spec:
        # A suite goes first, or it would warn that it replaces this spec.
        suites.register(env_id)
        gymnasium.registry.setdefault(env_id, spec)
    return _make(env_id, kwargs, atari)


def label(env: Any) -> dict[str, Any]:
    """The `[env]` settings that only name an environment, single or vector."""
    spec = env.unwrapped.spec
    name = spec.id if spec else type(env.unwrapped).__name__
    return {"id": name, "source": "given", "atari": False}


def identify(env: Env) -> dict[str, Any]:
    """The `[env]` settings that make this environment again, or else a label for it."""
    spec = env.unwrapped.spec
    registered = gymnasium.registry.get(spec.id) if spec else None
    *wrappers, _ = layers(env)
    if (
        not spec
        or not registered
        or any(type(wrapper) not in USUAL_WRAPPERS + suites.WRAPPERS for wrapper in wrappers)
    ):
        return label(env)

    atari = any(isinstance(wrapper, Atari) for wrapper in wrappers)
    changed = {
        key: value
        for key, value in spec.kwargs.items()
        if repr(value) != repr(registered.kwargs.get(key)) and not (atari and key in FIXED_KWARGS)
    }
    changed.pop("render_mode", None)
    limit = min((wrapper._max_episode_steps for wrapper in time_limits(env)), default=None)
    if not is_storable(changed) or (limit is None and registered.max_episode_steps is not None):
        return label(env)

    settings = {
        "id": spec.id,
        "source": "gymnasium" if spec.id.lower() in NATIVE_IDS else "auto",
        "kwargs": changed,
        "atari": atari,
    }
    return (
        settings
        if limit == registered.max_episode_steps
        else settings | {"max_episode_steps": limit}
    )


def is_storable(value: Any, depth: int = 0) -> bool:
    """Whether a config file would give the value back as it is."""
    if depth > 8:
        return False
    if isinstance(value, Mapping):
        return all(type(key) is str and is_storable(item, depth + 1) for key, item in value.items())
    if type(value) is list:
        return all(is_storable(item, depth + 1) for item in value)
    return type(value) in (bool, float, str) or (type(value) is int and abs(value) < 2**63)
