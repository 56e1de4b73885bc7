"""Imports the code that a setting names, as `package.module` or `file.py`."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from rollick.errors import ConfigError


def import_module(key: str, place: str) -> ModuleType:
    """Errors blame the setting `key`."""
    if place.endswith(".py"):
        if not (file := Path(place).resolve()).is_file():
            raise ConfigError(f"{key} names the file {file}, which is not there")
        return _import_file(file)
    if not all(part.isidentifier() for part in place.replace("-", "_").split(".")):
        raise ConfigError(f"{key} must be module:Name, or a file.py:Name, but starts {place!r}")
    return importlib.import_module(place)


@cache
def _import_file(file: Path) -> ModuleType:
    """As a script would be: the modules beside it can be imported."""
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
