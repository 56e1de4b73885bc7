"""From an id to an environment."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rollick import _core
from rollick._envs import importing, suites
from rollick._envs.layers import Env
from rollick.errors import ConfigError

TIME_LIMITS = dict(_core.native_envs())
NATIVE_IDS = {env_id.lower(): env_id for env_id in TIME_LIMITS}


def make_env(env_id: str, /, **kwargs: Any) -> Env:
    """The single Gymnasium environment that training on this id sees.

    It leaves out frame stacking and normalisation, which are part of the policy.

    Args:
        env_id: A native id, a Gymnasium one, `module:Name`, `file.py:Name` or a library.
        kwargs: As in `env.kwargs`, and also `max_episode_steps` and `atari` as in `[env]`.
    """
    is_native = env_id.lower() in NATIVE_IDS and not is_overridden(env_id)
    if is_native and kwargs.keys() <= {"max_episode_steps", "atari"}:
        env_id = f"rollick/{NATIVE_IDS[env_id.lower()]}"
    atari = kwargs.pop("atari", None)
    return portable_maker(env_id, kwargs, atari)()


def is_only_native(env_id: str) -> bool:
    """Whether Rollick has the id, and Gymnasium does not."""
    native_id = NATIVE_IDS.get(env_id.lower())
    return native_id is not None and not gymnasium.registry.keys() & {env_id, native_id}


def is_overridden(env_id: str) -> bool:
    """Whether the user has registered an environment of their own under a native id."""
    spec = gymnasium.registry.get(env_id)
    if spec is None or env_id.lower() not in NATIVE_IDS:
        return False
    return not (
        str(spec.entry_point).startswith("gymnasium.envs.classic_control.")
        and spec.max_episode_steps == TIME_LIMITS.get(env_id)
        and not (spec.kwargs or spec.additional_wrappers)
    )


def make_keywords(env: Mapping[str, Any]) -> dict[str, Any]:
    """What an `[env]` table gives to `gymnasium.make`."""
    limit = env.get("max_episode_steps")
    return dict(env.get("kwargs", {})) | (
        {"max_episode_steps": limit} if type(limit) is int else {}
    )


def portable_maker(
    env_id: str, kwargs: Mapping[str, Any], atari: bool | None = None, missions: bool = True
) -> Callable[[], Env]:
    """Makes what the id stands for now, also in a worker, which has a registry of its own."""
    if is_only_native(env_id):
        env_id = f"rollick/{NATIVE_IDS[env_id.lower()]}"
    spec = gymnasium.registry.get(env_id)
    if spec and isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        creator: Any = load_env_creator(spec.entry_point)
        spec = dataclasses.replace(spec, entry_point=creator)

    atari = suites.is_ale(env_id) if atari is None else atari
    return partial(_make, importing.absolute(env_id), spec, dict(kwargs), atari, missions)


def _make(
    env_id: str, spec: EnvSpec | None, kwargs: dict[str, Any], atari: bool, missions: bool
) -> Env:
    """Gymnasium's complaints about the id or the keywords become `ConfigError`."""
    try:
        return suites.make(env_id, spec or importing.resolve(env_id), kwargs, atari, missions)
    except gymnasium.error.NameNotFound as error:
        raise ConfigError(
            f"cannot make env.id {env_id!r}: {error} For an environment of your own, name its "
            "class as 'module:Class' or 'file.py:Class', or call gymnasium.register"
        ) from error
    except (gymnasium.error.Error, ImportError) as error:
        raise ConfigError(f"cannot make env.id {env_id!r}: {error}") from error
    except TypeError as error:
        signs = ("unexpected keyword argument", "required positional argument", "gymnasium.Env")
        if any(sign in str(error) for sign in signs):
            raise ConfigError(f"cannot make env.id {env_id!r}: {error}") from error
        raise
