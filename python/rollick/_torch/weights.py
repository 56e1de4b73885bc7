"""A module's tensors, as the parameters of its graphs."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rollick._torch.refusal import RefusalError

LARGEST_WEIGHT = 1e5
"""A buffer with more, such as a mask of −inf, would look like a run that has diverged."""


def of(module: nn.Module) -> dict[str, Tensor]:
    """Parameters, and the buffers that could be, with the trained ones first. A tensor with two
    names is there once."""
    weights: dict[str, Tensor] = dict(module.named_parameters())
    for name, weight in [*weights.items(), *module.named_buffers()]:
        if weight.device.type != "cpu" or (name in weights and weight.dtype != torch.float32):
            raise RefusalError(
                f"has {name} as {weight.dtype} on {weight.device}; return module.float().cpu(), "
                "and choose a GPU with Rollick's device setting"
            )
        is_plain = weight.dtype == torch.float32 and weight.layout == torch.strided
        if is_plain and (weight.abs() < LARGEST_WEIGHT).all():
            weights[name] = weight

    named = [(name, weight) for name, weight in weights.items() if weight.numel()]
    return dict(sorted(named, key=lambda item: not item[1].requires_grad))


def joined(weights: Mapping[str, Tensor]) -> NDArray[np.float32]:
    return torch.cat(
        [torch.zeros(0), *(own.detach().flatten() for own in weights.values())]
    ).numpy()


def load(module: nn.Module, shapes: Mapping[str, list[int]], values: NDArray[np.float32]) -> None:
    """Takes what `joined` gave, with each weight's name and shape."""
    weights = of(module)
    ours = {name: tuple(weight.shape) or (1,) for name, weight in weights.items()}
    if changed := ours.items() ^ {name: tuple(shape) for name, shape in shapes.items()}.items():
        raise RefusalError(f"is not the module that was trained: {min(changed)[0]} differs")

    parts = torch.tensor(values).split([weights[name].numel() for name in shapes])
    for name, part in zip(shapes, parts, strict=False):
        weights[name].detach().copy_(part.view(weights[name].shape))
