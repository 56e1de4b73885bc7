"""Answers the core's requests for environments."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from rollick._envs import suites
from rollick._envs.buffers import Buffers, Copies, SteppedAhead
from rollick._envs.calls import Call
from rollick._envs.copy import Options
from rollick._envs.factory import EnvFactory
from rollick._envs.gymnasium_ids import is_only_native, make_keywords
from rollick._envs.layers import Env, step_limits
from rollick._envs.local import LocalCopies
from rollick._envs.rendering import MODE, RenderedCopy
from rollick._envs.reports import InfoKeys
from rollick._envs.vector import VectorCopies
from rollick._layout import Array
from rollick._modules import Modules
from rollick._spaces import Description
from rollick._wandb import WandbRun
from rollick.errors import ConfigError


class Environments:
    """Uses the objects that the user gave, else the config's id. None means the native one.

    Args:
        training: The environment to train on, if it was given as an object.
        evaluation: A separate one to evaluate on.
        import_folder: Where else to look for the module of a `module:Name-v0` id.
    """

    def __init__(
        self,
        training: EnvFactory | None = None,
        evaluation: EnvFactory | None = None,
        import_folder: str | None = None,
    ) -> None:
        self.training, self.evaluation = training, evaluation
        self._import_folder = import_folder
        self.modules = Modules(import_folder)
        self.tasks: list[EnvFactory] = []
        """An environment for each task, if they were given as objects."""
        self._by_id: dict[str, EnvFactory] = {}
        self._made: list[tuple[EnvFactory, Copies]] = []
        self.training_copies: list[Copies] = []
        """For each task, unless the environment is a native one."""
        self._stepped: list[SteppedAhead] = []
        self._trackers = ExitStack()
        self._scoring_copies: list[LocalCopies | VectorCopies] = []

    @property
    def are_scoring(self) -> bool:
        """Whether any Python copies are evaluated on."""
        return bool(self._scoring_copies)

    def without_copies(self) -> Environments:
        """The same factories, with none of the copies."""
        other = Environments(self.training, self.evaluation)
        other.tasks, other._by_id, other.modules = self.tasks, self._by_id, self.modules
        return other

    def spaces(self, env: dict[str, Any], is_native: bool, task: int | None) -> Description | None:
        factory = self._factory(env, is_native, task)
        return factory.spaces if factory else None

    def for_training(
        self, config: dict[str, Any], is_native: bool, task: int | None
    ) -> SteppedAhead | None:
        env = config["env"]
        if not task:
            self.training_copies, self._stepped = [], []
        if not (factory := self._factory(env, is_native, task)):
            return None
        self.training_copies.append(self._for_training(factory, env, config["log"]))
        self._stepped.append(SteppedAhead(self.training_copies[-1]))
        return self._stepped[-1]

    def _for_training(
        self, factory: EnvFactory, env: dict[str, Any], log: dict[str, Any]
    ) -> Copies:
        count, limit = env["n_envs"], env.get("max_episode_steps")
        if factory.count not in (None, count):
            raise ConfigError(
                f"env.n_envs is {count}, but {factory.count} were given; pass a function that "
                "makes a copy"
            )
        if factory.is_borrowed and env["workers"]:
            raise ConfigError("env.workers needs an id, or a function that makes the environment")
        if factory.vector and limit:
            raise ConfigError(
                "env.max_episode_steps cannot be added to a ready VectorEnv; limit its copies"
            )
        if limit and any(own < limit for own in factory.inspect(step_limits)):
            raise ConfigError(
                f"env.max_episode_steps is {limit}, but the environment has a shorter "
                "TimeLimit of its own"
            )

        keys = InfoKeys(log["info_keys"], log["info_sums"], log["info_means"])
        options = Options(limit, env["replay_limit"], keys, env["action_masks"])
        if copies := factory.own_copies(options):
            return copies
        if not env["workers"]:
            return self._in_process(factory, [] if factory.vector else factory.envs(count), options)

        # Imported here because few programs need it, and it is slow to import.
        from rollick._envs.pool import WorkerPool
        from rollick._envs.workers import WorkerCopies

        pool = WorkerPool(factory.makers(count), env["workers"])
        workers = WorkerCopies(pool, factory.spaces, options, env["worker_timeout"])
        self._made.append((factory, workers))
        factory.discard_sample()
        return workers

    def for_evaluation(
        self, config: dict[str, Any], is_native: bool, task: int | None
    ) -> Copies | None:
        own = config.get("eval", {}).get("env", {})
        if stands_for_an_object(own):
            factory = self.evaluation
        elif "kwargs" in own and config["env"]["source"] == "given":
            raise ConfigError(
                "eval.env.kwargs cannot change an environment that is an object; set eval.env.id "
                "too, or pass eval_env"
            )
        elif own.keys() & {"id", "source", "kwargs"}:
            factory = None if is_native else self._of_id(config["env"])
        else:
            factory = self.evaluation or self._factory(config["env"], is_native, task)
        if not factory:
            return None

        if factory is self.evaluation and factory.env_id and suites.is_atari(factory.env_id):
            # An id does not say how the policy saw its own game.
            factory = EnvFactory.by_id(factory.env_id, {}, config["env"]["atari"])

        envs = [] if factory.vector else [factory.env_for_scoring()]
        local = [copies for copies in self.training_copies if isinstance(copies, LocalCopies)]
        shares_copy = any(
            env.unwrapped is own.unwrapped
            for env in envs
            for copies in local
            for own in copies.envs
        )
        shares_vector = (
            factory.vector
            and self.training_copies
            and any(factory.vector is own.vector for own in [self.training, *self.tasks] if own)
        )
        if shares_copy or shares_vector:
            raise ConfigError(
                "[eval] needs an environment apart from training's; pass eval_env, or a function "
                "that makes new ones"
            )

        limit = None if self.evaluation else config["env"].get("max_episode_steps")
        options = Options(limit, action_masks=config["env"]["action_masks"], is_scoring=True)
        self._scoring_copies.append(self._in_process(factory, envs, options))
        return self._scoring_copies[-1]

    def for_rendering(
        self, config: dict[str, Any], is_native: bool, task: int | None
    ) -> Copies | None:
        env = config["env"]
        rendering = env | {"kwargs": env.get("kwargs", {}) | {"render_mode": MODE}}
        if not (factory := self._factory(rendering, is_native, task)):
            return None

        limit = env.get("max_episode_steps")
        options = Options(limit, action_masks=env["action_masks"], is_scoring=True)
        buffers = Buffers(factory.spaces, 1)
        copy = RenderedCopy(factory.env_for_scoring(), buffers, options)
        self._made.append((factory, copy))
        return copy

    def wandb(self, config: dict[str, Any]) -> WandbRun:
        return self._trackers.enter_context(closing(WandbRun(config)))

    def step(self, actions: Array) -> None:
        """Steps the training copies, before the core asks."""
        size = len(actions) // max(len(self._stepped), 1)
        for task, copies in enumerate(self._stepped):
            copies.step_ahead(actions[task * size : (task + 1) * size])

    def call_each(self, functions: Sequence[Call | None]) -> list[Any]:
        """What each function makes of its training copy."""
        if not self.training_copies:
            raise ConfigError(
                "a native environment has no Python copies to reach; for Gymnasium's version of "
                'it, pass source="gymnasium"'
            )
        size = len(functions) // len(self.training_copies)
        return [
            answer
            for task, copies in enumerate(self.training_copies)
            for answer in copies.call(functions[task * size : (task + 1) * size])
        ]

    def remember(self) -> None:
        """Notes this moment, because the user may now step or reset the training copies."""
        for copies in self.training_copies:
            copies.remember()

    def were_used(self) -> bool:
        return any(copies.were_used() for copies in self.training_copies)

    def close(self) -> None:
        """Closes all that was made here."""
        for copies in self._scoring_copies:
            copies.release()
        while self._made:
            self._made.pop()[1].close()
        self._trackers.close()

    def close_made_from_ids(self) -> None:
        """What a user's function returned may still be in use, so it stays open."""
        self._made = [(factory, copies) for factory, copies in self._made if factory.is_by_id]
        self.close()

    def _in_process(
        self, factory: EnvFactory, envs: list[Env], options: Options
    ) -> LocalCopies | VectorCopies:
        copies: LocalCopies | VectorCopies
        if factory.vector:
            copies = VectorCopies(
                factory.vector, Buffers(factory.spaces, factory.vector.num_envs), options
            )
        else:
            copies = LocalCopies(envs, Buffers(factory.spaces, len(envs)), options)
        if not factory.is_borrowed:
            self._made.append((factory, copies))
        return copies

    def _factory(self, env: dict[str, Any], is_native: bool, task: int | None) -> EnvFactory | None:
        if self.tasks:
            return self.tasks[task or 0]
        return self.training if self.training or is_native else self._of_id(env)

    def _of_id(self, env: dict[str, Any]) -> EnvFactory:
        recipe = env["id"], make_keywords(env), env["atari"], not env["is_format_1"]
        if repr(recipe) not in self._by_id:
            if env["source"] == "gymnasium" and is_only_native(env["id"]):
                raise ConfigError(
                    f'env.source cannot be "gymnasium": only Rollick has {env["id"]}, until you '
                    "register an environment of your own under that id"
                )
            if self._import_folder and ":" in env["id"]:
                sys.path.append(self._import_folder)
            self._by_id[repr(recipe)] = EnvFactory.by_id(*recipe)
        return self._by_id[repr(recipe)]


def stands_for_an_object(eval_env: dict[str, Any]) -> bool:
    """Whether an `[eval.env]` table only records that `eval_env` was given."""
    return eval_env.get("source") == "given" and "id" not in eval_env
