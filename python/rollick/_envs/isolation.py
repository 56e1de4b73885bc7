"""Whether an environment would behave the same in another process.

It would not if it shares something with the rest of the program: a list that it appends to, the
agent, a file or a global random generator. This reads the user's code for such things, and says no
when in doubt. Installed packages are taken to keep to their own objects.
"""

from __future__ import annotations

import enum
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from rollick._envs.layers import Env, layers
from rollick._references import Reference, draws_from_global_generator, instructions, references

SUITES = ("gymnasium.envs.", "ale_py.", "minatar.", "minigrid.", "rollick.")
"""Their environments hold simulators that cannot be pickled, and that are theirs alone."""

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_CONSTANTS = (type(None), int, float, complex, str, bytes, range, np.generic, np.dtype, enum.Enum)


class SharedStateError(Exception):
    """The environment has something in common with the program around it."""


def shared_variables(maker: Callable[[], Env], env: Env) -> dict[str, Reference]:
    """The variables that the code reads, by names that are the same in every process.

    Each holds a constant, but the program may assign another, so a worker must be told of that.
    """
    scan = _Scan()
    if not _is_by_id(maker):
        scan.visit(maker)
    if spec := env.unwrapped.spec:
        scan.visit(spec.entry_point)
    for layer in layers(env):
        scan.visit(type(layer))

    attributes = {name for layer in layers(env) for name in vars(layer)}
    if assigned := (scan.assigned - attributes) & {own.name for own in scan.variables.values()}:
        raise SharedStateError(f"assigns {assigned.pop()}")
    return scan.variables


def own_attributes(env: Env) -> set[str]:
    """The attributes of the layers outside the suites. None may be a file, a lock or the like."""
    if any(type(layer).__module__ == "gymnasium.wrappers.rendering" for layer in layers(env)):
        raise SharedStateError("records or shows pictures")
    if env.render_mode == "human":
        raise SharedStateError("shows pictures")

    own = [layer for layer in layers(env) if not type(layer).__module__.startswith(SUITES)]
    held = [item for layer in own for item in vars(layer).items() if item[0] != "env"]
    for name, value in held:
        try:
            cloudpickle.dumps(value)
        except (pickle.PicklingError, TypeError):
            raise SharedStateError(f"holds {name}, which cannot be pickled") from None
    return {name for name, _ in held}


class _Scan:
    def __init__(self) -> None:
        self.variables: dict[str, Reference] = {}
        self.assigned: set[str] = set()
        """The names of all attributes that the code assigns, on whatever object."""
        self._seen: set[Any] = set()

    def visit(self, value: Any, name: str = "an argument") -> None:
        if isinstance(value, tuple | frozenset):
            parts = list(value)
        elif isinstance(value, partial):
            parts = [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, staticmethod | classmethod):
            parts = [value.__func__]
        elif isinstance(value, property):
            parts = [value.fget, value.fset]
        elif isinstance(value, FunctionType | type):
            return self._visit_code(value)
        elif _is_constant(value):
            return None
        else:
            raise SharedStateError(f"uses {name}, which may change")
        for part in parts:
            self.visit(part, name)
        return None

    def _visit_code(self, code: FunctionType | type) -> None:
        if code in self._seen or _is_installed(sys.modules.get(code.__module__)):
            return
        self._seen.add(code)
        if isinstance(code, type):
            self.visit(code.__bases__)
            names = [name for name, own in vars(code).items() if _may_be_read(name, own)]
            for name in names:
                self._read(code.__qualname__, Reference(code, name, name), vars(code)[name])
            return

        for instruction in instructions(code.__code__):
            operation, name = instruction.opname, instruction.argval
            is_outer = operation == "STORE_DEREF" and name in code.__code__.co_freevars
            if is_outer or operation == "STORE_GLOBAL":
                raise SharedStateError(f"assigns {name}")
            if operation == "LOAD_GLOBAL" and name in ("open", "input", "breakpoint"):
                raise SharedStateError(f"calls {name}")
            if operation == "STORE_ATTR":
                self.assigned.add(name)

        self.visit((*(code.__defaults__ or ()), *(code.__kwdefaults__ or {}).values()))
        for reference in references(code):
            value = reference.get()
            if draws_from_global_generator(value):
                raise SharedStateError("draws from a global random generator")
            if not (isinstance(reference.owner, ModuleType) and _is_installed(reference.owner)):
                place = f"{code.__code__.co_name}:{code.__code__.co_firstlineno}"
                self._read(f"{code.__module__}.{place}", reference, value)

    def _read(self, place: str, reference: Reference, value: Any) -> None:
        self.visit(value, reference.name)
        if isinstance(value, (*_CONSTANTS, tuple)):
            self.variables[f"{place}.{reference.name}"] = reference


def _may_be_read(name: str, value: Any) -> bool:
    """Leaves out what Python and Gymnasium keep on a class."""
    is_special = name.startswith(("__", "_abc_")) or name == "metadata"
    return isinstance(value, FunctionType) or not is_special


def _is_constant(value: Any) -> bool:
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | None)
    is_numpys = callable(value) and type(value).__module__.startswith("numpy")
    return is_numpys or isinstance(value, (*_CONSTANTS, ModuleType, gymnasium.Space))


def _is_installed(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    file = getattr(module, "__file__", None)
    return file is None or file.startswith(_INSTALLED) or module.__name__.startswith("rollick.")


def _is_by_id(maker: Any) -> bool:
    return isinstance(maker, partial) and maker.func.__module__.startswith("rollick.")
