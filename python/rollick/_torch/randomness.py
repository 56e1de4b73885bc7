"""PyTorch's random operations, as functions of unit normals. The engine draws those."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias
from unittest.mock import patch

import torch
from torch import Tensor
from torch.distributions import Dirichlet, Gamma
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from rollick._torch.refusal import RefusalError, Site

Normals: TypeAlias = Callable[[Sequence[int]], Tensor]

BOOST = 4
"""What is added to a gamma's shape. It makes rejections, and so the gradient's bias, rare."""


def _uniform(normal: Tensor) -> Tensor:
    return (0.5 + 0.5 * torch.erf(normal / math.sqrt(2))).clamp(1e-7, 1 - 1e-7)


def _between(normal: Tensor, low: float, high: float) -> Tensor:
    return low + (high - low) * _uniform(normal)


def _choice(normal: Tensor, own: dict[str, Any]) -> Tensor | None:
    if own["num_samples"] > 1 and not own.get("replacement"):
        return None
    totals = own["self"].cumsum(-1)[..., None, :]
    return (totals < _uniform(normal)[..., None] * totals[..., -1:]).sum(-1)


BY_NAME: dict[str, Callable[[Tensor, dict[str, Any]], Tensor | None]] = {
    "randn randn_like normal": lambda x, own: own.get("mean", 0) + own.get("std", 1) * x,
    "rand rand_like uniform": lambda x, own: _between(x, own.get("from", 0), own.get("to", 1)),
    "randint randint_like": lambda x, own: _between(x, own.get("low", 0), own["high"]).floor(),
    "bernoulli": lambda x, own: _uniform(x) < own.get("p", own["self"]),
    "exponential": lambda x, own: -_uniform(x).log() / own.get("lambd", 1),
    "multinomial": _choice,
}
DRAWS = {name: draw for names, draw in BY_NAME.items() for name in names.split()}
"""Each takes normals in the shape of the result, and ATen's arguments by name."""


class _Drawing(TorchDispatchMode):
    def __init__(self, normals: Normals) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._normals = normals

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(
        self,
        function: Any,
        types: Any,
        arguments: tuple[Any, ...] = (),
        keywords: dict[str, Any] | None = None,
    ) -> Any:
        keywords = keywords or {}
        if torch.Tag.nondeterministic_seeded not in function.tags:
            return function(*arguments, **keywords)

        schema, name = function._schema.arguments, function.overloadpacket.__name__.rstrip("_")
        given = {own.name: own.default_value for own in schema if own.default_value is not None}
        given |= dict(zip((own.name for own in schema), arguments, strict=False)) | keywords
        with _disable_current_modes():
            result = function(*arguments, **keywords)

        draw, given = DRAWS.get(name), tree_map_only(Tensor, Tensor.detach, given)
        if (drawn := draw and draw(self._normals(result.shape), given)) is None:
            problem = (
                "is not supported; draw with randn, rand, randint, bernoulli or a distribution"
            )
            raise RefusalError(problem, Site.here(name))
        return result.copy_(drawn)


@contextmanager
def drawing(normals: Normals) -> Iterator[None]:
    with (
        patch.object(Dirichlet, "rsample", _dirichlet),
        patch.object(Gamma, "rsample", _gamma),
        _Drawing(normals),
    ):
        yield


def _dirichlet(self: Dirichlet, shape: Sequence[int] = ()) -> Tensor:
    """`Beta` draws through this."""
    concentration = self.concentration.expand(self._extended_shape(torch.Size(shape)))
    return _log_gamma(concentration).softmax(-1).clamp(1e-30, 1 - 1e-7)


def _gamma(self: Gamma, shape: Sequence[int] = ()) -> Tensor:
    concentration = self.concentration.expand(self._extended_shape(torch.Size(shape)))
    return _log_gamma(concentration).exp() / self.rate


def _log_gamma(shape: Tensor) -> Tensor:
    """The logarithm of a gamma variate (Marsaglia and Tsang 2000), differentiably (Naesseth et al.
    2017). A graph has no loops, so a second proposal is always accepted."""
    d = shape + (BOOST - 1 / 3)
    first, second = (torch.randn_like(d) for _ in range(2))
    cubes = [(1 + x / (9 * d).sqrt()).clamp(min=1e-3) ** 3 for x in (first, second)]
    is_accepted = torch.rand_like(d).log() < first**2 / 2 + d * (1 - cubes[0] + cubes[0].log())
    boosted = (d * torch.where(is_accepted, cubes[0], cubes[1])).log()
    return sum((torch.rand_like(d).log() / (shape + step) for step in range(BOOST)), boosted)
