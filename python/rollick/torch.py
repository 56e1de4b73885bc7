"""What an algorithm in PyTorch is made of. `rollick.OffPolicy` trains one.

Importing this module imports PyTorch.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from torch import Tensor, nn

__all__ = ["Algorithm", "Target", "Update"]


@dataclass
class Update:
    """A step of Adam along the gradient of a loss.

    Args:
        loss: Takes a batch, and gives a scalar or one number a row.
        weights: What the step changes: modules or parameters, alone or several.
        lr: The step size; by default the agent's `learning_rate`, which may be a schedule.
        every: Takes the step on only every n-th minibatch.
        max_grad_norm: The limit on the gradient's norm; by default the agent's.
    """

    loss: Callable[[Any], Tensor]
    weights: nn.Module | Tensor | Iterable[nn.Module | Tensor]
    lr: float | None = None
    _: KW_ONLY
    every: int = 1
    max_grad_norm: float | None = None


class Target(nn.Module):
    """A frozen copy of a module, which follows it after each minibatch. Use it as that module.

    Args:
        online: The module that is trained.
        tau: The share of the way that it moves; by default the agent's `tau`. 1 copies.
        every: Moves after only every n-th minibatch.
    """

    online: nn.Module

    def __init__(self, online: nn.Module, tau: float | None = None, *, every: int = 1) -> None:
        super().__init__()
        self.copy = copy.deepcopy(online).requires_grad_(False)
        self.tau, self.every = tau, every
        # As a submodule, its parameters would count as the target's.
        vars(self)["online"] = online

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return self.copy(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        own = vars(self).get("_modules", {}).get("copy")
        if own is None or name.startswith("_"):
            return super().__getattr__(name)
        return own if name == "copy" else getattr(own, name)

    def __getitem__(self, key: Any) -> Any:
        return self.copy[key]  # type: ignore[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.copy)  # type: ignore[call-overload,no-any-return]


class Algorithm(nn.Module):
    """An off-policy algorithm. Its constructor takes the observation space and the action space."""

    def act(self, obs: Any, deterministic: bool) -> Tensor:
        """An index for each row, or continuous actions between −1 and 1.

        It may also take `progress`, the share of the run that is done, and for a discrete action
        `legal`, the environment's mask.
        """
        raise NotImplementedError("an Algorithm needs act(self, obs, deterministic)")

    def updates(self) -> Sequence[Update]:
        """The steps on each minibatch, in their order. Then each `Target` follows."""
        raise NotImplementedError("an Algorithm needs updates(self)")
