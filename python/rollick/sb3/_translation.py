"""Stable-Baselines3's arguments as Rollick's."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from rollick.errors import ConfigError
from rollick.sb3.vec_env import DummyVecEnv, SubprocVecEnv

POLICIES = ("MlpPolicy", "MultiInputPolicy")
FIXED = {
    "use_sde": False,
    "sde_sample_freq": -1,
    "stats_window_size": 100,
    "rollout_buffer_class": None,
    "rollout_buffer_kwargs": None,
    "_init_setup_model": True,
}
"""Arguments of which Rollick has only Stable-Baselines3's default."""
FIXED_FOR_POLICY = {
    "ortho_init": True,
    "normalize_images": True,
    "share_features_extractor": True,
    "squash_output": False,
}
DECLARED = (
    "Rollick's networks are declared, as in rollick.PPO(network={'hidden': [64, 64], "
    "'activation': 'relu'})"
)


def check_policy(policy: Any) -> None:
    if policy not in POLICIES:
        raise ConfigError(
            f"cannot translate the policy {policy!r}; use {' or '.join(POLICIES)}. {DECLARED}"
        )


def check_device(device: Any) -> None:
    if str(device) not in ("auto", "cpu"):
        raise ConfigError(f"cannot translate device={device!r}; this build computes on the CPU")


def without_fixed(arguments: Mapping[str, Any], fixed: Mapping[str, Any] = FIXED) -> dict[str, Any]:
    for name in arguments.keys() & fixed.keys():
        if arguments[name] != fixed[name]:
            raise ConfigError(
                f"cannot translate {name}={arguments[name]!r}; Rollick has only "
                f"{name}={fixed[name]!r}"
            )
    return {name: value for name, value in arguments.items() if name not in fixed}


def network(policy_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The `[network]` table."""
    rest, table = without_fixed(policy_kwargs, FIXED_FOR_POLICY), {}
    if (layers := rest.pop("net_arch", None)) is not None:
        if isinstance(layers, list) and len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = layers[0]
        if isinstance(layers, Mapping) and list(layers.get("pi", [])) != list(layers.get("vf", [])):
            raise ConfigError(
                f"cannot translate net_arch={layers!r}: the actor and the critic have the same "
                f"layers. {DECLARED}"
            )
        table["hidden"] = layers.get("pi", []) if isinstance(layers, Mapping) else layers

    if "activation_fn" in rest:
        activation = rest.pop("activation_fn")
        table["activation"] = getattr(activation, "__name__", activation)
    if "log_std_init" in rest:
        table["log_std_init"] = rest.pop("log_std_init")
    if rest:
        raise ConfigError(f"cannot translate {', '.join(rest)} in policy_kwargs. {DECLARED}")
    return table


def environment(env: Any) -> tuple[Any, dict[str, Any]]:
    """The environment as Rollick takes it, and the keywords that go with it."""
    if isinstance(env, SubprocVecEnv):
        return env.env_fns, {"workers": min(env.num_envs, os.cpu_count() or 1)}
    return (env.envs if isinstance(env, DummyVecEnv) else env), {}
