"""An environment's RGB array as the core takes it."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from rollick._layout import Array
from rollick.errors import ConfigError

MODE = "rgb_array"

Picture: TypeAlias = tuple[int, bytes, float]
"""The width, the pixels, and the seconds for which to show them."""


def to_picture(array: Array, frames_per_second: float) -> Picture:
    if array.ndim != 3 or array.shape[2] < 3 or not array.size:
        raise ConfigError(f"the environment's render gives no picture in the mode {MODE!r}")
    if array.dtype.kind == "f" and array.max() <= 1:
        array = np.round(array * 255)
    pixels = array[..., :3].clip(0, 255).astype(np.uint8).tobytes()
    return array.shape[1], pixels, 1 / frames_per_second
