"""Compares a translation with PyTorch, so that nothing trains as other than it was written."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from rollick import _core
from rollick._torch.refusal import RefusalError, Site, call_users

MIXES_ROWS = (
    "gives a row a result that depends on the other rows of the batch, or on their number. A batch "
    "statistic does, and so does a [batch] tensor that meets a [batch, 1] one. Work along a row's "
    "own axes, with keepdim=True, and use LayerNorm or env.normalize_obs to normalise"
)
DIFFERS = (
    "has other {} in Rollick than in PyTorch, by {:.0e} of their size. A hook, or integers "
    "beyond 2²⁴, can cause that; if it has neither, please report this"
)
TOLERANCES = {"values": 1e-3, "gradients": 2e-2}
"""Rounding may move a ReLU's input across zero, which changes a gradient by far more."""


def differences(
    function: _core.Function,
    forward: Callable[[Tensor], Tensor],
    rows: Tensor,
    weights: Mapping[str, Tensor],
) -> dict[str, float]:
    """The relative errors of the values, and of the worst gradient.

    The gradient of `rows` counts if it requires one.
    """
    output = call_users(forward, rows)
    slope = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    flat_weights = [_flat(weight) for weight in weights.values()]
    if output.numel() % len(rows) or output.numel() // len(rows) != function.output_size:
        return {"values": 1.0}
    values, gradients = function.differentiate(_flat(rows), flat_weights, _flat(slope))

    tensors = [rows, *weights.values()]
    trained = [index for index, own in enumerate(tensors) if own.requires_grad]
    loss = (output * slope).sum()
    if not loss.requires_grad:
        return {"values": _error(values, _flat(output), 1e-6)}
    differentiate = partial(torch.autograd.grad, materialize_grads=True)
    expected = call_users(differentiate, loss, [tensors[n] for n in trained])
    pairs = [(gradients[n], _flat(own)) for n, own in zip(trained, expected, strict=True)]

    # A gradient that should cancel to nothing is measured against the others.
    floor = 1e-2 * max(_size(own) for _, own in pairs) + 1e-6
    return {
        "values": _error(values, _flat(output), 1e-6),
        "gradients": max(_error(ours, theirs, floor) for ours, theirs in pairs),
    }


def check(
    function: _core.Function,
    forward: Callable[[Tensor], Tensor],
    rows: Tensor,
    weights: Mapping[str, Tensor],
) -> None:
    for kind, error in differences(function, forward, rows, weights).items():
        if not error <= TOLERANCES[kind]:
            site = _where_rows_mix(forward, rows)
            raise RefusalError(MIXES_ROWS if site else DIFFERS.format(kind, error), site)


def check_rows_are_apart(
    forward: Callable[[Tensor], Tensor], rows: Tensor, alone: Sequence[Tensor]
) -> None:
    """PyTorch is compared with itself here, so a much smaller difference counts."""
    together, expected = _flat(call_users(forward, rows)), np.concatenate([_flat(x) for x in alone])
    is_apart = together.shape == expected.shape and _error(together, expected, 1e-6) <= 1e-5
    if not is_apart and (site := _where_rows_mix(forward, rows)):
        raise RefusalError(MIXES_ROWS, site)


class _Results(TorchFunctionMode):
    """The floats that each call gives."""

    def __init__(self, forward: Callable[[Tensor], Tensor], rows: Tensor) -> None:
        self.calls: list[tuple[Site, np.ndarray[Any, Any]]] = []
        with self:
            call_users(forward, rows)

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
            self.calls.append((Site.here(function.__name__.strip("_")), np.sort(_flat(first))))
        return result


def _where_rows_mix(forward: Callable[[Tensor], Tensor], rows: Tensor) -> Site | None:
    """The first call whose numbers for a batch are not those for its rows, in any order."""
    rows = rows.detach().clone().requires_grad_()
    batch, *alone = (_Results(forward, part).calls for part in (rows, *rows.split(1)))
    for (site, together), *own in zip(batch, *alone, strict=False):
        parts = [numbers for _, numbers in own]
        is_shared = all(np.array_equal(part, together) for part in parts)
        apart = np.sort(np.concatenate(parts))
        if not is_shared and (
            apart.shape != together.shape or _error(together, apart, 1e-6) > 1e-4
        ):
            return site
    return None


def _flat(tensor: Tensor) -> np.ndarray[Any, Any]:
    return tensor.detach().float().numpy().flatten()


def _size(x: np.ndarray[Any, Any]) -> float:
    return float(np.linalg.norm(x[np.isfinite(x)].astype(float)))


def _error(ours: np.ndarray[Any, Any], theirs: np.ndarray[Any, Any], floor: float) -> float:
    """Over the numbers that are finite in PyTorch."""
    finite = np.isfinite(theirs)
    error = np.linalg.norm(ours[finite].astype(float) - theirs[finite])
    return float(np.nan_to_num(error, nan=np.inf)) / max(_size(theirs), floor)
