"""Families of environments that come in packages of their own, and what each needs."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rollick._envs.layers import Env
from rollick._envs.suites.atari import Atari
from rollick._envs.suites.minatar import SavedMinAtar
from rollick._envs.suites.minigrid import WithoutText
from rollick.errors import ConfigError


def is_ale(env_id: str) -> bool:
    return _name(env_id).startswith("ALE/")


def is_atari(env_id: str) -> bool:
    """Whether `env.atari` applies to the id."""
    return is_ale(env_id) or env_id.endswith("NoFrameskip-v4")


def _register(env_id: str) -> None:
    """Lets the id's package register its environments, if the id belongs to a suite."""
    if env_id in gymnasium.registry:
        return
    if is_atari(env_id):
        _require("ale_py", "atari", env_id)
    elif _name(env_id).startswith("MiniGrid-"):
        _require("minigrid", "minigrid", env_id)
    elif _name(env_id).startswith("Fetch"):
        _require("gymnasium_robotics", "robotics", env_id)
    elif _name(env_id).startswith("MinAtar/") and "MinAtar/Breakout-v1" not in gymnasium.registry:
        _require("minatar.gym", "minatar", env_id).register_envs()


def make(
    env_id: str, spec: str | EnvSpec, kwargs: dict[str, Any], atari: bool, missions: bool
) -> Env:
    """`gymnasium.make` of the spec, and the wrapper that the id's suite needs."""
    _register(env_id)
    if is_atari(env_id):
        ale = _require("ale_py", "atari", env_id)
        # Otherwise each new emulator prints a banner.
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    elif atari:
        raise ConfigError(f"env.atari applies to ALE/… and …NoFrameskip-v4 ids, not to {env_id}")

    if atari:
        _require("cv2", "atari", env_id)
        return Atari.make(spec, kwargs)

    env = gymnasium.make(spec, **kwargs)
    if type(env.unwrapped).__module__ == "minatar.gym":
        return SavedMinAtar(env)
    if _name(env_id).startswith("MiniGrid-") and WithoutText.applies_to(env):
        return WithoutText(env, missions)
    return env


def _name(env_id: str) -> str:
    return env_id.rpartition(":")[2]


def _require(module: str, extra: str, env_id: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigError(
            f'env.id {env_id!r} needs {module} ({error}); run: pip install "rollick[{extra}]"'
        ) from error
