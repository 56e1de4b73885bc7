"""The result of scoring a policy."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The episodes of one evaluation."""

    mean_return: float
    std_return: float
    """The population deviation of the returns."""
    returns: list[float]
    lengths: list[int]
    success_rate: float | None
    """The share of all episodes that ended with `info["is_success"]`, if the environment has it."""
    capped_episodes: int
    """How many episodes had not ended after `max_steps`, and were cut short."""
