"""What the package adds to the command line: Gymnasium, Dask, Optuna and others' files."""

from __future__ import annotations

import os
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from rollick._command.launch import launch_command
from rollick._envs import Environments
from rollick._extras import require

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
        require("distributed", "--cluster", "cluster")
        from rollick._command.cluster import Cluster

        return self._stack.enter_context(closing(Cluster(address)))

    def studies(self) -> type[Study]:
        require("optuna", "tune", "tune")
        from rollick._command.study import Study

        return Study

    def import_file(
        self,
        file: Path,
        out: Path | None,
        statistics: Path | None,
        env: str | None,
        algo: str | None,
    ) -> str:
        from rollick.sb3._command import import_file

        return import_file(file, out, statistics, env, algo)
