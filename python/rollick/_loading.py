"""Agents from configs, recipes and saved files."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from rollick import _core
from rollick._agent import Agent
from rollick._envs import EnvLike
from rollick._request import NAME_AN_ENV, TABLES, Request
from rollick.errors import ConfigError


def from_config(
    path_or_dict: str | PathLike[str] | Mapping[str, Any],
    env: EnvLike | None = None,
    **changes: Any,
) -> Agent:
    """A new agent from a TOML file, or from a dict with the same tables.

    Args:
        path_or_dict: The config. `learn()` without an argument trains for its `steps`.
        env: An environment in place of the config's.
        changes: Keywords, as an algorithm's class takes them, laid over the config.
    """
    if not isinstance(path_or_dict, Mapping):
        return _new_agent(Request(_core.Settings.from_file(path_or_dict)), env, changes)

    request = Request(_core.Settings())
    request.apply(None, {name: value for name, value in path_or_dict.items() if name in TABLES})
    for name in path_or_dict.keys() - TABLES:
        request.set(name, path_or_dict[name])
    request.changed -= NAME_AN_ENV
    return _new_agent(request, env, changes)


def from_recipe(algo: str, env_id: str, env: EnvLike | None = None, **changes: Any) -> Agent:
    """A new agent with the bundled settings for this pair; `learn()` runs the whole recipe.

    `env` and `changes` are as for `from_config`.
    """
    settings = _core.Settings.from_recipe(algo, env_id, changes.get("start_from") is not None)
    return _new_agent(Request(settings), env, changes)


def load(path: str | PathLike[str], env: EnvLike | None = None, **changes: Any) -> Agent:
    """An agent from a checkpoint, a policy file or a run folder. Loading runs no code from it.

    Args:
        path: The file or folder. A policy file can act, but not train.
        env: The environment. Training and scoring need it again if it was a Python
            object or its id imports a module.
        changes: Keywords, as an algorithm's class takes them, for fine-tuning. Functions are not
            stored, so pass them again. With `out` equal to `path`, the run folder is continued.
    """
    saved = _core.Saved(path)
    settings = saved.settings()
    if settings is None and changes:
        raise ConfigError(
            f"{path} holds a policy, not a checkpoint, so {', '.join(changes)} would have no effect"
        )

    request = Request(settings or _core.Settings(), is_stored=True)
    request.apply(None, changes | {"env": env})
    request.prefer_registered()
    policy = saved.policy()
    agent = _blank(policy.algo)
    agent._set_up(request, saved, policy)

    if (
        request.out is not None
        and Path(path).is_dir()
        and Path(path).resolve() == Path(request.out).resolve()
    ):
        agent._trainer().continue_in(path)
        agent._trainer().release_folder()
    elif request.out is not None:
        agent._write_run_to(request.out)
    elif settings is not None and env is not None:
        agent._trainer()
    return agent


def _new_agent(request: Request, env: EnvLike | None, changes: dict[str, Any]) -> Agent:
    request.apply(None, changes | {"env": env})
    agent = _blank(request.settings.resolve()["algo"]["name"])
    agent._start(request)
    return agent


def _blank(algo: str) -> Agent:
    if algo not in Agent._classes:
        raise ConfigError(f"the algorithm {algo!r} is unknown to this release; upgrade Rollick")
    return object.__new__(Agent._classes[algo])
