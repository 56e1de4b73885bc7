"""Python keywords as settings, apart from the few things that a config cannot hold."""

from __future__ import annotations

import copy
import re
import zlib
from collections.abc import Callable, Mapping
from os import PathLike, fspath
from typing import Any

import numpy as np

from rollick import _core, _dataset
from rollick._digest import digest
from rollick._envs import EnvFactory, Environments
from rollick._envs.environments import stands_for_an_object
from rollick._envs.factory import Maker
from rollick._envs.gymnasium_ids import is_overridden, make_keywords, portable_maker
from rollick._modules import Modules
from rollick._spaces import MAX_DEPTH
from rollick._teacher import on_leaves
from rollick.errors import ConfigError

_KEYS = _core.config_keys()
TABLES = {table for table, _ in _KEYS if table}
SETTINGS = TABLES | {key for table, key in _KEYS if table in ("", "env", "algo")}
SETTINGS = SETTINGS - {"id", "name", "fingerprint"} | {"env_kwargs", "eval_env", "out", "cluster"}
"""The keywords, but for those that a user may want as labels."""
TABLE_OF_KEY = {key: table for table, key in _KEYS if table in ("", "env")}
SCHEDULES = (
    "algo.learning_rate",
    "algo.actor_learning_rate",
    "algo.critic_learning_rate",
    "algo.clip_range",
    "algo.clip_range_vf",
    "algo.ent_coef",
    "algo.prioritized_beta",
)
MODULE_KEYS = re.compile(r"\.(encoder|module)$|\.encoders\.|^losses\.", re.IGNORECASE)
NEED_A_FOLDER = {
    "checkpoint.every_steps",
    "checkpoint.policy_every_steps",
    "log.episodes",
    "log.histograms",
    "log.trace",
}
NAME_AN_ENV = {"env.id", "env.source", "env.atari"}
DECIDE_EPISODES = {
    "env.source",
    "env.kwargs",
    "env.tasks",
    "env.max_episode_steps",
    "env.action_masks",
}


class _Default:
    def __repr__(self) -> str:
        return "DEFAULT"


DEFAULT: Any = _Default()
"""Leaves a setting at its default. Defaults are written once, in the core."""


class Request:
    """What a user asked for: settings, and the Python objects that go with them."""

    def __init__(self, settings: _core.Settings, is_stored: bool = False) -> None:
        self.settings = settings
        self.is_stored = is_stored
        """Whether the settings began in a saved file, rather than with the user."""
        self.functions: dict[str, Callable[[float], float]] = {}
        self.teacher: Callable[[Any], Any] | None = None
        self.dataset: bytes | None = None
        self.environments = Environments()
        self.out: str | PathLike[str] | None = None
        self.changed: set[str] = set()

    @property
    def trusts_id(self) -> bool:
        """Whether `env.id` may import a module."""
        return not self.is_stored or "env.id" in self.changed

    @property
    def trusts_eval_id(self) -> bool:
        return not self.is_stored or "eval.env.id" in self.changed

    @property
    def is_scored_on_an_object(self) -> bool:
        return stands_for_an_object(self._eval_env)

    @property
    def _eval_env(self) -> dict[str, Any]:
        table = self.settings.get("eval.env")
        return table if isinstance(table, dict) else {}

    def needing_a_folder(self) -> list[str]:
        """The keys that the user has switched on, and that only write to a run folder."""
        keys = sorted(self.changed & NEED_A_FOLDER if self.is_stored else NEED_A_FOLDER)
        return [key for key in keys if self.settings.get(key) not in (None, False, "none")]

    def for_evaluation(self) -> Request:
        """A request with only what decides where a policy is scored."""
        request, ours = Request(_core.Settings()), self.environments
        request.environments = ours.without_copies()

        keys = self.changed & DECIDE_EPISODES
        for key in keys | {"env.id"} if self.trusts_id else keys:
            request.settings.set(key, self.settings.get(key))

        table = {} if self.is_scored_on_an_object else self._eval_env
        has_objects = ours.training or ours.evaluation or ours.tasks
        if has_objects and not table.keys() & {"id", "source", "kwargs"}:
            request.settings.set("env", {"id": "given", "source": "given"})
        if _core.names_code(table.get("id", "")) and not self.trusts_eval_id:
            raise ConfigError(
                f"eval.env.id is stored as {table['id']!r}, which would import a module; if you "
                "trust that module, name the id yourself, with env="
            )
        if table:
            request.settings.set("eval.env", table)
        return request

    def apply(self, environment: Any, keywords: Mapping[str, Any]) -> None:
        """Lays an environment and keywords over the settings."""
        keywords = {key: value for key, value in keywords.items() if value is not DEFAULT}
        if not isinstance(keywords.get("env", {}), Mapping):
            if environment is not None and keywords["env"] is not None:
                raise ConfigError(
                    "the environment is given twice; as a keyword beside it, env takes a "
                    "dict of settings"
                )
            named = keywords.pop("env")
            environment = environment if named is None else named

        self.out = keywords.pop("out", None)
        eval_env = keywords.pop("eval_env", None)
        self.environments.cluster = keywords.pop("cluster", self.environments.cluster)

        if isinstance(environment, str):
            self._name_environment(environment)
        kwargs = self._set_keywords(keywords)
        if isinstance(environment, str | None):
            environment = self._set_kwargs(kwargs)
        elif kwargs or self.changed & NAME_AN_ENV:
            raise ConfigError(
                "env.id, env.source, env.atari and env.kwargs have no effect on an environment "
                "that you build yourself"
            )

        if environment is not None and "env.tasks" in self.changed and not self.environments.tasks:
            raise ConfigError(
                "tasks that are keywords have no effect on an environment that you build yourself; "
                "give its id, or an environment for each task"
            )
        if self.environments.tasks:
            self._give_tasks(
                has_environment=environment is not None or "env.id" in self.changed or bool(kwargs)
            )
        if environment is not None:
            self._give_environment(EnvFactory.of(environment))
        if eval_env is not None:
            self._give_evaluation(eval_env)

    def prefer_registered(self) -> None:
        """Gives an id that the user has named and registered its meaning, though a native
        environment has it too. Another process could not tell the two apart, so it is an object."""
        env_id, eval_env = self.settings.get("env.id"), self._eval_env
        if self.trusts_id and _is_users(env_id, self.settings.get("env.source")):
            if self.settings.get("env.tasks"):
                raise ConfigError(
                    f'{env_id} is both yours and native; choose with env.source = "gymnasium" or '
                    '"native"'
                )
            self._give_environment(EnvFactory.of(self._maker({})))

        if self.trusts_eval_id and _is_users(eval_env.get("id"), eval_env.get("source")):
            self.settings.set("eval.env.source", "gymnasium")

    def trainer(self, saved: _core.Saved | None) -> _core.Trainer:
        """A new one, or one that takes up a checkpoint."""
        self._note_fingerprint()
        if saved:
            trainer = _core.Trainer.restore(saved, self.settings, self.environments, self.changed)
        else:
            trainer = _core.Trainer(self.settings, self.environments)
        if self.teacher:
            trainer.supply_teacher(on_leaves(self.teacher, trainer.policy().spaces))
        if self.dataset:
            trainer.supply_dataset(self.dataset)
        self.dataset = None
        return trainer

    def changed_by(
        self, config: Mapping[str, Any] | None, environment: Any, keywords: Mapping[str, Any]
    ) -> Request:
        """One for the same run with these arguments. `config` is as the run has settled it."""
        request = Request(copy.copy(self.settings), is_stored=True)
        for key, value in (config or {}).items():
            request.settings.set(key, value)
        request.functions, request.teacher = dict(self.functions), self.teacher
        request.environments = self.environments.without_copies()
        if environment is not None:
            request.environments.training = None
        request.apply(environment, keywords)
        request.changed |= self.changed if self.is_stored else {"env.id", "eval.env.id"}
        request.settings.resolve()
        return request

    def _note_fingerprint(self) -> None:
        """Lets a report tell runs apart that differ only in the objects that they were given."""
        ours = self.environments
        factories = [own for own in (ours.training, ours.evaluation, *ours.tasks) if own]
        functions = [self.functions[key] for key in sorted(self.functions)]
        digests = [factory.digest() for factory in factories]
        digests += [digest(own) for own in (*functions, self.teacher) if own]
        digests += [zlib.crc32(self.dataset)] if self.dataset else []
        if digests:
            self.settings.set("fingerprint", f"{digest(digests):08x}")

    def set(self, key: str, value: Any) -> None:
        """Sets one dotted key."""
        self.functions.pop(key, None)
        if key in SCHEDULES and callable(value):
            self.functions[key], value = value, "function"
        if key.lower() == "advice.teacher" and callable(value):
            self.teacher, value = value, "function"
        if key.lower() == "algo.dataset" and not isinstance(value, str | PathLike):
            self.dataset, value = _dataset.archive(value), "given"
        if key.lower() == "env.tasks" and not _are_keywords(value):
            self.environments.tasks = [EnvFactory.of(task) for task in value]
            value = [{}] * len(value)
        self.settings.set(key, _plain(key, value, self.environments.modules))
        self.changed.add(key)
        if key == "eval.env" and isinstance(value, Mapping) and "id" in value:
            self.changed.add("eval.env.id")

    def _set_keywords(self, keywords: Mapping[str, Any]) -> Any:
        """Sets all but `env.kwargs`, which may hold anything and so is returned."""
        entries: dict[str, Any] = {}
        for name, value in keywords.items():
            if name in TABLES and isinstance(value, Mapping):
                self.settings.set(name, {})
                entries |= {f"{name}.{key}": item for key, item in value.items()}
            elif name == "env_kwargs":
                entries["env.kwargs"] = value
            else:
                table = "" if name in TABLES else TABLE_OF_KEY.get(name, "algo")
                entries[f"{table}.{name}" if table else name] = value

        kwargs = entries.pop("env.kwargs", None)
        if not isinstance(kwargs, Mapping | None):
            raise ConfigError(f"env.kwargs must be a dict, not {kwargs!r}")
        for key, value in entries.items():
            self.set(key, value)
        return kwargs

    def _set_kwargs(self, kwargs: Mapping[str, Any] | None) -> Maker | None:
        """Keywords that a config cannot hold give a function that makes the environment instead."""
        if not kwargs:
            return None
        if _is_storable(kwargs):
            self.settings.set("env.kwargs", dict(kwargs))
            self.changed.add("env.kwargs")
            return None

        if not self.trusts_id or self.settings.get("env.id") is None:
            raise ConfigError("env.kwargs that hold Python objects need the id given beside them")
        return self._maker(kwargs)

    def _maker(self, kwargs: Mapping[str, Any]) -> Maker:
        """What makes Gymnasium's environment of the id, with further keywords."""
        env = self.settings.get("env")
        return portable_maker(env["id"], make_keywords(env) | dict(kwargs), env.get("atari"))

    def _name_environment(self, env_id: str) -> None:
        self.settings.name_env(env_id)
        self.changed.add("env.id")

    def _give_evaluation(self, eval_env: Any) -> None:
        """It leaves a trace in the settings, so that no later training quietly does without it."""
        if "eval.env" in self.changed or "eval" in self.changed:
            raise ConfigError("eval_env cannot be combined with eval.env, or with eval=None")

        self.settings.remove("eval.env")
        if isinstance(eval_env, str) and not (
            _core.names_code(eval_env) or is_overridden(eval_env)
        ):
            self.set("eval.env", {"id": eval_env})
        else:
            self.environments.evaluation = EnvFactory.of(eval_env)
            self.set("eval.env", {"source": "given"})

    def _give_tasks(self, has_environment: bool) -> None:
        if has_environment and self.settings.get("env.id") != "tasks":
            raise ConfigError("tasks that are environments take the place of the first argument")
        self.settings.remove("env.kwargs")
        self.settings.set("env", {"id": "tasks", "source": "given"})

    def _give_environment(self, factory: EnvFactory) -> None:
        self.environments.training = factory
        self.settings.remove("env.tasks")
        self.settings.remove("env.kwargs")
        self.settings.set("env", factory.label())

        self.changed.add("env.id")
        # How a saved run arranged its copies yields to the objects that are given now.
        yielding = {"env.n_envs"} if factory.count else set()
        yielding |= {"env.workers", "env.worker_timeout"} if factory.is_borrowed else set()
        for key in yielding - self.changed if self.is_stored else ():
            self.settings.remove(key)
        if factory.count and self.settings.get("env.n_envs") is None:
            self.settings.set("env.n_envs", factory.count)


def refuse_assignment(name: str, loader: str) -> None:
    """An attribute with a setting's name would look as if it changed that setting."""
    if name in SETTINGS:
        raise AttributeError(
            f"assigning {name} would have no effect; save, and then call {loader}(path, {name}=...)"
        )


def _is_users(env_id: Any, source: Any) -> bool:
    return isinstance(env_id, str) and source in (None, "auto") and is_overridden(env_id)


def _is_storable(value: Any, depth: int = 0) -> bool:
    """Whether a config file would give the value back as it is."""
    if depth > 8:
        return False
    if isinstance(value, Mapping):
        return all(type(key) is str and _is_storable(own, depth + 1) for key, own in value.items())
    if type(value) is list:
        return all(_is_storable(item, depth + 1) for item in value)
    return type(value) in (bool, float, str) or (type(value) is int and abs(value) < 2**63)


def _are_keywords(tasks: Any) -> bool:
    """What is no list at all is left for the core to refuse."""
    are_tables = (
        {isinstance(task, Mapping) for task in tasks} if isinstance(tasks, list | tuple) else set()
    )
    if len(are_tables) > 1:
        raise ConfigError("tasks must be all dicts of keywords, or all environments")
    return False not in are_tables


def _plain(key: str, value: Any, modules: Modules, depth: int = 0) -> Any:
    """The value in the types that TOML has."""
    if depth > MAX_DEPTH:
        raise ConfigError(f"{key} is nested more than {MAX_DEPTH} deep")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, PathLike):
        value = fspath(value)

    if value is None:
        return "none"
    if isinstance(value, Mapping):
        return {
            str(name): _plain(f"{key}.{name}", item, modules, depth + 1)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_plain(key, item, modules, depth + 1) for item in value]
    if isinstance(value, bool | int | float | str):
        return value
    if callable(value) and MODULE_KEYS.search(key):
        return modules.name(value)
    raise ConfigError(
        f"{key} cannot be {value!r}; a setting is a number, a string, a list or a dict"
    )
