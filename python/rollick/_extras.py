"""Packages that only some features need."""

import importlib.util

from rollick.errors import ConfigError


def require(module: str, feature: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ConfigError(f'{feature} needs {module}; run: pip install "rollick[{extra}]"')
