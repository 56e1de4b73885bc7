"""An entry of RL Zoo's YAML as the arguments of a model. Its snippets of Python are never run."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any

from rollick._envs import suites
from rollick._extras import require
from rollick.errors import ConfigError
from rollick.sb3._library import PACKAGE, Named
from rollick.sb3._noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise, as_table

MAX_BYTES = 1 << 20
MAX_VALUES = 1_000
ATARI_WRAPPER = f"{PACKAGE}.common.atari_wrappers.AtariWrapper"
NORMALIZE = {
    "norm_obs": "normalize_obs",
    "norm_reward": "normalize_reward",
    "clip_obs": "clip_obs",
    "clip_reward": "clip_reward",
}


def read_entry(file: Path, env_id: str) -> dict[str, Any]:
    """The id's own entry, else the one for Atari, else the default one."""
    require("yaml", "reading RL Zoo's settings", "zoo")
    import yaml

    try:
        if file.stat().st_size > MAX_BYTES:
            raise ConfigError(f"cannot read {file}: it has more than {MAX_BYTES} bytes")
        entries = yaml.safe_load(file.read_bytes())
    except (OSError, RecursionError, yaml.YAMLError) as error:
        raise ConfigError(f"cannot read {file}: {error}") from None

    by_name = (
        {str(key).lower(): own for key, own in entries.items()} if isinstance(entries, dict) else {}
    )
    names = [env_id.lower(), "atari" if suites.is_atari(env_id) else "default"]
    entry = next((by_name[name] for name in names if name in by_name), None)
    if not isinstance(entry, dict):
        raise ConfigError(f"{file} has no entry for {env_id}")

    # An alias may stand for a great many values.
    values: list[Any] = [entry]
    for value in values:
        values += (
            value.values() if isinstance(value, dict) else value if type(value) is list else []
        )
        if len(values) > MAX_VALUES:
            raise ConfigError(f"the entry for {env_id} in {file} has more than {MAX_VALUES} values")
    return {str(key).lower(): value for key, value in entry.items()}


def arguments(entry: dict[str, Any]) -> dict[str, Any]:
    """What Zoo does around a model becomes Rollick's keywords, beside the model's own arguments."""
    rest = {key: _value(key, value) for key, value in entry.items()}
    own: dict[str, Any] = {"steps": rest.pop("n_timesteps")} if "n_timesteps" in rest else {}

    if normalize := rest.pop("normalize", False):
        table = {"norm_obs": True, "norm_reward": True} | (
            normalize if isinstance(normalize, dict) else {}
        )
        own |= {NORMALIZE.get(key, f"normalize.{key}"): value for key, value in table.items()}
    if (wrappers := rest.pop("env_wrapper", None)) in (ATARI_WRAPPER, [ATARI_WRAPPER]):
        own |= {"atari": True, "terminal_on_life_loss": True}
        wrappers = None
    if code := wrappers or rest.get("vec_env_wrapper") or rest.get("callback"):
        raise ConfigError(
            f"a config holds no code, and this entry has {code}; wrap the environment in a "
            "class of your own, or train with RL Zoo itself, with rollick.sb3's classes"
        )

    if kind := rest.pop("noise_type", None):
        noise = NormalActionNoise if "normal" in str(kind).lower() else OrnsteinUhlenbeckActionNoise
        own["noise"] = as_table(noise(0.0, _number(rest.pop("noise_std", None), "noise_std")))
    return own | rest


def _number(value: Any, key: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ConfigError(f"{key} must be a number, not {value!r}") from None


def _value(key: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        if value.lower().startswith("lin_"):
            return {"linear": [float(value[4:]), 0.0]}
        if key in ("policy_kwargs", "normalize", "replay_buffer_kwargs"):
            return _expression(ast.parse(value.strip(), mode="eval").body)
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise ConfigError(f"cannot read {key} = {value!r:.200}: {error}") from None
    return value


def _expression(node: ast.expr) -> Any:
    """Literals, `dict(...)`, and the names of PyTorch's and Stable-Baselines3's classes."""
    match node:
        case ast.Call(ast.Name("dict"), [], keywords):
            return {own.arg: _expression(own.value) for own in keywords}
        case ast.Dict(keys, values) if all(keys):
            pairs = zip(filter(None, keys), values, strict=True)
            return {ast.literal_eval(key): _expression(value) for key, value in pairs}
        case ast.Attribute(owner, name) if ast.unparse(owner).endswith(("nn", "optim")):
            return Named("torch.nn" if ast.unparse(owner).endswith("nn") else "torch.optim", name)
        case ast.Name("RMSpropTFLike" as name):
            return Named(f"{PACKAGE}.common.sb2_compat.rmsprop_tf_like", name)
        case ast.List() | ast.Tuple() | ast.Constant() | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError(f"{ast.unparse(node)} is code, and none is run from a file")
