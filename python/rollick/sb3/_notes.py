"""What a model keeps in its checkpoint besides the agent, as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from rollick.errors import ConfigError
from rollick.sb3._library import Named

MAX_BYTES = 1 << 24


@dataclass
class Notes:
    origin: int = 0
    """The agent's steps at which `num_timesteps` is 0."""
    episodes: int = 0
    n_updates: int = 0
    verbose: int = 0
    tensorboard_log: str = ""
    policy: str = "MlpPolicy"
    policy_kwargs: dict[str, Any] = field(default_factory=dict)
    schedules: dict[str, list[float]] = field(default_factory=dict)
    """The start and the end of each one that is a straight line."""
    action_noise: dict[str, Any] = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @staticmethod
    def from_bytes(text: bytes, file: object) -> Notes:
        notes = Notes()
        try:
            if len(text) > MAX_BYTES:
                raise ValueError(f"they have more than {MAX_BYTES} bytes")
            for name, value in json.loads(text or b"{}").items():
                if type(value) is type(vars(notes).get(name)):
                    setattr(notes, name, value)
            notes.schedules = {key: [float(a), float(b)] for key, (a, b) in notes.schedules.items()}
        except (AttributeError, RecursionError, TypeError, ValueError) as error:
            raise ConfigError(f"cannot read {file}: its notes are damaged: {error}") from None
        return notes


def plain(policy_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Classes become their names. What has no such form is left out, and marked by its key."""
    table: dict[str, Any] = {}
    for key, value in policy_kwargs.items():
        try:
            is_class = isinstance(value, type | Named)
            table[key] = {"class": Named.of(value)} if is_class else json.loads(json.dumps(value))
        except TypeError:
            table[key] = {"class": ["policy_kwargs", key]}
    return table


def with_classes(table: Mapping[str, Any]) -> dict[str, Any]:
    def restored(value: Any) -> Any:
        match value:
            case {"class": [str(module), str(name)]}:
                return Named(module, name)
        return value

    return {key: restored(value) for key, value in table.items()}


def line_ends(schedule: float | Callable[[float], float]) -> list[float] | None:
    """A schedule's first and last value, if it runs straight from one to the other."""
    remaining = np.linspace(1, 0, 101)
    try:
        values = [float(schedule(own) if callable(schedule) else schedule) for own in remaining]
    except (ArithmeticError, ValueError):
        return None
    line = values[-1] + (values[0] - values[-1]) * remaining
    return [values[0], values[-1]] if np.allclose(values, line, 1e-9, 1e-15) else None


def straight(start: float, end: float) -> float | Callable[[float], float]:
    return start if start == end else lambda remaining: end + (start - end) * remaining
