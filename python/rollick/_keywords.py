"""The keywords that algorithms share. Their defaults are in docs/config.md and `agent.config`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

from rollick._envs import EnvLike

Schedule: TypeAlias = float | Mapping[str, Sequence[float]] | Callable[[float], float]
"""A number, `{"linear": [start, end]}`, or a function of the remaining progress, from 1 to 0."""
Table: TypeAlias = Mapping[str, Any]
Interval: TypeAlias = int | tuple[int, Literal["step", "episode"]]
"""A number of steps, or a number with its unit."""
Noise: TypeAlias = Table | Literal["off", "gaussian", "ou", "ou_weights", "adaptive"] | None
"""The `[noise]` table, such as `{"kind": "ou", "sigma": 0.3}`; only its kind; or None for none."""


class RunKeywords(TypedDict, total=False):
    """What every algorithm takes."""

    steps: int
    """What `learn()` trains for without an argument."""
    seed: int
    threads: int | None
    """Threads to compute on. It never changes a result."""
    device: str
    """`"cpu"`, `"gpu"` or `"gpu:NAME"`. A GPU needs a build with the `gpu` feature."""
    precision: Literal["float32", "bfloat16"]
    """`"bfloat16"` trains wide networks faster, on processors with AVX-512 BF16."""
    out: str | PathLike[str] | None
    """A run folder for logs and checkpoints. Without it nothing is written to disk."""
    start_from: str | PathLike[str] | None
    """A saved policy or run folder whose weights the run starts with."""

    tasks: Sequence[Table | EnvLike]
    """For each task, keywords for the environment; or else, with no first argument, its own."""
    n_envs: int
    """Copies of the environment; more than one needs an id or a function."""
    workers: int | None
    """Processes that share the copies; by default chosen by timing. It never changes a result."""
    cluster: Any
    """A Dask client or its scheduler's address, on whose workers the copies step."""
    worker_timeout: float
    replay_limit: int
    source: str
    env_kwargs: Table
    """Keywords for `gymnasium.make`, or for a native environment."""
    max_episode_steps: int | None
    frame_stack: int
    action_masks: bool
    global_state: bool
    """Let the critic read `state()` of a PettingZoo environment."""
    atari: bool
    terminal_on_life_loss: bool
    normalize_obs: bool
    normalize_leaves: Sequence[str] | None
    clip_obs: float
    normalize_reward: bool
    clip_reward: float
    sign_rewards: bool
    reward_delay: int | None
    eval_env: EnvLike | None
    """A separate environment for evaluation. It switches `eval` on."""

    env: Table | EnvLike
    """The `[env]` table; or the environment, if there is no first argument."""
    network: Table
    """The `[network]` table, such as `{"hidden": [64], "memory": {"kind": "lstm"}}`."""
    optimizer: Table | None
    """The `[optimizer]` table, such as `{"kind": "adamw"}`."""
    bonus: Table
    """The `[bonus]` table, such as `{"rnd": {}}`."""
    regularizer: Table
    """The `[regularizer]` table, such as `{"mirror": {}}`."""
    losses: Mapping[str, Callable[..., Any] | str]
    """Functions of a batch and the policy, in PyTorch. Each is added, or replaces its namesake."""
    task_embedding: Table | None
    advice: Table | None
    """For DQN, the `[advice]` table. Its `teacher` is a path, or a function of an observation."""
    eval: Table | None
    stop: Table
    log: Table
    checkpoint: Table


class OnPolicyKeywords(RunKeywords, total=False):
    """What PPO, A2C, VPG and TRPO all take."""

    learning_rate: Schedule
    n_steps: int
    """Steps that each copy takes between updates."""
    gamma: float
    gae_lambda: float
    critic_target: Literal["gae", "returns"]
    normalize_advantage: bool
    bessel_correction: bool
    positive_advantage: bool
    ent_coef: Schedule
    entropy_mode: Literal["none", "regularized", "max"]
    entropy_estimate: Literal["analytic", "sampled"]
    entropy_softplus: bool
    entropy_stop_gradient: bool | None
    use_sde: bool
    """Explore with smooth, state-dependent noise."""
    sde_sample_freq: int
    log_kl: bool


class OffPolicyKeywords(RunKeywords, total=False):
    """What every algorithm with a replay buffer takes."""

    learning_rate: Schedule
    max_grad_norm: float
    buffer_size: int
    """The observations that replay keeps, over all copies."""
    learning_starts: Interval
    """The warm-up of random actions; its steps are counted over all copies."""
    train_freq: Interval
    """How often to learn; its steps are those of each copy."""
    gradient_steps: int
    """Gradient steps each time; -1 for as many as there are new transitions."""
    batch_size: int
    tau: float
    gamma: float
    n_steps: int
    """The rewards that a target sums before it bootstraps."""
    reward_scale: float
    prioritized: bool
    """Replay transitions more often the larger their last error was."""
    prioritized_alpha: float
    prioritized_beta: Schedule
    her: Table | None
    """The `[her]` table, such as `{"n_sampled_goal": 4}`. It switches hindsight replay on."""
