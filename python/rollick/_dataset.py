"""Demonstrations in memory, as the bytes of an NPZ archive, which the core reads and checks."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from rollick._layout import Array
from rollick._spaces import MAX_DEPTH
from rollick.errors import ConfigError


def archive(dataset: Any) -> bytes:
    """Takes arrays by name, a pair of observations and actions, or a Minari dataset."""
    if hasattr(dataset, "iterate_episodes"):
        arrays = _of_episodes(dataset.iterate_episodes())
    elif isinstance(dataset, Mapping):
        arrays = dict(pair for name in dataset for pair in _leaves(str(name), dataset, name))
    elif isinstance(dataset, tuple | list) and len(dataset) == 2:
        arrays = dict([*_leaves("observations", dataset, 0), *_leaves("actions", dataset, 1)])
    else:
        raise ConfigError(
            "algo.dataset must be a path, a dict of arrays, a pair (observations, actions) or a "
            f"Minari dataset, not a {type(dataset).__name__}"
        )

    file = io.BytesIO()
    np.savez(file, **arrays)  # type: ignore[arg-type]
    return file.getvalue()


def _of_episodes(episodes: Iterable[Any]) -> dict[str, Array]:
    """An episode's last observation has no action, and is left out."""
    parts: dict[str, list[Array]] = {}
    for episode in episodes:
        steps, own = len(episode.rewards), vars(episode)
        arrays = [pair for name in ("observations", "actions") for pair in _leaves(name, own, name)]
        for name, array in [*arrays, ("episode_starts", np.arange(steps) == 0)]:
            parts.setdefault(name, []).append(array[:steps])
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _leaves(path: str, parent: Any, key: Any) -> Iterator[tuple[str, Array]]:
    """A dict or a tuple holds the parts of a Dict or a Tuple space."""
    if path.count(".") > MAX_DEPTH:
        raise ConfigError(f"algo.dataset is nested more than {MAX_DEPTH} deep")
    try:
        value = parent[key]
        array = None if isinstance(value, Mapping | tuple) else np.asarray(value)
        if array is not None and array.dtype.hasobject:
            with suppress(ValueError):
                array = np.asarray(array.tolist())
    except ValueError as error:
        raise ConfigError(f"algo.dataset has no array of numbers for {path}: {error}") from None

    if array is None:
        for inner in value if isinstance(value, Mapping) else range(len(value)):
            yield from _leaves(f"{path}.{inner}", value, inner)
    elif array.ndim == 0 and isinstance(parent, tuple):
        raise ConfigError(
            f"algo.dataset has a single number as {path}; a tuple holds the parts of a Tuple "
            "space, so give the rows as a list or an array"
        )
    elif array.dtype.kind == "U" and path.lower().startswith("episode"):
        yield path, np.unique(array, return_inverse=True)[1]
    elif array.dtype.kind in "US" and "." in path:
        # Text, such as MiniGrid's missions, is no part of any space that a network reads.
        return
    elif array.dtype.hasobject:
        # Others, such as `infos`, are of no use to cloning.
        if path.lower().startswith(("obs", "act", "episode", "term", "trunc", "done", "timeout")):
            raise ConfigError(
                f"algo.dataset holds Python objects in {path}; give arrays of numbers"
            )
    else:
        yield path, array
