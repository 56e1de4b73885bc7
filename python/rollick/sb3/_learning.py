"""One call of `learn`, in Stable-Baselines3's order: a rollout, then training, with callbacks."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from rollick._core import Stage
from rollick._progress import ProgressBar
from rollick.errors import ConfigError
from rollick.sb3 import _library, _locals
from rollick.sb3._engine import Engine
from rollick.sb3._locals import Locals, RolloutStep
from rollick.sb3._logs import Logs
from rollick.sb3._noise import Exploration


class Learning:
    """`arguments` are those of `learn`, with `total_timesteps` counted from the first step."""

    def __init__(self, model: Any, engine: Engine, logs: Logs, arguments: dict[str, Any]) -> None:
        self._model, self._engine, self._logs = model, engine, logs
        self._total, self._log_interval = arguments["total_timesteps"], arguments["log_interval"]
        self._callback, self._after_update = _split_callback(arguments["callback"])
        if self._callback:
            engine.require_vec_env()
        self._training = engine.agent._training()

        self._arguments = arguments
        self._locals = Locals(arguments | {"self": model, "iteration": 0}, self._lazy_locals())
        self._exploration: Exploration | None = None
        self._bar: ProgressBar | None = None
        self._signals: list[int] = []
        self._is_stopped = False

        self.rollout: list[RolloutStep] = []
        """On-policy, the steps that a callback has seen of the latest rollout."""
        self.episode_starts = np.ones(model.n_envs, bool)
        self._step: RolloutStep | None = None

    def run(self) -> None:
        engine, callback = self._engine, self._callback
        steps = max(self._total - engine.num_timesteps, 0)
        with self._training.learning(steps) as self._signals, ExitStack() as on_exit:
            engine.connect()
            engine.supply_schedules(self._model._current_progress_remaining, ["ent_coef"])
            if self._arguments["progress_bar"]:
                self._bar = ProgressBar(self._training.steps, self._training.steps + int(steps))
                on_exit.callback(self._bar.close)
            if callback:
                self._locals["callback"] = callback
                callback.init_callback(self._model)
                self._call_script(callback.on_training_start, self._locals, globals())

            while engine.num_timesteps < self._total and self._collect():
                self._train()
            self._cut_short()
            if callback:
                self._call_script(callback.on_training_end)

    def _collect(self) -> bool:
        """Takes a rollout, and says whether training goes on."""
        if self._is_stopped or self._signals:
            return False
        self.rollout = []
        if self._callback:
            self._locals.update(n_steps=0, num_collected_steps=0, num_collected_episodes=0)
            self._call_script(self._callback.on_rollout_start)

        counts_episodes = self._engine.is_replayed and self._logs.is_read
        is_stepwise = self._callback or self._model.action_noise is not None or counts_episodes
        pauses = (Stage.LEARN, Stage.STEP) if is_stepwise else (Stage.LEARN,)
        while (stage := self._advance(*pauses)) != Stage.LEARN:
            if stage == Stage.STEP and not self._take_step():
                self._advance(Stage.ACT, Stage.LEARN)
                return False
            if stage == Stage.BEGIN and (self._is_stopped or self._signals):
                return False

        if self._callback:
            self._callback.update_locals(self._locals)
            self._call_script(self._callback.on_rollout_end)
        return True

    def _take_step(self) -> bool:
        """Follows the choice of actions, and says whether training goes on."""
        engine, trainer, callback = self._engine, self._training.trainer, self._callback
        if (noise := self._model.action_noise) is not None:
            if self._exploration is None or self._exploration.noise is not noise:
                self._exploration = Exploration(noise, self._model.n_envs, self._model.action_space)
            self._exploration.add(trainer)
        if not callback:
            return not self._signals

        copies = engine.copies
        assert copies, "a callback has a VecEnv"
        layout, count = copies.buffers.action_layout, copies.buffers.count
        actions = raw = layout.split(trainer.actions().reshape(count, -1))
        if isinstance(actions, np.ndarray) and actions.dtype.kind == "f":
            raw = trainer.raw_actions().reshape(actions.shape)

        observations, engine.steps_in_progress = copies.last_obs, count
        try:
            taken = copies.take_step(actions)
            self._step = RolloutStep(observations, raw, self.episode_starts, taken)
            self._show_step(actions, raw, copies.env)
            callback.update_locals(self._locals)
            goes_on = self._call_script(callback.on_step)
        finally:
            engine.steps_in_progress = 0

        self.episode_starts = taken.dones
        if engine.is_replayed:
            self._locals["num_collected_episodes"] += np.count_nonzero(taken.dones)
        else:
            self.rollout.append(self._step)
            self._locals["n_steps"] += 1
        return bool(goes_on) and not self._signals

    def _show_step(self, actions: Any, raw: Any, env: Any) -> None:
        assert self._step
        shown = self._locals
        shown["new_obs"], shown["rewards"], shown["dones"], shown["infos"] = self._step.transition
        shown["env"] = env
        if self._engine.is_replayed:
            shown["actions"], shown["buffer_actions"] = actions, raw
            shown["num_collected_steps"] += 1
        else:
            shown["actions"], shown["clipped_actions"] = raw, actions

    def _train(self) -> None:
        engine, logs = self._engine, self._logs
        if not engine.is_replayed:
            iteration = self._locals["iteration"] = self._locals["iteration"] + 1
            if self._log_interval and iteration % self._log_interval == 0 and logs.is_read:
                logs.dump(iteration)

        engine.supply_schedules(self._model._current_progress_remaining)
        engine.supply_statistics()
        self._advance(Stage.ACT)
        logs.has_news = True
        if not engine.is_replayed:
            logs.count_updates(self._training.trainer, self._training.config)
            if self._callback:
                self._model._sync(always=True)

    def _advance(self, *pauses: Stage) -> Stage:
        training, logs = self._training, self._logs
        if training.stage == Stage.BEGIN:
            self._engine.apply_changes()
            # A reset changes the statistics by which the first actions are chosen.
            training.advance(Stage.ACT)
            self._engine.supply_statistics()

        was_step = training.stage == Stage.STEP
        stage = training.advance(*pauses)
        if numbers := logs.collect_episodes(training.trainer):
            if self._exploration and was_step:
                self._exploration.restart(training.trainer.ended())
            interval = self._log_interval if self._engine.is_replayed and logs.is_read else None
            if interval and any(number % interval == 0 for number in numbers):
                logs.dump()
        if stage == Stage.BEGIN:
            self._follow_update()
        return stage

    def _cut_short(self) -> None:
        if self._training.stage != Stage.BEGIN:
            self._engine.supply_statistics()
            self._training.cut_short()
            self._follow_update()

    def _follow_update(self) -> None:
        trainer = self._training.trainer
        if self._engine.is_replayed and self._logs.is_read:
            self._logs.record_training()
        if self._bar:
            self._bar.show(trainer.metrics())
        if trainer.finished:
            # Past the total, a rollout is finished, unless each of its steps would be evaluated.
            is_early = self._engine.num_timesteps < self._total
            self._is_stopped |= is_early or "eval" in self._training.config
        if self._after_update:
            self._training.environments.remember()
            goes_on = self._call_script(self._after_update, trainer.metrics())
            self._is_stopped |= goes_on is not None and not goes_on

    def _call_script(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Calls the script, which may change `model.policy`."""
        answer = method(*arguments)
        self._model._sync_after_callback()
        return answer

    def _lazy_locals(self) -> dict[str, Callable[[], Any]]:
        model = self._model
        if self._engine.is_replayed:
            names = ("replay_buffer", "action_noise", "learning_starts", "train_freq")
            return {name: lambda name=name: getattr(model, name) for name in names}  # type: ignore[misc]

        def step() -> RolloutStep:
            if self._step is None:
                raise KeyError("no step has been taken yet")
            return self._step

        return {
            "n_rollout_steps": lambda: model.n_steps,
            "rollout_buffer": lambda: model.rollout_buffer,
            "obs_tensor": lambda: model.policy.obs_to_tensor(step().observations)[0],
            "values": lambda: _locals.evaluate(model.policy, step())[0],
            "log_probs": lambda: _locals.evaluate(model.policy, step())[1],
        }


def _split_callback(callback: Any) -> tuple[Any, Any]:
    """Stable-Baselines3's kind of callback, or Rollick's: a function of an update's metrics."""
    if callback is None or (isinstance(callback, list) and not callback):
        return None, None
    if hasattr(callback, "on_step"):
        return callback, None
    if _takes(callback, 1):
        return None, callback

    is_list = isinstance(callback, list) and all(hasattr(own, "on_step") for own in callback)
    if not (is_list or _takes(callback, 2)):
        raise ConfigError(
            f"cannot translate callback={callback!r}; pass a BaseCallback, a list of them, or a "
            "function that takes the metrics after each update"
        )
    kinds = _library.module("common.callbacks", "this callback")
    return (kinds.CallbackList if is_list else kinds.ConvertCallback)(callback), None


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[{}] * count)
    except (TypeError, ValueError):
        return False
    return True
