"""`rollick import`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rollick import _core
from rollick._envs import EnvFactory
from rollick._request import Request
from rollick._spaces import is_continuous
from rollick.errors import ConfigError
from rollick.sb3 import _files, _zoo
from rollick.sb3._archive import Archive, read_vec_normalize
from rollick.sb3._library import Named
from rollick.sb3._noise import as_table
from rollick.sb3._normalization import Normalization
from rollick.sb3._off_policy import DDPG, DQN, SAC, TD3
from rollick.sb3._on_policy import A2C, PPO, TRPO, MaskablePPO, RecurrentPPO
from rollick.sb3._policies import DECLARED_ACTIVATIONS, policy_name
from rollick.sb3._saving import SavedModel
from rollick.sb3._translation import without_ignored

CLASSES: dict[str, type[SavedModel]] = {
    own.__name__.lower(): own for own in (A2C, DDPG, DQN, MaskablePPO, PPO, SAC, TD3, TRPO)
} | {"ppo_lstm": RecurrentPPO}


def import_file(
    file: Path, out: Path | None, statistics: Path | None, env_id: str | None, algo: str | None
) -> str:
    if file.suffix.lower() not in (".yml", ".yaml"):
        if out is None:
            raise ConfigError("a model becomes a run folder; name it with --out")
        return _import_model(file, out, statistics, env_id, algo)

    if out or statistics or env_id is None:
        raise ConfigError("a YAML file takes --env, which names the entry to print, and --algo")
    return _config(_class(algo or file.stem), _zoo.read_entry(file, env_id), env_id)


def _class(name: str) -> type[SavedModel]:
    if name.lower() not in CLASSES:
        raise ConfigError(f"{name!r} is no algorithm here; pass --algo, with {', '.join(CLASSES)}")
    return CLASSES[name.lower()]


def _import_model(
    file: Path, out: Path, statistics: Path | None, env_id: str | None, algo: str | None
) -> str:
    if file.is_file() and not _files.is_zip(file):
        raise ConfigError(
            f"{file} is no ZIP archive; one that rollick.sb3 wrote is a checkpoint, which every "
            "command reads as it is"
        )
    archive = Archive(file, {})
    kind = _class(algo or archive.algorithm)

    # A run folder holds no objects, so these become settings.
    settings = archive.settings(kind._hyperparameters())
    given: dict[str, Any] = {key: own for key, own in settings.items() if isinstance(own, dict)}
    given["steps"] = max(archive.get("num_timesteps", 0), 1)
    if (noise := archive.action_noise()) is not None:
        given["noise"] = as_table(noise)
    if wrapper := statistics and read_vec_normalize(statistics):
        normalization = Normalization(wrapper, archive.get("observation_space"))
        given |= normalization.settings()
        if wrapper.norm_reward:
            given |= {"normalize_reward": True, "clip_reward": wrapper.clip_reward}

    model = kind._imported(archive, env_id, given)
    if wrapper:
        normalization.supply(model.agent._trainer(), bool(wrapper.norm_reward))
    model._write_notes()
    model.agent._write_run_to(out)
    return str(out)


def _config(kind: type[SavedModel], entry: dict[str, Any], env_id: str) -> str:
    settings = _zoo.arguments(entry)
    policy = policy_name(settings.pop("policy", "MlpPolicy"), kind._policy_suffix)
    policy_kwargs = settings.pop("policy_kwargs", None) or {}
    if not isinstance(policy_kwargs, dict):
        raise ConfigError(f"policy_kwargs must be a dict, not {policy_kwargs!r}")

    function = policy_kwargs.get("activation_fn")
    if isinstance(function, Named) and function.name.lower() not in DECLARED_ACTIVATIONS:
        raise ConfigError(
            f"a config's activation is {' or '.join(DECLARED_ACTIVATIONS)}, and not "
            f"{function.name}; train with RL Zoo itself, with rollick.sb3's classes"
        )

    factory = EnvFactory.by_id(env_id, settings.get("env_kwargs") or {}, settings.get("atari"))
    is_gaussian = is_continuous(factory.spaces["action"]) and not kind._is_replayed
    factory.discard_sample()
    settings, policy_kwargs = without_ignored(settings, policy_kwargs, is_gaussian)

    request = Request(_core.Settings())
    request.settings.set("algo.name", kind._agent_class._algo)
    request.apply(env_id, kind._keywords(policy, policy_kwargs, settings, factory))
    request.settings.resolve()
    return request.settings.to_toml().rstrip()
