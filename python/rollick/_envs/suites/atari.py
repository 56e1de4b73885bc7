"""Atari games with the standard preprocessing, which can be saved in the middle of a game."""

from __future__ import annotations

import io
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import RecordConstructorArgs
from gymnasium.wrappers import AtariPreprocessing, TimeLimit

from rollick._envs.layers import Env
from rollick._envs.reports import LOST_LIFE
from rollick.errors import ConfigError

FIXED_KWARGS: dict[str, Any] = {"frameskip": 1, "obs_type": "ram", "sound_obs": False}
"""The preprocessing reads the screen itself, so the game gives its cheapest observation."""

ANCHOR_STEPS = 32


class Atari(AtariPreprocessing):
    """Gymnasium's preprocessing, with its defaults and a channel axis.

    An emulator's state leaves out the action that a sticky frame repeats, and nothing reveals it.
    Which frames stick depends only on the emulator's generator. So restoring replays the latest
    actions from an earlier state, called an anchor, which leaves the right action behind.
    """

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        game: Any = env.unwrapped
        # Backgammon and VideoCheckers have no no-op to start with.
        has_noop = game.get_action_meanings()[0] == "NOOP"
        super().__init__(env, noop_max=30 if has_noop else 0, grayscale_newaxis=True)
        self._ale = game.ale
        self.obs_buffer = [np.zeros(self._ale.getScreenDims(), np.uint8) for _ in range(2)]
        self._anchors: list[Any] = []
        self._actions: list[Any] = []
        """The actions since the older of the two anchors."""

    @staticmethod
    def make(spec: str | EnvSpec, kwargs: dict[str, Any]) -> Env:
        """The preprocessed game, whose `max_episode_steps` counts steps rather than frames."""
        if fixed := sorted(kwargs.keys() & FIXED_KWARGS.keys()):
            raise ConfigError(
                f"the Atari preprocessing sets {' and '.join(fixed)} itself; for the raw game, "
                "set env.atari to false"
            )

        kwargs = kwargs | FIXED_KWARGS
        limit = kwargs.pop("max_episode_steps", None)
        env = Atari(gymnasium.make(spec, **kwargs).unwrapped)
        return env if limit is None else TimeLimit(env, limit)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._anchors, self._actions = [], []
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if len(self._actions) % ANCHOR_STEPS == 0:
            self._anchors = [*self._anchors[-1:], self._ale.cloneState(include_rng=True)]
            del self._actions[:-ANCHOR_STEPS]
        self._actions.append(np.array(action))

        lives = self._ale.lives()
        result = super().step(action)
        # Some games run on for a few frames after the last life, and the last episode with them.
        if 0 < self._ale.lives() < lives:
            result[-1][LOST_LIFE] = True
        return result

    def save_state(self) -> bytes:
        states = [*self._anchors, self._ale.cloneState(include_rng=True)]
        serialized = [state.serialize() for state in states]
        file = io.BytesIO()
        np.savez_compressed(
            file,
            states=np.frombuffer(b"".join(serialized), np.uint8),
            ends=np.cumsum([len(state) for state in serialized]),
            actions=self._actions,
            # A game that ends early in a step shows the screens of the step before.
            screens=self.obs_buffer,
        )
        return file.getvalue()

    def restore_state(self, state: bytes) -> None:
        from ale_py import ALEState

        with np.load(io.BytesIO(state), allow_pickle=False) as saved:
            parts = np.split(saved["states"], saved["ends"][:-1])
            *self._anchors, now = (ALEState(part.tobytes()) for part in parts)
            self._actions, self.obs_buffer = list(saved["actions"]), list(saved["screens"])

        # The start of a game leaves its own traces outside the state, so it is played again too.
        anchor = self._anchors[0] if self._anchors else now
        self._ale.reset_game()
        for _ in range(min(anchor.getEpisodeFrameNumber(), self.noop_max)):
            self._ale.act(0)

        self._ale.restoreState(anchor)
        for action in self._actions:
            for _ in range(self.frame_skip):
                self.env.step(action)
        self._ale.restoreState(now)
