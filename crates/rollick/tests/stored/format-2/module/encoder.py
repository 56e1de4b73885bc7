import torch
from torch import nn


class Net(nn.Module):
    """It has each operation that only modules use."""

    def __init__(self, space):
        super().__init__()
        self.register_buffer("waves", torch.randn(4, 12))
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)

    def forward(self, x):
        phase = (x @ self.waves).view(-1, 3, 4)
        tokens = phase.sin() + nn.functional.gelu(phase.cos().flip(1))
        is_hidden = nn.functional.pad(phase[:, 1:, 0] > 0, (1, 0))
        return self.attention(tokens, tokens, tokens, is_hidden)[0].amax(1)
