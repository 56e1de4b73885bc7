"""An Optuna study that the core drives by asking and telling."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import Any, TypeAlias

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

NAME = "rollick"

Description: TypeAlias = tuple[int, list[str], str, float | None]
"""A trial's number, its settings as `KEY=VALUE`, its state and its score."""


class Study:
    """The core has locked the folder, so no other process is writing the journal."""

    def __init__(
        self, file: str | os.PathLike[str], space: list[dict[str, Any]], seed: int
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        _drop_cut_line(Path(file))
        unlocked: Any = _Unlocked()
        storage = JournalStorage(JournalFileBackend(os.fspath(file), lock_obj=unlocked))
        self._study = optuna.create_study(
            storage=storage, study_name=NAME, direction="maximize", load_if_exists=True
        )
        self._space = {own["key"]: _distribution(own) for own in space}
        self._lock = threading.Lock()

        # The sampler's generator is not stored, and its first seed would repeat its first trials.
        trials = self._study.get_trials(deepcopy=False)
        self._sampler = optuna.samplers.TPESampler(seed=hash((seed, len(trials))) % 2**32)

        study_id = storage.get_study_id_from_name(NAME)
        self._open: dict[int, optuna.Trial] = {}
        self._abandoned = [
            storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
            for trial in trials
            if trial.state == TrialState.RUNNING
        ]

    def trials(self) -> list[Description]:
        with self._lock:
            return [self._describe(trial) for trial in self._study.get_trials(deepcopy=False)]

    def ask(self) -> Description:
        with self._lock:
            if self._abandoned:
                trial = optuna.Trial(self._study, self._abandoned.pop(0))
            else:
                self._study.enqueue_trial(self._propose())
                trial = self._study.ask()
            # A trial that has a value already keeps it.
            for key, distribution in self._space.items():
                _suggest(trial, key, distribution)

            self._open[trial.number] = trial
            return self._describe(self._frozen(trial.number))

    def should_prune(self, number: int, stage: int, score: float) -> bool:
        with self._lock:
            if stage not in self._frozen(number).intermediate_values:
                self._open[number].report(score, stage)
            return bool(self._open[number].should_prune())

    def tell(self, number: int, state: str, score: float | None) -> None:
        with self._lock:
            self._study.tell(self._open.pop(number), score, TrialState[state])

    def _propose(self) -> dict[str, Any]:
        """TPE leaves failed trials out, so what always fails would stay unexplored, and attractive.
        It is shown them as pruned at once, which it ranks last."""
        shown = optuna.create_study(sampler=self._sampler, direction="maximize")
        for trial in self._study.get_trials(deepcopy=False):
            if trial.state == TrialState.FAIL:
                trial = optuna.trial.create_trial(
                    state=TrialState.PRUNED, params=trial.params, distributions=trial.distributions
                )
            if trial.state != TrialState.WAITING:
                shown.add_trial(trial)
        return shown.ask(self._space).params

    def _frozen(self, number: int) -> FrozenTrial:
        return self._study.get_trials(deepcopy=False)[number]

    def _describe(self, trial: FrozenTrial) -> Description:
        settings = [f"{key}={value}" for key, value in trial.params.items()]
        return trial.number, settings, trial.state.name, trial.value


class _Unlocked:
    """Optuna's own lock is a file, which a kill would leave behind."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _drop_cut_line(file: Path) -> None:
    """Optuna would append to a line that a kill has cut."""
    if file.exists():
        os.truncate(file, file.read_bytes().rfind(b"\n") + 1)


def _distribution(dimension: dict[str, Any]) -> BaseDistribution:
    if "choices" in dimension:
        return CategoricalDistribution(dimension["choices"])
    low, high, log = dimension["low"], dimension["high"], dimension["log"]
    if dimension["whole"]:
        return IntDistribution(int(low), int(high), log)
    return FloatDistribution(low, high, log)


def _suggest(trial: optuna.Trial, key: str, own: BaseDistribution) -> None:
    if isinstance(own, CategoricalDistribution):
        trial.suggest_categorical(key, own.choices)
    elif isinstance(own, IntDistribution):
        trial.suggest_int(key, own.low, own.high, log=own.log)
    elif isinstance(own, FloatDistribution):
        trial.suggest_float(key, own.low, own.high, log=own.log)
