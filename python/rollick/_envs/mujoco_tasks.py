"""The observations, rewards and endings of Gymnasium's v5 MuJoCo tasks, for many copies at once.

Each function reads its weights from one of the environments, and has a row for each copy in all
else. Sums keep Gymnasium's order and precision, so that the results have the same bits.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rollick._layout import Array

Result: TypeAlias = tuple[list[Array], Any, Any]
"""The parts of the observation, the reward, and whether the episode has terminated."""
Rules: TypeAlias = Callable[[Any, Any, Any, Array], Result]
"""From the environment, its fields before and after a step, and the actions."""


class Task(NamedTuple):
    rules: Rules
    fields: list[str]
    """The arrays of the data or the model that it reads."""


TASKS: dict[str, Task] = {}
"""By the module that defines the environment."""


def _task(*fields: str) -> Callable[[Rules], Rules]:
    def register(rules: Rules) -> Rules:
        TASKS[f"gymnasium.envs.mujoco.{rules.__name__}_v5"] = Task(rules, ["qpos", "qvel", *fields])
        return rules

    return register


@_task()
def half_cheetah(env: Any, before: Any, now: Any, action: Array) -> Result:
    reward = _progress(env, before.qpos, now.qpos) - _control_cost(env, action)
    return [_positions(env, now, 1), now.qvel], reward, False


@_task()
def swimmer(env: Any, before: Any, now: Any, action: Array) -> Result:
    reward = _progress(env, before.qpos, now.qpos) - _control_cost(env, action)
    return [_positions(env, now, 2), now.qvel], reward, False


@_task()
def walker2d(env: Any, before: Any, now: Any, action: Array) -> Result:
    height, angle = now.qpos[:, 1], now.qpos[:, 2]
    is_healthy = _inside(height, env._healthy_z_range) & _inside(angle, env._healthy_angle_range)
    # The hopper has these rules too, and one more.
    if (bounds := getattr(env, "_healthy_state_range", None)) is not None:
        is_healthy &= _inside(np.concatenate([now.qpos[:, 2:], now.qvel], 1), bounds).all(1)

    earned = _progress(env, before.qpos, now.qpos) + is_healthy * env._healthy_reward
    observation = [_positions(env, now, 1), now.qvel.clip(-10, 10)]
    return observation, earned - _control_cost(env, action), _has_fallen(env, is_healthy)


@_task()
def hopper(env: Any, before: Any, now: Any, action: Array) -> Result:
    return walker2d(env, before, now, action)


@_task("xpos", "cfrc_ext")
def ant(env: Any, before: Any, now: Any, action: Array) -> Result:
    (lowest, highest), height = env._healthy_z_range, now.qpos[:, 2]
    is_healthy = _is_finite(now) & (lowest <= height) & (height <= highest)
    forces = now.cfrc_ext.clip(*env._contact_force_range)

    start, end = (_body(env, fields, env._main_body) for fields in (before, now))
    earned = _progress(env, start, end) + is_healthy * env._healthy_reward
    cost = _control_cost(env, action) + env._contact_cost_weight * _sum_of_squares(forces)
    observation = [_positions(env, now, 2), now.qvel]
    observation += [forces[:, 1:]] if env._include_cfrc_ext_in_observation else []
    return observation, earned - cost, _has_fallen(env, is_healthy)


@_task("ctrl", "cinert", "cvel", "qfrc_actuator", "cfrc_ext", "xipos", "body_mass")
def humanoid(env: Any, before: Any, now: Any, action: Array) -> Result:
    is_healthy = _inside(now.qpos[:, 2], env._healthy_z_range)
    start, end = (
        np.einsum("nb,nbj->nj", own.body_mass, own.xipos) / own.body_mass.sum(1, keepdims=True)
        for own in (before, now)
    )
    earned = _progress(env, start, end) + is_healthy * env._healthy_reward

    contact = env._contact_cost_weight * _sum_of_squares(now.cfrc_ext)
    cost = _control_cost(env, now.ctrl) + contact.clip(*env._contact_cost_range)
    return _humanoid_observation(env, now), earned - cost, _has_fallen(env, is_healthy)


@_task("ctrl", "cinert", "cvel", "qfrc_actuator", "cfrc_ext")
def humanoidstandup(env: Any, before: Any, now: Any, action: Array) -> Result:
    height = now.qpos[:, 2] / env.model.opt.timestep
    impact = env._impact_cost_weight * _sum_of_squares(now.cfrc_ext)
    reward = height - _control_cost(env, now.ctrl) - impact.clip(*env._impact_cost_range) + 1
    return _humanoid_observation(env, now), reward, False


@_task()
def inverted_pendulum(env: Any, before: Any, now: Any, action: Array) -> Result:
    terminated = ~_is_finite(now) | (np.abs(now.qpos[:, 1]) > 0.2)
    return [now.qpos, now.qvel], ~terminated, terminated


@_task("site_xpos", "qfrc_constraint")
def inverted_double_pendulum(env: Any, before: Any, now: Any, action: Array) -> Result:
    (x, _, height), spins, angles = now.site_xpos[:, 0].T, now.qvel.T[1:3], now.qpos[:, 1:]
    terminated = height <= 1

    # Gymnasium squares these with `pow`, which may round otherwise than a product.
    x, drop, first, second = np.float_power([x, height - 2, *spins], 2)
    reward = (
        env._healthy_reward * ~terminated - (0.01 * x + drop) - (0.001 * first + 0.005 * second)
    )
    limited = [own.clip(-10, 10) for own in (now.qvel, now.qfrc_constraint[:, :1])]
    return [now.qpos[:, :1], np.sin(angles), np.cos(angles), *limited], reward, terminated


@_task("xpos")
def reacher(env: Any, before: Any, now: Any, action: Array) -> Result:
    gap, angles = _body(env, now, "fingertip") - _body(env, now, "target"), now.qpos[:, :2]
    observation = [np.cos(angles), np.sin(angles), now.qpos[:, 2:], now.qvel[:, :2], gap[:, :2]]
    return observation, _reaching_reward(env, gap, action), False


@_task("xpos")
def pusher(env: Any, before: Any, now: Any, action: Array) -> Result:
    tips, thing, goal = (_body(env, now, name) for name in ("tips_arm", "object", "goal"))
    nearness = -_length(thing - tips) * env._reward_near_weight
    reward = _reaching_reward(env, thing - goal, action) + nearness
    return [now.qpos[:, :7], now.qvel[:, :7], tips, thing, goal], reward, False


def _humanoid_observation(env: Any, now: Any) -> list[Array]:
    starts = {"cinert": 1, "cvel": 1, "qfrc_actuator": 6, "cfrc_ext": 1}
    names = [name for name in starts if getattr(env, f"_include_{name}_in_observation") is True]
    return [_positions(env, now, 2), now.qvel, *(getattr(now, n)[:, starts[n] :] for n in names)]


def _positions(env: Any, now: Any, horizontal: int) -> Any:
    return now.qpos[:, horizontal if env._exclude_current_positions_from_observation else 0 :]


def _progress(env: Any, start: Array, end: Array) -> Any:
    return env._forward_reward_weight * ((end[:, 0] - start[:, 0]) / env.dt)


def _control_cost(env: Any, action: Array) -> Any:
    return env._ctrl_cost_weight * _sum_of_squares(action)


def _reaching_reward(env: Any, gap: Array, action: Array) -> Any:
    effort = _sum_of_squares(action) * env._reward_control_weight
    return -_length(gap) * env._reward_dist_weight - effort


def _has_fallen(env: Any, is_healthy: Array) -> Any:
    return ~is_healthy & bool(env._terminate_when_unhealthy)


def _body(env: Any, fields: Any, name: str | int) -> Any:
    return fields.xpos[:, env.model.body(name).id]


def _is_finite(now: Any) -> Any:
    return np.isfinite(now.qpos).all(1) & np.isfinite(now.qvel).all(1)


def _inside(values: Array, bounds: tuple[float, float]) -> Any:
    return (bounds[0] < values) & (values < bounds[1])


def _sum_of_squares(rows: Array) -> Any:
    return np.square(rows).reshape(len(rows), -1).sum(1)


def _length(vectors: Array) -> Any:
    return np.sqrt((vectors[:, None, :] @ vectors[:, :, None])[:, 0, 0])
