"""Answers the core's requests for environments."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any, TypeAlias

from rollick import _core
from rollick._envs import placement, suites
from rollick._envs.buffers import Buffers, Copies, SteppedAhead
from rollick._envs.calls import Call
from rollick._envs.copy import Options
from rollick._envs.factory import EnvFactory
from rollick._envs.gymnasium_ids import is_only_native, make_keywords
from rollick._envs.layers import Env
from rollick._envs.local import LocalCopies
from rollick._envs.rendering import RenderedCopy
from rollick._envs.team_copies import TeamCopies
from rollick._envs.vector import VectorCopies
from rollick._layout import Array
from rollick._modules import Modules
from rollick._pictures import MODE
from rollick._spaces import Description
from rollick._wandb import WandbRun
from rollick.errors import ConfigError

InProcess: TypeAlias = LocalCopies | TeamCopies | VectorCopies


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
        self.cluster: Any = None
        """A Dask client or its scheduler's address, if the training copies live on its workers."""
        self.modules = Modules(import_folder)
        self.tasks: list[EnvFactory] = []
        """An environment for each task, if they were given as objects."""
        self._by_id: dict[str, EnvFactory] = {}
        self._made: list[tuple[EnvFactory, Copies]] = []
        self.training_copies: list[Copies] = []
        """For each task, unless the engine steps the environment itself."""
        self._stepped: list[SteppedAhead | None] = []
        self._opened = ExitStack()
        self._scoring_copies: list[InProcess] = []

    @property
    def are_scoring(self) -> bool:
        """Whether any Python copies are evaluated on."""
        return bool(self._scoring_copies)

    def without_copies(self) -> Environments:
        """The same factories, with none of the copies."""
        other = Environments(self.training, self.evaluation)
        other.tasks, other._by_id, other.modules = self.tasks, self._by_id, self.modules
        other.cluster = self.cluster
        return other

    def spaces(self, env: dict[str, Any], is_native: bool, task: int | None) -> Description | None:
        factory = self._factory(env, is_native, task)
        if factory and factory.team:
            return factory.team.spaces(env.get("global_state", False))
        if factory and env.get("global_state"):
            raise ConfigError("env.global_state has no effect without a PettingZoo environment")
        return factory.spaces if factory else None

    def agents(self, env: dict[str, Any], is_native: bool, task: int | None) -> int:
        factory = self._factory(env, is_native, task)
        return len(factory.team.agents) if factory and factory.team else 1

    def for_training(
        self, config: dict[str, Any], is_native: bool, task: int | None
    ) -> SteppedAhead | _core.Compiled | None:
        if not task:
            self.training_copies, self._stepped = [], []
        if not (factory := self._factory(config["env"], is_native, task)):
            self._leave_to_the_engine()
            return None
        copies = placement.training_copies(factory, config, self.cluster, self._opened)
        if isinstance(copies, _core.Compiled):
            self._leave_to_the_engine()
            return copies

        if not factory.is_borrowed:
            self._made.append((factory, copies))
        self.training_copies.append(copies)
        self._stepped.append(SteppedAhead(copies, "her" in config))
        return self._stepped[-1]

    def for_evaluation(
        self, config: dict[str, Any], is_native: bool, task: int | None
    ) -> Copies | _core.Compiled | None:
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
        limit = None if self.evaluation else config["env"].get("max_episode_steps")
        if compiled := placement.compiled(envs, limit):
            return compiled

        local = [getattr(copies, "envs", ()) for copies in self.training_copies]
        shares_copy = any(
            env.unwrapped is own.unwrapped for env in envs for each in local for own in each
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

        options = Options(limit, action_masks=config["env"]["action_masks"], is_scoring=True)
        self._scoring_copies.append(self._in_process(factory, envs, options, config["env"]))
        return self._scoring_copies[-1]

    def for_rendering(
        self, config: dict[str, Any], is_native: bool, task: int | None
    ) -> Copies | _core.Compiled | None:
        env = config["env"]
        rendering = env | {"kwargs": env.get("kwargs", {}) | {"render_mode": MODE}}
        if not (factory := self._factory(rendering, is_native, task)):
            return None

        if factory.team:
            raise ConfigError("a PettingZoo environment is not filmed; call its render() yourself")
        made, limit = factory.env_for_scoring(), env.get("max_episode_steps")
        if compiled := placement.compiled([made], limit):
            return compiled
        options = Options(limit, action_masks=env["action_masks"], is_scoring=True)
        copy = RenderedCopy(made, Buffers(factory.spaces, 1), options)
        self._made.append((factory, copy))
        return copy

    def wandb(self, config: dict[str, Any]) -> WandbRun:
        return self._opened.enter_context(closing(WandbRun(config)))

    def step(self, actions: Array) -> None:
        """Steps the training copies, before the core asks."""
        size = len(actions) // max(len(self._stepped), 1)
        for task, copies in enumerate(self._stepped):
            if copies is not None:
                copies.step_ahead(actions[task * size : (task + 1) * size])

    def call_each(self, functions: Sequence[Call | None]) -> list[Any]:
        """What each function makes of its training copy."""
        if None in self._stepped:
            raise ConfigError(
                "a native or compiled environment has no Python copies to reach; for Gymnasium's "
                'version of a native one, pass source="gymnasium"'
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
        self._opened.close()

    def close_made_from_ids(self) -> None:
        """What a user's function returned may still be in use, so it stays open."""
        self._made = [(factory, copies) for factory, copies in self._made if factory.is_by_id]
        self.close()

    def _leave_to_the_engine(self) -> None:
        if self.cluster is not None:
            raise ConfigError("a cluster takes Python environments, not native or compiled ones")
        self._stepped.append(None)

    def _in_process(
        self, factory: EnvFactory, envs: list[Env], options: Options, env: dict[str, Any]
    ) -> InProcess:
        copies: InProcess
        if factory.team:
            copies = TeamCopies(envs, options, env.get("global_state", False))
        elif factory.vector:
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
