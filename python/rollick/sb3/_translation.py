"""Stable-Baselines3's arguments as Rollick's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rollick._envs import EnvFactory
from rollick.errors import ConfigError
from rollick.sb3._vec_env import DummyVecEnv, SubprocVecEnv

FIXED = {
    "stats_window_size": 100,
    "rollout_buffer_class": None,
    "rollout_buffer_kwargs": None,
    "_init_setup_model": True,
}
"""Arguments of which Rollick has only Stable-Baselines3's default."""
FIXED_ON_LOAD = {"print_system_info": False, "force_reset": True}


def device(name: Any) -> str:
    """`"auto"` is the CPU, which is the faster for all but large networks."""
    if str(name).startswith("cuda:") and str(name) != "cuda:0":
        raise ConfigError(f"cannot translate device={name!r}; choose a card as 'gpu:NAME'")
    return {"auto": "cpu", "cuda": "gpu", "cuda:0": "gpu", "mps": "gpu"}.get(str(name), str(name))


def without_fixed(arguments: Mapping[str, Any], fixed: Mapping[str, Any] = FIXED) -> dict[str, Any]:
    for name in arguments.keys() & fixed.keys():
        if arguments[name] != fixed[name]:
            raise ConfigError(
                f"cannot translate {name}={arguments[name]!r}; Rollick has only "
                f"{name}={fixed[name]!r}"
            )
    return {name: value for name, value in arguments.items() if name not in fixed}


def environment(env: Any) -> tuple[Any, dict[str, Any]]:
    """The environment as Rollick takes it, and the keywords that go with it."""
    if isinstance(env, SubprocVecEnv) and env.pool:
        return EnvFactory.of_pool(env.pool), {"workers": len(env.pool.shards)}
    return (env._envs if isinstance(env, DummyVecEnv) else env), {}
