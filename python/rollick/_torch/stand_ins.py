"""PyTorch functions that read values only to check them, written without those checks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rollick._torch.refusal import RefusalError, Site


def _one_hot(index: Tensor, num_classes: int = -1) -> Tensor:
    """PyTorch's own reads the smallest and largest index."""
    if num_classes < 0:
        raise RefusalError(
            "has a width that depends on values; give num_classes", Site.here("one_hot")
        )
    return (index[..., None] == torch.arange(num_classes)).long()


def _gaussian_nll_loss(
    mean: Tensor,
    target: Tensor,
    var: Any,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """PyTorch's own reads whether a variance is negative."""
    var = torch.as_tensor(var)
    var = var[..., None] if 0 < var.ndim < mean.ndim else var
    var = var + (var.clamp(min=eps) - var).detach()
    losses = 0.5 * (var.log() + (mean - target) ** 2 / var + full * math.log(math.tau))
    return losses if reduction == "none" else getattr(losses, reduction)()


STAND_INS: dict[str, Callable[..., Tensor]] = {
    "one_hot": _one_hot,
    "gaussian_nll_loss": _gaussian_nll_loss,
}
