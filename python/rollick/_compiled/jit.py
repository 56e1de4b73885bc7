"""Compiles with Numba, which is imported only here."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import wraps
from types import CellType, FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, is_jitted, overload_method

from rollick._compiled.generator import METHODS, Generator
from rollick._references import Reference, references
from rollick.errors import ConfigError


def _overload(method: Any) -> None:
    @wraps(method)
    def choose(self: Any, *_: Any, **__: Any) -> Any:
        return method if self.instance_class is Generator else None

    overload_method(types.BaseNamedTuple, method.__name__)(choose)


for _method in METHODS:
    _overload(_method)


class Compiler:
    """Turns plain functions into the two of `rollick.h`, and holds on to what they need."""

    def __init__(self, check_bounds: bool, fail: Callable[[BaseException], int]) -> None:
        self._check_bounds, self._fail = check_bounds, fail
        self._functions: dict[Any, Any] = {}
        self._entries: list[Any] = []

    def function(self, given: Any) -> Any:
        """Numba's version of a function, and of all the functions that it calls."""
        if given not in self._functions:
            plain = getattr(given, "py_func", given)
            options = getattr(given, "targetoptions", {}) | {"boundscheck": self._check_bounds}
            options.pop("nopython", None)

            cells = tuple(CellType(cell.cell_contents) for cell in plain.__closure__ or ())
            code, names = plain.__code__, dict(plain.__globals__)
            copy = FunctionType(code, names, None, plain.__defaults__, cells)
            self._functions[given] = numba.njit(copy, **options)
            for reference in filter(_is_helper, list(references(copy))):
                reference.set(self.function(reference.get()))
        return self._functions[given]

    @staticmethod
    def view(address: Any, count: int, dtype: Any) -> Any:
        return numba.carray(_as_pointer(address), count, dtype)

    def address(self, function: Any) -> int:
        """That of a C function, whose parameters are all addresses."""
        count = function.__code__.co_argcount
        signature = types.uintp(*[types.uintp] * count)
        catching = _catching(self.function(function), self._fail)
        # Numba takes a C function's parameters from those of a Python one.
        entries = {
            2: lambda a, b: catching((a, b)),
            5: lambda a, b, c, d, e: catching((a, b, c, d, e)),
        }
        try:
            self.function(function).compile(signature.args)
            self._entries.append(numba.cfunc(signature)(entries[count]))
        except numba.core.errors.NumbaError as error:
            raise ConfigError(
                f"Numba cannot compile the environment, but compile=False runs it. {error}"
            ) from None
        return int(self._entries[-1].address)


@intrinsic  # type: ignore[untyped-decorator]
def _as_pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(address), generate


def _is_helper(reference: Reference) -> bool:
    """A function that the code calls by its bare name, and that Numba has no version of itself."""
    value = reference.get()
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    is_plain = isinstance(value, FunctionType) and package not in ("numpy", "numba")
    return isinstance(reference.owner, dict | CellType) and (is_plain or is_jitted(value))


def _catching(function: Any, fail: Callable[[BaseException], int]) -> Any:
    """Calls `function` with a tuple's items. It gives 0, or what `fail` makes of an exception.

    An `except` clause in Numba cannot see the exception, so this does what Numba does when it
    returns to Python: it takes the interpreter's lock, and raises the exception there.
    """
    callback = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object)(fail)

    @intrinsic  # type: ignore[untyped-decorator]
    def call(_: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compiled = function.overloads[tuple(arguments)]
            context.add_linking_libs([compiled.library])
            items = cgutils.unpack_tuple(builder, values[0])
            status, _ = context.call_internal_no_propagate(
                builder, compiled.fndesc, compiled.signature, items
            )

            result = cgutils.alloca_once_value(builder, context.get_constant(types.uintp, 0))
            with builder.if_then(status.is_error, likely=False):
                python = context.get_python_api(builder)
                lock = python.gil_ensure()
                context.call_conv.raise_error(builder, python, status)
                parts = [cgutils.alloca_once(builder, python.pyobj) for _ in range(3)]
                python.err_fetch(*parts)
                kind = ir.FunctionType(ir.VoidType(), [part.type for part in parts])
                normalize = cgutils.get_or_insert_function(
                    builder.module, kind, "PyErr_NormalizeException"
                )
                builder.call(normalize, parts)

                kind = ir.FunctionType(result.type.pointee, [python.pyobj])
                address = context.get_constant(
                    types.uintp, ctypes.cast(callback, ctypes.c_void_p).value
                )
                pointer = builder.inttoptr(address, kind.as_pointer())
                builder.store(builder.call(pointer, [builder.load(parts[1])]), result)
                for part in parts:
                    python.decref(builder.load(part))
                python.gil_release(lock)
            return builder.load(result)

        return types.uintp(arguments), generate

    return call
