"""What the tracer says of code that it cannot record."""

from __future__ import annotations

import difflib

from rollick._torch.operations import ENTRIES

READS_A_VALUE = (
    "reads a tensor's value in Python, as an `if`, `.item()` or NumPy does, and a graph would keep "
    "that one value; compute with tensors, and choose with torch.where"
)
BY_NAME = {
    "_local_scalar_dense equal is_nonzero allclose numpy tolist __array__": READS_A_VALUE,
    "nonzero masked_select _unique2 unique_dim unique_consecutive repeat_interleave bincount": (
        "gives a result whose size depends on values; keep every element, and use torch.where or "
        "masked_fill"
    ),
    "backward": "is not needed; return the loss, and Rollick takes its gradient",
    "batch_norm": (
        "uses statistics of the whole batch, as BatchNorm does in training; use LayerNorm or "
        "GroupNorm, or call .eval() on a pretrained BatchNorm"
    ),
}
REFUSED = {name: problem for names, problem in BY_NAME.items() for name in names.split()}
NEAREST = {
    "fft": "multiply by fixed matrices of sines and cosines",
    "linalg": "compute it in __init__ if it is constant, or iterate with matmul",
    "embedding_bag": "use nn.Embedding, and then sum or mean",
    "embedding_renorm": "leave out max_norm, and apply F.normalize to the result",
    "shift": "use // or * with a power of two",
}
RANDOM = (
    "draws random numbers, so the policy that is updated would not be the one that acted; set "
    "dropout to 0 or call .eval() on the layer, and try [regularizer.bottleneck]"
)
CUSTOM_GRADIENT = (
    "is inside an autograd.Function, whose backward cannot be read; write it with plain "
    "operations, such as x + (f(x) - x).detach()"
)
SIDE_RESULT = (
    "gives a result that is not supported, such as a pool's indices, or what torch.autograd.grad "
    "needs of a normalisation; do without it"
)
FOREIGN_PARAMETER = (
    "reads a parameter that is not registered in the module, so nothing would train it; keep it in "
    "an nn.Module or nn.ModuleList, or freeze it with requires_grad_(False)"
)
THROUGH_THE_POLICY = (
    "(torch.autograd.grad) would differentiate Rollick's own network, which PyTorch does not see; "
    "use a finite difference, such as policy(obs + noise), or write a rollick.torch.Algorithm"
)


def instead_of(name: str) -> str:
    alike = " or ".join(difflib.get_close_matches(name, ENTRIES, cutoff=0.7))
    usual = "write it with the operations in docs/pytorch.md" + (alike and f", such as {alike}")
    return next((advice for part, advice in NEAREST.items() if part in name), usual)
