"""One worker's share of the copies, and the commands that it takes."""

from __future__ import annotations

import mmap
import pickle
import traceback
from collections.abc import Callable
from functools import cached_property
from typing import Any

from rollick._envs.buffers import Buffers
from rollick._envs.calls import call_each
from rollick._envs.copy import Options
from rollick._envs.isolation import shared_variables
from rollick._envs.layers import Env
from rollick._envs.local import LocalCopies
from rollick._references import Reference
from rollick._spaces import Description


class Shard:
    """A command names one of these methods, or else one of the attached copies'."""

    def __init__(self, allocate: Callable[[int], bytearray | mmap.mmap]) -> None:
        self._allocate = allocate
        self.envs: list[Env] = []
        self.copies: LocalCopies | None = None

    def run(self, command: str, *arguments: Any) -> tuple[Any, str | None]:
        """The answer, or else a traceback."""
        try:
            method = getattr(self if hasattr(self, command) else self.copies, command)
            return method(*arguments), None
        except Exception:
            return None, traceback.format_exc()

    def start(self, makers: bytes) -> None:
        self._makers = pickle.loads(makers)
        self.envs = [make() for make in self._makers]

    def attach(self, spaces: Description, count: int, options: Options, first: int) -> None:
        self.copies = LocalCopies(self.envs, Buffers(spaces, count, self._allocate), options, first)

    def call(self, calls: bytes) -> list[Any] | Exception:
        """Each environment's answer. An exception is one too, so that the worker lives on."""
        try:
            return call_each(pickle.loads(calls), self.envs)
        except Exception as error:
            return error

    def variables(self) -> dict[str, Any]:
        return {name: reference.get() for name, reference in self._references.items()}

    def assign(self, values: bytes) -> None:
        for name, value in pickle.loads(values).items():
            self._references[name].set(value)

    def close(self) -> None:
        for env in self.envs:
            env.close()

    @cached_property
    def _references(self) -> dict[str, Reference]:
        return shared_variables(self._makers[0], self.envs[0])
