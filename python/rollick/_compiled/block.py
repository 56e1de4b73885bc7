"""One copy's block of memory as a NumPy record, and where the engine finds things in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rollick._layout import Layout
from rollick._spaces import Description
from rollick.errors import ConfigError

MAX_BYTES = 64 << 20


class Block:
    """Its fields are `state`, `obs`, `action`, `mask` and `values`."""

    def __init__(
        self, state: Any, spaces: Description, has_mask: bool, keys: Sequence[str]
    ) -> None:
        observations = Layout("obs", spaces["observation"])
        actions = Layout("action", spaces["action"])
        leaf = actions.leaves[0]
        self.is_discrete = not leaf.path and not leaf.shape and leaf.dtype.kind in "iu"
        """Whether the action is one integer."""

        # In double precision, arithmetic on an action is the same compiled and uncompiled.
        are_whole = all(own.dtype.kind != "f" for own in actions.leaves)
        shape = (actions.size,) if leaf.path else leaf.shape or (1,)
        fields = [
            ("state", _state_type(state)),
            ("obs", _observation_type(spaces["observation"], (1,))),
            ("action", np.int64 if are_whole else np.float64, shape),
            ("mask", np.uint8, (max(actions.mask_width, 1),)),
            ("values", np.float64, (max(len(keys), 1),)),
        ]
        self.dtype = np.dtype(fields, align=True)

        self.layout: dict[str, Any] = {
            "spaces": spaces,
            "state_size": self.dtype.itemsize,
            "observation": [self._offset("obs", *own.path) for own in observations.leaves],
            "values": [[key, self._offset("values") + 8 * i] for i, key in enumerate(keys)],
        } | ({"mask": self._offset("mask")} if has_mask else {})

    def _offset(self, *path: str | int) -> int:
        dtype: Any = self.dtype
        total = 0
        for key in path:
            dtype, offset = dtype.fields[key if isinstance(key, str) else dtype.names[key]]
            total += offset
        return total


def _state_type(state: Any) -> np.dtype[Any]:
    if isinstance(state, int | float | np.integer):
        if not (1 <= state <= MAX_BYTES // 8 and state == int(state)):
            raise ConfigError(f"state must count from 1 to {MAX_BYTES // 8} floats, not {state}")
        return np.dtype((np.float64, (int(state),)))

    try:
        dtype: np.dtype[Any] = np.dtype(state, align=True)
    except (TypeError, ValueError):
        dtype = np.dtype(None)
    if not dtype.names or dtype.hasobject or dtype.itemsize > MAX_BYTES:
        raise ConfigError(
            "state must be a count of floats, or a NumPy record dtype of numbers with at most "
            f"{MAX_BYTES >> 20} MiB, not {state!r:.80}"
        )
    # Numba's records cannot hold those.
    if flags := [
        name for name in dtype.names if dtype[name].shape and dtype[name].base.kind == "b"
    ]:
        raise ConfigError(f"state's field {flags[0]} is an array of booleans; make it np.uint8")
    return dtype


def _observation_type(space: Description, shape_of_a_number: tuple[int, ...]) -> np.dtype[Any]:
    """A record with the space's structure. A lone number needs an array, to be written to."""
    if "leaf" in space:
        dtype, shape = space["leaf"]["dtype"], tuple(space["leaf"]["shape"]) or shape_of_a_number
        return np.dtype(("uint8" if dtype in ("bool", "uint8") else "float32", shape))
    parts = space.get("dict") or {f"f{i}": part for i, part in enumerate(space.get("tuple", ()))}
    return np.dtype([(key, _observation_type(own, ())) for key, own in parts.items()], align=True)
