"""Joining, padding and rearranging, which cost one copy at most, however many are chained"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from rollick._torch.operations.elementwise import cast
from rollick._torch.operations.table import Call, entry
from rollick._torch.value import Operand, Value

entry("clone")(lambda x, **_: x)
entry("zero")(lambda x: fill(x, 0))


@entry("cat stack flip roll repeat tril triu diag_embed im2col", takes_call=True)
@entry("pixel_shuffle pixel_unshuffle channel_shuffle", takes_call=True)
@entry("reflection_pad1d reflection_pad2d reflection_pad3d", takes_call=True)
@entry("replication_pad1d replication_pad2d replication_pad3d", takes_call=True)
def rearrange(call: Call, *arguments: Any, **keywords: Any) -> Value:
    """PyTorch's own operation moves the addresses, and any zero that it adds stands for zero."""
    tensors = tree_map_only(Value, lambda x: torch.tensor(x.addresses).double(), arguments)
    return Value(call.graph, call.function(*tensors, **keywords).long().numpy())


@entry("constant_pad_nd", takes_call=True)
def constant_pad(call: Call, x: Value, lengths: list[int], value: float = 0) -> Value:
    return rearrange(call, x, lengths, int(x.lift(value).addresses))


@entry("fill")
def fill(x: Value, value: Operand) -> Value:
    return x.lift(value).move(np.broadcast_to, x.shape)


@entry("copy", takes_call=True)
def copy(call: Call, x: Value, source: Value, *_: Any) -> Value | None:
    converted = cast(source, call.arguments[1].dtype, call.result.dtype)
    return converted and fill(x, converted)
