"""A short hash of the plain data in a Python object, to tell whether it has changed.

Nothing of the object's own is called, and a large one is read only in part.
"""

from __future__ import annotations

import random
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import gymnasium
import numpy as np

MAX_DEPTH = 5
MAX_PIECES = 2_000
MAX_ELEMENTS = 1 << 16

_OPAQUE = (type, ModuleType, gymnasium.Env, gymnasium.Space)


def digest(value: Any) -> int:
    """What holds no plain data, such as a handle to a simulator, counts as None."""
    try:
        return zlib.crc32(b"".join(islice(_pieces(value, 0), MAX_PIECES)))
    except Exception:
        # Proxies and types from C may fail at any question, which is no reason to stop a run.
        return digest(None)


def is_filled(cell: CellType) -> bool:
    """Whether a variable that a function shares with its surroundings has a value yet."""
    return cell != CellType()


def _pieces(value: Any, depth: int) -> Iterator[bytes]:
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        yield np.asarray(value).flat[:MAX_ELEMENTS].tobytes()
    elif isinstance(value, int):
        yield f"{value:x},".encode()
    elif isinstance(value, float):
        yield value.hex().encode()
    elif isinstance(value, str | bytes | bytearray):
        yield ascii(value[:MAX_ELEMENTS]).encode()
    elif isinstance(value, set | frozenset):
        # Its order differs between processes.
        members = islice(value, MAX_PIECES if depth < MAX_DEPTH else 0)
        yield from sorted(b"".join(_pieces(member, MAX_DEPTH)) for member in members)
    elif depth < MAX_DEPTH:
        for part in list(islice(_parts(value), MAX_PIECES)):
            yield from _pieces(part, depth + 1)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple | deque):
        return [len(value), *islice(value, MAX_PIECES)]
    if isinstance(value, dict):
        return (part for item in dict.items(value) for part in item)
    if isinstance(value, np.random.Generator):
        return _parts(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return value.get_state()
    if type(value) is random.Random:
        return value.getstate()
    if isinstance(value, partial):
        return [value.func, *value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, FunctionType):
        return _parts_of_function(getattr(value, "__wrapped__", value))
    package = getattr(type(value), "__module__", "").partition(".")[0]
    if isinstance(value, _OPAQUE) or package == "rollick":
        return ()
    return _parts(vars(value)) if type(value).__dictoffset__ else ()


def _parts_of_function(function: Any) -> list[Any]:
    """Its code, and the values that it reads."""
    if not isinstance(function, FunctionType):
        return [function]
    code, cells = function.__code__, function.__closure__ or ()
    outer = [function.__globals__.get(name) for name in code.co_names]
    outer += [cell.cell_contents for cell in cells if is_filled(cell)]
    return [code.co_code, code.co_names, code.co_consts, function.__defaults__, *outer]
