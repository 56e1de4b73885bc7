"""An agent: a policy, and the means to train it further."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from rollick import _core
from rollick._envs import EnvFactory, EnvLike
from rollick._evaluation import Evaluation
from rollick._interrupt import deferred_signals
from rollick._modules import Factory
from rollick._predictor import Predictor
from rollick._progress import ProgressBar
from rollick._request import Request, refuse_assignment
from rollick._results import Columns, as_columns
from rollick._teacher import on_leaves
from rollick.errors import ConfigError, RollickWarning

if TYPE_CHECKING:
    from torch import nn

SB3_KEYWORDS = ("policy_kwargs", "tensorboard_log", "verbose")

Self = TypeVar("Self", bound="Agent")


class Agent(Predictor):
    """What every algorithm's class can do. Get one from such a class, or from `rollick.load`."""

    _classes: ClassVar[dict[str, type[Agent]]] = {}
    _algo: ClassVar[str]

    def __init_subclass__(cls, algo: str | None = None) -> None:
        if algo:
            Agent._classes[algo], cls._algo = cls, algo

    def _construct(self, arguments: dict[str, Any]) -> None:
        """Takes the `locals()` of an algorithm's constructor."""
        apart = ("self", "environment", "common")
        own = {name: value for name, value in arguments.items() if name not in apart}
        environment, keywords = arguments["environment"], own | arguments["common"]
        if keywords.keys() & SB3_KEYWORDS or (
            isinstance(environment, str) and environment.endswith("Policy")
        ):
            raise ConfigError(
                f"policies by name, and {', '.join(SB3_KEYWORDS)}, are Stable-Baselines3's "
                "arguments; the classes in rollick.sb3 take them"
            )

        request = Request(_core.Settings())
        request.apply(environment, keywords)
        if "algo.name" in request.changed:
            raise ConfigError(
                "the class decides algo.name; use another class, or rollick.from_config"
            )
        request.settings.set("algo.name", self._algo)
        self._start(request)

    def _set_up(
        self, request: Request, saved: _core.Saved | None = None, policy: _core.Policy | None = None
    ) -> None:
        """A loaded agent makes no environment until it has to, so that it can act without one."""
        self._request = request
        self._saved = saved
        """The file that was loaded, until training takes it up."""
        self._started: _core.Trainer | None = None
        self._snapshot = policy
        self._rows: list[dict[str, float]] = []
        self._is_mid_update = False
        self._is_checkpoint = saved is None or saved.is_checkpoint

        seed = request.settings.resolve()["seed"] if self._is_checkpoint else 0
        super().__init__(self._policy(), seed)
        self._ignores_masks = request.settings.get("env.action_masks") is False

    def _start(self, request: Request) -> None:
        request.prefer_registered()
        self._set_up(request)
        if request.out is not None:
            self._write_run_to(request.out)

    @property
    def steps(self) -> int:
        """Environment steps trained so far, over all copies."""
        if self._saved:
            return self._saved.steps
        return self._trainer().steps

    @property
    def config(self) -> dict[str, Any]:
        """Every resolved setting, as the tables of a config file."""
        self._require_checkpoint()
        return self._started.config if self._started else self._request.settings.resolve()

    def metrics(self) -> Columns:
        """The rows that this object's training has logged, with or without a run folder.

        `pandas.DataFrame` takes the result. For a stored run, use `rollick.read_metrics`.
        """
        return as_columns(self._rows)

    def learn(
        self: Self,
        steps: float | str | None = None,
        callback: Callable[[dict[str, float]], object] | None = None,
        progress_bar: bool = False,
    ) -> Self:
        """Trains, and returns the agent. A second call continues where the first ended.

        Ctrl-C or SIGTERM first finishes the update in progress, and saves the run folder.

        Args:
            steps: How many more environment steps to take; schedules are laid out over the new
                total. By default, as many as are left of the config's `steps`.
            callback: Gets the metrics after each update, and stops training by returning False.
                It may use the agent.
            progress_bar: Show progress on standard error.
        """
        if not (callback is None or callable(callback)):
            raise ConfigError(f"callback must be a function of the metrics, not {callback!r}")

        trainer = self._trainer()
        if not trainer.has_folder and (idle := self._request.needing_a_folder()):
            _warn(f"{idle[0]} has no effect without a run folder; pass out=")

        with deferred_signals(trainer.has_folder) as signals, ExitStack() as on_exit:
            on_exit.callback(trainer.release_folder)
            self._is_mid_update = False
            if steps is not None:
                trainer.extend(str(steps))
            if trainer.finished:
                _warn("the run has taken its steps or met a [stop] setting, so nothing was trained")

            bar = ProgressBar(trainer.steps, trainer.config["steps"]) if progress_bar else None
            if bar:
                on_exit.callback(bar.close)

            try:
                while not trainer.finished and not signals:
                    for notice in self._update(trainer):
                        _warn(notice)
                    if bar:
                        bar.show(trainer.metrics())
                    if callback:
                        self._request.environments.remember()
                        goes_on = callback(trainer.metrics())
                        if goes_on is not None and not goes_on:
                            break
            finally:
                # After an update that failed, the last checkpoint stands.
                self._request.environments.remember()
                if not self._is_mid_update:
                    self._give_up_used_episodes()
                    trainer.checkpoint()
        return self

    def evaluate(
        self,
        episodes: int = 10,
        env: EnvLike | None = None,
        *,
        deterministic: bool = True,
        seed: int = 0,
        max_steps: int | None = None,
        task: int | None = None,
        action_masks: bool | None = None,
        record_to: str | PathLike[str] | None = None,
    ) -> Evaluation:
        """Scores the policy. Equal arguments play the same episodes.

        Training is undisturbed, unless this plays on its very object. Then it goes on in new
        episodes.

        Args:
            episodes: How many to play.
            env: Where to play, exactly as given. By default `eval_env` or `eval.env`, and else the
                training one.
            deterministic: Take the most likely actions, rather than sampling.
            seed: The seed of the episodes.
            max_steps: Where an episode that has not ended is cut short; by default 30,000.
            task: Play only this task, or with this head. By default the tasks take turns.
            action_masks: False ignores the environment's masks, or that it has none.
            record_to: An `.npz` file to write the episodes to, as demonstrations.
        """
        if env is None:
            request = self._request.for_evaluation()
            if self._request.is_scored_on_an_object and not request.environments.evaluation:
                raise ConfigError(
                    "the run was scored on its eval_env, an object that is never stored; pass "
                    "env= here, or eval_env= to rollick.load"
                )
        else:
            request = Request(_core.Settings())
            request.environments.evaluation = EnvFactory.of(env)
            request.settings.set("env", {"id": "given", "source": "given"})

        table = {"episodes": episodes, "deterministic": deterministic}
        table |= {} if max_steps is None else {"max_steps": max_steps}
        table |= {} if task is None else {"task": task}
        if action_masks is None and self._ignores_masks:
            action_masks = False
        masks = {} if action_masks is None else {"action_masks": action_masks}
        request.apply(None, {"seed": seed, "eval": table} | masks)

        try:
            fields = self._policy().evaluate(request.settings, request.environments, record_to)
        finally:
            request.environments.close_made_from_ids()
        if notice := fields.pop("notice"):
            _warn(notice)
        return Evaluation(**fields)

    def save(self, path: str | PathLike[str], *, replay: bool = True) -> None:
        """Writes a checkpoint, from which `rollick.load` continues exactly.

        Args:
            path: The file. One that is there must be a checkpoint, and is replaced atomically.
            replay: Whether to include an off-policy algorithm's replay buffer. Without it, a loaded
                agent collects as many steps as its warm-up took before it learns again.
        """
        has_new_settings = self._is_checkpoint and self._request.changed
        if self._saved and not has_new_settings:
            self._saved.copy_to(path, replay)
        else:
            self._give_up_used_episodes()
            self._trainer().save(path, replay)

    def modules(self, factories: Mapping[str, Factory] | None = None) -> dict[str, nn.Module]:
        """New copies of your PyTorch modules, with the current weights.

        The keys are `encoder`, `encoders.KEY`, `critic.encoder`, `algorithm`, `losses.NAME`,
        `bonus.NAME` and so on. A loaded agent has the last two once it has trained.

        Args:
            factories: What makes each module, by its key. A loaded agent needs those that are not
                classes of a module that you have imported.
        """
        owner = self._started or self._policy()
        return self._request.environments.modules.rebuild(owner, factories or {})

    def timings(self) -> str:
        """Tables of the time in each phase of training and each kind of operation."""
        if (tables := self._trainer().timings()) is None:
            raise ConfigError("nothing was timed; pass log={'timings': True}")
        return tables

    def close(self) -> None:
        """Ends the workers, and closes the environments that the agent made itself."""
        self._request.environments.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __setattr__(self, name: str, value: Any) -> None:
        refuse_assignment(name, "rollick.load")
        super().__setattr__(name, value)

    def __reduce__(self) -> Any:
        raise TypeError("an agent cannot be pickled or copied; use agent.save and rollick.load")

    def _write_run_to(self, folder: str | PathLike[str]) -> None:
        """Starts writing a run folder, as `out=` does. The folder must hold no run yet."""
        self._give_up_used_episodes()
        self._trainer().record_to(folder)
        self._trainer().release_folder()

    def _update(self, trainer: _core.Trainer) -> list[str]:
        for key, function in self._request.functions.items():
            trainer.supply(key, float(function(trainer.remaining)))
        self._give_up_used_episodes()

        self._snapshot, self._is_mid_update = None, True
        notices = trainer.update()
        self._is_mid_update = False

        if trainer.has_new_row:
            self._rows.append(trainer.metrics())
        for choice in trainer.take_choices():
            print(choice, file=sys.stderr)
        return notices

    def _give_up_used_episodes(self) -> None:
        """Episodes that someone else has stepped or reset are no longer training's."""
        if self._request.environments.were_used():
            self._trainer().abandon_episodes()

    def _policy(self) -> _core.Policy:
        if self._snapshot is None:
            self._snapshot = self._trainer().policy()
        return self._snapshot

    def _trainer(self) -> _core.Trainer:
        if self._started is None:
            self._require_checkpoint()
            self._request.note_fingerprint()
            settings, environments = self._request.settings, self._request.environments
            if self._saved:
                named = self._request.changed
                self._started = _core.Trainer.restore(self._saved, settings, environments, named)
            else:
                self._started = _core.Trainer(settings, environments)
            if teacher := self._request.teacher:
                self._started.supply_teacher(on_leaves(teacher, self._started.policy().spaces))
            if self._request.dataset:
                self._started.supply_dataset(self._request.dataset)
            self._saved = self._request.dataset = None
        return self._started

    def _require_checkpoint(self) -> None:
        if not self._is_checkpoint:
            raise ConfigError(
                "this agent comes from a policy file, which only acts; to train, load a "
                "checkpoint or a run folder"
            )


def _warn(message: str) -> None:
    warnings.warn(message, RollickWarning, stacklevel=3)
