"""Stable-Baselines3's `evaluate_policy`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from rollick._agent import Agent
from rollick._envs.copy import Env
from rollick._envs.masks import KEY, mask_method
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
    an environment's `action_masks()` gives, or else its `info["action_mask"]`.
    """
    if callback is not None:
        raise ConfigError(
            "evaluate_policy cannot translate callback; write the loop yourself with model.predict"
        )
    if not isinstance(env, DummyVecEnv | gymnasium.Env):
        raise ConfigError(
            f"evaluate_policy takes a gymnasium.Env or a VecEnv of rollick.sb3, not {env!r}; "
            "model.agent.evaluate takes any other"
        )
    vec_env = env if isinstance(env, DummyVecEnv) else DummyVecEnv([lambda: env])

    # Fixed quotas keep copies with short episodes from counting more.
    quotas = (n_eval_episodes + np.arange(vec_env.num_envs)) // vec_env.num_envs
    totals, ages = np.zeros(vec_env.num_envs), np.zeros(vec_env.num_envs, int)
    returns: list[float] = []
    lengths: list[int] = []

    follows_masks = use_masking and _trains_with_masks(model)
    methods = [mask_method(each) for each in vec_env.envs]

    observations, state, dones = vec_env.reset(), None, np.ones(vec_env.num_envs, bool)
    infos = vec_env.reset_infos
    while (quotas > 0).any():
        offered = _masks(methods, infos) if follows_masks else None
        masks = {} if offered is None else {"action_masks": offered}
        actions, state = model.predict(
            observations, state=state, episode_start=dones, deterministic=deterministic, **masks
        )
        observations, rewards, dones, infos = vec_env.step(actions)
        infos = [vec_env.reset_infos[i] if done else infos[i] for i, done in enumerate(dones)]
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


def _trains_with_masks(model: Any) -> bool:
    agent = getattr(model, "agent", model)
    return (
        not isinstance(agent, Agent) or agent._request.settings.get("env.action_masks") is not False
    )


def _masks(methods: list[Callable[[], Any] | None], infos: list[dict[str, Any]]) -> Any:
    """A copy that offers no mask, when another does, may take any action."""
    masks = [
        method() if method else info.get(KEY) for method, info in zip(methods, infos, strict=True)
    ]
    example = next((mask for mask in masks if mask is not None), None)
    if example is None:
        return None
    return np.stack([np.ones_like(example) if mask is None else mask for mask in masks])
