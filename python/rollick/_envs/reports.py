"""The numbers that are taken from `info` when an episode ends."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rollick._envs.buffers import Report
from rollick.errors import RollickWarning, TrainingError

SUCCESS = "is_success"


def reports_of(copy: int, info: Any, keys: Sequence[str]) -> list[Report]:
    if not isinstance(info, Mapping):
        raise TrainingError(
            f"environment copy {copy} gave {info!r:.80} as its info, which must be a dict"
        )

    reports = []
    for key in dict.fromkeys([*keys, SUCCESS]):
        if info.get(key) is not None:
            reports.append((copy, key, as_number(info[key], copy, f"info[{key!r}]")))
        elif key in keys:
            message = f"log.info_keys has {key!r}, which was not in info when an episode ended"
            warnings.warn(message, RollickWarning, stacklevel=1)
    return reports


def as_number(value: Any, copy: int, name: str) -> float:
    """A number, which may come wrapped in an array."""
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise TrainingError(
            f"environment copy {copy} gave {value!r:.80} as {name}, which must be one number"
        ) from None
