"""Holding a translation to eager PyTorch."""

import torch
from torch import nn

from rollick._torch import check, translation
from rollick._torch.observations import Input


class Formula(nn.Module):
    """`function(x, w)`, where `w` is a parameter of the shape of a row."""

    def __init__(self, function, shape):
        super().__init__()
        self.function, self.w = function, nn.Parameter(torch.randn(shape))

    def forward(self, x):
        result = (
            self.function(x) if isinstance(self.function, nn.Module) else self.function(x, self.w)
        )
        results = result if isinstance(result, tuple) else (result,)
        return torch.cat([each.reshape(len(x), -1).float() for each in results], 1)


def translated(function, shape):
    return translation.translate(Formula(function, shape), Input({"dims": shape}))


def assert_as_in_pytorch(function, shape):
    """On other rows than those of the check at set-up, and more than fill a vector."""
    result = translated(function, shape)
    rows = torch.randn(21, result.rows.shape[1], requires_grad=True)
    errors = check.differences(result.function, result.forward, rows, result.weights)
    assert max(errors.values()) < 1e-4, errors
