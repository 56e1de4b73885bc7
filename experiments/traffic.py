"""The PyTorch encoder of the `highway` experiment."""

from __future__ import annotations

from gymnasium.spaces import Box
from torch import Tensor, nn


class Traffic(nn.Module):
    """The agent's car, in the first row, attends to the cars whose first number says present."""

    def __init__(self, space: Box) -> None:
        super().__init__()
        self.own, self.other = (
            nn.Sequential(nn.Linear(space.shape[1], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
            for _ in range(2)
        )
        self.attention = nn.MultiheadAttention(64, 4, batch_first=True)

    def forward(self, cars: Tensor) -> Tensor:
        own, others = self.own(cars[:, :1]), self.other(cars)
        seen, _ = self.attention(
            own, others, others, nn.functional.pad(cars[:, 1:, 0] < 0.5, (1, 0))
        )
        return (own + seen).squeeze(1)
