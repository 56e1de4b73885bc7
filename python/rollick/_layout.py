"""Between a space's nested values and the flat leaves that the core works on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollick._spaces import Description
from rollick.errors import ConfigError

Array: TypeAlias = NDArray[Any]
Path: TypeAlias = tuple[str | int, ...]


class MismatchError(Exception):
    """A value does not fit its space. Whoever catches this knows whose fault that is."""


class Leaf:
    """One array of a space."""

    def __init__(self, root: str, path: Path, description: Description) -> None:
        self.name = ".".join(map(str, (root, *path)))
        self.path = path
        self.shape = tuple(description["shape"])
        self.size = math.prod(self.shape)
        self.dtype = np.dtype(description["dtype"])
        self.storage = np.dtype(np.uint8 if self.dtype in (np.bool_, np.uint8) else np.float32)

        self._kind = kind = description["kind"]
        self._is_number = "choice" in kind and not self.shape
        # The core clips in single precision, which may round a bound of doubles outwards.
        self._limits = None
        if "box" in kind and self.dtype == np.float64:
            self._limits = np.array(kind["box"]["low"]), np.array(kind["box"]["high"])

    @cached_property
    def mask_groups(self) -> list[int]:
        """How many flags each number of an action has in a mask."""
        if "choice" in self._kind:
            return list(self._kind["choice"]["counts"])
        return [2] * self.size if self._kind == "binary" or self.dtype == np.bool_ else []

    def find(self, value: Any) -> Array:
        """This leaf's numbers in a value, of whatever shape they have."""
        try:
            for key in self.path:
                value = value[key]
            array = np.asarray(value)
            if array.dtype.hasobject:
                # Such as a row of a table whose columns have several types.
                array = np.asarray(array.tolist())
        except (KeyError, IndexError, TypeError, ValueError):
            raise MismatchError(f"no array for {self.name}") from None

        if array.dtype != self.dtype:
            if array.dtype.kind not in "biuf":
                raise MismatchError(f"{value!r:.80} for {self.name}, which takes numbers")
            if self.storage == np.uint8 and not np.array_equal(array.astype(self.dtype), array):
                raise MismatchError(f"values for {self.name} that are not {self.dtype}")
        return array

    def take(self, value: Any, batch: tuple[int, ...] = ()) -> Array:
        """Like `find`, for numbers that must have this leaf's shape after the `batch` axes."""
        is_plain = type(value) is np.ndarray and value.dtype is self.dtype and not self.path
        array = value if is_plain else self.find(value)
        if array.shape == batch + self.shape:
            return array
        if self.shape in ((), (1,)) and array.shape in (batch, (*batch, 1)):
            return array.reshape(batch + self.shape)
        raise MismatchError(f"the shape {array.shape} for {self.name}, not {batch + self.shape}")

    def nearest_readable(self, rows: Array) -> Array:
        """Observations with each category in its range, and zeros for what is not finite."""
        rows = np.nan_to_num(rows, posinf=0, neginf=0)
        if "box" in self._kind:
            return rows
        if self._kind == "binary":
            return np.clip(rows, 0, 1)
        starts, counts = (
            np.reshape(self._kind["choice"][own], self.shape) for own in ("starts", "counts")
        )
        return np.clip(rows, starts, starts + counts - 1)

    def batch_shape(self, value: Any) -> tuple[int, ...]:
        """`(rows,)` if the value is a batch, else `()`."""
        shape = self.find(value).shape
        return shape[:1] if len(shape) == len(self.shape) + 1 else ()

    def flatten(self, value: Any, batch: tuple[int, ...], is_optional: bool) -> Array:
        """This leaf's numbers, flat and row-major. An optional leaf that is absent gets fillers."""
        if is_optional and not self._is_in(value):
            starts = self._kind["choice"]["starts"] if "choice" in self._kind else 0
            return np.full((*batch, self.size), starts).astype(self.storage).ravel()
        return self.take(value, batch).astype(self.storage, copy=False).ravel()

    def _is_in(self, value: Any) -> bool:
        try:
            self.find(value)
        except MismatchError:
            return False
        return True

    def convert(self, numbers: Array) -> Any:
        """A new array in this leaf's own type and shape, from `[..., size]` numbers."""
        if self._limits:
            numbers = np.minimum(np.maximum(numbers, self._limits[0]), self._limits[1])
        array = numbers.astype(self.dtype).reshape(numbers.shape[:-1] + self.shape)
        return array[()] if self._is_number else array

    def reader(self, numbers: Array) -> Callable[[], Any]:
        """`convert` for one buffer of `[size]` numbers, prepared to be called at every step."""
        if self._limits:
            return partial(self.convert, numbers)
        if self._is_number:
            return lambda: self.dtype.type(numbers.item())
        return partial(numbers.reshape(self.shape).astype, self.dtype)


class Layout:
    """A space's leaves in the core's order, which sorts a Dict's keys."""

    def __init__(self, root: str, description: Description) -> None:
        self._root, self._description = root, description
        self._flat_leaves = list(_leaves(root, (), description))
        self.leaves = sorted(self._flat_leaves, key=lambda leaf: leaf.path)
        self.size = sum(leaf.size for leaf in self.leaves)

    @cached_property
    def mask_width(self) -> int:
        """The flags in a mask of this action space."""
        return sum(sum(leaf.mask_groups) for leaf in self.leaves)

    @cached_property
    def mask_order(self) -> Array | None:
        """Where each of the core's flags is in a flat mask, which follows a Dict's own order.

        It is `None` where the two agree.
        """
        if self._flat_leaves == self.leaves:
            return None
        widths = [sum(leaf.mask_groups) for leaf in self._flat_leaves]
        spans = np.split(np.arange(self.mask_width), np.cumsum(widths[:-1]))
        return np.concatenate([spans[self._flat_leaves.index(leaf)] for leaf in self.leaves])

    def flatten(
        self, observation: Any, needed: Sequence[Leaf]
    ) -> tuple[tuple[int, ...], list[Array]]:
        """The batch axes and the flat leaves of one or more observations that the user passed."""
        try:
            batch = needed[0].batch_shape(observation)
            leaves = [
                leaf.flatten(observation, batch, is_optional=leaf not in needed)
                for leaf in self.leaves
            ]
        except MismatchError as mismatch:
            is_pair = isinstance(observation, tuple) and isinstance((None, *observation)[-1], dict)
            hint = "; env.reset() returns (observation, info), so pass only the first" * is_pair
            raise ConfigError(f"the observation has {mismatch}{hint}") from None

        if batch == (0,):
            raise ConfigError("the batch of observations is empty")
        return batch, leaves

    def join(self, value: Any, batch: tuple[int, ...]) -> NDArray[np.float32]:
        """The inverse of `split`, for a value that the user passed."""
        try:
            parts = [leaf.take(value, batch).reshape(*batch, leaf.size) for leaf in self.leaves]
        except MismatchError as mismatch:
            raise ConfigError(f"the {self._root} has {mismatch}") from None
        joined: NDArray[np.float32] = np.concatenate(parts, axis=-1).astype(np.float32)
        return joined

    def split(self, numbers: Array) -> Any:
        """A new value from `[..., size]` numbers, which hold the leaves one after another."""
        if "leaf" in self._description:
            return self.leaves[0].convert(numbers)
        ends = np.cumsum([leaf.size for leaf in self.leaves[:-1]], dtype=int)
        return self.assemble(np.split(numbers, ends, axis=-1))

    def reader(self, numbers: Array) -> Callable[[], Any]:
        """`split` for one buffer of `[size]` numbers, prepared to be called at every step."""
        if "leaf" in self._description:
            return self.leaves[0].reader(numbers)
        return partial(self.split, numbers)

    def choices(self) -> tuple[list[Any], int] | None:
        """Each value of a small `Discrete` in its own type, and the first as a number."""
        leaf = self._description.get("leaf")
        if not leaf or leaf["shape"] or "choice" not in leaf["kind"] or self.mask_width > 4_096:
            return None
        [start] = leaf["kind"]["choice"]["starts"]
        return list(np.arange(start, start + self.mask_width).astype(leaf["dtype"])), start

    def assemble(self, parts: Sequence[Array]) -> Any:
        """A new value from each leaf's `[..., size]` numbers."""
        values = {
            leaf.path: leaf.convert(part) for leaf, part in zip(self.leaves, parts, strict=True)
        }
        return _nest((), self._description, values)


def _leaves(root: str, path: Path, description: Description) -> Iterator[Leaf]:
    if "leaf" in description:
        yield Leaf(root, path, description["leaf"])
        return
    parts = (
        description["dict"].items() if "dict" in description else enumerate(description["tuple"])
    )
    for key, part in parts:
        yield from _leaves(root, (*path, key), part)


def _nest(path: Path, description: Description, values: dict[Path, Any]) -> Any:
    if "dict" in description:
        return {key: _nest((*path, key), part, values) for key, part in description["dict"].items()}
    if "tuple" in description:
        return tuple(_nest((*path, i), part, values) for i, part in enumerate(description["tuple"]))
    return values[path]
