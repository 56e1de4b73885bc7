"""Copies that are stepped one after another in this process."""

from __future__ import annotations

from collections.abc import Sequence

from rollick import _spaces
from rollick._envs import snapshot
from rollick._envs.buffers import Buffers, Report
from rollick._envs.copy import LAST_USER, Copy, Env, Options, generator_state
from rollick.errors import ConfigError


class LocalCopies:
    """Fills the stretches of the buffers from copy number `first` on."""

    def __init__(
        self, envs: Sequence[Env], buffers: Buffers, options: Options, first: int = 0
    ) -> None:
        if len({id(env.unwrapped) for env in envs}) < len(envs):
            raise ConfigError(
                "several copies are the same object; the function must make a new "
                "environment each time"
            )
        for index, env in enumerate(envs, first):
            if _spaces.describe_pair(env.observation_space, env.action_space) != buffers.spaces:
                raise ConfigError(f"environment copy {index} has other spaces than the first")

        self.buffers = buffers
        self._copies = [Copy(env, index, buffers, options) for index, env in enumerate(envs, first)]
        self._is_running = False
        self._parked: tuple[list[bytes], list[object]] | None = None

    def reset(self, seeds: Sequence[int]) -> None:
        for copy, seed in zip(self._copies, seeds, strict=True):
            copy.reset(seed)
        self._is_running = True

    def step(self) -> list[Report]:
        reports = []
        for copy in self._copies:
            reports += copy.step()
        return reports

    def save(self) -> list[bytes]:
        return self._parked[0] if self._parked else [snapshot.save(copy) for copy in self._copies]

    def restore(self, snapshots: Sequence[bytes]) -> str | None:
        self._is_running = True
        obstacles = (snapshot.restore(*pair) for pair in zip(self._copies, snapshots, strict=True))
        return next(filter(None, obstacles), None)

    def close(self) -> None:
        for copy in self._copies:
            copy.env.close()

    def park(self) -> None:
        """Remembers this moment, because the user may now step or reset these objects."""
        if self._is_running and not self._parked:
            self._parked = self.save(), self._fingerprints()

    def unpark(self) -> str | None:
        """Undoes any use since `park`, or says why that is not possible."""
        parked, self._parked = self._parked, None
        return self.restore(parked[0]) if parked and parked[1] != self._fingerprints() else None

    def _fingerprints(self) -> list[object]:
        return [
            (
                vars(copy.env.unwrapped).get(LAST_USER),
                repr(generator_state(copy.env)),
                [limit._elapsed_steps for limit in snapshot.time_limits(copy.env)],
            )
            for copy in self._copies
        ]
