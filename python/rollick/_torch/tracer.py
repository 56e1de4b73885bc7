"""Records PyTorch's calls as a graph."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from rollick._torch import advice
from rollick._torch.graph import Graph, Node
from rollick._torch.layout import Addresses
from rollick._torch.operations import ENTRIES, Call
from rollick._torch.refusal import RefusalError, Site
from rollick._torch.stand_ins import STAND_INS
from rollick._torch.value import Value

READ_ONLY_A_SHAPE = ("_like", "new_zeros", "new_ones", "new_full", "new_empty", "new_empty_strided")


class Tracer(TorchDispatchMode):
    """Keeps an address for each element of a traced tensor's storage. Views and in-place writes
    thus work as they do in PyTorch. A tensor without addresses is a constant."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.graph = Graph()
        self.operation = "it"
        """What the user called."""
        self.last_site: Site | None = None
        """The latest call that a line of the user's made."""
        self._declared: set[Tensor] = set()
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
        """Fused kernels are switched off, so that layers come apart into the table's entries."""
        with (
            patch.object(torch.backends.mha, "_is_fastpath_enabled", False),
            torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
            torch.jit.optimized_execution(False),  # type: ignore[attr-defined]
            sdpa_kernel(SDPBackend.MATH),
            _Calls(self),
            self,
        ):
            yield

    def declare(self, name: str, tensor: Tensor, is_batched: bool) -> None:
        """Makes a tensor an argument of the graph. An input has one row."""
        dims = tuple(tensor.shape[is_batched:]) or (1,)
        node = self.graph.argument(name, dims, is_batched, tensor.requires_grad)
        self._declared.add(tensor)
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
            raise RefusalError(advice.SIDE_RESULT, self.written_at(tensor))
        has_gradient = self._decomposing or (self._is_linked(tensor) and torch.is_grad_enabled())
        return value if has_gradient else value.detach()

    def __torch_dispatch__(
        self,
        function: Any,
        types: Any,
        arguments: tuple[Any, ...] = (),
        keywords: dict[str, Any] | None = None,
    ) -> Any:
        keywords = keywords or {}
        if function.overloadpacket.__name__ not in ENTRIES:
            # Autograd takes composite operations apart, but not those that a dispatch mode calls.
            with self:
                result = getattr(function, "impl_aten", function.decompose)(*arguments, **keywords)
            if result is not NotImplemented:
                return result

        self.graph.site = Site.here(self.operation)
        self.last_site = self.graph.site if self.graph.site.line else self.last_site
        try:
            return self._record(function, arguments, keywords)
        except RefusalError as refusal:
            refusal.site = refusal.site or self.graph.site
            raise

    def _record(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        name = function.overloadpacket.__name__.rstrip("_")
        is_in_place = function._schema.is_mutable
        if torch.Tag.nondeterministic_seeded in function.tags:
            raise RefusalError(advice.RANDOM)

        operands = _tensors((arguments, keywords))
        is_traced = any(map(self.is_traced, operands)) and not name.endswith(READ_ONLY_A_SHAPE)
        if any(self._is_foreign_parameter(operand) for operand in operands):
            raise RefusalError(advice.FOREIGN_PARAMETER)
        if is_traced and name in advice.REFUSED:
            raise RefusalError(advice.REFUSED[name])
        if is_traced and not torch.is_grad_enabled() and _is_in_custom_function():
            raise RefusalError(advice.CUSTOM_GRADIENT)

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
            raise RefusalError(
                f"(aten.{name}) reads bits or complex numbers; {advice.instead_of(name)}"
            )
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

    def _is_linked(self, tensor: Tensor) -> bool:
        """Whether autograd may lead from it to an argument. `requires_grad` is true also of a view
        that was made without gradients, and of a new leaf, as in `x.detach().requires_grad_()`."""
        base = tensor if tensor._base is None else tensor._base
        is_cut = tensor.grad_fn is None and tensor is not base
        is_new_leaf = base.grad_fn is None and base not in self._declared
        return tensor.requires_grad and not is_cut and not is_new_leaf

    def _is_foreign_parameter(self, tensor: Tensor) -> bool:
        is_trained = isinstance(tensor, nn.Parameter) and tensor.requires_grad
        return is_trained and torch.is_grad_enabled() and not self.is_traced(tensor)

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
        if reads or name == "backward" or (name == "batch_norm" and keywords.get("training")):
            raise RefusalError(advice.REFUSED[name], Site.here(self._tracer.operation))
        if name == "grad" and self._computed(arguments[0]) - self._computed(arguments[1]):
            raise RefusalError(advice.THROUGH_THE_POLICY, Site.here("grad"))
        function = STAND_INS.get(name, function)
        return function(*arguments, **keywords)

    def _computed(self, tensors: Any) -> set[Node]:
        """The results of the engine's network that the tensors depend on."""
        nodes = [node for own in _tensors(tensors) for node in self._tracer.value(own).sources()]
        arguments = self._tracer.graph.arguments_of(nodes)
        return {node for node in arguments if node.is_batched and node.has_gradient}


def _translate(call: Call, values: Any) -> Sequence[Value]:
    translated = None
    if values is not None:
        translate, takes_call, _ = ENTRIES[call.name]
        translated = translate(*[call][:takes_call], *values[0], **values[1])
    if translated is not None:
        return [translated] if isinstance(translated, Value) else translated

    if call.name in ENTRIES:
        raise RefusalError(f"(aten.{call.name}) is not supported with these types or options")
    raise RefusalError(f"(aten.{call.name}) is not supported; {advice.instead_of(call.name)}")


def _tensors(tree: Any) -> list[Tensor]:
    tensors = [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
    if any(tensor.layout != torch.strided for tensor in tensors):
        raise RefusalError("uses a sparse tensor; keep its .to_dense() instead")
    return tensors


def _is_in_custom_function() -> bool:
    apply = torch.autograd.Function.apply.__code__
    return any(frame.f_code is apply for frame, _ in traceback.walk_stack(None))
