"""Ids that name code: `module:Name` and `file.py:Name`, for a class or an id that it registers."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rollick.errors import ConfigError


def absolute(env_id: str) -> str:
    """The id, with any file named so that a change of directory does not matter."""
    place, _, name = env_id.rpartition(":")
    return f"{Path(place).resolve()}:{name}" if place.endswith(".py") else env_id


def resolve(env_id: str) -> str | EnvSpec:
    """Imports what the id names, and returns what `gymnasium.make` takes for it."""
    place, _, name = env_id.rpartition(":")
    if not place:
        return env_id
    if place.endswith(".py"):
        module = _import_file(Path(place).resolve())
    elif all(part.isidentifier() for part in place.replace("-", "_").split(".")):
        module = importlib.import_module(place)
    else:
        raise ConfigError(f"env.id {env_id!r} must be module:Name, or a file.py:Name")

    if name in gymnasium.registry or not callable(creator := getattr(module, name, None)):
        return name
    # Rollick checks what the environment gives, and accepts more than Gymnasium's checker.
    return EnvSpec(name, creator, disable_env_checker=True)


@cache
def _import_file(file: Path) -> ModuleType:
    """As a script would be: the modules beside it can be imported."""
    if not file.is_file():
        raise ConfigError(f"env.id names the file {file}, which is not there")
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))

    found = importlib.util.find_spec(file.stem) if file.stem.isidentifier() else None
    if found and found.origin and Path(found.origin).resolve() == file:
        return importlib.import_module(file.stem)

    # Another module has its name, and must stay what it is.
    spec = importlib.util.spec_from_file_location(f"_rollick_file_{len(sys.modules)}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
