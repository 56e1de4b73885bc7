"""What a model prints and logs, under Stable-Baselines3's names and at its moments."""

from __future__ import annotations

import glob
import itertools
import math
import re
import time
from collections import deque
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rollick._core import Trainer
from rollick._envs.reports import SUCCESS
from rollick.sb3 import _library
from rollick.sb3._engine import Engine
from rollick.sb3._vec_env import SUMMARY

LEFT_OUT = re.compile(
    r"step|time/.*|rollout/(?!exploration_rate).*|train/(gradient_steps|grad_norm|q|entropy|"
    r"half_squared_log_ratio|target_updates|critic_learning_rate|n_updates)"
)
"""Rollick's metrics that Stable-Baselines3 lacks, or has in another form."""


class Printer:
    """Stands in for Stable-Baselines3's logger where that is not installed."""

    def __init__(self, prints: bool) -> None:
        self.name_to_value: dict[str, Any] = {}
        self._prints = prints

    def record(self, key: str, value: Any, exclude: Any = None) -> None:
        self.name_to_value[key] = value

    def dump(self, step: int = 0) -> None:
        if self._prints:
            rows = (
                f"{key:<34}{_short(own):>14}" for key, own in sorted(self.name_to_value.items())
            )
            print("-" * 48, *rows, sep="\n")
        self.name_to_value.clear()


class Logs:
    def __init__(self, engine: Engine, window: int) -> None:
        self._engine = engine
        self.ep_info_buffer: deque[dict[str, Any]] = deque(maxlen=window)
        self.ep_success_buffer: deque[Any] = deque(maxlen=window)
        self.episodes = self.n_updates = 0
        self.start_time, self.steps_at_start = time.time_ns(), 0
        self.custom_logger: Any = None
        self.has_news = False
        """Whether the agent has trained since the logger was last told its statistics."""
        self._logger: Any = None
        self._episodes_seen = self._updates_seen = 0

    @property
    def is_read(self) -> bool:
        """Whether anybody may see what is dumped."""
        return (self.custom_logger or self._logger) is not None

    @property
    def logger(self) -> Any:
        if not self.is_read:
            self._logger = _logger(prints=False, folder=None)
        if self.has_news:
            self.record_training()
        return self.custom_logger or self._logger

    def start(
        self, verbose: int, root: str | PathLike[str] | None, name: str, is_new: bool
    ) -> None:
        """As `learn` begins. With a `root`, the agent gets a run folder below it."""
        self.start_time, self.steps_at_start = time.time_ns(), self._engine.num_timesteps
        trainer = self._engine.agent._trainer()
        self._episodes_seen, self.has_news = trainer.episodes, False
        self._updates_seen = self._updates_in(trainer.metrics())
        if is_new:
            self.episodes = 0
            self.ep_info_buffer.clear()
            self.ep_success_buffer.clear()
        if self.custom_logger is None:
            folder = None if root is None else self._start_folder(Path(root), name, is_new)
            self._logger = _logger(verbose > 0, folder) if verbose or folder else None

    def collect_episodes(self, trainer: Trainer) -> range:
        """Notes the episodes that have ended since the last call, and gives their numbers."""
        ended = trainer.episodes - self._episodes_seen
        if ended:
            for info in self._endings(trainer, ended):
                if (episode := info.get("episode", info.get(SUMMARY))) is not None:
                    self.ep_info_buffer.append(episode)
                if info.get(SUCCESS) is not None:
                    self.ep_success_buffer.append(info[SUCCESS])
            self._episodes_seen, self.episodes = trainer.episodes, self.episodes + ended
        return range(self.episodes - ended + 1, self.episodes + 1)

    def count_updates(self, trainer: Trainer, config: Mapping[str, Any]) -> None:
        """On-policy, Stable-Baselines3 counts the passes over a rollout that were begun."""
        algo, passes = config["algo"], config["algo"].get("n_epochs", 1)
        if "n_epochs" in algo and "target_kl" in algo:
            batches = math.ceil(algo["n_steps"] * config["env"]["n_envs"] / algo["batch_size"])
            passes = min(passes, int(trainer.metrics()["train/gradient_steps"]) // batches + 1)
        self.n_updates += passes

    def record_training(self) -> None:
        """Tells the logger the statistics, which the next update clears."""
        logger, self.has_news = self.custom_logger or self._logger, False
        metrics = self._engine.agent._trainer().metrics()
        if (rate := metrics.get("train/critic_learning_rate")) is not None:
            metrics.setdefault("train/learning_rate", rate)
        earlier, self._updates_seen = self._updates_seen, self._updates_in(metrics)
        has_trained = earlier != self._updates_seen

        for key, value in metrics.items():
            is_only_there = key == "rollout/success_rate" and not self._engine.copies
            is_stale = key.startswith("train/") and not has_trained
            if is_only_there or not (is_stale or LEFT_OUT.fullmatch(key)):
                logger.record(key, value)
        if has_trained:
            logger.record("train/n_updates", self._updates_seen, exclude="tensorboard")

    def dump(self, iteration: int = 0) -> None:
        self.has_news |= self._engine.is_replayed
        logger, steps = self.logger, self._engine.num_timesteps
        seconds = max((time.time_ns() - self.start_time) / 1e9, 1e-9)
        counts = {"time_elapsed": int(seconds), "total_timesteps": steps}
        counts |= {"episodes": self.episodes} if self._engine.is_replayed else {}
        for key, count in (counts | ({"iterations": iteration} if iteration else {})).items():
            logger.record(f"time/{key}", count, exclude="tensorboard")
        logger.record("time/fps", int((steps - self.steps_at_start) / seconds))

        for key, field in (("ep_rew_mean", "r"), ("ep_len_mean", "l")):
            if values := [episode[field] for episode in self.ep_info_buffer if episode]:
                logger.record(f"rollout/{key}", float(np.mean(values)))
        if self.ep_success_buffer:
            logger.record("rollout/success_rate", float(np.mean(self.ep_success_buffer)))
        logger.dump(step=steps)

    def _endings(self, trainer: Trainer, count: int) -> Iterable[dict[str, Any]]:
        if copies := self._engine.copies:
            endings, copies.endings = copies.endings, []
            return endings
        seconds = round((time.time_ns() - self.start_time) / 1e9, 6)
        recent = trainer.recent_episodes()[-count:]
        return [{"episode": {"r": total, "l": length, "t": seconds}} for total, length in recent]

    def _updates_in(self, metrics: Mapping[str, Any]) -> int:
        return int(metrics.get("train/n_updates", self.n_updates))

    def _start_folder(self, root: Path, name: str, is_new: bool) -> Path | None:
        """The folder for the logger's events, or None if the agent writes them."""
        agent = self._engine.agent
        numbers = (own.name.rpartition("_")[2] for own in root.glob(f"{glob.escape(name)}_*"))
        latest = max((int(own) for own in numbers if own.isdecimal()), default=0)
        folder = root / f"{name}_{latest + is_new}"

        has_writer = _library.is_installed() and _library.is_installed("tensorboard")
        is_open = folder.exists() and agent._trainer().folder == folder.resolve()
        if not (has_writer or is_open):
            names = (root / f"{name}_{number}" for number in itertools.count(max(latest, 1)))
            folder = next(own for own in names if not own.exists())
        if has_writer and agent.config["log"]["tensorboard"] > agent.config["log"]["histograms"]:
            self._engine.assign({"log": {"tensorboard": False}})
        if not folder.exists():
            agent._write_run_to(folder)
        return folder if has_writer else None


def _logger(prints: bool, folder: Path | None) -> Any:
    if not _library.is_installed():
        return Printer(prints)
    formats = ["stdout"] * prints + ["tensorboard"] * (folder is not None)
    return _library.module("common.logger").configure(folder and str(folder), formats or [""])


def _short(value: Any) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value)
