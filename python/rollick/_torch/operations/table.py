"""What an entry is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from rollick._torch.graph import Graph

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass
class Call:
    """The eager call that is being recorded."""

    graph: Graph
    name: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    result: Any


class Entry(NamedTuple):
    translate: Callable[..., Any]
    """Takes ATen's arguments, with a `Value` for each tensor, and gives one for each result.

    A result may come in any shape of the right size. One that nobody should read may be left out.
    """
    takes_call: bool
    """Whether it gets the `Call` first."""
    kind: str


ENTRIES: dict[str, Entry] = {}


def entry(names: str, takes_call: bool = False) -> Callable[[Function], Function]:
    """Makes a function the entry for some names, which spaces divide."""

    def register(function: Function) -> Function:
        for name in names.split():
            ENTRIES[name] = Entry(function, takes_call, function.__module__)
        return function

    return register
