"""Asks an environment what other goals would have given, for hindsight replay."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np

from rollick._envs.calls import Call, call_method
from rollick._layout import Array, Layout
from rollick.errors import ConfigError

REWARD, TERMINATED = "compute_reward", "compute_terminated"

Method: TypeAlias = Callable[..., Any]


class GoalRules:
    """`find` gives one of the environment's methods by name, if it has that."""

    def __init__(self, layout: Layout, find: Callable[[str], Method | None]) -> None:
        if (reward := find(REWARD)) is None:
            raise ConfigError(
                f"her needs an environment with {REWARD}(achieved_goal, desired_goal, info), which "
                "takes batches"
            )
        self._reward, self._terminated = reward, find(TERMINATED)
        self._leaves = {leaf.path: leaf for leaf in layout.leaves}

    def outcomes(self, achieved: Array, desired: Array) -> tuple[Any, Any]:
        """The rewards and any terminations, for flat goals as the core stores them."""
        goals = [
            self._leaves[key,].convert(flat.reshape(-1, self._leaves[key,].size))
            for key, flat in (("achieved_goal", achieved), ("desired_goal", desired))
        ]
        # Replay keeps no infos.
        arguments = *goals, np.full(len(goals[0]), {})
        rewards = np.ravel(self._reward(*arguments)).astype(np.float32).tolist()
        if not self._terminated:
            return rewards, None

        # Gymnasium-Robotics answers a whole batch with one False.
        flags = np.asarray(self._terminated(*arguments), bool)
        return rewards, flags.ravel().tolist() if flags.ndim or flags else [False] * len(rewards)


def method_of_first(copies: Any, name: str) -> Method | None:
    """A method of the first copy, wherever that lives."""
    if hasattr(copies, "method_of_first"):
        found: Method | None = copies.method_of_first(name)
        return found

    def call(function: Call) -> Any:
        return copies.call([function] + [None] * (copies.buffers.count - 1))[0]

    if not call(methodcaller("has_wrapper_attr", name)):
        return None
    return lambda *arguments: call(partial(call_method, name, arguments, {}))
