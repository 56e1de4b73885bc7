"""A user's Python functions as the two C functions of `rollick.h`, compiled or not."""

from __future__ import annotations

import ctypes
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from rollick._compiled.block import Block
from rollick._compiled.generator import Generator
from rollick._extras import require
from rollick._pictures import Picture, to_picture
from rollick._references import draws_from_global_generator, references
from rollick._spaces import Description
from rollick.errors import ConfigError, TrainingError

Function = Callable[..., Any]

_programs: WeakValueDictionary[object, Program] = WeakValueDictionary()


@dataclass(frozen=True)
class Source:
    """What a program is made from."""

    reset: Function
    step: Function
    state: Any
    spaces: Description
    action_masks: Function | None
    info: Mapping[str, Function]
    render: Function | None
    render_fps: float
    compile: bool
    check_bounds: bool

    def program(self) -> Program:
        """Equal code with equal constants is compiled once, however many copies are made."""
        block = Block(self.state, self.spaces, bool(self.action_masks), list(self.info))
        functions = self.functions()
        code = tuple(part for own in functions for part in _identity(own, []))
        options = repr(block.layout), block.dtype, self.render, self.render_fps, self.check_bounds
        key = code if self.compile else functions, options
        if (program := _programs.get(key)) is None:
            program = _programs[key] = Program(self, block)
        return program

    def functions(self) -> tuple[Function, ...]:
        masks = [self.action_masks] if self.action_masks else []
        return self.reset, self.step, *masks, *self.info.values()


class Program:
    """The core reads its attributes, and calls it to draw and to explain a failure."""

    def __init__(self, source: Source, block: Block) -> None:
        self.layout, self.is_interpreted = block.layout, not source.compile
        self._source, self._dtype = source, block.dtype
        self._failures = _Failures()

        if source.compile:
            require("numba", "CompiledEnv", "numba")
            from rollick._compiled.jit import Compiler

            compiler: Any = Compiler(source.check_bounds, self._failures.add)
        else:
            compiler = _Interpreter(self._failures.add)
        self._compiler = compiler
        """It owns the machine code at `addresses`."""

        self.addresses = [
            compiler.address(own) for own in _entry_points(source, block, compiler.view)
        ]

    def draw(self, block: bytes) -> Picture:
        if not (render := self._source.render):
            raise ConfigError("this CompiledEnv draws no pictures; give it a render function")
        state = np.frombuffer(bytearray(block), self._dtype)[0]["state"]
        return to_picture(np.asarray(render(state)), self._source.render_fps)

    def exception(self, message: str, place: str) -> BaseException:
        """The exception that a function raised, with the place in its message."""
        exception = self._failures.take(message)
        hint = "" if self.is_interpreted else "; compile=False shows the line"
        if not isinstance(exception, Exception):
            return exception
        if len(exception.args) > 1:
            error = TrainingError(f"{exception!r} was raised {place}{hint}")
            error.__cause__ = exception
            return error
        exception.args = (", ".join([*map(str, exception.args), place]) + hint,)
        return exception


class _Failures:
    """A C function can return only a message, so that is the key of its exception."""

    def __init__(self) -> None:
        self._exceptions: dict[str, BaseException] = {}
        self._messages: dict[str, Any] = {}

    def add(self, exception: BaseException) -> int:
        key = repr(exception).encode("ascii", "backslashreplace").decode()
        self._exceptions[key] = exception
        message = self._messages.setdefault(key, ctypes.create_string_buffer(key.encode()))
        return ctypes.addressof(message)

    def take(self, message: str) -> BaseException:
        return self._exceptions.pop(message, None) or TrainingError(message)


class _Interpreter:
    """Like `jit.Compiler`, but its C functions call back into Python."""

    def __init__(self, fail: Callable[[BaseException], int]) -> None:
        self._fail = fail
        self._entries: list[Any] = []

    @staticmethod
    def view(address: int, count: int, dtype: np.dtype[Any]) -> Any:
        memory: Any = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
        array = np.frombuffer(memory, dtype)
        # In Numba, a record's fields are attributes too.
        return array.view(np.recarray) if dtype.names else array

    def address(self, function: Function) -> int:
        def entry(*addresses: int) -> int:
            try:
                function(*addresses)
            except BaseException as exception:
                return self._fail(exception)
            return 0

        kind = ctypes.CFUNCTYPE(*[ctypes.c_size_t] * (1 + function.__code__.co_argcount))
        self._entries.append(kind(entry))
        return ctypes.cast(self._entries[-1], ctypes.c_void_p).value or 0


def _entry_points(source: Source, block: Block, view: Function) -> tuple[Function, Function]:
    """The functions of `rollick.h`, in Python that Numba can compile. `view` makes an array."""
    record, (floats, doubles, flags) = block.dtype, map(np.dtype, ("f4", "f8", "?"))
    own_reset, own_step = source.reset, source.step
    read_action: Function = (
        (lambda action: action[0]) if block.is_discrete else (lambda action: action)
    )
    write_mask = source.action_masks or (lambda state, mask: None)
    write_values: Function = lambda state, values: None  # noqa: E731
    for index, read in enumerate(source.info.values()):
        write_values = _and_value(write_values, index, read)

    def reset(state: int, rng: int) -> None:
        own = view(state, 1, record)[0]
        own_reset(own["state"], Generator(rng), own["obs"])
        write_mask(own["state"], own["mask"])
        write_values(own["state"], own["values"])

    def step(state: int, given: int, rng: int, earned: int, ended: int) -> None:
        own = view(state, 1, record)[0]
        action = own["action"]
        numbers = view(given, action.size, floats)
        for index in range(action.size):
            action.flat[index] = numbers[index]

        reward, terminated = own_step(own["state"], read_action(action), Generator(rng), own["obs"])
        view(earned, 1, doubles)[0], view(ended, 1, flags)[0] = reward, terminated
        # No action follows a termination, and an environment may not expect the question.
        if not terminated:
            write_mask(own["state"], own["mask"])
        write_values(own["state"], own["values"])

    return reset, step


def _and_value(write_others: Function, index: int, read: Function) -> Function:
    def write_values(state: Any, values: Any) -> None:
        write_others(state, values)
        values[index] = read(state)

    return write_values


def _identity(function: Any, seen: list[Any]) -> Iterator[object]:
    """A function's code, and all that Numba would freeze into it."""
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        raise ConfigError(f"CompiledEnv takes plain functions, not {function!r:.80}")
    seen.append(function)
    yield function.__code__, repr(function.__defaults__)

    for reference in references(function):
        value = getattr(value := reference.get(), "py_func", value)
        if draws_from_global_generator(value):
            raise ConfigError(
                f"{function.__name__} calls {reference.name} of a global random generator, so its "
                "runs would not repeat; draw from its rng argument"
            )
        if isinstance(value, FunctionType) and not isinstance(reference.owner, ModuleType):
            yield from () if value in seen else _identity(value, seen)
        elif isinstance(value, np.ndarray | np.generic | tuple | int | float | str):
            yield pickle.dumps(value)
        else:
            yield id(value)
