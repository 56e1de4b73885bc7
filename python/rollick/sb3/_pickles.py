"""Reads pickles without running anything that they name.

Each call in a pickle becomes an inert record of its name, its arguments and its state. Only the
records of arrays, tensors and spaces are then turned into objects, by the code here.
"""

from __future__ import annotations

import io
import math
import pickle
import pickletools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from rollick._layout import Array
from rollick.sb3._library import Named

MAX_VALUES = 1_000_000
MAX_DEPTH = 32
DTYPES = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"}
STORAGES = {"Float": "f4", "Double": "f8", "Half": "f2", "Long": "i8", "Int": "i4", "Bool": "b1"}

DAMAGE = (
    pickle.UnpicklingError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
"""What a pickle raises here if it does not hold what it should."""


class Record(dict[Any, Any]):
    """A call, or an object. Its items are those of an object that was a mapping."""

    named: ClassVar[Named]
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> Record:
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> Record:
        return type(self)(self, *arguments)

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def extend(self, _: Any) -> None:
        """Nothing that is read was a list of another class."""

    append = extend


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return type("Record", (Record,), {"named": Named(module, name)})

    def persistent_load(self, key: Any) -> Any:
        return key


def load(data: bytes) -> Any:
    """Plain data, records, and subclasses of `Record` for the classes that the pickle names."""
    for count, (operation, argument, _) in enumerate(pickletools.genops(data)):
        # Python would allocate a table as long as this number.
        is_far = operation.name.endswith("PUT") and int(str(argument)) > MAX_VALUES
        if count > MAX_VALUES or is_far or operation.name.startswith("EXT"):
            raise ValueError(f"a pickle has more than {MAX_VALUES} values, or an extension")
    return _Unpickler(io.BytesIO(data)).load()


def ensure(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def name_of(value: Any) -> Named | None:
    """What a record calls, or what a class stands for."""
    is_class = isinstance(value, type) and issubclass(value, Record)
    return value.named if is_class or isinstance(value, Record) else None


class Reader:
    """Turns records into objects. Shared parts count each time, so that none can be blown up.

    Args:
        storage: The bytes under a key, in a file of PyTorch's.
    """

    def __init__(self, storage: Callable[[str], bytes] | None = None) -> None:
        self._storage, self._count = storage, 0

    def read(self, value: Any, depth: int = 0) -> Any:
        """A class becomes its name. Any object but an array, a tensor or a space is refused."""
        self._count += 1
        if depth > MAX_DEPTH or self._count > MAX_VALUES:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep, or has too many values")
        if isinstance(value, Record):
            return self._object(value, depth)
        if named := name_of(value):
            return named
        if isinstance(value, dict):
            return {key: self.read(own, depth + 1) for key, own in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self.read(own, depth + 1) for own in value)
        return value

    def attributes(self, record: Any, *names: str) -> dict[str, Any]:
        """Those of an object's that it has."""
        return {name: self.read(record.state[name]) for name in names if name in record.state}

    def _object(self, record: Record, depth: int) -> Any:
        (module, name), arguments = record.named, record.arguments
        match module.partition(".")[0], name:
            case "collections", "OrderedDict":
                return self.read(dict(*arguments) | dict(record), depth)
            case "numpy", "dtype" if arguments[0] in DTYPES and record.state[1] in "<|=":
                return np.dtype(arguments[0])
            case "numpy", "scalar":
                return self._array(arguments[1], arguments[0], (), "C").item()
            case "numpy", "_frombuffer":
                return self._array(*arguments[:4])
            case "numpy", "_reconstruct":
                _, shape, dtype, is_fortran, data = record.state
                return self._array(data, dtype, shape, "F" if is_fortran else "C")
            case "torch", "_rebuild_parameter":
                return self.read(arguments[0], depth + 1)
            case "torch", "_rebuild_tensor_v2" if self._storage:
                (_, kind, key, *_), offset, shape, strides = arguments[:4]
                dtype = np.dtype(STORAGES[kind.named.name.removesuffix("Storage")])
                data, size = self._storage(key), dtype.itemsize
                if math.prod(shape) * size > len(data):
                    raise ValueError("a tensor is larger than its data")
                return np.ndarray(
                    shape, dtype, data, offset * size, [own * size for own in strides]
                )
            case "gymnasium" | "gym", _ if ".spaces." in module:
                return self._space(record, depth)
        raise ValueError(f"it holds a {module}.{name}, and no code is run from a file")

    def _array(self, data: Any, dtype: Any, shape: Any, order: Any) -> Array:
        dtype = self.read(dtype)
        ensure(
            isinstance(dtype, np.dtype) and isinstance(data, bytes | bytearray), "it is no array"
        )
        return np.frombuffer(data, dtype).reshape(shape, order=order)

    def _space(self, record: Record, depth: int) -> spaces.Space[Any]:
        if record.named.name == "Dict":
            return spaces.Dict(list(self.read(record.state["spaces"], depth + 1).items()))
        own = self.attributes(record, "low", "high", "n", "nvec", "start", "dtype")
        match record.named.name:
            case "Box":
                return spaces.Box(own["low"].copy(), own["high"].copy(), dtype=own["dtype"])
            case "Discrete":
                return spaces.Discrete(own["n"], start=own.get("start", 0))
            case "MultiDiscrete":
                return spaces.MultiDiscrete(own["nvec"], own["dtype"], start=own.get("start"))
            case "MultiBinary":
                return spaces.MultiBinary(own["n"])
        raise ValueError(f"it has a {record.named.name} space")


def floats_in(data: bytes) -> set[float]:
    """Wherever they are, as in the closure of a function."""
    return {own for _, own, _ in pickletools.genops(data) if isinstance(own, float)}
