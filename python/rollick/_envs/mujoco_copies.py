"""Gymnasium's MuJoCo environments, stepped together on the engine's threads.

They are still Gymnasium's own objects, which reset, answer calls and replay as any others do. Only
their `step` is replaced, so checkpoints and results are those of the ordinary path.
"""

from __future__ import annotations

import copy
import ctypes
import inspect
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from rollick import _core
from rollick._envs.buffers import TERMINATED, Buffers, Report
from rollick._envs.calls import Call
from rollick._envs.copy import Options
from rollick._envs.layers import Env, is_bare, step_limits, time_limits
from rollick._envs.local import LocalCopies
from rollick._envs.mujoco_tasks import TASKS
from rollick._layout import Array

FUNCTIONS = (
    "mj_step",
    "mj_rnePostConstraint",
    "_mjPRIVATE_setTlsLogHandler",
    "_mjPRIVATE_getGlobalLogHandler",
)
"""With the last two, MuJoCo's own bindings keep an error from ending the process."""
CHECKED_STEPS = 30

_agreeing: dict[type, bool] = {}


class MujocoCopies(LocalCopies):
    """They take the ordinary path for as long as the user has made them differ from each other."""

    def __init__(
        self, envs: Sequence[Env], buffers: Buffers, options: Options, threads: int
    ) -> None:
        super().__init__(envs, buffers, options)
        self._threads = threads
        self._observations = buffers.shaped(buffers.observations)[0]
        self._batch: Batch | None = None
        self._limit: int | None = None
        self._may_have_changed = True

    @staticmethod
    def suit(envs: Sequence[Env], options: Options) -> bool:
        """Only the ordinary path gives an `info`."""
        is_wanted = len(envs) > 1 and not any(options.info_keys)
        return is_wanted and _are_alike(envs) and _agrees_with_gymnasium(envs[0].unwrapped)

    def step(self) -> list[Report]:
        if self._may_have_changed:
            unwrapped = [env.unwrapped for env in self.envs]
            self._batch = Batch(unwrapped, self._threads) if _are_alike(self.envs) else None
            limits = [*step_limits(self.envs[0]), self._time_limit]
            self._limit, self._may_have_changed = min(filter(None, limits), default=None), False
        if self._batch is None:
            return super().step()

        self._marker = self._last_snapshots = None
        buffers, reports = self.buffers, []
        observations, buffers.rewards[:], terminated = self._batch.step(buffers.actions)
        self._observations[:], buffers.outcomes[:] = observations, TERMINATED * terminated
        for index in self._stepper.count(self._copies, self._limit):
            has_terminated = buffers.outcomes[index] == TERMINATED
            seen, reward = observations[index], buffers.rewards[index]
            reports += self._copies[index].take((seen, reward, has_terminated, True, {}))
        return reports

    def call(self, functions: Sequence[Call | None]) -> list[Any]:
        self._leave_batch()
        return super().call(functions)

    def remember(self) -> None:
        self._leave_batch()
        super().remember()

    def _leave_batch(self) -> None:
        """The user may now read or change the environments, whose wrappers have seen no steps."""
        for own in self._copies if self._batch else ():
            for limit in time_limits(own.env):
                vars(limit)["_elapsed_steps"] = own.episode.age
        self._batch, self._may_have_changed = None, True


class Batch:
    """Steps unwrapped environments of one kind, with the same settings."""

    def __init__(self, envs: Sequence[Any], threads: int) -> None:
        self._env, self._count = envs[0], len(envs)
        self._rules, names = TASKS[type(self._env).__module__]
        # The core knows only addresses, so these keep the memory there.
        self._held = [(env.model, env.data) for env in envs]

        def fields(env: Any) -> list[Array]:
            return [
                getattr(env.data if hasattr(env.data, own) else env.model, own) for own in names
            ]

        simulations = [
            SimpleNamespace(
                model=env.model._address,
                data=env.data._address,
                controls=env.data.ctrl.ctypes.data,
                fields=[(own.ctypes.data, own.size) for own in fields(env)],
            )
            for env in envs
        ]
        substeps, needs_forces = self._env.frame_skip, "cfrc_ext" in names
        self._physics = _core.Physics(_functions(), simulations, substeps, needs_forces, threads)

        shapes = [
            (name, np.float64, own.shape)
            for name, own in zip(names, fields(self._env), strict=True)
        ]
        readings = np.zeros((self._count, 2), shapes)
        self._readings = readings.view(np.float64)
        self._before, self._after = (
            SimpleNamespace(**{name: moment[name] for name in names}) for moment in readings.T
        )

    def step(self, actions: Array) -> tuple[Array, Any, Any]:
        """From flat actions to the observations, the rewards and the terminations."""
        self._physics.step(actions, self._readings)
        rows = actions.reshape(self._count, -1)
        parts, rewards, terminated = self._rules(self._env, self._before, self._after, rows)
        return (
            np.concatenate([own.reshape(self._count, -1) for own in parts], 1),
            rewards,
            terminated,
        )


def _are_alike(envs: Sequence[Env]) -> bool:
    """Whether `Batch` can step them. Their models' numbers, such as masses, may differ."""
    kind = type(envs[0].unwrapped)
    if kind.__module__ not in TASKS or not _functions():
        return False
    if not all(type(env.unwrapped) is kind and is_bare(env) for env in envs):
        return False

    keywords = [f"_{name}" for name in inspect.signature(kind.__init__).parameters]

    def settings(env: Any) -> str:
        task, model = env.unwrapped, env.unwrapped.model
        sizes = model.nq, model.nv, model.nu, model.nbody, model.nsite, hash(model.names)
        return repr(
            [sizes, task.frame_skip, task.dt, step_limits(env), *map(vars(task).get, keywords)]
        )

    is_watched = any(env.render_mode == "human" for env in envs)
    return len(set(map(settings, envs))) == 1 and not is_watched and not _has_callbacks()


def _agrees_with_gymnasium(env: Any) -> bool:
    """Another release of Gymnasium or NumPy may compute a task in another way."""
    if (kind := type(env)) not in _agreeing:
        # A copy of such an environment is a new one, with the same keywords.
        ours, theirs = copy.deepcopy(env), copy.deepcopy(env)
        for own in (ours, theirs):
            own.reset(seed=0)
        theirs.action_space.seed(0)

        batch, _agreeing[kind] = Batch([ours], 1), True
        for action in (theirs.action_space.sample() for _ in range(CHECKED_STEPS)):
            for given, expected in zip(batch.step(action), theirs.step(action), strict=False):
                _agreeing[kind] &= np.array_equal(np.ravel(given), np.ravel(expected))
    return _agreeing[kind]


def _has_callbacks() -> bool:
    """Those may not be safe to call from several threads."""
    import mujoco

    return any(getattr(mujoco, name)() for name in dir(mujoco) if name.startswith("get_mjcb_"))


@cache
def _functions() -> list[int]:
    """Their addresses, or none if this MuJoCo lacks one."""
    import mujoco

    library = ctypes.CDLL(mujoco._functions.__file__)
    if not all(hasattr(library, name) for name in FUNCTIONS):
        return []
    return [ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in FUNCTIONS]
