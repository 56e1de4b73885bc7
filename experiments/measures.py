"""What an experiment can measure of a trained agent and the metrics of each of its updates."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from statistics import mean

import numpy as np

import rollick

Rows = list[dict[str, float]]
EPISODES = 100
LQR_STATES = np.linspace(-1, 1, 41, dtype=np.float32)[:, None]
LQR_GAIN = 0.588403


def _column(rows: Rows, key: str) -> list[float]:
    return [row[key] for row in rows if key in row]


def _checksum(agent: rollick.Agent) -> int:
    return zlib.crc32(b"".join(weights.tobytes() for weights in agent.parameters().values()))


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    """The k that best fits y = −k x."""
    return -float(np.vdot(x, y) / np.vdot(x, x))


def _gain(agent: rollick.Agent) -> float:
    return _slope(LQR_STATES, agent.predict(LQR_STATES)[0])


MEASURES: dict[str, Callable[[rollick.Agent, Rows], float]] = {
    "return": lambda agent, _: agent.evaluate(EPISODES, seed=agent.config["seed"]).mean_return,
    "last training return": lambda _, rows: rows[-1]["rollout/ep_rew_mean"],
    "mean training return": lambda _, rows: mean(_column(rows, "rollout/ep_rew_mean")),
    "mean KL": lambda _, rows: mean(_column(rows, "train/kl")),
    "largest KL": lambda _, rows: max(_column(rows, "train/kl")),
    # MountainCarContinuous ends before its 999 steps only at the flag.
    "reached the flag": lambda _, rows: min(_column(rows, "rollout/ep_len_mean")) < 999,
    # Chain's best return is 11, and 1 or more needs its far end.
    "solved the chain": lambda agent, _: bool(agent.evaluate(1).mean_return >= 1),
    "gain": lambda agent, _: _gain(agent),
    "error of the gain": lambda agent, _: abs(_gain(agent) - LQR_GAIN),
    "−V/x²": lambda agent, _: _slope(LQR_STATES**2, agent.value(LQR_STATES)),
    "P": lambda _, rows: rows[-1]["train/precision"],
    "chance of left": lambda agent, _: math.exp(agent.log_prob(0, 0, action_masks=[1, 1, 0, 0])),
    "checksum of the weights": lambda agent, _: _checksum(agent) % 10_000,
}
