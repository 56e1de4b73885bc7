"""What cannot be translated, and where in the user's code it is."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

import torch

_LIBRARIES = tuple(f"{Path(file).parent}/" for file in (torch.__file__, Path(__file__).parent))


@dataclass(frozen=True)
class Site:
    """A call of a PyTorch operation."""

    operation: str
    line: str | None = None
    """`file:line`, unless only PyTorch's own layers led to the call."""

    @classmethod
    def of(cls, operation: str, frames: Iterable[tuple[FrameType, int]]) -> Site:
        """Takes the frames from the innermost outwards."""
        lines, layers = [], []
        for frame, number in frames:
            file = frame.f_code.co_filename
            if not file.startswith(_LIBRARIES):
                lines.append(f"{file}:{number}")
            elif frame.f_code.co_name == "forward" and not lines:
                layers.append(type(frame.f_locals.get("self")).__name__)
            elif frame.f_code is _call.__code__:
                break

        # A package such as einops is seldom the code to change.
        lines.sort(key=lambda line: "site-packages" in line)
        name = f"{operation} in {layers[0]}" if layers else operation
        return cls(name, lines[0] if lines else None)

    @classmethod
    def here(cls, operation: str) -> Site:
        return cls.of(operation, traceback.walk_stack(None))


class RefusalError(Exception):
    """Says what an operation does, and what to write instead."""

    def __init__(self, problem: str, site: Site | None = None) -> None:
        self.problem, self.site = problem, site

    def message(self, definition: str) -> str:
        """`definition` is the place to name if no line of the user's made the call."""
        site = self.site or Site("it")
        return f"{site.line or definition}: {site.operation} {self.problem}"


def call_users(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the user's code, and blames its line for any error."""
    try:
        return _call(function, arguments)
    except RefusalError:
        raise
    except Exception as error:
        site = Site.of("it", reversed(list(traceback.walk_tb(error.__traceback__))))
        raise FailureError(f"raised {type(error).__name__}: {error}", site) from error


class FailureError(RefusalError):
    """The code fails in PyTorch too."""


def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """A search for the user's line ends at this frame."""
    return function(*arguments)
