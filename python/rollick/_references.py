"""What a function reads from outside itself: globals, closure cells and modules' attributes."""

from __future__ import annotations

import dis
import random
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

MISSING: Any = object()
"""The value of a variable that has none yet."""


class Reference(NamedTuple):
    """A variable, as an item of a dict or an attribute of anything else."""

    owner: Any
    key: str
    name: str
    """As the code spells it."""

    def get(self) -> Any:
        if isinstance(self.owner, dict):
            return self.owner.get(self.key, MISSING)
        try:
            return getattr(self.owner, self.key, MISSING)
        except ValueError:
            return MISSING

    def set(self, value: Any) -> None:
        if isinstance(self.owner, dict):
            self.owner[self.key] = value
        else:
            setattr(self.owner, self.key, value)


def references(function: FunctionType) -> Iterator[Reference]:
    """In the order of the code. Python's built-in names are left out."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    names, builtins = function.__globals__, function.__builtins__
    previous = None
    for instruction in instructions(function.__code__):
        operation, name, module = instruction.opname, instruction.argval, previous
        if operation in ("LOAD_GLOBAL", "LOAD_NAME") and (name in names or name not in builtins):
            reference = Reference(names, name, name)
        elif operation == "LOAD_DEREF" and name in cells:
            reference = Reference(cells[name], "cell_contents", name)
        elif operation in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(module, ModuleType):
            reference = Reference(module, name, name)
        else:
            previous = previous if operation == "EXTENDED_ARG" else None
            continue
        previous = reference.get()
        yield reference


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions that it defines."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def draws_from_global_generator(value: Any) -> bool:
    """Whether it is a function such as `np.random.rand` or `random.random`."""
    owner = getattr(value, "__self__", None) if callable(value) else None
    return isinstance(owner, random.Random | np.random.RandomState)
