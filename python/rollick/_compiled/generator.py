"""The `rng` that a compiled environment's functions are given."""

from __future__ import annotations

from ctypes import CFUNCTYPE, c_double, c_int64, c_size_t
from typing import NamedTuple

from rollick import _core

_addresses = _core.Compiled.generator_addresses()
_random, _normal = map(CFUNCTYPE(c_double, c_size_t), _addresses[:2])
_integers = CFUNCTYPE(c_int64, c_size_t, c_int64)(_addresses[2])


class Generator(NamedTuple):
    """One copy's random numbers, for the length of one call. Numba compiles these methods too."""

    address: int

    def random(self) -> float:
        """From 0 up to, but not, 1."""
        return float(_random(self.address))

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * float(_random(self.address))

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        return loc + scale * float(_normal(self.address))

    def integers(self, low: int, high: int | None = None) -> int:
        """From `low` to `high - 1`, or with one argument from 0."""
        if high is None:
            start, end = 0, low
        else:
            start, end = low, high
        if end <= start:
            raise ValueError("rng.integers was given an empty range")
        return start + int(_integers(self.address, end - start))


METHODS = (Generator.random, Generator.uniform, Generator.normal, Generator.integers)
