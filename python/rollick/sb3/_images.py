"""Stable-Baselines3's rules for images, which its policies read with their channels first."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space


def is_image(space: Space[Any]) -> bool:
    if not isinstance(space, Box) or space.dtype != np.uint8 or len(space.shape) != 3:
        return False
    return bool((space.low == 0).all() and (space.high == 255).all())


def has_channels_last(space: Space[Any]) -> bool:
    return is_image(space) and bool(np.argmin(space.shape or ()))


def channels_first(space: Space[Any]) -> Space[Any]:
    if isinstance(space, Dict):
        return Dict([(key, channels_first(part)) for key, part in space.items()])
    if has_channels_last(space):
        return Box(0, 255, np.roll(space.shape or (), 1).tolist(), np.uint8)
    return space


def parts(space: Space[Any]) -> dict[str | None, Space[Any]]:
    """A Dict's parts by key, or any other space under None."""
    return dict(space.items() if isinstance(space, Dict) else [(None, space)])


class ImageOrder:
    """Gives the images in an observation, or in a batch, the order of axes that a space has."""

    def __init__(self, space: Space[Any]) -> None:
        self._shapes = {key: part.shape for key, part in parts(space).items() if is_image(part)}

    def __call__(self, observation: Any) -> Any:
        if not self._shapes:
            return observation
        if not isinstance(observation, Mapping):
            return self._arranged(observation, None)
        return {key: self._arranged(part, key) for key, part in observation.items()}

    def _arranged(self, value: Any, key: str | None) -> Any:
        if key not in self._shapes or not isinstance(value, np.ndarray) or value.ndim < 3:
            return value
        orders = (np.moveaxis(value, *axes) for axes in ((-1, -1), (-1, -3), (-3, -1)))
        return next((own for own in orders if own.shape[-3:] == self._shapes[key]), value)
