"""An agent: a policy, and the means to train it further."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from rollick import _core, _spaces
from rollick._envs import EnvFactory, EnvLike
from rollick._envs.calls import Call, CallsCopies
from rollick._evaluation import Evaluation
from rollick._modules import Factory
from rollick._predictor import Predictor
from rollick._progress import ProgressBar
from rollick._request import Request, refuse_assignment
from rollick._results import Columns, as_columns
from rollick._training import Training
from rollick.errors import ConfigError, RollickWarning

if TYPE_CHECKING:
    from torch import nn

SB3_KEYWORDS = ("policy_kwargs", "tensorboard_log", "verbose")

Self = TypeVar("Self", bound="Agent")


class Agent(Predictor, CallsCopies):
    """What every algorithm's class can do. Get one from such a class, or from `rollick.load`."""

    _classes: ClassVar[dict[str, type[Agent]]] = {}
    _algo: ClassVar[str]

    def __init_subclass__(cls, algo: str | None = None) -> None:
        if algo:
            Agent._classes[algo], cls._algo = cls, algo

    def _construct(self, arguments: dict[str, Any]) -> None:
        """Takes the `locals()` of an algorithm's constructor."""
        excluded = ("self", "environment", "common")
        own = {name: value for name, value in arguments.items() if name not in excluded}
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
        self._started: Training | None = None
        self._loaded_policy = policy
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
        return self._training().steps

    @property
    def config(self) -> dict[str, Any]:
        """Every resolved setting, as the tables of a config file."""
        self._require_checkpoint()
        return self._started.trainer.config if self._started else self._request.settings.resolve()

    def metrics(self) -> Columns:
        """The rows that this object's training has logged, with or without a run folder.

        `pandas.DataFrame` takes the result. For a stored run, use `rollick.read_metrics`.
        """
        return as_columns(self._started.rows if self._started else [])

    def record(self, key: str, value: float) -> None:
        """Logs a number of your own, from a callback or an environment.

        It joins the latest update's row of metrics, or the next row if there is none yet. A row has
        the mean of all that were recorded for it.
        """
        self._training().record(key, float(value))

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

        training, trainer = self._training(), self._trainer()
        if trainer.folder is None and (idle := self._request.needing_a_folder()):
            _warn(f"{idle[0]} has no effect without a run folder; pass out=")

        with training.learning(steps) as signals, ExitStack() as on_exit:
            if trainer.finished:
                _warn("the run has taken its steps or met a [stop] setting, so nothing was trained")

            bar = ProgressBar(trainer.steps, trainer.config["steps"]) if progress_bar else None
            if bar:
                on_exit.callback(bar.close)

            while not trainer.finished and not signals:
                for key, function in self._request.functions.items():
                    trainer.supply(key, float(function(trainer.remaining)))
                training.advance()
                if bar:
                    bar.show(trainer.metrics())
                if callback:
                    self._request.environments.remember()
                    goes_on = callback(trainer.metrics())
                    if goes_on is not None and not goes_on:
                        break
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

        One that an environment writes in the middle of an update continues in new episodes.

        Args:
            path: The file. One that is there must be a checkpoint, and is replaced atomically.
            replay: Whether to include an off-policy algorithm's replay buffer. Without it, a loaded
                agent collects as many steps as its warm-up took before it learns again.
        """
        has_new_settings = self._is_checkpoint and self._request.changed
        if self._saved and not has_new_settings:
            self._saved.copy_to(path, replay)
        else:
            self._training().give_up_used_episodes()
            self._trainer().save(path, replay)

    def modules(self, factories: Mapping[str, Factory] | None = None) -> dict[str, nn.Module]:
        """New copies of your PyTorch modules, with the current weights.

        The keys are `encoder`, `encoders.KEY`, `critic.encoder`, `algorithm`, `losses.NAME`,
        `bonus.NAME` and so on. A loaded agent has the last two once it has trained.

        Args:
            factories: What makes each module, by its key. A loaded agent needs those that are not
                classes of a module that you have imported.
        """
        owner = self._started.trainer if self._started else self._policy()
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

    def __repr__(self) -> str:
        spaces = {"observations": self.observation_space, "actions": self.action_space}
        parts = [f"{name}={_spaces.in_brief(space)}" for name, space in spaces.items()]
        if self._is_checkpoint:
            env = self.config["env"]
            parts = [repr(env["id"]), f"n_envs={env['n_envs']}", f"steps={self.steps:_}", *parts]
        weights = sum(own.size for name, own in self.parameters().items() if "policy." in name)
        return f"<{type(self).__name__} {', '.join(parts)}, weights={weights:_}>"

    def __setattr__(self, name: str, value: Any) -> None:
        refuse_assignment(name, "rollick.load")
        super().__setattr__(name, value)

    def __reduce__(self) -> Any:
        raise TypeError("an agent cannot be pickled or copied; use agent.save and rollick.load")

    def _write_run_to(self, folder: str | PathLike[str]) -> None:
        """Starts writing a run folder, as `out=` does. The folder must hold no run yet."""
        self._training().give_up_used_episodes()
        self._trainer().record_to(folder)
        self._trainer().release_folder()

    def _change(self, environment: Any, keywords: Mapping[str, Any]) -> None:
        """Goes on as if it had been saved and loaded with these arguments, in its run folder."""
        training = self._started
        config = training.trainer.config if training else None
        request = self._request.changed_by(config, environment, keywords)
        if training:
            with tempfile.TemporaryDirectory() as folder:
                training.trainer.save(file := Path(folder, "agent"), True)
                training.replace(request.trainer(_core.Saved(file)), request.environments)
        self._request = request

    def _count_copies(self) -> int:
        return int(self.config["env"]["n_envs"])

    def _call_each(self, functions: Sequence[Call | None]) -> list[Any]:
        return self._training().environments.call_each(functions)

    def _policy(self) -> _core.Policy:
        if self._loaded_policy and not self._started:
            return self._loaded_policy
        return self._trainer().policy()

    def _trainer(self) -> _core.Trainer:
        return self._training().trainer

    def _training(self) -> Training:
        if self._started is None:
            self._require_checkpoint()
            self._started = Training(self._request.trainer(self._saved), self._request.environments)
            self._saved = self._loaded_policy = None
        return self._started

    def _require_checkpoint(self) -> None:
        if not self._is_checkpoint:
            raise ConfigError(
                "this agent comes from a policy file, which only acts; to train, load a "
                "checkpoint or a run folder"
            )


def _warn(message: str) -> None:
    warnings.warn(message, RollickWarning, stacklevel=3)
