"""What runs have logged, and how sure one can be of it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollick import _core

Columns: TypeAlias = dict[str, NDArray[Any]]
"""`step` and each logged key, with NaN where a row lacks one. `pandas.DataFrame` takes them."""


class Estimate(NamedTuple):
    """A statistic, with its 95% percentile bootstrap interval. For one score, that is NaN."""

    value: float
    low: float
    high: float


def read_metrics(run: str | PathLike[str]) -> Columns:
    """The metrics in a run folder, as far as the run has come."""
    return _core.read_metrics(run)


def estimate(
    scores: Iterable[float], statistic: Literal["iqm", "mean", "median"] = "iqm"
) -> Estimate:
    """Sums up one score from each of several runs, as `rollick report` does."""
    value, interval = _core.estimate([float(score) for score in scores], statistic)
    low, high = interval or (math.nan, math.nan)
    return Estimate(value, low, high)


def as_columns(rows: Sequence[Mapping[str, float]]) -> Columns:
    keys = dict.fromkeys(key for row in rows for key in row if key != "step")
    steps = np.array([row["step"] for row in rows], np.int64)
    return {"step": steps} | {
        key: np.array([row.get(key, math.nan) for row in rows]) for key in keys
    }
