"""Made-up rows of each field, on which code is traced and checked."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rollick import _spaces
from rollick._torch.observations import Input

ROWS = 9
SHARES = ("discount", "progress", "clip_range", "clip_range_vf", "ent_coef")


class Samples:
    """Takes a `ModuleRequest` of the core. In the last row, observations lie near zero."""

    def __init__(self, place: Mapping[str, Any], rows: int = ROWS) -> None:
        self.input, self.rows = Input(place), rows
        self.sizes = {field["name"]: field["size"] for field in place["fields"]}
        self.actions = _spaces.build(place["actions"]) if place.get("actions") else None
        self._tables: dict[str, NDArray[np.float32]] = {}

    def table(self, name: str, size: int) -> NDArray[np.float32]:
        """`[rows, size]`, for an input of the graph."""
        if name not in self._tables or self._tables[name].shape[1] != size:
            random = np.random.default_rng(zlib.crc32(name.encode()))
            field = name.partition(" ")[0].removeprefix("policy.")
            self._tables[name] = self._draw(field, size, random).astype(np.float32)
        return self._tables[name]

    def _draw(self, field: str, size: int, random: np.random.Generator) -> NDArray[Any]:
        shares = random.uniform(0.05, 0.95, (self.rows, size))
        if field in ("obs", "next_obs"):
            return self.input.samples(self.rows, random)
        if field in ("action", "mode", "sample"):
            assert self.actions is not None
            counts = _counts(self.actions)
            return np.where(counts, np.floor(counts * shares), 2 * shares - 1)
        if field in ("legal", "next_legal"):
            return (shares < 0.5) | (shares == shares.max(1, keepdims=True))
        if field == "terminated":
            return shares < 0.3
        if field == "probs":
            return shares / shares.sum(1, keepdims=True)
        if field.endswith("log_prob"):
            return -0.5 - shares
        return shares if field in (*SHARES, "entropy") else random.normal(size=shares.shape)


def _counts(space: spaces.Space[Any]) -> NDArray[np.int64]:
    """For each number of an action, how many values it has, or 0 if it is continuous."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces
        listed = [parts[key] for key in sorted(parts)] if isinstance(parts, dict) else parts
        return np.concatenate([_counts(part) for part in listed])
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    is_binary = isinstance(space, spaces.MultiBinary) or space.dtype == np.bool_
    return np.full(space.shape or 1, 2 * is_binary).ravel()
