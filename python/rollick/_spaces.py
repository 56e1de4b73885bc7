"""Gymnasium's spaces as the plain descriptions that the core reads and writes."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from rollick.errors import ConfigError

Description: TypeAlias = dict[str, Any]

MAX_DEPTH = 16
MAX_SIZE = 1 << 24


def describe_pair(observation: object, action: object) -> Description:
    return {"observation": describe(observation, "obs"), "action": describe(action, "action")}


def describe(space: object, path: str, depth: int = 0) -> Description:
    """A Dict keeps its own order here, in which its values are rebuilt."""
    if depth > MAX_DEPTH:
        raise ConfigError(f"{path} is nested more than {MAX_DEPTH} deep")

    if isinstance(space, spaces.Dict):
        if not all(isinstance(key, str) for key in space):
            raise ConfigError(f"the keys of {path} must be strings, not {list(space)}")
        parts = space.spaces.items()
        return {"dict": {key: describe(part, f"{path}.{key}", depth + 1) for key, part in parts}}
    if isinstance(space, spaces.Tuple):
        return {"tuple": [describe(part, f"{path}.{i}", depth + 1) for i, part in enumerate(space)]}

    kind: object
    if isinstance(space, spaces.Box):
        if space.low.size > MAX_SIZE or space.low.dtype.itemsize > 8:
            raise ConfigError(f"{path} must have at most {MAX_SIZE} numbers of at most 64 bits")
        kind = {"box": {"low": _bounds(space.low), "high": _bounds(space.high)}}
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        kind = {
            "choice": {
                "counts": np.ravel(counts).tolist(),
                "starts": np.ravel(space.start).tolist(),
            }
        }
    elif isinstance(space, spaces.MultiBinary):
        kind = "binary"
    else:
        raise ConfigError(
            f"{path} is {space!r}, which Rollick cannot read: it takes Gymnasium's Box, Discrete, "
            "MultiDiscrete and MultiBinary, alone or in a Dict or Tuple; wrap the environment to "
            "drop or convert it"
        )

    shape = [int(length) for length in space.shape or ()]
    return {"leaf": {"dtype": np.dtype(space.dtype).name, "shape": shape, "kind": kind}}


def build(description: Description) -> spaces.Space[Any]:
    """The space that a description stands for."""
    if "dict" in description:
        return spaces.Dict([(key, build(part)) for key, part in description["dict"].items()])
    if "tuple" in description:
        return spaces.Tuple([build(part) for part in description["tuple"]])

    dtype, shape, kind = (description["leaf"][field] for field in ("dtype", "shape", "kind"))
    if kind == "binary":
        return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
    if "box" in kind:
        low, high = (_bound_array(kind["box"][end], shape, dtype) for end in ("low", "high"))
        return spaces.Box(low, high, tuple(shape), dtype)

    counts, starts = (np.reshape(kind["choice"][field], shape) for field in ("counts", "starts"))
    if shape:
        return spaces.MultiDiscrete(counts, dtype, start=starts)
    return spaces.Discrete(int(counts), start=int(starts), dtype=dtype)


def is_continuous(description: Description) -> bool:
    """Whether any leaf is a Box of quantities."""
    if "leaf" in description:
        return "box" in description["leaf"]["kind"] and description["leaf"]["dtype"] != "bool"
    parts = description["dict"].values() if "dict" in description else description["tuple"]
    return any(map(is_continuous, parts))


def in_brief(space: spaces.Space[Any]) -> str:
    """Without the bounds, which may fill a page."""
    if isinstance(space, spaces.Dict):
        return f"Dict({', '.join(f'{key}: {in_brief(own)}' for key, own in space.items())})"
    if isinstance(space, spaces.Tuple):
        return f"Tuple({', '.join(map(in_brief, space))})"
    return f"Box{space.shape}" if isinstance(space, spaces.Box) else str(space)


def _bounds(bounds: NDArray[Any]) -> list[float]:
    flat = bounds.astype(np.float64).ravel()
    uniform = flat.size > 0 and (flat == flat[0]).all()
    return list((flat[:1] if uniform else flat).tolist())


def _bound_array(bounds: list[float], shape: list[int], dtype: str) -> NDArray[Any]:
    if np.issubdtype(dtype, np.integer):
        # As floats, the largest 64-bit integers have been rounded out of range.
        bounds = [min(int(bound), np.iinfo(dtype).max) for bound in bounds]
    return np.resize(np.array(bounds, dtype), shape)
