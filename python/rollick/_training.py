"""Drives a trainer. Python environments step between its stages, while the agent is free to use."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rollick._core import Stage, Trainer
from rollick._envs import Environments
from rollick._interrupt import deferred_signals
from rollick.errors import ConfigError, RollickWarning


class Training:
    def __init__(self, trainer: Trainer, environments: Environments) -> None:
        self.trainer, self.environments = trainer, environments
        self.stage = Stage.BEGIN
        """What is done next."""
        self.steps = trainer.steps
        self.config = trainer.config
        """As training began."""
        self.rows: list[dict[str, float]] = []
        self.is_learning = False
        self._has_failed = False
        self._replacements = 0

    @property
    def revision(self) -> tuple[int, int]:
        """It changes whenever the weights may have."""
        return self._replacements, self.trainer.revision

    def replace(self, trainer: Trainer, environments: Environments) -> None:
        """Goes on with a trainer that has taken up this one's checkpoint."""
        if run := self.trainer.folder:
            self.trainer.release_folder()
            trainer.continue_in(run)
            trainer.release_folder()
        self.environments.close_made_from_ids()
        self.trainer, self.environments, self.config = trainer, environments, trainer.config
        self._replacements += 1

    def ensure_idle(self) -> None:
        if self.is_learning:
            raise ConfigError("learn cannot be called from a callback or an environment")

    @contextmanager
    def learning(self, steps: float | str | None) -> Iterator[list[int]]:
        """Extends the run, lists the signals that arrive, and saves the run folder on leaving."""
        self.ensure_idle()
        with deferred_signals(self.trainer.folder is not None) as signals:
            self.is_learning, self._has_failed = True, False
            try:
                if steps is not None:
                    self.trainer.extend(str(steps))
                yield signals
            finally:
                self.is_learning = False
                self._leave()

    def advance(self, *pauses: Stage) -> Stage:
        """Does one stage, and more until the update is over or one of `pauses` is next."""
        trainer, environments = self.trainer, self.environments
        stops = (*pauses, Stage.STEP, Stage.END) if environments.training_copies else pauses
        try:
            if self.stage == Stage.BEGIN:
                self.give_up_used_episodes()
            while True:
                if self.stage == Stage.STEP:
                    environments.step(trainer.actions())
                elif self.stage == Stage.END and environments.are_scoring:
                    # Those copies may ask for actions while the trainer is busy.
                    trainer.policy()
                self.stage, self.steps = trainer.advance(stops), trainer.steps
                if self.stage == Stage.BEGIN or self.stage in pauses:
                    break
        except BaseException:
            self._has_failed = True
            raise

        if self.stage == Stage.BEGIN:
            self._report()
        return self.stage

    def cut_short(self) -> None:
        """Ends any update in progress, without learning more."""
        self.stage = self.trainer.cut_short()
        if self.stage != Stage.BEGIN:
            self.advance()

    def record(self, key: str, value: float) -> None:
        self.trainer.record(key, value)
        if self.stage == Stage.BEGIN and self.trainer.has_new_row:
            self.rows[-1][key] = self.trainer.metrics()[key]

    def abandon_episodes(self) -> None:
        self.trainer.abandon_episodes()
        self.stage = Stage.BEGIN
        # A reset may ask for actions while the trainer is busy.
        self.trainer.policy()

    def give_up_used_episodes(self) -> None:
        """Episodes that someone else has stepped or reset are no longer training's."""
        if self.stage == Stage.BEGIN and self.environments.were_used():
            self.abandon_episodes()

    def _report(self) -> None:
        if self.trainer.has_new_row:
            self.rows.append(self.trainer.metrics())
        for choice in self.trainer.take_choices():
            print(choice, file=sys.stderr)
        for notice in self.trainer.take_notices():
            warnings.warn(notice, RollickWarning, stacklevel=4)

    def _leave(self) -> None:
        try:
            if self.stage != Stage.BEGIN:
                self.abandon_episodes()
            self.steps = self.trainer.steps
            self.environments.remember()
            # After an update that failed, the last checkpoint stands.
            if not self._has_failed:
                self.give_up_used_episodes()
                self.trainer.checkpoint()
        finally:
            self.trainer.release_folder()
