"""Holding a translation to eager PyTorch."""

import math

import torch
from torch import nn

from rollick._torch import check, roles
from rollick._torch.run import Run
from rollick._torch.samples import Samples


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


def place_of(shape):
    return {"role": "layer", "dims": shape, "fields": [{"name": "obs", "size": math.prod(shape)}]}


def translated(function, shape):
    module = Formula(function, shape)
    return module, roles.translate(module, place_of(shape), 0)


def assert_as_in_pytorch(function, shape):
    """On other rows than those of the check at set-up, and more than fill a vector."""
    module, result = translated(function, shape)
    samples = Samples(place_of(shape), rows=21)
    table = samples.table("obs", math.prod(shape))
    table[:] = torch.randn(table.shape).numpy()

    runs = [Run(samples, [row], differentiable=("obs",)) for row in range(21)]
    errors = check.differences(result.functions[0], roles.layer(module), runs, result.weights)
    assert max(errors.values()) < 1e-4, errors
