"""Decides how the training copies of a Python environment are stepped, and where."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any, cast

from rollick import _core
from rollick._compiled import MachineCodeEnv
from rollick._envs.buffers import Buffers, Copies
from rollick._envs.copy import Options
from rollick._envs.factory import EnvFactory
from rollick._envs.layers import Env, is_bare, step_limits
from rollick._envs.local import LocalCopies
from rollick._envs.mujoco_copies import MujocoCopies
from rollick._envs.reports import InfoKeys
from rollick._envs.shards import Shards
from rollick._envs.team_copies import TeamCopies
from rollick._envs.vector import VectorCopies
from rollick._envs.workers import WorkerCopies
from rollick._extras import require
from rollick.errors import ConfigError


def training_copies(
    factory: EnvFactory, config: dict[str, Any], cluster: Any, opened: ExitStack
) -> Copies | _core.Compiled:
    """The fastest way that gives the same results. A connection is left in `opened`."""
    env, log, workers = config["env"], config["log"], config["env"].get("workers")
    is_remote, threads = bool(workers) or cluster is not None, config["threads"]
    _check_settings(factory, env, is_remote)
    keys = InfoKeys(log["info_keys"], log["info_sums"], log["info_means"])
    options = Options(
        env.get("max_episode_steps"),
        env["replay_limit"],
        keys,
        env["action_masks"],
        terminal_on_life_loss=env.get("terminal_on_life_loss", False),
    )

    if copies := factory.own_copies(options):
        return copies
    if factory.team:
        return TeamCopies(factory.envs(env["n_envs"]), options, env.get("global_state", False))
    if factory.vector:
        return VectorCopies(factory.vector, Buffers(factory.spaces, env["n_envs"]), options)

    envs = [] if is_remote and not factory.inspect(_is_compiled) else factory.envs(env["n_envs"])
    if code := compiled(envs, options.time_limit):
        return code
    if is_remote:
        pool = _pool(factory, env, cluster, opened)
        copies = WorkerCopies(pool, factory.spaces, options, env["worker_timeout"])
        factory.discard_sample()
        return copies
    if MujocoCopies.suit(envs, options):
        return MujocoCopies(envs, Buffers(factory.spaces, len(envs)), options, threads)
    if workers is None and (adaptive := _adaptive(factory, envs, env, options, threads)):
        return adaptive
    return LocalCopies(envs, Buffers(factory.spaces, len(envs)), options)


def _is_compiled(env: Env) -> bool:
    """Whether nothing but its machine code decides what it does."""
    own = env.unwrapped
    is_inherited = type(own).step is MachineCodeEnv.step and type(own).reset is MachineCodeEnv.reset
    return is_inherited and is_bare(env)


def compiled(envs: Sequence[Any], limit: int | None) -> _core.Compiled | None:
    """The code that the engine can step in place of these copies, with their time limit."""
    if not envs or not all(map(_is_compiled, envs)):
        return None
    if len({(env.unwrapped.origin, *step_limits(env)) for env in envs}) > 1:
        return None
    code: _core.Compiled = envs[0].unwrapped.code
    limits = [*step_limits(envs[0]), code.time_limit]
    return code.limited_to(limit or min(filter(None, limits), default=None))


def _check_settings(factory: EnvFactory, env: dict[str, Any], is_remote: bool) -> None:
    count, limit = env["n_envs"], env.get("max_episode_steps")
    if factory.count not in (None, count):
        raise ConfigError(
            f"env.n_envs is {count}, but {factory.count} were given; pass a function that "
            "makes a copy"
        )
    if factory.team and is_remote:
        raise ConfigError("a PettingZoo environment steps in this process, without workers")
    if factory.is_borrowed and is_remote:
        what = "env.workers" if env.get("workers") else "a cluster"
        raise ConfigError(f"{what} needs an id, or a function that makes the environment")
    if factory.vector and limit:
        raise ConfigError(
            "env.max_episode_steps cannot be added to a ready VectorEnv; limit its copies"
        )
    if limit and any(own < limit for own in factory.inspect(step_limits)):
        raise ConfigError(
            f"env.max_episode_steps is {limit}, but the environment has a shorter "
            "TimeLimit of its own"
        )


def _pool(factory: EnvFactory, env: dict[str, Any], cluster: Any, opened: ExitStack) -> Shards:
    # These are imported here because few programs need them, and they are slow to import.
    makers = factory.makers(env["n_envs"])
    if cluster is None:
        from rollick._envs.pool import WorkerPool

        return WorkerPool(makers, env["workers"])

    require("distributed", "a cluster", "cluster")
    from rollick._dask import connect
    from rollick._envs.cluster import ClusterPool

    if isinstance(cluster, str):
        cluster = opened.enter_context(closing(connect(cluster)))
    return ClusterPool(makers, cluster, env.get("workers"), env["replay_limit"] > 0)


def _adaptive(
    factory: EnvFactory, envs: list[Env], env: dict[str, Any], options: Options, threads: int
) -> Copies | None:
    """Copies that may move to workers, unless it is plain that these cannot."""
    workers = min(threads, len(envs))
    if workers < 2 or factory.count or not options.replay_limit or os.name != "posix":
        return None
    from rollick._envs.adaptive import AdaptiveCopies

    [maker], timeout = factory.makers(1), env["worker_timeout"]
    with suppress(ConfigError, OSError):
        return cast(Copies, AdaptiveCopies(envs, maker, factory.spaces, options, workers, timeout))
    return None
