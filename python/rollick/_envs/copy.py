"""One copy of an environment, stepped into its stretch of the buffers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import gymnasium

from rollick._envs.buffers import CONTINUED, TERMINATED, TRUNCATED, Buffers, Report
from rollick._envs.masks import KEY, MaskSlot, mask_method
from rollick._envs.reports import as_number, reports_of
from rollick._layout import Array, Leaf, MisfitError
from rollick.errors import TrainingError

Env: TypeAlias = gymnasium.Env[Any, Any]

LAST_USER = "_rollick_user"
"""An attribute left on an environment, by which one user of it notices that another has been."""

OLD_API = (
    "as in the old Gym API; Gymnasium's is reset(*, seed, options) -> (obs, info) and "
    "step(action) -> (obs, reward, terminated, truncated, info)"
)


@dataclass(frozen=True)
class Options:
    """How copies are run."""

    time_limit: int | None = None
    replay_limit: int = 0
    info_keys: Sequence[str] = ()
    action_masks: bool = True


class Copy:
    """Besides stepping, it keeps what would replay its open episode."""

    def __init__(self, env: Env, index: int, buffers: Buffers, options: Options) -> None:
        self.env, self.index, self.options = env, index, options
        self.seed = 0
        self.generator: Any = None
        """The generator's state before the last reset, or None if that reset was given `seed`."""
        self.actions = bytearray()
        self.age = 0
        self.total_reward = 0.0

        leaves = buffers.observation_layout.leaves
        self.action = buffers.actions.reshape(buffers.count, -1)[index]
        self.observation = [view[index, ...] for view in buffers.shaped(buffers.observations)]
        finals = [view[index, ...] for view in buffers.shaped(buffers.final_observations)]
        self._targets = list(zip(leaves, self.observation, strict=True))
        self._final_targets = list(zip(leaves, finals, strict=True))
        self._read_action = buffers.action_layout.reader(self.action)
        self._action_bytes = self.action.data.cast("B")
        # A memoryview sets one number in a fraction of the time that NumPy takes.
        self._rewards: Any = buffers.rewards.data
        self._outcomes = buffers.outcomes.data

        self.mask = MaskSlot(buffers, buffers.masks, index)
        self._final_mask = MaskSlot(buffers, buffers.final_masks, index)
        self._takes_masks = options.action_masks and buffers.action_layout.mask_width > 0
        self._mask_method = mask_method(env) if self._takes_masks else None

    def reset(self, seed: int | None) -> None:
        if seed is None:
            self.generator = generator_state(self.env)
        else:
            self.seed, self.generator = seed, None
            vars(self.env.unwrapped)[LAST_USER] = id(self)
        self.actions, self.age, self.total_reward = bytearray(), 0, 0.0

        try:
            result = self.env.reset(seed=seed)
        except (TypeError, ValueError) as error:
            self._explain(error)
            raise
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise TrainingError(
                f"environment copy {self.index} returned no info from reset, {OLD_API}"
            )
        self._write(result[0], self._targets)
        self.mask.write(self._offered_mask(result[1]))

    def step(self) -> list[Report]:
        """Takes the action in the buffers, and starts a new episode if this one ends."""
        if self.age < self.options.replay_limit:
            self.actions += self._action_bytes
        try:
            observation, reward, terminated, truncated, info = self.env.step(self._read_action())
        except ValueError as error:
            self._explain(error)
            raise

        is_number = isinstance(reward, (float, int))
        reward = float(reward) if is_number else as_number(reward, self.index, "its reward")
        self._rewards[self.index] = reward
        self.total_reward += reward
        self.age += 1
        if not (terminated or truncated or self.age == self.options.time_limit):
            self._outcomes[self.index] = CONTINUED
            self._write(observation, self._targets)
            if self._takes_masks and (self._mask_method or info or self.mask.is_set):
                self.mask.write(self._offered_mask(info))
            return []

        # The environment may reuse its arrays, so all of this is copied before the reset.
        self._outcomes[self.index] = TERMINATED if terminated else TRUNCATED
        self._write(observation, self._final_targets)
        reports = reports_of(self.index, info, self.options.info_keys)
        # No action follows a termination, and an environment may not expect the question.
        self._final_mask.write(None if terminated else self._offered_mask(info))
        self.reset(None)
        return reports

    def _offered_mask(self, info: Any) -> Any:
        if self._mask_method:
            return self._mask_method()
        is_readable = type(info) is dict or isinstance(info, Mapping)
        return info.get(KEY) if self._takes_masks and is_readable else None

    def _write(self, observation: Any, targets: list[tuple[Leaf, Array]]) -> None:
        try:
            for leaf, target in targets:
                target[...] = leaf.take(observation)
        except MisfitError as misfit:
            where = f"at step {self.age} of an episode" if self.age else "on reset"
            raise TrainingError(
                f"environment copy {self.index} gave {misfit}, {where}; see its observation_space"
            ) from None

    def _explain(self, error: Exception) -> None:
        """Recognises the old API by the error that it causes, here or in any wrapper."""
        if "expected 5, got 4" in str(error):
            raise TrainingError(
                f"environment copy {self.index} returned 4 values from step, {OLD_API}"
            ) from error
        if "reset() got an unexpected keyword argument" in str(error):
            raise TrainingError(
                f"environment copy {self.index} has a reset without seed or options, {OLD_API}"
            ) from error


def generator_state(env: Env) -> Any:
    """The state of the environment's `np_random`, or an empty dict if it has not used one."""
    # Asking for `np_random` itself would create a generator, seeded at random.
    generator = getattr(env.unwrapped._np_random, "bit_generator", None)
    return generator.state if generator else {}
