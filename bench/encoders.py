"""Eight kinds of encoder, for the benchmark and the tests. Each has the space that it reads."""

from __future__ import annotations

import math

import numpy as np
import torch
from gymnasium.spaces import Box, Dict
from torch import Tensor, nn
from torch.nn import functional as F


class SetAttention(nn.Module):
    """The first object attends to those that are present."""

    space = Box(-1, 1, (8, 6))

    def __init__(self, space: Box) -> None:
        super().__init__()
        self.each = nn.Sequential(nn.Linear(space.shape[-1], 32), nn.ReLU())
        self.attention = nn.MultiheadAttention(32, num_heads=4, batch_first=True)

    def forward(self, objects: Tensor) -> Tensor:
        is_absent = F.pad(objects[:, 1:, 0] <= 0, (1, 0))
        codes = self.each(objects)
        own = codes[:, :1]
        return (own + self.attention(own, codes, codes, is_absent, False)[0]).flatten(1)


class Transformer(nn.Module):
    space = Box(-1, 1, (10, 4))

    def __init__(self, space: Box) -> None:
        super().__init__()
        tokens, features = space.shape
        self.each = nn.Linear(features, 32)
        self.positions = nn.Parameter(torch.randn(tokens, 32) / 50)
        self.blocks = nn.Sequential(
            *(nn.TransformerEncoderLayer(32, 2, 64, 0, "gelu", batch_first=True) for _ in range(2))
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return self.blocks(self.positions + self.each(tokens)).mean(1)


class Window(nn.Module):
    """Convolutions along time."""

    space = Box(-1, 1, (32, 3))

    def __init__(self, space: Box) -> None:
        super().__init__()
        self.near = nn.Conv1d(space.shape[-1], 16, 5, padding="same")
        self.far = nn.Conv1d(16, 16, 3, stride=2, dilation=2)

    def forward(self, series: Tensor) -> Tensor:
        return F.silu(self.far(F.leaky_relu(self.near(series.mT)))).mean(-1)


class Residual(nn.Module):
    space = Box(-1, 1, (3, 12, 16))

    def __init__(self, space: Box) -> None:
        super().__init__()
        channels, height, width = space.shape
        self.first = nn.Conv2d(channels, 8, (3, 5), padding="same")
        self.norm, self.second = nn.GroupNorm(2, 8), nn.Conv2d(8, 8, 3, padding=1, bias=False)
        self.dense = nn.Linear(8 * (height // 4) * (width // 4), 64)

    def forward(self, image: Tensor) -> Tensor:
        maps = self.first(image)
        maps = maps + self.second(self.norm(maps).relu())
        return F.mish(self.dense(F.avg_pool2d(F.max_pool2d(maps, 2), 2).flatten(1)))


class Graph(nn.Module):
    """Each node reads the mean of its neighbours."""

    space = Dict(nodes=Box(-1, 1, (6, 5)), edges=Box(0, 1, (6, 6)))

    def __init__(self, space: Dict) -> None:
        super().__init__()
        self.each, self.update = nn.Linear(space["nodes"].shape[-1], 16), nn.Linear(32, 16)

    def forward(self, graph: dict[str, Tensor]) -> Tensor:
        nodes = self.each(graph["nodes"]).tanh()
        neighbours = F.normalize(graph["edges"], p=1, dim=-1) @ nodes
        return self.update(torch.cat([nodes, neighbours], -1)).max(1)[0]


class Codes(nn.Module):
    """An embedding of each cell's category."""

    space = Box(0, 10, (5, 5), np.int64)

    def __init__(self, space: Box) -> None:
        super().__init__()
        self.embedding = nn.Embedding(int(space.high.max()) + 1, 4)
        self.dense = nn.Sequential(nn.Flatten(), nn.Linear(4 * space.low.size, 32), nn.ELU())

    def forward(self, cells: Tensor) -> Tensor:
        return self.dense(self.embedding(cells.long()))


class Fourier(nn.Module):
    """Random Fourier features."""

    space = Box(-1, 1, (4,))

    def __init__(self, space: Box) -> None:
        super().__init__()
        self.register_buffer("waves", math.tau * torch.randn(16, *space.shape))
        self.dense, self.norm = nn.Linear(32, 32), nn.LayerNorm(32)

    def forward(self, point: Tensor) -> Tensor:
        phase = F.linear(point, self.waves)
        return F.normalize(self.norm(self.dense(torch.hstack([phase.sin(), phase.cos()]))))


class History(nn.Module):
    """A GRU over the steps in one observation."""

    space = Box(-1, 1, (6, 3))

    def __init__(self, space: Box) -> None:
        super().__init__()
        self.gru = nn.GRU(space.shape[-1], 16, batch_first=True)

    def forward(self, steps: Tensor) -> Tensor:
        return self.gru(steps)[1][0]


ALL = [SetAttention, Transformer, Window, Residual, Graph, Codes, Fourier, History]
