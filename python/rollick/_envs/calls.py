"""Reaching into the copies of an environment, wherever they live."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from numbers import Integral
from operator import methodcaller
from typing import Any, TypeAlias

from rollick._envs.layers import Env
from rollick.errors import ConfigError

Indices: TypeAlias = int | Iterable[int] | None
Call: TypeAlias = Callable[[Env], Any]


class CallsCopies(ABC):
    """`indices` picks one copy or several. By default, a call goes to all."""

    @abstractmethod
    def _count_copies(self) -> int: ...

    @abstractmethod
    def _call_each(self, functions: Sequence[Call | None]) -> list[Any]:
        """What each function makes of its copy. None leaves that one alone."""

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """An attribute of each copy, from the outermost layer that has it."""
        return self._call(methodcaller("get_wrapper_attr", attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        """Sets an attribute of each copy, on the layer that has it."""
        self._call(methodcaller("set_wrapper_attr", attr_name, value), indices)

    def env_method(
        self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any
    ) -> list[Any]:
        """Calls a method of each copy, and returns their answers."""
        return self._call(partial(call_method, method_name, args, kwargs), indices)

    def _call(self, function: Call, indices: Indices = None) -> list[Any]:
        every = range(self._count_copies())
        given: Any = [indices] if isinstance(indices, Integral) else indices
        try:
            chosen = [every[i] for i in (every if given is None else given)]
        except (IndexError, TypeError):
            raise ConfigError(f"indices={indices!r} are not among {len(every)} copies") from None
        answers = self._call_each([function if i in chosen else None for i in every])
        return [answers[i] for i in chosen]


def call_each(functions: Sequence[Call | None], envs: Sequence[Env]) -> list[Any]:
    return [function and function(env) for function, env in zip(functions, envs, strict=True)]


def call_method(name: str, args: tuple[Any, ...], kwargs: dict[str, Any], env: Env) -> Any:
    return env.get_wrapper_attr(name)(*args, **kwargs)
