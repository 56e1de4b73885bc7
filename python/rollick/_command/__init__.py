"""What the package adds to the command line: Gymnasium, Dask and Optuna."""

from __future__ import annotations

import importlib.util
import os
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from rollick._command.launch import launch_command
from rollick._envs import Environments
from rollick.errors import ConfigError

if TYPE_CHECKING:
    from rollick._command.cluster import Cluster
    from rollick._command.study import Study


class Host:
    """Answers the core's requests. What it opens is closed with `stack`."""

    command = staticmethod(launch_command)

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.environments = stack.enter_context(closing(Environments(import_folder=os.getcwd())))

    def cluster(self, address: str) -> Cluster:
        _require("distributed", "--cluster", "cluster")
        from rollick._command.cluster import Cluster

        return self._stack.enter_context(closing(Cluster(address)))

    def studies(self) -> type[Study]:
        _require("optuna", "tune", "tune")
        from rollick._command.study import Study

        return Study


def _require(module: str, feature: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ConfigError(f'{feature} needs {module}; run: pip install "rollick[{extra}]"')
