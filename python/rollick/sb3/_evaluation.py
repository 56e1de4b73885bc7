"""Stable-Baselines3's `evaluate_policy`."""

from __future__ import annotations

from typing import Any

import numpy as np

from rollick._envs.copy import Env
from rollick.errors import ConfigError
from rollick.sb3._vec_env import DummyVecEnv


def evaluate_policy(
    model: Any,
    env: Env | DummyVecEnv,
    n_eval_episodes: int = 10,
    deterministic: bool = True,
    render: bool = False,
    callback: None = None,
    reward_threshold: float | None = None,
    return_episode_rewards: bool = False,
    warn: bool = True,
    use_masking: bool = True,
) -> tuple[float, float] | tuple[list[float], list[int]]:
    """The returns' mean and deviation, or with `return_episode_rewards` all returns and lengths.

    The environment is stepped as it is, without reseeding. `warn` is about Stable-Baselines3's
    Monitor, so there is nothing for it to silence. As in sb3-contrib, `use_masking` passes on what
    an environment's `action_masks()` gives.
    """
    if callback is not None:
        raise ConfigError(
            "evaluate_policy cannot translate callback; write the loop yourself with model.predict"
        )
    vec_env = env if isinstance(env, DummyVecEnv) else DummyVecEnv([lambda: env])

    # Fixed quotas keep copies with short episodes from counting more.
    quotas = (n_eval_episodes + np.arange(vec_env.num_envs)) // vec_env.num_envs
    totals, ages = np.zeros(vec_env.num_envs), np.zeros(vec_env.num_envs, int)
    returns: list[float] = []
    lengths: list[int] = []

    masked = [env for env in vec_env.envs if use_masking and env.has_wrapper_attr("action_masks")]
    offers = [env.get_wrapper_attr("action_masks") for env in masked]

    observations, state, dones = vec_env.reset(), None, np.ones(vec_env.num_envs, bool)
    while (quotas > 0).any():
        masks = {"action_masks": np.stack([offer() for offer in offers])} if offers else {}
        actions, state = model.predict(
            observations, state=state, episode_start=dones, deterministic=deterministic, **masks
        )
        observations, rewards, dones, _ = vec_env.step(actions)
        totals, ages = totals + rewards, ages + 1

        returns += totals[dones & (quotas > 0)].tolist()
        lengths += ages[dones & (quotas > 0)].tolist()
        quotas, totals, ages = quotas - dones, totals * ~dones, ages * ~dones
        if render:
            vec_env.render()

    mean = float(np.mean(returns))
    if reward_threshold is not None and not mean > reward_threshold:
        raise AssertionError(f"the mean return {mean:.2f} is not above {reward_threshold:.2f}")
    return (returns, lengths) if return_episode_rewards else (mean, float(np.std(returns)))
