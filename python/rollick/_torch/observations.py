"""What a module reads: its space, and tensors of that from the engine's one flat input."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor

from rollick import _spaces
from rollick._torch.refusal import RefusalError


class Input:
    """Takes a `ModuleRequest` of the core. A layer after the first reads a plain Box."""

    def __init__(self, place: Mapping[str, Any]) -> None:
        observed = place.get("observed")
        self.is_observed = bool(observed)
        if not observed:
            box = spaces.Box(-np.inf, np.inf, tuple(place["dims"]))
            whole = {"path": "obs", "scaling": "raw", "dims": [box.low.size], "axes": [0]}
            observed = {"space": _spaces.describe(box, "obs"), "root": "obs", "leaves": [whole]}

        self._leaves: dict[str, dict[str, Any]] = {
            leaf["path"]: dict(leaf) for leaf in observed["leaves"]
        }
        self._root = observed["root"]
        self.space = self._read_part(_spaces.build(observed["space"]), "obs")

        for path, leaf in self._leaves.items():
            is_whole = leaf["space"].dtype.kind != "f"
            if is_whole and leaf["scaling"] == "standardized" and place["role"] == "layer":
                raise RefusalError(f"would get the integers of {path} normalised; make them floats")

    def unpack(self, flat: Tensor) -> Any:
        """A batch as the module gets it. The module may overwrite it."""
        sizes = [math.prod(leaf["dims"]) for leaf in self._leaves.values()]
        tensors = {}
        for (path, leaf), x in zip(self._leaves.items(), flat.split(sizes, 1), strict=True):
            x = x.reshape(len(flat), *leaf["dims"]).permute(0, *(n + 1 for n in leaf["axes"]))
            shape = (-1,) if leaf["scaling"] == "one_hot" else leaf["space"].shape or (1,)
            tensors[path] = x.clone(memory_format=torch.contiguous_format).view(len(flat), *shape)
        return _nested(self.space, self._root, tensors)

    def pack(self, observations: Any) -> Tensor:
        """The inverse of `unpack`."""
        tensors, parts = dict(_leaves(self.space, self._root, observations)), []
        for path, leaf in self._leaves.items():
            dims, axes = np.array(leaf["dims"]), leaf["axes"]
            x = tensors[path].float().reshape(len(tensors[path]), *dims[axes].tolist())
            parts.append(x.permute(0, *(np.argsort(axes) + 1).tolist()).flatten(1))
        return torch.cat(parts, 1)

    def samples(self, rows: int, random: np.random.Generator) -> NDArray[Any]:
        """Flat rows that could be observed. The last lies as near zero as it can.

        Every other row lies in [0, 1) if it may, in case the code needs tighter bounds.
        """
        return np.concatenate([_sample(leaf, rows, random) for leaf in self._leaves.values()], 1)

    def _read_part(self, space: spaces.Space[Any], path: str) -> Any:
        """The part under the root, less the leaves that are not read."""
        if path in self._leaves:
            self._leaves[path]["space"] = space
            return space

        parts = {key: self._read_part(part, f"{path}.{key}") for key, part in _parts(space)}
        parts = {key: part for key, part in parts.items() if part is not None}
        if not parts or len(path) < len(self._root):
            return next(iter(parts.values()), None)
        return (
            spaces.Tuple(parts.values())
            if isinstance(space, spaces.Tuple)
            else spaces.Dict(list(parts.items()))
        )


def _parts(space: spaces.Space[Any]) -> list[tuple[Any, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict):
        return list(space.spaces.items())
    return list(enumerate(space)) if isinstance(space, spaces.Tuple) else []


def _leaves(space: spaces.Space[Any], path: str, value: Any) -> Iterator[tuple[str, Tensor]]:
    if not _parts(space):
        yield path, value
    for key, part in _parts(space):
        yield from _leaves(part, f"{path}.{key}", value[key])


def _nested(space: spaces.Space[Any], path: str, tensors: Mapping[str, Tensor]) -> Any:
    if path in tensors:
        return tensors[path]
    parts = {key: _nested(part, f"{path}.{key}", tensors) for key, part in _parts(space)}
    return tuple(parts.values()) if isinstance(space, spaces.Tuple) else parts


def _sample(leaf: Mapping[str, Any], rows: int, random: np.random.Generator) -> NDArray[Any]:
    """In the engine's order."""
    space, scaling = leaf["space"], leaf["scaling"]
    if scaling == "one_hot":
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        return np.hstack([random.integers(n, size=(rows, 1)) == np.arange(n) for n in counts])

    is_whole = space.dtype.kind != "f" and scaling == "raw"
    low, high = {
        "raw": (getattr(space, "low", 0), getattr(space, "high", 1)),
        "pixels": (0, 1),
        "standardized": (-np.inf, np.inf),
    }[scaling]

    # Bounds are often far wider than what is observed.
    low, high = np.asarray(low, float), np.asarray(high, float)
    middle, reach = np.clip(0, low, high), 100 if is_whole else 3
    low, high = np.maximum(low, middle - reach), np.minimum(high, middle + reach)
    x = low + (high - low + is_whole) * random.random((rows, *space.shape))
    x[1::2] = middle + (x[1::2] - low) / np.maximum(high - low, 1) * np.minimum(high - middle, 1)
    x[-1] = middle
    x = np.floor(x).clip(low, high) if is_whole else x

    dims, axes = np.array(leaf["dims"]), leaf["axes"]
    return x.reshape(rows, *dims[axes]).transpose(0, *(np.argsort(axes) + 1)).reshape(rows, -1)
