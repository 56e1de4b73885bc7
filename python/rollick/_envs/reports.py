"""The numbers that are taken from `info`, and reported when an episode ends."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rollick._envs.buffers import Report
from rollick.errors import RollickWarning, TrainingError

SUCCESS = "is_success"
LOST_LIFE = "rollick/lost_life"


class InfoKeys(NamedTuple):
    """The keys of which an episode's last value, sum and mean are logged."""

    last: Sequence[str] = ()
    sums: Sequence[str] = ()
    means: Sequence[str] = ()


class Reporter:
    """Follows one copy's episode."""

    def __init__(self, copy: int, keys: InfoKeys) -> None:
        self._copy, self._keys = copy, keys
        self.summed = list(dict.fromkeys([*keys.sums, *keys.means]))
        self.totals: dict[str, tuple[float, int]] = {}
        """Each summed key's total in the open episode, and the steps that had it."""

    def add(self, info: Any) -> None:
        """Takes a step's info. It is needed only if any key is `summed`."""
        for key in self.summed:
            if (value := self._number(info, key)) is not None:
                total, count = self.totals.get(key, (0.0, 0))
                self.totals[key] = total + value, count + 1

    def finish(self, info: Any) -> list[Report]:
        """The reports on an episode that has ended with this info."""
        values = {key: self._number(info, key) for key in [*self._keys.last, SUCCESS]}
        for key in self._keys.last:
            if values[key] is None:
                message = f"log.info_keys has {key!r}, which was not in info when an episode ended"
                warnings.warn(message, RollickWarning, stacklevel=1)

        totals, self.totals = self.totals, {}
        values |= {f"{key}_sum": totals.get(key, (0.0, 0))[0] for key in self._keys.sums}
        means = {key: total / count for key, (total, count) in totals.items()}
        values |= {f"{key}_mean": means.get(key) for key in self._keys.means}
        return [(self._copy, key, value) for key, value in values.items() if value is not None]

    def _number(self, info: Any, key: str) -> float | None:
        if not isinstance(info, Mapping):
            raise TrainingError(
                f"environment copy {self._copy} gave {info!r:.80} as its info, which must be a dict"
            )
        value = info.get(key)
        return None if value is None else as_number(value, self._copy, f"info[{key!r}]")


def as_number(value: Any, copy: int, name: str) -> float:
    """A number, which may come wrapped in an array."""
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise TrainingError(
            f"environment copy {copy} gave {value!r:.80} as {name}, which must be one number"
        ) from None
