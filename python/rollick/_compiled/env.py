"""Compiled environments as Gymnasium's, which any tool can step."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeVar

import gymnasium

from rollick import _core, _spaces
from rollick._compiled.program import Function, Source
from rollick._core_env import CoreEnv
from rollick._layout import Array
from rollick._pictures import MODE
from rollick.errors import ConfigError

Self = TypeVar("Self", bound="MachineCodeEnv")


class MachineCodeEnv(CoreEnv):
    """One copy. Training takes its `code` instead, and steps that itself."""

    _kind = "compiled"

    def __init__(self, code: _core.Compiled, render_mode: str | None = None) -> None:
        super().__init__("a compiled environment", code.spaces, render_mode)
        self.code = code
        self.origin: object = code
        """Equal for copies that run the same code."""
        self._copy: _core.CompiledCopy | None = None
        self._age = 0

    def another(self: Self) -> Self:
        """A new copy, with the same code."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _copy=None, _np_random=None, spec=copy.copy(self.spec))
        return other

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        episode_seed = self._episode_seed(seed, options)
        self._copy, self._age = _core.CompiledCopy(self.code), 0
        self._copy.reset(episode_seed)
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, terminated = self._started().step(self._actions.join(action, ()).tolist())
        self._age += 1
        observation, info = self._observe()
        return observation, reward, terminated, self._age == self.code.time_limit, info

    def _draw(self) -> tuple[int, Array]:
        return self._started().render()

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        leaves, info = self._started().observe()
        return self._observations.assemble(leaves), info

    def _started(self) -> _core.CompiledCopy:
        if self._copy is None:
            raise gymnasium.error.ResetNeeded("call reset first")
        return self._copy


class CompiledEnv(MachineCodeEnv):
    """An environment of plain functions, which Numba compiles and the engine steps on its threads.

    Args:
        reset: `reset(state, rng, obs)` starts an episode. It finds `state` and `obs` all zeros.
        step: `step(state, action, rng, obs)` writes `obs`, and returns `(reward, terminated)`.
        state: What changes in one copy: a count of float64s, or a NumPy record dtype.
        observation_space: `obs` is an array, or for a `Dict` or a `Tuple` a record of its parts.
        action_space: `action` is an integer for a `Discrete`, and else an array.
        max_episode_steps: The steps after which an episode is truncated.
        action_masks: `action_masks(state, mask)` sets the flags of illegal actions to 0.
        info: Functions of the state. Their values at each episode's end are logged as `info/<key>`.
        render: From the state to an RGB array, for `rollick play`. It is not compiled.
        render_fps: How fast those pictures are shown.
        render_mode: As in Gymnasium.
        compile: False runs the same functions with the same random numbers, for a debugger.
        check_bounds: Whether an index out of range is an error. If not, it corrupts memory.
    """

    def __init__(
        self,
        reset: Function,
        step: Function,
        *,
        state: Any,
        observation_space: gymnasium.Space[Any],
        action_space: gymnasium.Space[Any],
        max_episode_steps: int | None = None,
        action_masks: Function | None = None,
        info: Mapping[str, Function] | None = None,
        render: Function | None = None,
        render_fps: float = 30,
        render_mode: str | None = None,
        compile: bool = True,
        check_bounds: bool = True,
    ) -> None:
        self._arguments = {
            name: value for name, value in locals().items() if name not in ("self", "__class__")
        }
        limit = max_episode_steps
        if not (
            limit is None or (isinstance(limit, Real) and 1 <= limit < 2**63 and limit % 1 == 0)
        ):
            raise ConfigError(f"max_episode_steps must be a count above 0, not {limit!r}")
        if not (isinstance(render_fps, Real) and render_fps > 0):
            raise ConfigError(f"render_fps must be above 0, not {render_fps!r}")
        if not isinstance(info, Mapping | None):
            raise ConfigError(f"info must be a dict of functions of the state, not {info!r:.80}")

        spaces = _spaces.describe_pair(observation_space, action_space)
        optional = action_masks, dict(info or {}), render, render_fps
        self.source: Source = Source(reset, step, state, spaces, *optional, compile, check_bounds)
        program = self.source.program()

        super().__init__(_core.Compiled(program).limited_to(limit and int(limit)), render_mode)
        self.origin = program, limit
        self.observation_space, self.action_space = observation_space, action_space
        self.metadata = {"render_modes": [MODE] if render else [], "render_fps": render_fps}

    def __reduce__(self) -> Any:
        """As with Gymnasium's simulators, a pickle holds only what makes a new copy."""
        return _construct, (self._arguments,)


def _construct(arguments: dict[str, Any]) -> CompiledEnv:
    return CompiledEnv(**arguments)
