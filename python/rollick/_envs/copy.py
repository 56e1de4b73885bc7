"""One copy of an environment, stepped into its slice of the buffers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rollick._core import Episode
from rollick._envs import sharing, statistics
from rollick._envs.buffers import CONTINUED, TERMINATED, TRUNCATED, Buffers, Report
from rollick._envs.layers import Env, attributes, changed, generator_state, time_limits
from rollick._envs.masks import KEY, MaskSlot, mask_method
from rollick._envs.reports import LOST_LIFE, SUCCESS, InfoKeys, Reporter, as_number
from rollick._layout import Array, Leaf, MismatchError
from rollick.errors import TrainingError

OLD_API = (
    "as in the old Gym API; Gymnasium's is reset(*, seed, options) -> (obs, info) and "
    "step(action) -> (obs, reward, terminated, truncated, info)"
)


@dataclass(frozen=True)
class Options:
    """How copies are run."""

    time_limit: int | None = None
    replay_limit: int = 0
    info_keys: InfoKeys = field(default_factory=InfoKeys)
    action_masks: bool = True
    is_scoring: bool = False
    terminal_on_life_loss: bool = False

    def takes_masks(self, buffers: Buffers) -> bool:
        return self.action_masks and buffers.action_layout.mask_width > 0


class Copy:
    """Besides stepping, it keeps what would replay its open episode."""

    def __init__(self, env: Env, index: int, buffers: Buffers, options: Options) -> None:
        self.env, self.index, self.options = env, index, options
        self.seed = 0
        self.generator: Any = None
        """The generator's state before the last reset, or None if that reset was given `seed`."""
        self.statistics = statistics.read(env)
        """Its wrappers' running statistics before the last reset."""
        self.first_attributes = attributes(env) if options.replay_limit else {}
        self._episode_attributes: set[str] | None = None
        """The attributes that a reset puts back, once one has shown that."""
        self.episode = Episode(options.replay_limit)
        self.reporter = Reporter(index, options.info_keys)
        self.final_info: Any = None
        """That of the last step of the latest episode that ended."""

        leaves = buffers.observation_layout.leaves
        self.action = buffers.actions.reshape(buffers.count, -1)[index]
        self.observation = [view[index, ...] for view in buffers.shaped(buffers.observations)]
        finals = [view[index, ...] for view in buffers.shaped(buffers.final_observations)]
        self._targets = list(zip(leaves, self.observation, strict=True))
        self._final_targets = list(zip(leaves, finals, strict=True))
        self.read_action = buffers.action_layout.reader(self.action)
        # A memoryview sets one number in a fraction of the time that NumPy takes.
        self._rewards: Any = buffers.rewards.data
        self._outcomes = buffers.outcomes.data

        self.mask = MaskSlot(buffers, buffers.masks, index)
        self._final_mask = MaskSlot(buffers, buffers.final_masks, index)
        self._takes_masks = options.takes_masks(buffers)
        self._mask_method = mask_method(env) if self._takes_masks else None
        self.needs_every_step = bool(
            self._mask_method
            or self.reporter.summed
            or options.is_scoring
            or options.terminal_on_life_loss
        )
        """Whether `take` has more to do on a usual step than the core's `Stepper` does."""

    def reset(self, seed: int | None) -> None:
        if seed is None:
            self.generator = generator_state(self.env)
        else:
            self.seed, self.generator = seed, None
            sharing.take(self.env, self)
        if self.statistics:
            self.statistics = statistics.read(self.env)
        finds_attributes = self._episode_attributes is None and self.episode.age > 0
        before = attributes(self.env) if finds_attributes and not self.options.is_scoring else None
        self.forget_episode()

        try:
            result = self.env.reset(seed=seed)
        except (TypeError, ValueError) as error:
            self.explain(error)
            raise
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise TrainingError(
                f"environment copy {self.index} returned no info from reset, {OLD_API}"
            )
        self._write(result[0], self._targets)
        self.mask.write(self._offered_mask(result[1]))
        if before is not None:
            self._episode_attributes = set(changed(before, attributes(self.env)))

    def forget_episode(self) -> None:
        self.episode = Episode(self.options.replay_limit)
        self.reporter.totals = {}

    def change_marker(self) -> object:
        """What a step or a reset by anyone else would change, and a changed setting would not."""
        ages = [limit._elapsed_steps for limit in time_limits(self.env)]
        generator = repr(generator_state(self.env))
        state = {} if ages else attributes(self.env, self._episode_attributes)
        return sharing.is_taken_by(self.env, self), ages, generator, state

    def step(self) -> list[Report]:
        """Takes the action in the buffers."""
        self.episode.record(self.action)
        try:
            result = self.env.step(self.read_action())
        except ValueError as error:
            self.explain(error)
            raise
        return self.take(result)

    def take(self, result: Any) -> list[Report]:
        """Takes what a step returned, and starts a new episode if this one has ended."""
        try:
            observation, reward, terminated, truncated, info = result
        except ValueError as error:
            self.explain(error)
            raise

        is_number = isinstance(reward, (float, int))
        reward = float(reward) if is_number else as_number(reward, self.index, "its reward")
        self._rewards[self.index] = reward
        self.episode.count(reward)
        if self.reporter.summed:
            self.reporter.add(info)
        if not (terminated or truncated or self.episode.age == self.options.time_limit):
            self._outcomes[self.index] = CONTINUED
            self._write(observation, self._targets)
            if self._takes_masks and (self._mask_method or info or self.mask.is_set):
                self.mask.write(self._offered_mask(info))
            if self.options.terminal_on_life_loss and info.get(LOST_LIFE):
                self._outcomes[self.index], self.final_info = TERMINATED, info
                self._write(observation, self._final_targets)
                return [(self.index, LOST_LIFE, 1.0)]
            # If the environment reports success at all, an episode that is cut short has none.
            reports_success = (
                self.options.is_scoring and isinstance(info, Mapping) and SUCCESS in info
            )
            return [(self.index, SUCCESS, 0.0)] if reports_success else []

        # The environment may reuse its arrays, so all of this is copied before the reset.
        self._outcomes[self.index] = TERMINATED if terminated else TRUNCATED
        try:
            self._write(observation, self._final_targets)
        except TrainingError:
            if not terminated:
                raise
            # Nothing follows a termination, so the observation before will do.
            for (_, final), last in zip(self._final_targets, self.observation, strict=True):
                final[...] = last
        reports, self.final_info = self.reporter.finish(info), info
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
        except MismatchError as mismatch:
            age = self.episode.age
            where = f"at step {age} of an episode" if age else "on reset"
            raise TrainingError(
                f"environment copy {self.index} gave {mismatch}, {where}; see its observation_space"
            ) from None

    def explain(self, error: BaseException) -> None:
        """Recognises the old API by the error that it causes, here or in any wrapper."""
        if "expected 5, got 4" in str(error):
            raise TrainingError(
                f"environment copy {self.index} returned 4 values from step, {OLD_API}"
            ) from error
        if "reset() got an unexpected keyword argument" in str(error):
            raise TrainingError(
                f"environment copy {self.index} has a reset without seed or options, {OLD_API}"
            ) from error
