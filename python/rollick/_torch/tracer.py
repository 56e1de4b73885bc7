"""Records PyTorch's calls as a graph."""

from __future__ import annotations

import difflib
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.distributions import Distribution
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from rollick._torch.graph import Graph
from rollick._torch.layout import Addresses
from rollick._torch.operations import ENTRIES, Call
from rollick._torch.refusal import RefusalError, Site
from rollick._torch.value import Value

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
READ_ONLY_A_SHAPE = ("_like", "new_zeros", "new_ones", "new_full", "new_empty", "new_empty_strided")


class Tracer(TorchDispatchMode):
    """Keeps an address for each element of a traced tensor's storage. Views and in-place writes
    thus work as they do in PyTorch. A tensor without addresses is a constant."""

    def __init__(self) -> None:
        super().__init__()
        self.graph = Graph()
        self.operation = "it"
        """What the user called."""
        self._addresses: dict[torch.UntypedStorage, Addresses] = {}
        self._writes: dict[torch.UntypedStorage, Site] = {}
        self._decomposing: tuple[Any, ...] = ()
        """The operations whose decompositions are running. Autograd sees nothing of those."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports its compiler, which takes seconds."""
        return False

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Fused kernels are switched off, so that layers come apart into the table's entries. So
        are the checks of distributions' arguments, which read values."""
        with (
            patch.object(torch.backends.mha, "_is_fastpath_enabled", False),
            patch.object(Distribution, "_validate_args", False),
            torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
            torch.jit.optimized_execution(False),
            sdpa_kernel(SDPBackend.MATH),
            _Calls(self),
            self,
        ):
            yield

    def declare(self, name: str, tensor: Tensor, is_batched: bool) -> None:
        """Makes a tensor an argument of the graph. An input has one row."""
        dims = tuple(tensor.shape[is_batched:]) or (1,)
        node = self.graph.argument(name, dims, is_batched, tensor.requires_grad)
        self._view(tensor)[...] = node.addresses.reshape(tensor.shape)

    def is_traced(self, tensor: Tensor) -> bool:
        return tensor.untyped_storage() in self._addresses

    def written_at(self, tensor: Tensor) -> Site | None:
        """Where the code made or changed a tensor, if it did."""
        return (
            None if tensor.layout != torch.strided else self._writes.get(tensor.untyped_storage())
        )

    def value(self, tensor: Tensor) -> Value:
        if not self.is_traced(tensor):
            return Value.of(self.graph, tensor.detach().numpy().copy())

        value = Value(self.graph, self._view(tensor).copy())
        if (value.addresses < 0).any():
            problem = (
                "gives a result that is not supported, such as a pool's indices; do without it"
            )
            raise RefusalError(problem, self.written_at(tensor))
        has_gradient = self._decomposing or (tensor.requires_grad and torch.is_grad_enabled())
        return value if has_gradient else value.detach()

    def __torch_dispatch__(
        self,
        function: Any,
        types: Any,
        arguments: tuple[Any, ...] = (),
        keywords: dict[str, Any] | None = None,
    ) -> Any:
        keywords = keywords or {}
        if self._decomposing:
            # Elsewhere autograd has taken composite operations apart already.
            with self:
                result = getattr(function, "impl_aten", function.decompose)(*arguments, **keywords)
            if result is not NotImplemented:
                return result

        self.graph.site = Site.here(self.operation)
        try:
            return self._record(function, arguments, keywords)
        except RefusalError as refusal:
            refusal.site = refusal.site or self.graph.site
            raise

    def _record(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        name, is_in_place = (
            function.overloadpacket.__name__.rstrip("_"),
            function._schema.is_mutable,
        )
        if torch.Tag.nondeterministic_seeded in function.tags:
            raise RefusalError(RANDOM)

        operands = _tensors((arguments, keywords))
        is_traced = any(map(self.is_traced, operands)) and not name.endswith(READ_ONLY_A_SHAPE)
        if is_traced and name in REFUSED:
            raise RefusalError(REFUSED[name])
        if is_traced and not torch.is_grad_enabled() and _is_in_custom_function():
            raise RefusalError(CUSTOM_GRADIENT)

        # These come first, because the call may overwrite its operands.
        given = {key: own for key, own in keywords.items() if key != "out"}
        values = decomposed = None
        if is_traced and name in ENTRIES:
            values = tree_map_only(Tensor, self.value, (arguments, given))
        elif is_traced and not function.is_view:
            decomposed = self._decomposed(function, arguments, given)
        result = function(*arguments, **keywords)

        results, read = _tensors(result), {operand.untyped_storage() for operand in operands}
        is_view = all(own.untyped_storage() in read for own in results) and (
            not is_in_place or torch.Tag.inplace_view in function.tags
        )
        is_recast = is_view and any(own.dtype != operands[0].dtype for own in results)
        if is_traced and (is_recast or any(own.is_complex() for own in results)):
            raise RefusalError(f"(aten.{name}) reads bits or complex numbers; {_advice(name)}")
        if is_view:
            return result
        self._writes |= {own.untyped_storage(): self.graph.site or Site(name) for own in results}
        if is_traced:
            call = Call(self.graph, name, function, arguments, result)
            translated = decomposed or _translate(call, values)
            is_recorded = torch.is_grad_enabled() and any(own.requires_grad for own in operands)
            if is_in_place and not (is_recorded or self._decomposing):
                translated = [self._keeping_gradient(results[0], translated[0])]
            self._store(results, translated)
        return result

    def _decomposed(
        self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> list[Value] | None:
        """The results of an operation that has no entry, if PyTorch can decompose it."""
        decompose = decomposition_table.get(function)
        if decompose is None or function in self._decomposing:
            return None

        arguments, keywords = tree_map_only(Tensor, self._copy, (arguments, keywords))
        try:
            with patch.object(self, "_decomposing", (*self._decomposing, function)), self:
                results = decompose(*arguments, **keywords)
                return [self.value(result) for result in _tensors(results)]
        except RefusalError:
            return None

    def _copy(self, tensor: Tensor) -> Tensor:
        """It has a gradient only where autograd would pass one on."""
        copy = tensor.detach().clone()
        if self.is_traced(tensor):
            self._view(copy)[...] = self.value(tensor).addresses
        return copy

    def _keeping_gradient(self, tensor: Tensor, new: Value) -> Value:
        """A write that autograd does not see leaves a tensor the gradient that it had."""
        old = Value(self.graph, self._view(tensor).copy())
        return new.reshape(*old.shape) + (old - old.detach()) if old.has_gradient else new

    def _store(self, results: Sequence[Tensor], values: Sequence[Value]) -> None:
        for tensor, value in zip(results, values, strict=False):
            self._view(tensor)[...] = value.addresses.reshape(tensor.shape)
        for tensor in results[len(values) :]:
            self._view(tensor)[...] = -1

    def _view(self, tensor: Tensor) -> Addresses:
        """A tensor's addresses, which may be written to. The rest of its storage stays as it is."""
        storage = tensor.untyped_storage()
        if storage not in self._addresses:
            whole = torch.empty(0, dtype=tensor.dtype).set_(storage)
            is_partial = whole.numel() > tensor.numel()
            known = whole.numpy() if is_partial else np.zeros(whole.shape)
            self._addresses[storage] = Value.of(self.graph, known).addresses

        offset, *strides = (8 * int(n) for n in (tensor.storage_offset(), *tensor.stride()))
        return np.ndarray(tensor.shape, np.int64, self._addresses[storage], offset, strides)


class _Calls(TorchFunctionMode):
    """Sees the calls as the user wrote them, before PyTorch takes them apart."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        arguments: tuple[Any, ...] = (),
        keywords: Mapping[str, Any] | None = None,
    ) -> Any:
        name, keywords = function.__name__, keywords or {}
        self._tracer.operation = name.strip("_")

        reads = name in ("numpy", "tolist", "__array__") and self._tracer.is_traced(arguments[0])
        if reads or (name == "batch_norm" and keywords.get("training")):
            raise RefusalError(REFUSED[name], Site.here(self._tracer.operation))
        if name == "one_hot" and self._tracer.is_traced(arguments[0]):
            return _one_hot(*arguments, **keywords)
        return function(*arguments, **keywords)


def _translate(call: Call, values: Any) -> Sequence[Value]:
    translated = None
    if values is not None:
        translate, takes_call, _ = ENTRIES[call.name]
        translated = translate(*[call][:takes_call], *values[0], **values[1])
    if translated is not None:
        return [translated] if isinstance(translated, Value) else translated

    if call.name in ENTRIES:
        raise RefusalError(f"(aten.{call.name}) is not supported with these types or options")
    raise RefusalError(f"(aten.{call.name}) is not supported; {_advice(call.name)}")


def _advice(name: str) -> str:
    alike = " or ".join(difflib.get_close_matches(name, ENTRIES, cutoff=0.7))
    usual = "write it with the operations in docs/pytorch.md" + (alike and f", such as {alike}")
    return next((advice for part, advice in NEAREST.items() if part in name), usual)


def _one_hot(index: Tensor, num_classes: int = -1) -> Tensor:
    """PyTorch's own reads the smallest and largest index."""
    if num_classes < 0:
        raise RefusalError(
            "has a width that depends on values; give num_classes", Site.here("one_hot")
        )
    return (index[..., None] == torch.arange(num_classes)).long()


def _tensors(tree: Any) -> list[Tensor]:
    tensors = [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
    if any(tensor.layout != torch.strided for tensor in tensors):
        raise RefusalError("uses a sparse tensor; keep its .to_dense() instead")
    return tensors


def _is_in_custom_function() -> bool:
    apply = torch.autograd.Function.apply.__code__
    return any(frame.f_code is apply for frame, _ in traceback.walk_stack(None))
