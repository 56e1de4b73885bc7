"""Compares a translation with PyTorch, so that nothing trains as other than it was written."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rollick import _core
from rollick._torch.refusal import RefusalError, Site, call_users
from rollick._torch.run import Method, Run
from rollick._torch.samples import Samples

Floats: TypeAlias = NDArray[np.float32]
Order: TypeAlias = Callable[[Floats], Floats]

MIXES_ROWS = (
    "gives a row a result that depends on the other rows of the batch, or on their number. A batch "
    "statistic does, and so does a [batch] tensor that meets a [batch, 1] one. Work along a row's "
    "own axes, with keepdim=True, and use LayerNorm or env.normalize_obs to normalise"
)
ONLY_A_MEAN = ". Over the batch, a loss may take only means, and add them up"
DIFFERS = (
    "has other {} in Rollick than in PyTorch, by {:.0e} of their size. A hook, or integers "
    "beyond 2²⁴, can cause that; if it has neither, please report this"
)
TOLERANCES = {"values": 1e-3, "gradients": 2e-2}
"""Rounding may move a ReLU's input across zero, which changes a gradient by far more."""


def differences(
    function: _core.Function, method: Method, runs: Sequence[Run], weights: Mapping[str, Tensor]
) -> dict[str, float]:
    """The relative errors of the values and of the worst gradient, over runs of one row each."""
    output = torch.stack([_outputs(method, run) for run in runs])
    if output.shape[1] != sum(function.output_sizes):
        return {"values": 1.0}

    arguments = [[run.inputs[name] for run in runs] for name in function.inputs]
    inputs = [_flat(torch.cat(rows)) for rows in arguments]
    slope = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    values, gradients = function.differentiate(
        inputs, [*map(_flat, weights.values())], _flat(slope)
    )
    errors = {"values": _error(values, _flat(output), 1e-6)}

    arguments += [[weight] for weight in weights.values()]
    trained = [pair for pair in zip(gradients, arguments, strict=True) if pair[1][0].requires_grad]
    if not (output.requires_grad and trained):
        return errors
    differentiate = partial(torch.autograd.grad, materialize_grads=True)
    tensors = [tensor for _, rows in trained for tensor in rows]
    expected = iter(call_users(differentiate, (output * slope).sum(), tensors))
    pairs = [
        (ours, np.concatenate([_flat(next(expected)) for _ in rows])) for ours, rows in trained
    ]

    # A gradient that should cancel to nothing is measured against the others.
    floor = 1e-2 * max(_size(own) for _, own in pairs) + 1e-6
    return errors | {"gradients": max(_error(ours, theirs, floor) for ours, theirs in pairs)}


def check(
    function: _core.Function, method: Method, runs: Sequence[Run], weights: Mapping[str, Tensor]
) -> None:
    for kind, error in differences(function, method, runs, weights).items():
        if not error <= TOLERANCES[kind]:
            raise RefusalError(DIFFERS.format(kind, error))


def check_rows_are_independent(method: Method, samples: Samples, rows: Sequence[int]) -> None:
    """PyTorch is compared with itself here, so a much smaller difference counts."""

    def results(rows: Sequence[int]) -> list[Floats]:
        run = Run(samples, rows, holds_noise=True)
        return [_flat(own) for own in (run(method), *run.passed)]

    parts = zip(results(rows), *(results([row]) for row in rows), strict=False)
    error = max(_error_of_batch(together, alone, method.is_loss) for together, *alone in parts)
    # A row's numbers may lie anywhere in a result, so their order counts only as a last resort.
    orders: list[Order] = [np.sort] * (error > 1e-5) + [np.asarray] * (error > TOLERANCES["values"])
    site = _where_rows_mix(method, samples, rows, orders) if orders else None
    if site or error > TOLERANCES["values"]:
        raise RefusalError(MIXES_ROWS + ONLY_A_MEAN * method.is_loss, site)


class _Results(TorchFunctionMode):
    """The floats that each call gives, if they depend on the rows or the weights."""

    def __init__(self, method: Method, samples: Samples, rows: Sequence[int]) -> None:
        self.calls: list[tuple[Site, Floats]] = []
        with self:
            Run(samples, rows, differentiable=("",), holds_noise=True)(method)

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        arguments: tuple[Any, ...] = (),
        keywords: Mapping[str, Any] | None = None,
    ) -> Any:
        result = function(*arguments, **(keywords or {}))
        first = result[0] if isinstance(result, tuple) and result else result
        if isinstance(first, Tensor) and first.is_floating_point() and first.requires_grad:
            self.calls.append((Site.here(function.__name__.strip("_")), _flat(first)))
        return result


def _where_rows_mix(
    method: Method, samples: Samples, rows: Sequence[int], orders: Sequence[Order]
) -> Site | None:
    """The first call whose numbers for a batch are not those for its rows."""
    parts = (rows, *([row] for row in rows))
    batch, *alone = (_Results(method, samples, part).calls for part in parts)
    for arrange in orders:
        for (site, together), *own in zip(batch, *alone, strict=False):
            numbers = [each for _, each in own]
            is_shared = all(np.array_equal(each, together) for each in numbers)
            if not is_shared and _error_of_batch(together, numbers, method.is_loss, arrange) > 1e-4:
                return site
    return None


def _error_of_batch(
    together: Floats,
    alone: Sequence[Floats],
    may_average: bool,
    arrange: Order = np.asarray,
) -> float:
    """How far a batch's numbers are from its rows', or from the mean of those."""
    expected, floor = np.concatenate(alone), 1e-6
    if may_average and all(each.size == together.size for each in alone):
        expected, floor = np.mean(alone, 0), floor + _size(expected) / len(alone)
    together, expected = arrange(together), arrange(expected)
    if together.shape != expected.shape or (np.isfinite(together) != np.isfinite(expected)).any():
        return np.inf
    return _error(together, expected, floor)


def _outputs(method: Method, run: Run) -> Tensor:
    return torch.cat([own.float().flatten() for own in (run(method), *run.passed)])


def _flat(tensor: Tensor) -> Floats:
    return tensor.detach().float().numpy().flatten()


def _size(x: Floats) -> float:
    return float(np.linalg.norm(x[np.isfinite(x)].astype(float)))


def _error(ours: Floats, theirs: Floats, floor: float) -> float:
    """Over the numbers that are finite in PyTorch."""
    finite = np.isfinite(theirs)
    error = np.linalg.norm(ours[finite].astype(float) - theirs[finite])
    return float(np.nan_to_num(error, nan=np.inf)) / max(_size(theirs), floor)
