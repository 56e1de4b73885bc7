"""ATen's operations. A view needs no entry, and an in-place form shares its plain one's."""

from rollick._torch.operations import (
    elementwise,
    indexing,
    losses,
    movement,
    normalization,
    products,
    reductions,
    windows,
)
from rollick._torch.operations.table import ENTRIES, Call

__all__ = ["ENTRIES", "KINDS", "Call"]

KINDS = (elementwise, reductions, products, windows, normalization, indexing, movement, losses)
