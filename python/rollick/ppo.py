"""Proximal policy optimisation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias

from rollick import _core
from rollick._envs import EnvLike
from rollick._request import DEFAULT, Request
from rollick.agent import Agent

Schedule: TypeAlias = float | Mapping[str, Sequence[float]] | Callable[[float], float]
Table: TypeAlias = Mapping[str, Any]


class PPO(Agent, algo="ppo"):
    """PPO with Stable-Baselines3's settings and defaults. No recipe is applied.

    A schedule is a number, `{"linear": [start, end]}`, or a function of the remaining progress,
    which falls from 1 to 0. `agent.config` shows every value in force.

    Args:
        environment: An id, a `gymnasium.Env`, a function that makes one, a list of either, or a
            `gymnasium.vector.VectorEnv`.
        learning_rate: Adam's step size, as a schedule.
        n_steps: Steps that each copy takes between updates.
        batch_size: Samples in each gradient step.
        n_epochs: Passes over each rollout.
        gamma: The discount.
        gae_lambda: How far advantages trust sampled returns (1) over the critic (0).
        clip_range: How far the probability ratio may move and be rewarded, as a schedule.
        clip_range_vf: The same for values, or None.
        normalize_advantage: Give advantages zero mean and unit deviation.
        advantage_scope: The samples over which they are normalised.
        ent_coef: The weight of the entropy bonus.
        vf_coef: The weight of the value loss.
        max_grad_norm: The limit on the gradient's norm.
        target_kl: End an update once the approximate KL passes 1.5 times this.
        log_kl: Log the exact KL as `train/kl`.
        n_envs: Copies of the environment; more than one needs an id or a function.
        normalize_obs: Standardise observations. The policy keeps the statistics.
        normalize_reward: Divide rewards by the deviation of their discounted sum.
        frame_stack: How many of the latest observations the network sees.
        max_episode_steps: A time limit.
        workers: Processes that share the copies. It never changes a result.
        env_kwargs: Keywords for `gymnasium.make`.
        eval_env: A separate environment for evaluation. It switches `eval` on.
        seed: The seed of the whole run.
        threads: Threads to compute on. It never changes a result.
        out: A run folder for logs and checkpoints. Without it nothing is written to disk.
        env: The `[env]` table; or the environment, if there is no first argument.
        network: The `[network]` table, such as `{"hidden": [64, 64], "activation": "relu"}`.
        eval: The `[eval]` table, for periodic evaluation.
        stop: The `[stop]` table, for finishing early.
        log: The `[log]` table, such as `{"info_keys": ["distance"]}`.
        checkpoint: The `[checkpoint]` table.
        more: `steps`, `device`, and the remaining keys of `[env]`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        learning_rate: Schedule = DEFAULT,
        n_steps: int = DEFAULT,
        batch_size: int = DEFAULT,
        n_epochs: int = DEFAULT,
        gamma: float = DEFAULT,
        gae_lambda: float = DEFAULT,
        clip_range: Schedule = DEFAULT,
        clip_range_vf: Schedule | None = DEFAULT,
        normalize_advantage: bool = DEFAULT,
        advantage_scope: Literal["minibatch", "rollout"] = DEFAULT,
        ent_coef: float = DEFAULT,
        vf_coef: float = DEFAULT,
        max_grad_norm: float = DEFAULT,
        target_kl: float | None = DEFAULT,
        log_kl: bool = DEFAULT,
        n_envs: int = DEFAULT,
        normalize_obs: bool = DEFAULT,
        normalize_reward: bool = DEFAULT,
        frame_stack: int = DEFAULT,
        max_episode_steps: int | None = DEFAULT,
        workers: int = DEFAULT,
        env_kwargs: Table = DEFAULT,
        eval_env: EnvLike | None = None,
        seed: int = DEFAULT,
        threads: int | None = DEFAULT,
        out: str | PathLike[str] | None = None,
        env: Table | EnvLike = DEFAULT,
        network: Table = DEFAULT,
        eval: Table | None = DEFAULT,
        stop: Table = DEFAULT,
        log: Table = DEFAULT,
        checkpoint: Table = DEFAULT,
        **more: Any,
    ) -> None:
        keywords = {
            name: value
            for name, value in locals().items()
            if name not in ("self", "environment", "more")
        }
        request = Request(_core.Settings())
        request.apply(environment, keywords | more | {"name": "ppo"})
        self._start(request)
