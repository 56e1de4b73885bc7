"""What Stable-Baselines3's off-policy classes can do besides."""

from __future__ import annotations

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

import rollick
from rollick._envs import EnvFactory
from rollick.errors import ConfigError
from rollick.sb3._files import REPLAY_SUFFIX, to_read, to_write
from rollick.sb3._model import Model
from rollick.sb3._translation import environment, without_fixed

FIXED = {"replay_buffer_class": None, "replay_buffer_kwargs": None, "use_sde_at_warmup": False}


class ReplayModel(Model):
    """A model with a replay buffer, which `save` leaves out."""

    _log_interval = 4

    def save_replay_buffer(self, path: str | PathLike[str]) -> None:
        """Writes a checkpoint with the buffer, adding `.replay.safetensors` to a bare name."""
        self.agent.save(to_write(path, REPLAY_SUFFIX))

    def load_replay_buffer(self, path: str | PathLike[str]) -> None:
        """Takes up the buffer that was saved at the same step as this model."""
        file = to_read(path, REPLAY_SUFFIX)
        if not _is_same_moment(rollick.load(file), self.agent):
            raise ConfigError(
                f"{file} was saved by another model or at another step. A buffer is part of a "
                f"checkpoint, so to train on from it, use {type(self).__name__}.load on that file"
            )
        if not _has_replay(file):
            raise ConfigError(f"{file} holds no replay buffer; write one with save_replay_buffer")
        self._load(file, self._training_env, self._changes)
        self._env, self._is_recording = self._training_env, False

    def set_env(self, env: Any) -> None:
        """Goes on training, with the same buffer, in as many copies of another environment."""
        copies = self.agent.config["env"]["n_envs"]
        if (EnvFactory.of(environment(env)[0]).count or copies) != copies:
            raise ConfigError(
                f"the replay buffer is for {copies} copies of the environment; for another "
                f"number, save the model and pass env= to {type(self).__name__}.load"
            )
        super().set_env(env)

    def _translated(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        keywords = without_fixed(super()._translated(keywords), FIXED)
        # Each observation is stored once either way.
        keywords.pop("optimize_memory_usage", None)
        return keywords

    def _log_count(self, updates: int, metrics: Mapping[str, float]) -> int:
        return int(metrics["rollout/episodes"])


def _is_same_moment(first: rollick.Agent, second: rollick.Agent) -> bool:
    ours, theirs = first.parameters(), second.parameters()
    if first.steps != second.steps or ours.keys() != theirs.keys():
        return False
    return all(np.array_equal(ours[name], theirs[name]) for name in ours)


def _has_replay(checkpoint: Path) -> bool:
    with checkpoint.open("rb") as file:
        header = file.read(int.from_bytes(file.read(8), "little"))
    return any(name.startswith("learner.replay.") for name in json.loads(header))
