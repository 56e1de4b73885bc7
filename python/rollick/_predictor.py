"""The half of an agent that answers questions about observations."""

from __future__ import annotations

import math
import warnings
from abc import ABC, abstractmethod
from os import PathLike
from typing import Any, TypeAlias, TypeVar

import numpy as np
from gymnasium import Space
from numpy.typing import ArrayLike, NDArray

from rollick import _core, _spaces
from rollick._envs import statistics
from rollick._envs.team import as_with_state
from rollick._layout import Array, Layout, MismatchError
from rollick._masks import flatten_mask
from rollick.errors import ConfigError, RollickWarning

Floats: TypeAlias = NDArray[np.float32]
Wrapped = TypeVar("Wrapped")

STATELESS_CALLS = 100
"""So many calls of `predict` in a row without a state are no longer the starts of episodes."""


class Predictor(ABC):
    """What acts: an agent, or a multi-task policy that is fixed to one task or latent.

    Each method takes one raw observation, or a batch of them along a first axis.
    """

    def __init__(self, policy: _core.Policy, seed: int) -> None:
        self._spaces = policy.spaces
        self._observations = Layout("obs", self._spaces["observation"])
        self._actions = Layout("action", self._spaces["action"])
        self._seed_predictions(seed)
        leaves = zip(self._observations.leaves, policy.leaves_read, strict=True)
        self._actor_leaves = [leaf for leaf, is_read in leaves if is_read]
        self._stateless_calls = 0
        self._ignores_masks = False
        self._has_global_state = policy.has_global_state

    @abstractmethod
    def _policy(self) -> _core.Policy:
        """The policy as it is now."""

    @property
    def observation_space(self) -> Space[Any]:
        """The observations of one copy of the environment."""
        return _spaces.build(self._spaces["observation"])

    @property
    def action_space(self) -> Space[Any]:
        """The actions of one copy of the environment."""
        return _spaces.build(self._spaces["action"])

    def predict(
        self,
        observation: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Floats | None]:
        """The action in the environment's own units, and the state for the next call.

        Args:
            observation: One observation or a batch. Keys that only the critic reads may be missing.
            state: What the previous call returned: the memory, and any stacked frames.
            episode_start: Where true, an episode is starting and the state is forgotten.
            deterministic: Take the most likely or greedy action, rather than an exploring one.
            action_masks: Which actions are legal, for each observation. A policy that was trained
                with masks needs them, or False to allow every action.
        """
        return self._act(observation, state, episode_start, deterministic, action_masks)

    def value(
        self,
        observation: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        action_masks: Any = None,
    ) -> Any:
        """V(s), or off-policy Q at the greedy action: a number, or an array for a batch.

        It is in the units of the rewards as `normalize_reward` and `reward_scale` leave them.
        """
        batch, inputs = self._encode(observation, state, episode_start, action_masks)
        return self._policy().value(inputs).reshape(batch)[()]

    def log_prob(
        self,
        observation: Any,
        action: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        action_masks: Any = None,
    ) -> Any:
        """log π(action | observation): a number, or an array for a batch.

        For continuous actions it is the log-density in the environment's units, before clipping.
        """
        batch, inputs = self._encode(observation, state, episode_start, action_masks, acting=True)
        actions = self._actions.join(action, batch).ravel()
        return self._policy().log_prob(inputs, actions).reshape(batch)[()]

    def log_prob_gradient(
        self,
        observation: Any,
        action: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        action_masks: Any = None,
    ) -> Floats:
        """∇ log π(action | observation), summed over a batch, laid out like `flat_parameters()`.

        A state counts as given: no gradient flows into earlier steps.
        """
        batch, inputs = self._encode(observation, state, episode_start, action_masks, acting=True)
        actions = self._actions.join(action, batch).ravel()
        gradients = self._policy().log_prob_gradient(inputs, actions)
        return np.concatenate([gradient for _, gradient in gradients])

    def probabilities(
        self,
        observation: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
        action_masks: Any = None,
    ) -> Floats:
        """For discrete actions, the probability of each value of each choice, and of each bit."""
        batch, inputs = self._encode(observation, state, episode_start, action_masks, acting=True)
        return self._policy().probabilities(inputs).reshape(*batch, -1)

    def features(
        self,
        observation: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
    ) -> Floats:
        """The actor's last hidden layer."""
        batch, inputs = self._encode(observation, state, episode_start, None, acting=True)
        return self._policy().features(inputs).reshape(*batch, -1)

    def feature_maps(
        self,
        observation: Any,
        state: ArrayLike | None = None,
        episode_start: ArrayLike | None = None,
    ) -> list[Floats]:
        """The last feature map of each of the actor's CNNs, as `[height, width, channels]`."""
        batch, inputs = self._encode(observation, state, episode_start, None, acting=True)
        joined = self._policy().feature_maps(inputs).reshape(*batch, -1)
        shapes = self._policy().feature_map_shapes()
        maps = np.split(joined, np.cumsum(np.prod(shapes, axis=1))[:-1], axis=-1)
        return [each.reshape(*batch, *shape) for each, shape in zip(maps, shapes, strict=True)]

    def parameters(self) -> dict[str, Floats]:
        """Copies of the weights, and of the normaliser's statistics, by name."""
        return {name: values.reshape(shape) for name, shape, values in self._policy().parameters()}

    def flat_parameters(self) -> Floats:
        """The actor's weights as one vector, in the order of `parameters()`."""
        named = self._policy().parameters()
        return np.concatenate(
            [values for name, _, values in named if name.startswith("policy.act")]
        )

    def wrapper_statistics(self) -> dict[str, NDArray[np.float64]]:
        """The running statistics of Gymnasium's normalising wrappers, if it trained behind any."""
        return self._policy().wrapper_statistics()

    def prepare_env(self, env: Wrapped, task: int = 0) -> Wrapped:
        """Freezes the normalising wrappers of `env` at those statistics, to step it by hand."""
        statistics.write(env, statistics.of_task(self.wrapper_statistics(), task), frozen=True)
        return env

    def for_task(self, task: int) -> Predictor:
        """A copy of a multi-task policy that acts, exports and is saved for one task or head."""
        if not isinstance(task, int | np.integer) or not 0 <= task < 2**32:
            raise ConfigError(f"a task is a whole number from 0 up, not {task!r}")
        return Frozen(self._policy().for_task(task), self._seed)

    def for_latent(self, latent: ArrayLike) -> Predictor:
        """Like `for_task`, for any point in the space of a task embedding."""
        return Frozen(self._policy().for_latent(np.ravel(latent).tolist()), self._seed)

    def task_latents(self) -> Floats:
        """The mean latent of each task of a task embedding, as `[task, number]`."""
        tasks, latents = self._policy().task_latents()
        return latents.reshape(tasks, -1)

    def save_policy(self, path: str | PathLike[str]) -> None:
        """Writes all that acting needs, and nothing for training."""
        self._policy().save(path)

    def export_onnx(self, path: str | PathLike[str]) -> None:
        """Writes the whole function from raw `obs` to the deterministic `action` as ONNX."""
        self._policy().export_onnx(path)

    def export_c(self, path: str | PathLike[str]) -> None:
        """Writes the same function as one C99 file, whose names start with the file's own."""
        self._policy().export_c(path)

    def _seed_predictions(self, seed: int) -> None:
        self._seed, self._random = seed, _core.Random(seed)

    def _act(
        self,
        observation: Any,
        state: ArrayLike | None,
        episode_start: ArrayLike | None,
        deterministic: bool,
        action_masks: Any,
        is_normalized: bool = False,
    ) -> tuple[Any, Floats | None]:
        """`is_normalized` says that `env.normalize_leaves` have been standardised already."""
        is_stateless = state is None and episode_start is None
        self._stateless_calls = self._stateless_calls + 1 if is_stateless else 0
        if self._stateless_calls == STATELESS_CALLS and self._policy().acts_on_memory:
            message = (
                "this policy acts on memory or stacked frames, but every call has started a new "
                "episode; pass the state that predict returns to the next call"
            )
            warnings.warn(message, RollickWarning, stacklevel=3)

        batch, inputs = self._encode(observation, state, episode_start, action_masks, acting=True)
        random = None if deterministic else self._random
        actions, memory = self._policy().act(inputs, random, is_normalized)
        action = self._actions.split(actions.reshape(*batch, self._actions.size))
        return action, None if memory is None else memory.reshape(inputs[0], -1)

    def _encode(
        self,
        observation: Any,
        state: ArrayLike | None,
        episode_start: ArrayLike | None,
        action_masks: Any,
        acting: bool = False,
    ) -> tuple[tuple[int, ...], tuple[int, list[Array], Floats | None, Array | None]]:
        needed = self._actor_leaves if acting else self._observations.leaves
        if self._has_global_state:
            observation = as_with_state(observation)
        batch, leaves = self._observations.flatten(observation, needed)
        rows = batch[0] if batch else 1
        masks = self._masks(action_masks, batch)
        memory = None if state is None else _memory(state, episode_start, rows)
        return batch, (rows, leaves, memory, masks)

    def _masks(self, action_masks: Any, batch: tuple[int, ...]) -> Array | None:
        if action_masks is False or (action_masks is None and self._ignores_masks):
            flags = math.prod(batch) * self._actions.mask_width
            return np.ones(flags, np.uint8) if self._policy().needs_masks else None
        if action_masks is None:
            return None
        if not self._actions.mask_width:
            raise ConfigError("action_masks have no effect on continuous actions")
        try:
            return flatten_mask(self._actions, action_masks, batch).ravel()
        except MismatchError as mismatch:
            raise ConfigError(f"action_masks is {mismatch}") from None


class Frozen(Predictor):
    """A policy that no training changes."""

    def __init__(self, policy: _core.Policy, seed: int) -> None:
        super().__init__(policy, seed)
        self._frozen = policy

    def _policy(self) -> _core.Policy:
        return self._frozen


def _memory(state: ArrayLike, episode_start: ArrayLike | None, rows: int) -> Floats:
    memory = np.array(state, np.float32, ndmin=2)
    starts = np.ravel(False if episode_start is None else episode_start)
    if len(memory) != rows or starts.size not in (1, rows):
        raise ConfigError(
            f"state and episode_start must each have a row for all {rows} observations"
        )
    memory[np.broadcast_to(starts.astype(bool), rows)] = 0
    return memory.ravel()
