"""Environments that are shared among workers, on this machine or on others."""

from __future__ import annotations

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle

from rollick._envs.buffers import Buffers
from rollick._envs.calls import Call
from rollick._envs.layers import Env
from rollick._spaces import Description
from rollick.errors import ConfigError

STARTUP_SECONDS = 120.0
"""Importing a simulator may take longer than any step should."""
CALL_SECONDS = 1e6
"""A call that the user makes has no time limit."""


class Shards(ABC):
    """Each is a `Shard` somewhere. They start when first needed, and again after a failure."""

    def __init__(self, makers: Sequence[Callable[[], Env]], shards: int) -> None:
        self.count = count = len(makers)
        self.shards = [slice(count * i // shards, count * (i + 1) // shards) for i in range(shards)]
        what = "the function that makes the environment"
        self._makers = [_pickled(makers[shard], what) for shard in self.shards]

    @property
    @abstractmethod
    def is_running(self) -> bool: ...

    @abstractmethod
    def buffers(self, spaces: Description) -> Buffers:
        """Those in which the shards find their actions and leave their results."""

    @abstractmethod
    def ask(self, commands: Sequence[tuple[Any, ...]], seconds: float) -> list[Any]:
        """Sends each shard its command, and gathers the answers. Any failure ends them all."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _launch(self) -> None:
        """Starts the shards, with no environments yet."""

    def start(self, seconds: float = STARTUP_SECONDS) -> None:
        if not self.is_running:
            self._launch()
            self.ask([("start", makers) for makers in self._makers], seconds)

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        """What each function makes of its environment. None leaves that one alone."""
        calls = [("call", _pickled(functions[shard], "this call")) for shard in self.shards]
        self.start()
        answers = self.ask(calls, CALL_SECONDS)
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return [own for answer in answers for own in answer]

    def variables(self) -> list[dict[str, Any]]:
        """The values of each shard's `shared_variables`."""
        return self.ask([("variables",)] * len(self.shards), CALL_SECONDS)

    def assign(self, values: dict[str, Any]) -> None:
        command = "assign", _pickled(values, "a variable that the environment reads")
        self.ask([command] * len(self.shards), CALL_SECONDS)


def describe(shard: slice) -> str:
    first, last = shard.start, shard.stop - 1
    return f"copy {first}" if first == last else f"copies {first} to {last}"


def _pickled(value: Any, what: str) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError) as error:
        raise ConfigError(
            f"{what} cannot be sent to a worker: {error}; env.workers = 0 keeps the copies here"
        ) from error
