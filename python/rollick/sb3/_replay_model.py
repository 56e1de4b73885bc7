"""What Stable-Baselines3's off-policy classes can do besides."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from gymnasium import Space

import rollick
from rollick import _core
from rollick._envs import EnvFactory
from rollick.errors import ConfigError
from rollick.sb3 import _files
from rollick.sb3._environments import is_vec_env
from rollick.sb3._files import REPLAY, File
from rollick.sb3._library import Named
from rollick.sb3._saving import SavedModel
from rollick.sb3._translation import without_fixed

FIXED = {"replay_buffer_class": None, "replay_buffer_kwargs": None}
FIXED_IN_HER = {"copy_info_dict": False, "handle_timeout_termination": True}
USUAL_BUFFERS = ("ReplayBuffer", "DictReplayBuffer", "NStepReplayBuffer")
SLOTS_FOR_A_TRANSITION = 3
"""Its observation, the last one of its episode, and the first one of the next."""


class HerReplayBuffer:
    """As `replay_buffer_class`, it switches hindsight replay on, as Stable-Baselines3's does."""


class ReplayBuffer:
    """Tells how full the agent's buffer is."""

    def __init__(self, agent: rollick.Agent) -> None:
        self._agent, self.n_envs = agent, agent.config["env"]["n_envs"]
        self.buffer_size = agent.config["algo"]["buffer_size"] // self.n_envs

    def size(self) -> int:
        """The transitions of each copy."""
        return int(self._agent._trainer().metrics()["rollout/replay_size"] // self.n_envs)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"the replay buffer is inside Rollick's engine, and has no {name} here; it has size(), "
            "and the model has save_replay_buffer and load_replay_buffer"
        )


class ReplayModel(SavedModel):
    """A model with a replay buffer, which `save` leaves out."""

    _log_interval = 4
    _is_replayed = True

    @property
    def replay_buffer(self) -> ReplayBuffer:
        return ReplayBuffer(self.agent)

    @property
    def _n_updates(self) -> int:
        return int(self.agent._trainer().metrics()["train/n_updates"])

    def save_replay_buffer(self, path: File) -> None:
        """Writes a checkpoint with the buffer, adding `.replay.safetensors` to a bare name."""
        with _files.writing(path, REPLAY) as file:
            self._write(file, replay=True)

    def load_replay_buffer(self, path: File, truncate_last_traj: bool = True) -> None:
        """Takes a buffer of the same size and spaces. Its open episodes end where they are."""
        with _files.reading(path, REPLAY) as file:
            if _files.is_pickle(file):
                raise ConfigError(
                    f"{file} is Stable-Baselines3's own buffer, which Rollick does not read; move "
                    "it away, and training fills a new one"
                )
            self.agent._trainer().take_replay(_core.Saved(file))
        self._engine.needs_reset = True

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Goes on training, with the same buffer, in as many copies of another environment."""
        if env is None:
            return
        count = env.num_envs if is_vec_env(env) else EnvFactory.of(env).count
        if count not in (None, self.n_envs):
            raise ConfigError(
                f"the replay buffer is for {self.n_envs} copies of the environment; for another "
                f"number, save the model and pass env= to {type(self).__name__}.load"
            )
        super().set_env(env, force_reset)

    @classmethod
    def _translated(
        cls, settings: Mapping[str, Any], actions: Callable[[], Space[Any]]
    ) -> dict[str, Any]:
        keywords = super()._translated(settings, actions)
        kind = Named.of(keywords.get("replay_buffer_class"))
        if kind.is_sb3s and kind.name in USUAL_BUFFERS:
            del keywords["replay_buffer_class"]
        elif kind == Named.of(HerReplayBuffer) or (kind.is_sb3s and kind.name == "HerReplayBuffer"):
            del keywords["replay_buffer_class"]
            keywords["her"] = _her_table(keywords.pop("replay_buffer_kwargs", None) or {})
        keywords = without_fixed(keywords, FIXED)

        # Each observation is stored once either way.
        keywords.pop("optimize_memory_usage", None)
        if isinstance(size := keywords.get("buffer_size"), int | float) and size > 0:
            keywords["buffer_size"] = max(size, SLOTS_FOR_A_TRANSITION * keywords.get("n_envs", 1))
        return keywords


def _her_table(arguments: Mapping[str, Any]) -> dict[str, Any]:
    table = without_fixed(arguments, FIXED_IN_HER)
    if strategy := table.get("goal_selection_strategy"):
        table["goal_selection_strategy"] = str(getattr(strategy, "name", strategy)).lower()
    return table
