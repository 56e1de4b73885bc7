"""One call of a user's code on some samples, with all that it reads and passes back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution

from rollick._torch import randomness
from rollick._torch.refusal import call_users
from rollick._torch.samples import Samples
from rollick._torch.tracer import Tracer

OF_THE_NETWORK = ("features", "log_prob", "entropy", "value", "policy.")


@dataclass(frozen=True)
class Method:
    """A piece of the user's code that becomes one graph."""

    call: Callable[[Run], Tensor]
    """Gives `[rows, n]`, or if it `is_loss` perhaps the mean of that."""
    is_loss: bool = False
    may_draw: bool = False
    """Whether it may use random numbers."""


class Run:
    """The inputs have the names that the core's `Method` reads.

    Args:
        differentiable: The starts of the names of the inputs that get a gradient.
        holds_noise: Gives every row the same random numbers, so that runs on any rows compare.
    """

    def __init__(
        self,
        samples: Samples,
        rows: Sequence[int],
        differentiable: tuple[str, ...] = OF_THE_NETWORK,
        holds_noise: bool = False,
        tracer: Tracer | None = None,
    ) -> None:
        self.samples, self.rows = samples, list(rows)
        self.inputs: dict[str, Tensor] = {}
        self.passed: list[Tensor] = []
        """The arguments of its calls of the policy, which are the graph's further outputs."""
        self._differentiable, self._holds_noise, self._tracer = differentiable, holds_noise, tracer
        self._draws = 0

    def __call__(self, method: Method) -> Tensor:
        # A distribution's checks read values.
        with (
            patch.object(Distribution, "_validate_args", False),
            self._tracer.recording() if self._tracer else nullcontext(),
            randomness.drawing(self._normals) if method.may_draw else nullcontext(),
        ):
            return call_users(method.call, self)

    def pass_on(self, flat: Tensor) -> int:
        """The number of the output that gives the core an argument."""
        self.passed.append(flat)
        return len(self.passed)

    def read(self, field: str, *arguments: int) -> Tensor:
        """`[rows, size]`. The code may overwrite it."""
        name = " ".join(map(str, (field, *arguments)))
        return self._input(name, self.samples.sizes[field]).clone()

    def _normals(self, shape: Sequence[int]) -> Tensor:
        self._draws += 1
        if self._holds_noise:
            return torch.full(tuple(shape), math.sin(self._draws))
        return self._input(f"noise#{self._draws}", math.prod(shape)).view(shape)

    def _input(self, name: str, size: int) -> Tensor:
        if name not in self.inputs:
            rows = np.array(self.samples.table(name, size)[self.rows])
            tensor = torch.from_numpy(rows).requires_grad_(name.startswith(self._differentiable))
            self.inputs[name] = tensor
            if self._tracer:
                self._tracer.declare(name, tensor, is_batched=True)
        return self.inputs[name]
