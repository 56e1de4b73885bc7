"""Stable-Baselines3's feature extractors and activations, made as it makes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium import spaces
from torch import nn

from rollick.sb3._images import channels_first, has_channels_last, is_image


def extractor(
    make: Callable[..., nn.Module],
    keywords: Mapping[str, Any],
    is_orthogonal: bool,
    scales_images: bool,
    space: spaces.Space[Any],
) -> nn.Module:
    """It gets images with their channels first."""
    module, divisor = make(channels_first(space), **keywords), 255 if scales_images else 1
    module.register_forward_pre_hook(lambda _, inputs: (_prepared(inputs[0], space, divisor),))

    for layer in module.modules() if is_orthogonal else ():
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.weight.requires_grad:
            nn.init.orthogonal_(layer.weight, math.sqrt(2))
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return module


def activation(make: Callable[[], nn.Module], space: spaces.Space[Any]) -> nn.Module:
    return make()


def _prepared(x: Any, space: spaces.Space[Any], divisor: int) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _prepared(x[key], part, divisor) for key, part in space.items()}
    x = x / divisor if is_image(space) else x
    return x.permute(0, 3, 1, 2) if has_channels_last(space) else x
