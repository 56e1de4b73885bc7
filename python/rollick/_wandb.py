"""A run's metrics on Weights & Biases."""

from __future__ import annotations

from typing import Any

from rollick._extras import require
from rollick.errors import ConfigError


class WandbRun:
    """It starts with the first row, so that making an agent sends nothing."""

    def __init__(self, config: dict[str, Any]) -> None:
        require("wandb", "log.wandb", "wandb")
        self._config = config
        self._run: Any = None

    def __call__(self, row: dict[str, float]) -> None:
        if self._run is None:
            self._run = self._start()
        self._run.log(row, step=row.pop("step"))

    def close(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.finish()

    def _start(self) -> Any:
        import wandb

        table = self._config["log"]["wandb"]
        table = table | ({"resume": "allow"} if "id" in table else {})
        try:
            return wandb.init(config=self._config, reinit="create_new", **table)
        except (wandb.Error, ValueError) as error:
            raise ConfigError(f"log.wandb cannot start a run: {error}") from error
