"""Stable-Baselines3's arguments as Rollick's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rollick.errors import ConfigError

FIXED = {"rollout_buffer_class": None, "rollout_buffer_kwargs": None, "_init_setup_model": True}
"""Arguments of which Rollick has only Stable-Baselines3's default."""


def device(name: Any) -> str:
    """`"auto"` is the CPU, which is the faster for all but large networks."""
    if str(name).startswith("cuda:") and str(name) != "cuda:0":
        raise ConfigError(f"cannot translate device={name!r}; choose a card as 'gpu:NAME'")
    return {"auto": "cpu", "cuda": "gpu", "cuda:0": "gpu", "mps": "gpu"}.get(str(name), str(name))


def without_fixed(arguments: Mapping[str, Any], fixed: Mapping[str, Any] = FIXED) -> dict[str, Any]:
    for name in arguments.keys() & fixed.keys():
        if arguments[name] != fixed[name] and arguments[name] != {}:
            raise ConfigError(
                f"cannot translate {name}={arguments[name]!r}; Rollick has only "
                f"{name}={fixed[name]!r}"
            )
    return {name: value for name, value in arguments.items() if name not in fixed}


def without_ignored(
    settings: Mapping[str, Any], policy_kwargs: Mapping[str, Any], is_gaussian: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A file's arguments, without those that Stable-Baselines3 would ignore and Rollick refuse."""
    ignored = set() if settings.get("use_sde") else {"sde_sample_freq", "use_sde_at_warmup"}
    if not str(settings.get("ent_coef", "auto")).startswith("auto"):
        ignored.add("target_entropy")
    if not (is_gaussian or settings.get("use_sde")):
        ignored |= {"log_std_init", "clip_mean", "use_expln", "full_std"}
    own, of_policy = (
        {name: value for name, value in table.items() if name not in ignored}
        for table in (settings, policy_kwargs)
    )
    return own, of_policy
