"""Any `VecEnv` as the copies that an agent trains on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rollick._envs.buffers import CONTINUED, TERMINATED, TRUNCATED, Buffers, Report
from rollick._envs.calls import Call
from rollick._envs.copy import Options
from rollick._envs.goals import Method
from rollick._envs.layers import Env
from rollick._envs.local import LocalCopies
from rollick._envs.masks import KEY, METHOD, MaskSlot
from rollick._envs.reports import Reporter
from rollick._layout import Array, MismatchError
from rollick._spaces import build
from rollick.errors import ConfigError, TrainingError
from rollick.sb3._images import ImageOrder
from rollick.sb3._normalization import layers


class Transition(NamedTuple):
    """What `VecEnv.step` returns."""

    new_obs: Any
    rewards: Array
    dones: Array
    infos: Sequence[dict[str, Any]]


class VecEnvCopies(LocalCopies):
    """Copies that nothing wraps are stepped directly, which is faster and gives the same numbers.

    Args:
        env: The `VecEnv`.
        bare: Its copies, if it does nothing but step them.
        raw_from: A `VecNormalize` whose work is undone, as replay keeps raw experience.
    """

    def __init__(
        self, env: Any, bare: Sequence[Env], raw_from: Any, buffers: Buffers, options: Options
    ) -> None:
        super().__init__(bare, buffers, replace(options, replay_limit=0))
        self.env, self._raw_from, self._options = env, raw_from, options
        self.endings: list[dict[str, Any]] = []
        """The last info of each episode that has ended, until somebody takes them."""
        self.after_step: Callable[[], None] = lambda: None
        self._taken: Transition | None = None
        self._last_obs: Any = None

        self._in_order = ImageOrder(build(buffers.spaces["observation"]))
        self._observations = buffers.shaped(buffers.observations)
        self._finals = buffers.shaped(buffers.final_observations)
        copies = range(buffers.count)
        self._reporters = [copy.reporter for copy in self._copies] or [
            Reporter(copy, options.info_keys) for copy in copies
        ]
        self._masks = [copy.mask for copy in self._copies] or [
            MaskSlot(buffers, buffers.masks, copy) for copy in copies
        ]
        self._final_masks = [MaskSlot(buffers, buffers.final_masks, copy) for copy in copies]
        self._takes_masks = options.takes_masks(buffers)
        self._has_mask_method = self._takes_masks and env is not None and env.has_attr(METHOD)

    @property
    def last_obs(self) -> Any:
        """What the latest actions were chosen on, as the `VecEnv` gave it."""
        if self._last_obs is None and self.envs:
            rows = [own.reshape(self.buffers.count, -1) for own in self.buffers.observations]
            observations = self.buffers.observation_layout.assemble(rows)
            return ImageOrder(self.env.observation_space)(observations)
        return self._last_obs

    def reset(self, seeds: Sequence[int]) -> None:
        """As in Stable-Baselines3, the seeds are those that the `VecEnv` was given."""
        self._marker = self._taken = None
        self._observe(self.env.reset(), self._reset_infos())
        for copy in self._copies:
            copy.forget_episode()
        for reporter in self._reporters:
            reporter.totals = {}
        self._is_running = True

    def take_step(self, actions: Any) -> Transition:
        """Steps the `VecEnv`. The next `step` reads the result, after callbacks have had it."""
        if self._options.time_limit:
            raise ConfigError("max_episode_steps cannot be added to this VecEnv; limit its copies")
        self._marker, self._taken = None, Transition(*self.env.step(actions))
        return self._taken

    def step(self) -> list[Report]:
        buffers = self.buffers
        if self._taken is None and self.envs:
            reports, self._last_obs = super().step(), None
            if any(outcomes := buffers.outcomes.data):
                self.endings += [own.final_info for own in self._copies if outcomes[own.index]]
            return reports

        actions = buffers.actions.reshape(buffers.count, -1)
        taken = self._taken or self.take_step(buffers.action_layout.split(actions))
        (new_obs, rewards, dones, infos), self._taken = taken, None
        buffers.rewards[:] = self._raw_from.old_reward if self._raw_from else rewards
        buffers.outcomes[:] = CONTINUED
        for reporter, info in zip(self._reporters, infos, strict=True):
            if reporter.summed:
                reporter.add(info)

        reports, latest = [], list(infos)
        for copy in np.flatnonzero(dones).tolist():
            reports += self._end_episode(copy, infos[copy])
            latest[copy] = self._reset_infos()[copy] if self._takes_masks else {}
        self._observe(new_obs, latest)
        self.after_step()
        return reports

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        if not self.envs:
            raise ConfigError("reach these copies through the VecEnv, which model.get_env() gives")
        return super().call(functions)

    def method_of_first(self, name: str) -> Method | None:
        if self.env is None or not self.env.has_attr(name):
            return None
        return lambda *arguments: self.env.env_method(name, *arguments, indices=[0])[0]

    def save(self) -> list[bytes]:
        return [b""] * self.buffers.count

    def restore(self, snapshots: Sequence[bytes]) -> None:
        """A model starts new episodes when it is loaded, so this is the `VecEnv` that was saved."""
        self._is_running = True

    def _end_episode(self, copy: int, info: dict[str, Any]) -> list[Report]:
        final = info.get("terminal_observation")
        # Without its last observation, nothing is known of what would have followed an episode.
        is_cut = final is not None and info.get("TimeLimit.truncated")
        self.buffers.outcomes[copy] = TRUNCATED if is_cut else TERMINATED
        if final is not None:
            final = self._raw_from.unnormalize_obs(final) if self._raw_from else final
            self._write(final, [view[copy, ...] for view in self._finals], ())
        if self._takes_masks:
            self._final_masks[copy].write(info.get(KEY) if is_cut else None)

        self.endings.append(info)
        return self._reporters[copy].finish(info)

    def _observe(self, observations: Any, infos: Sequence[dict[str, Any]]) -> None:
        self._last_obs = observations
        raw = self._raw_from.old_obs if self._raw_from else observations
        self._write(raw, self._observations, (self.buffers.count,))
        if self._takes_masks:
            of_infos = [info.get(KEY) for info in infos]
            masks = self.env.env_method(METHOD) if self._has_mask_method else of_infos
            for slot, mask in zip(self._masks, masks, strict=True):
                slot.write(mask)

    def _reset_infos(self) -> Any:
        *_, innermost = layers(self.env)
        return getattr(innermost, "reset_infos", [{}] * self.buffers.count)

    def _write(self, observation: Any, targets: list[Array], batch: tuple[int, ...]) -> None:
        observation = self._in_order(observation)
        try:
            for leaf, target in zip(self.buffers.observation_layout.leaves, targets, strict=True):
                target[...] = leaf.take(observation, batch)
        except MismatchError as mismatch:
            advice = "; with replay, put VecNormalize outside the other wrappers"
            raise TrainingError(
                f"the VecEnv gave {mismatch}; see its observation_space"
                + advice * bool(self._raw_from)
            ) from None
