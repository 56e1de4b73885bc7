"""Ids that name code: a shared library, `module:Name` and `file.py:Name`.

The name is a class, a function, a compiled environment, or an id that the module registers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rollick import _core
from rollick._compiled import MachineCodeEnv
from rollick._envs.team import as_team
from rollick._importing import import_module


def absolute(env_id: str) -> str:
    """The id, with any file named so that a change of directory does not matter."""
    if _core.is_library(env_id):
        return str(Path(env_id).resolve())
    place, _, name = env_id.rpartition(":")
    return f"{Path(place).resolve()}:{name}" if place.endswith(".py") else env_id


def resolve(env_id: str) -> str | EnvSpec:
    """Imports what the id names, and returns what `gymnasium.make` takes for it."""
    if _core.is_library(env_id):
        return _spec_of_compiled("library", MachineCodeEnv(_core.Compiled.load(env_id)))
    place, _, name = env_id.rpartition(":")
    if not place:
        return env_id

    named = getattr(import_module("env.id", place), name, None)
    if isinstance(named, MachineCodeEnv):
        return _spec_of_compiled(name, named)
    if name in gymnasium.registry or not callable(named):
        return name
    is_gymnasiums = isinstance(named, type) and issubclass(named, gymnasium.Env)
    creator: Any = named if is_gymnasiums else partial(_made_by, named)
    # Rollick checks what the environment gives, and accepts more than Gymnasium's checker.
    return EnvSpec(name, creator, disable_env_checker=True)


def _made_by(function: Callable[..., Any], **kwargs: Any) -> Any:
    return as_team(function(**kwargs))


def _spec_of_compiled(name: str, env: MachineCodeEnv) -> EnvSpec:
    """Its time limit becomes a wrapper, so that a keyword can replace it."""

    def create(render_mode: str | None = None) -> Any:
        other = env.another()
        other.code, other.render_mode = env.code.limited_to(None), render_mode
        return other

    creator: Any = create
    return EnvSpec(name, creator, max_episode_steps=env.code.time_limit, disable_env_checker=True)
