"""Stable-Baselines3's `evaluate_policy`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from rollick import _core
from rollick._envs import statistics
from rollick._envs.layers import Env
from rollick._envs.masks import KEY, METHOD, mask_method
from rollick._predictor import Predictor
from rollick.errors import ConfigError
from rollick.sb3 import _library
from rollick.sb3._vec_env import DummyVecEnv


def evaluate_policy(
    model: Any,
    env: Env | DummyVecEnv,
    n_eval_episodes: int = 10,
    deterministic: bool = True,
    render: bool = False,
    callback: Any = None,
    reward_threshold: float | None = None,
    return_episode_rewards: bool = False,
    warn: bool = True,
    use_masking: bool = True,
) -> tuple[float, float] | tuple[list[float], list[int]]:
    """The returns' mean and deviation, or with `return_episode_rewards` all returns and lengths.

    The environment is stepped as it is, without reseeding. Where `info["episode"]` sums an episode
    up, that is its return, so there is nothing for `warn` to silence. A model that takes masks is
    given those of `action_masks()` or `info["action_mask"]`, unless `use_masking` is off. In
    Stable-Baselines3's own `VecEnv`, only the method is read.
    """
    agent = getattr(model, "agent", model)
    policy = agent._policy() if isinstance(agent, Predictor) else None

    is_theirs = hasattr(env, "step_wait") and _library.is_installed()
    if is_theirs and policy and policy.needs_masks:
        model = _with_masks(model, env, use_masking)
    if callback is not None or is_theirs:
        own = _library.module("common.evaluation", "a callback of evaluate_policy").evaluate_policy
        arguments = n_eval_episodes, deterministic, render, callback, reward_threshold
        return own(model, env, *arguments, return_episode_rewards, warn)  # type: ignore[no-any-return]
    if not isinstance(env, DummyVecEnv | gymnasium.Env):
        raise ConfigError(
            f"evaluate_policy takes a gymnasium.Env or a VecEnv, not {env!r}; "
            "model.agent.evaluate takes any other"
        )
    vec_env = env if isinstance(env, DummyVecEnv) else DummyVecEnv([lambda: env])

    # Fixed quotas keep copies with short episodes from counting more.
    quotas = (n_eval_episodes + np.arange(vec_env.num_envs)) // vec_env.num_envs
    totals, ages = np.zeros(vec_env.num_envs), np.zeros(vec_env.num_envs, int)
    returns: list[float] = []
    lengths: list[int] = []

    with _with_statistics(vec_env, policy.wrapper_statistics() if policy else {}):
        observations, state, dones = vec_env.reset(), None, np.ones(vec_env.num_envs, bool)
        infos, is_first = vec_env.reset_infos, True
        while (quotas > 0).any():
            masks = _masks(policy, vec_env, infos, use_masking, is_first)
            actions, state = model.predict(
                observations, state=state, episode_start=dones, deterministic=deterministic, **masks
            )
            observations, rewards, dones, infos = vec_env.step(actions)
            totals, ages, is_first = totals + rewards, ages + 1, False

            for i in np.flatnonzero(dones & (quotas > 0)):
                summary: Any = infos[i].get("episode")
                is_monitored = isinstance(summary, dict) and {"r", "l"} <= summary.keys()
                returns.append(float(summary["r"] if is_monitored else totals[i]))
                lengths.append(int(summary["l"] if is_monitored else ages[i]))
            infos = [vec_env.reset_infos[i] if done else infos[i] for i, done in enumerate(dones)]
            quotas, totals, ages = quotas - dones, totals * ~dones, ages * ~dones
            if render:
                vec_env.render()

    mean = float(np.mean(returns))
    if reward_threshold is not None and not mean > reward_threshold:
        raise AssertionError(f"the mean return {mean:.2f} is not above {reward_threshold:.2f}")
    return (returns, lengths) if return_episode_rewards else (mean, float(np.std(returns)))


def _with_masks(model: Any, vec_env: Any, use_masking: bool) -> Any:
    """Stable-Baselines3's `evaluate_policy` passes no masks, so this `predict` asks for them."""
    if use_masking and not vec_env.has_attr(METHOD):
        return model

    def predict(observations: Any, **keywords: Any) -> Any:
        masks = np.stack(vec_env.env_method(METHOD)) if use_masking else False
        return model.predict(observations, action_masks=masks, **keywords)

    return SimpleNamespace(predict=predict)


@contextmanager
def _with_statistics(vec_env: DummyVecEnv, given: statistics.Statistics) -> Iterator[None]:
    """Freezes normalising wrappers at the policy's statistics for a while."""
    if not given:
        yield
        return

    earlier = vec_env._call(
        partial(statistics.write, statistics=statistics.of_task(given, 0), frozen=True)
    )
    try:
        yield
    finally:
        vec_env._call_each([partial(statistics.put_back, earlier=own) for own in earlier])


def _masks(
    policy: _core.Policy | None,
    vec_env: DummyVecEnv,
    infos: list[dict[str, Any]],
    use_masking: bool,
    is_first: bool,
) -> dict[str, Any]:
    """The keyword for `predict`. A copy that offers no mask may take any action."""
    if policy and not policy.takes_masks:
        return {}
    masks = (
        vec_env._call_each([partial(_mask, info.get(KEY)) for info in infos]) if use_masking else []
    )
    if offered := [mask for mask in masks if mask is not None]:
        everything = np.ones_like(offered[0])
        return {"action_masks": np.stack([everything if own is None else own for own in masks])}

    is_missed = policy is None or (use_masking and is_first and policy.needs_masks_on_reset)
    return {} if is_missed else {"action_masks": False}


def _mask(in_info: Any, env: Env) -> Any:
    method = mask_method(env)
    return method() if method else in_info
