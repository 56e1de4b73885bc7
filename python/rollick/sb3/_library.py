"""Stable-Baselines3 itself, if it is installed. It is imported late, since it brings PyTorch."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from functools import cache
from typing import Any, NamedTuple

from rollick.errors import ConfigError

PACKAGE = "stable_baselines3"


@cache
def is_installed(package: str = PACKAGE) -> bool:
    return importlib.util.find_spec(package) is not None


def module(name: str, feature: str = "this") -> Any:
    """One of its modules, such as `common.logger`."""
    if not is_installed():
        raise ConfigError(f"{feature} needs Stable-Baselines3; run: pip install stable-baselines3")
    return importlib.import_module(f"{PACKAGE}.{name}")


class Named(NamedTuple):
    """A class that a file names. Nothing is imported on a file's word."""

    module: str
    name: str

    @staticmethod
    def of(given: Any) -> Named:
        if isinstance(given, Named):
            return given
        return Named(getattr(given, "__module__", ""), getattr(given, "__qualname__", str(given)))

    @property
    def is_sb3s(self) -> bool:
        return self.module.startswith((f"{PACKAGE}.", "sb3_contrib."))


def resolved(given: Any) -> Any:
    """The class behind a name, if it is a module or an optimiser that the program has imported."""
    if not isinstance(given, Named):
        return given
    if not is_installed("torch"):
        raise ConfigError(f'{given.name} needs PyTorch; run: pip install "rollick[torch]"')
    import torch

    if given.is_sb3s:
        module("common.sb2_compat.rmsprop_tf_like", given.name)
    found = getattr(sys.modules.get(given.module), "__dict__", {}).get(given.name)
    if isinstance(found, type) and issubclass(found, torch.nn.Module | torch.optim.Optimizer):
        return found
    raise ConfigError(
        f"a saved file runs no code, and {given.module}.{given.name} is not imported; import it, "
        "or pass custom_objects={'policy_kwargs': ...} to load"
    )
