"""The running statistics of Gymnasium's `NormalizeObservation` and `NormalizeReward`.

A policy has learned on what these wrappers made of its observations, so it keeps their statistics,
and every other such wrapper that it meets is given them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers.utils import RunningMeanStd

from rollick._envs.layers import layers
from rollick._layout import Array
from rollick.errors import ConfigError

OBSERVATIONS = "obs_rms"
NAMES = (OBSERVATIONS, "return_rms")
FIELDS = ("mean", "var", "count")

Statistics: TypeAlias = dict[str, Array]
"""By names such as `obs_rms.mean`."""
Running: TypeAlias = dict[str, list[RunningMeanStd]]
"""The wrappers' own objects, with one for each copy of a vector environment."""


class _Frozen(RunningMeanStd):
    def update(self, x: Any) -> None:
        pass


def read(env: Any) -> list[Statistics]:
    """Those of each wrapper, in their own types."""
    return [
        _named(name, [own.mean, own.var, own.count]) for name in NAMES for own in _get(env, name)
    ]


def pooled(each: Sequence[Statistics]) -> Statistics:
    """What one wrapper would have, had it seen all that these have."""
    statistics: Statistics = {}
    for name in NAMES:
        if parts := [_fields(own, name) for own in each if f"{name}.mean" in own]:
            means, variances, counts = (np.array(own, float) for own in zip(*parts, strict=True))
            mean = np.average(means, 0, counts)
            variance = np.average(variances + (means - mean) ** 2, 0, counts)
            statistics |= _named(name, [mean, variance, counts.sum()])
    return statistics


def of_task(statistics: Statistics, task: int) -> Statistics:
    """A policy that trained on several tasks has those of each under its number."""
    return {name.removeprefix(f"{task}."): array for name, array in statistics.items()}


def write(env: Any, statistics: Statistics, frozen: bool = False) -> Running:
    """Gives the environment's wrappers these statistics, and returns the ones that they had."""
    earlier = {name: _get(env, name) for name in NAMES if f"{name}.mean" in statistics}
    if OBSERVATIONS in earlier:
        shapes = {np.shape(own.mean) for own in earlier[OBSERVATIONS]}
        if shapes != {statistics[f"{OBSERVATIONS}.mean"].shape}:
            raise ConfigError(
                "the policy was trained behind Gymnasium's NormalizeObservation, and this "
                "environment has none in that place; wrap it as in training"
            )

    for name, holders in earlier.items():
        kind: Callable[[], RunningMeanStd] = _Frozen if frozen else RunningMeanStd
        fresh = [kind() for _ in holders]
        for own in fresh:
            mean, variance, count = _fields(statistics, name)
            own.mean, own.var, own.count = mean, variance, float(count)
        _set(env, name, fresh)
    return earlier


def put_back(env: Any, earlier: Running) -> None:
    for name, own in earlier.items():
        _set(env, name, own)


def _fields(statistics: Statistics, name: str) -> list[Array]:
    return [statistics[f"{name}.{field}"] for field in FIELDS]


def _named(name: str, values: Iterable[Any]) -> Statistics:
    return {f"{name}.{field}": np.array(own) for field, own in zip(FIELDS, values, strict=True)}


def _holder(env: Any, name: str) -> Any:
    """The outermost layer with such statistics, or the vector environment whose copies do."""
    for layer in layers(env):
        if isinstance(vars(layer).get(name), RunningMeanStd):
            return layer
    has_copies = isinstance(layer, SyncVectorEnv | AsyncVectorEnv)
    return layer if has_copies and all(layer.call("has_wrapper_attr", name)) else None


def _get(env: Any, name: str) -> list[RunningMeanStd]:
    if (holder := _holder(env, name)) is None:
        return []
    found = [vars(holder)[name]] if name in vars(holder) else holder.get_attr(name)
    return [own for own in found if isinstance(own, RunningMeanStd)]


def _set(env: Any, name: str, values: list[RunningMeanStd]) -> None:
    if values and name in vars(holder := _holder(env, name)):
        vars(holder)[name] = values[0]
    elif values:
        holder.set_attr(name, values)
