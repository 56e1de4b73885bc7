"""The arrays through which copies of an environment and the core exchange each step."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from rollick._envs.calls import Call
from rollick._envs.goals import GoalRules, method_of_first
from rollick._envs.statistics import Statistics
from rollick._layout import Array, Layout
from rollick._spaces import Description

CONTINUED, TERMINATED, TRUNCATED, IDLE = range(4)

Report: TypeAlias = tuple[int, str, float]
"""A copy, a key of its info, and the value there when an episode ended."""


class InexactResume(NamedTuple):
    """Why a resume is not exact."""

    needs_reset: bool
    reason: str


class Buffers:
    """Flat arrays with a slice for each copy, all in one block that processes can share."""

    def __init__(
        self,
        spaces: Description,
        count: int,
        allocate: Callable[[int], bytearray | mmap.mmap] = bytearray,
    ) -> None:
        self.spaces, self.count = spaces, count
        self.observation_layout = Layout("obs", spaces["observation"])
        self.action_layout = Layout("action", spaces["action"])

        leaves = [(leaf.size, leaf.storage) for leaf in self.observation_layout.leaves]
        parts: list[tuple[int, DTypeLike]] = [
            (1, np.float64),
            (1, np.uint8),
            (self.action_layout.size, np.float32),
            (1, np.uint8),
            (self.action_layout.mask_width, np.uint8),
            (self.action_layout.mask_width, np.uint8),
            *leaves,
            *leaves,
        ]
        lengths = [-(-count * size * np.dtype(dtype).itemsize // 8) * 8 for size, dtype in parts]
        self.block, starts = allocate(sum(lengths)), np.cumsum([0, *lengths[:-1]])

        arrays: list[Array] = [
            np.frombuffer(self.block, dtype, count * size, start)
            for (size, dtype), start in zip(parts, starts, strict=True)
        ]
        self.rewards, self.outcomes, self.actions = arrays[:3]
        self.has_masks = arrays[3][:1]
        """One number, which is 1 once any copy has offered a mask."""
        self.masks, self.final_masks = arrays[4:6]
        self.observations = arrays[6 : 6 + len(leaves)]
        self.final_observations = arrays[6 + len(leaves) :]
        self.masks[:] = self.final_masks[:] = 1

    def rows(self, array: Array, copies: slice) -> Array:
        """Some copies' part of one of the arrays."""
        size = len(array) // self.count
        return array[copies.start * size : copies.stop * size]

    def results(self, copies: slice) -> list[Array]:
        """All that a step of some copies writes, with the observations first."""
        arrays = [*self.observations, *self.final_observations]
        arrays += [self.rewards, self.outcomes, self.masks, self.final_masks]
        return [self.rows(own, copies) for own in arrays]

    def shaped(self, arrays: Sequence[Array]) -> list[Array]:
        """Views of observations as `[copy, *shape]`."""
        pairs = zip(self.observation_layout.leaves, arrays, strict=True)
        return [array.reshape(self.count, *leaf.shape) for leaf, array in pairs]


class Copies(Protocol):
    """What the core drives. Actions and results pass through the buffers."""

    buffers: Buffers

    def reset(self, seeds: Sequence[int]) -> None:
        """Starts an episode in each copy."""

    def step(self) -> list[Report]:
        """Steps each copy, and restarts those whose episode ends."""

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        """What each function makes of its copy."""

    def save(self) -> list[bytes]:
        """A snapshot of each copy."""

    def restore(self, snapshots: Sequence[bytes]) -> InexactResume | None:
        """Returns to the snapshots, as far as that is possible."""

    def statistics(self) -> Statistics:
        """The running statistics of the copies' wrappers, pooled."""

    def adopt_statistics(self, given: Statistics) -> None:
        """Gives them to the wrappers: to go on from in training, and frozen for scoring."""

    def remember(self) -> None:
        """Notes this moment, because the user may now step or reset these objects."""

    def were_used(self) -> bool:
        """Whether someone else has stepped or reset them since."""

    def close(self) -> Any:
        """Frees what the copies hold."""


class SteppedAhead:
    """Copies that Python may step before the core asks, so that they can use the agent."""

    def __init__(self, copies: Copies, has_goals: bool) -> None:
        self._copies = copies
        if has_goals:
            rules = GoalRules(copies.buffers.observation_layout, partial(method_of_first, copies))
            self.goal_outcomes = rules.outcomes
        self._reports: list[Report] | None = None

    def step_ahead(self, actions: Array) -> None:
        self._copies.buffers.actions[:] = actions
        self._reports = self._copies.step()

    def step(self) -> list[Report]:
        reports, self._reports = self._reports, None
        return self._copies.step() if reports is None else reports

    def reset(self, seeds: Sequence[int]) -> None:
        self._reports = None
        self._copies.reset(seeds)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._copies, name)
