"""Action masks, in each form that environments and users give them, as the core's flat flags."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rollick._layout import Array, Layout, Leaf, MismatchError


def flatten_mask(actions: Layout, mask: Any, batch: tuple[int, ...]) -> NDArray[np.uint8]:
    """A mask of an action space as `[*batch, mask_width]` flags, where 1 is legal.

    It is flat in Gymnasium's order, or nested like the action. The result may share its memory.
    """
    flags, shape = _numbers(mask), (*batch, actions.mask_width)
    if flags.shape != shape:
        try:
            parts = [_find_mask(leaf, mask, batch) for leaf in actions.leaves if leaf.mask_groups]
        except MismatchError as mismatch:
            raise MismatchError(
                f"an action mask with {mismatch}, where the flat shape is {shape}: a flag for "
                "each value of a category, and two for each bit"
            ) from None
        flags = np.concatenate(parts, axis=-1) if parts else np.ones(shape, bool)
    elif actions.mask_order is not None:
        flags = flags[..., actions.mask_order]

    legal = flags.astype(bool, copy=False)
    if legal is not flags and (legal != flags).any():
        raise MismatchError(f"an action mask that holds {flags[legal != flags][0]}, not 0 or 1")
    return legal.view(np.uint8)


def _find_mask(leaf: Leaf, mask: Any, batch: tuple[int, ...]) -> Array:
    """A leaf's `[*batch, flag]` part of a mask that is nested like the action."""
    groups, width = leaf.mask_groups, sum(leaf.mask_groups)
    for key in leaf.path:
        container: Any = Mapping if isinstance(key, str) else tuple | list
        if not isinstance(mask, container):
            raise MismatchError(_outline(mask))
        try:
            mask = mask[key]
        except LookupError:
            raise MismatchError(f"nothing for {leaf.name}") from None
        if mask is None:
            return np.ones((*batch, width), bool)

    # Gymnasium gives each number of a MultiDiscrete an array, in tuples nested to its shape.
    if leaf.shape and isinstance(mask, tuple | list):
        parts = [_numbers(part) for part in _unnested(mask, len(leaf.shape))]
        is_nested = isinstance(mask, tuple) or not batch
        if is_nested and [part.shape for part in parts] == [(*batch, n) for n in groups]:
            return np.concatenate(parts, axis=-1)

    flags = _numbers(mask)
    is_grid = len(set(groups)) == 1 and flags.shape == (*batch, *leaf.shape, groups[0])
    if not (is_grid or flags.shape == (*batch, width)):
        raise MismatchError(_outline(mask) + (f" for {leaf.name}" if leaf.path else ""))
    return flags.reshape(*batch, width)


def _numbers(value: Any) -> Array:
    """The value as an array of numbers. What is ragged or not numeric gives a shape of no mask."""
    try:
        array = np.asarray(value)
    except ValueError:
        return np.empty(())
    return array if array.dtype.kind in "biuf" else np.empty(())


def _unnested(value: Any, depth: int) -> list[Any]:
    if depth == 0 or not isinstance(value, tuple | list):
        return [value]
    return [part for item in value for part in _unnested(item, depth - 1)]


def _outline(mask: Any) -> str:
    shape = _numbers(mask).shape
    return f"the shape {shape}" if shape else f"the value {mask!r:.80}"
