"""Ids that name code: `module:Name` and `file.py:Name`, for a class or an id that it registers."""

from __future__ import annotations

from pathlib import Path

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rollick._importing import import_module


def absolute(env_id: str) -> str:
    """The id, with any file named so that a change of directory does not matter."""
    place, _, name = env_id.rpartition(":")
    return f"{Path(place).resolve()}:{name}" if place.endswith(".py") else env_id


def resolve(env_id: str) -> str | EnvSpec:
    """Imports what the id names, and returns what `gymnasium.make` takes for it."""
    place, _, name = env_id.rpartition(":")
    if not place:
        return env_id

    module = import_module("env.id", place)
    if name in gymnasium.registry or not callable(creator := getattr(module, name, None)):
        return name
    # Rollick checks what the environment gives, and accepts more than Gymnasium's checker.
    return EnvSpec(name, creator, disable_env_checker=True)
