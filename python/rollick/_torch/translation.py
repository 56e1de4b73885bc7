"""From a user's module to a checked graph and its weights."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rollick import _core
from rollick._torch import check
from rollick._torch.graph import Graph, Node
from rollick._torch.observations import Input
from rollick._torch.refusal import FailureError, RefusalError, call_users
from rollick._torch.tracer import Tracer
from rollick.errors import ConfigError

SAMPLES = 9
LARGEST_WEIGHT = 1e5
"""A buffer with more, such as a mask of −inf, would look like a run that has diverged."""


@dataclass
class Translation:
    function: _core.Function
    weights: dict[str, Tensor]
    """The function's parameters, with the trained ones first."""
    forward: Callable[[Tensor], Tensor]
    """The same function in PyTorch."""
    rows: Tensor
    """Inputs on which that works."""

    @property
    def trained(self) -> list[Tensor]:
        return [weight for weight in self.weights.values() if weight.requires_grad]

    def flat_weights(self) -> NDArray[np.float32]:
        flat = [weight.detach().flatten() for weight in self.weights.values()]
        return torch.cat([torch.zeros(0), *flat]).numpy()


def make(factory: Callable[..., Any], input: Input, seed: int) -> nn.Module:
    """Calls a user's factory, under a seed. PyTorch's own layers take no space."""
    if isinstance(factory, nn.Module):
        return factory

    is_layer = isinstance(factory, type) and factory.__module__.startswith("torch.nn.")
    with _seeded(seed):
        module = call_users(factory) if is_layer else call_users(factory, input.space)
        if not isinstance(module, nn.Module):
            raise RefusalError(f"must return an nn.Module, not {type(module).__name__}")
        if any(map(nn.parameter.is_lazy, module.parameters())):
            call_users(module, input.unpack(input.samples(2)))
    return module


def translate(module: nn.Module, input: Input) -> Translation:
    def forward(flat: Tensor) -> Any:
        return module(input.unpack(flat))

    with _seeded(0), torch.inference_mode(False), torch.enable_grad():
        weights, samples = _weights(module), input.samples(SAMPLES)
        graph, output = _trace_any(module, forward, samples, weights)
        rows, results = _usable(forward, samples)

        again, same = _trace_any(module, forward, rows.flip(0), weights)
        _ensure_equal(graph.needed_for([output]), again.needed_for([same]))
        check.check_rows_are_apart(forward, rows, results)

        try:
            function = _core.Function(graph.to_json([output]))
        except ConfigError as error:
            raise RefusalError(f"is too large: {error}; shorten its loops or layers") from None
        # At zero lie ties and the steepest slopes, which would hide any other difference.
        ordinary = rows[:-1].clone().requires_grad_(not input.is_observed)
        check.check(function, forward, ordinary, weights)
    return Translation(function, weights, forward, rows)


def with_weights(module: nn.Module, stored: Mapping[str, NDArray[np.float32]]) -> nn.Module:
    weights = _weights(module)
    shapes = {name: tuple(weight.shape) or (1,) for name, weight in weights.items()}
    if changed := shapes.items() ^ {name: x.shape for name, x in stored.items()}.items():
        raise RefusalError(f"is not the module that was trained: {min(changed)[0]} differs")

    for name, weight in weights.items():
        weight.detach().copy_(torch.tensor(stored[name]).reshape(weight.shape))
    return module


def _weights(module: nn.Module) -> dict[str, Tensor]:
    """Parameters, and the buffers that could be. A tensor with two names is there once."""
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


def _trace_any(
    module: nn.Module, forward: Callable[[Tensor], Any], rows: Tensor, weights: dict[str, Tensor]
) -> tuple[Graph, Node]:
    """Traces the first row on which the code works."""
    failures = []
    for row in rows.split(1):
        try:
            return _trace(module, forward, row.clone().requires_grad_(), weights)
        except FailureError as failure:
            failures.append(failure)
    raise failures[0]


def _trace(
    module: nn.Module, forward: Callable[[Tensor], Any], row: Tensor, weights: dict[str, Tensor]
) -> tuple[Graph, Node]:
    tracer = Tracer()
    tracer.declare("(input)", row, is_batched=True)
    for name, weight in weights.items():
        tracer.declare(name, weight, is_batched=False)
    with tracer.recording():
        output = call_users(forward, row)

    for name, tensor in [*module.named_parameters(), *module.named_buffers()]:
        if site := tracer.written_at(tensor):
            raise RefusalError(
                f"changes the buffer or parameter {name} in forward, and a graph keeps no state; "
                "for running statistics use env.normalize_obs, and to remember use network.memory",
                site,
            )
    if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != 1:
        given = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise RefusalError(
            f"must give a tensor of [batch, features], but gives {given} for a batch of one; end "
            "with .flatten(1), and give squeeze an axis",
            tracer.graph.site,
        )
    return tracer.graph, tracer.value(output)[0].node(is_batched=True)


def _usable(forward: Callable[[Tensor], Tensor], samples: Tensor) -> tuple[Tensor, list[Tensor]]:
    """The samples that give finite results, and those."""
    rows, results = [], []
    for row in samples.split(1):
        try:
            result = call_users(forward, row)
        except FailureError:
            continue
        if result.isfinite().all():
            rows.append(row)
            results.append(result)

    if len(rows) < 3:
        raise RefusalError(
            "fails, or gives NaN or infinity, on nearly all samples of its space; give the Box the "
            "bounds that the code needs, or clamp what it reads"
        )
    return torch.cat(rows), results


def _ensure_equal(first: list[Node], second: list[Node]) -> None:
    for one, other in zip_longest(first, second):
        if not (one and other) or (one.op, one.dims) != (other.op, other.dims):
            raise RefusalError(
                "computes with something that changes from call to call, such as a counter, a "
                "stored tensor or a random number, and a graph keeps no state; use network.memory",
                (one or other).site,
            )


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The user's own generators are left as they were."""
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([]):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
