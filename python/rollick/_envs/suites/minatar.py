"""Saving MinAtar's games, which cannot be replayed because they have a generator of their own."""

from __future__ import annotations

import json
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from rollick._envs.layers import Env


class SavedMinAtar(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Saves a game's attributes as plain data, whatever they are called."""

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        self._console = vars(env.unwrapped)["game"]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            # The sticky action outlasts a reset, but a seed alone must decide the episode.
            self._console.last_action = 0
        return self.env.reset(seed=seed, options=options)

    def save_state(self) -> bytes:
        state = {
            "game": {
                key: value for key, value in vars(self._console.env).items() if key != "random"
            },
            "random": self._console.random.get_state(legacy=False),
            "last_action": self._console.last_action,
        }
        return json.dumps(state, default=_encode).encode()

    def restore_state(self, state: bytes) -> None:
        saved = json.loads(state, object_hook=_decode)
        vars(self._console.env).update(saved["game"])
        self._console.random.set_state(saved["random"])
        self._console.last_action = saved["last_action"]


def _encode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": value.tolist(), "dtype": value.dtype.name}
    return value.item()


def _decode(table: dict[str, Any]) -> Any:
    return np.array(table["array"], table["dtype"]) if table.keys() == {"array", "dtype"} else table
