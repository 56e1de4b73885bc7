"""Losses that are faster than their decompositions"""

from __future__ import annotations

from rollick._torch.operations.elementwise import clamp
from rollick._torch.operations.table import entry
from rollick._torch.value import Value

NONE, MEAN = 0, 1


@entry("huber_loss")
def huber(x: Value, target: Value, reduction: int = MEAN, delta: float = 1) -> Value:
    """The slope is the bounded error, so that needs no gradient of its own."""
    error = x - target
    slope = clamp(error.detach(), -delta, delta)
    losses = slope * (error - slope * 0.5)
    if reduction == NONE:
        return losses
    return losses.mean(None) if reduction == MEAN else losses.sum(None)


@entry("smooth_l1_loss")
def smooth_l1(x: Value, target: Value, reduction: int = MEAN, beta: float = 1) -> Value:
    return huber(x, target, reduction, beta) / beta
