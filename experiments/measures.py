"""What an experiment can measure of a trained agent and the metrics of each of its updates."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from statistics import mean

import rollick

Rows = list[dict[str, float]]
EPISODES = 100


def _column(rows: Rows, key: str) -> list[float]:
    return [row[key] for row in rows if key in row]


def _checksum(agent: rollick.Agent) -> int:
    return zlib.crc32(b"".join(weights.tobytes() for weights in agent.parameters().values()))


MEASURES: dict[str, Callable[[rollick.Agent, Rows], float]] = {
    "return": lambda agent, _: agent.evaluate(EPISODES, seed=agent.config["seed"]).mean_return,
    "last training return": lambda _, rows: rows[-1]["rollout/ep_rew_mean"],
    "mean training return": lambda _, rows: mean(_column(rows, "rollout/ep_rew_mean")),
    "mean KL": lambda _, rows: mean(_column(rows, "train/kl")),
    "largest KL": lambda _, rows: max(_column(rows, "train/kl")),
    # MountainCarContinuous ends before its 999 steps only at the flag.
    "reached the flag": lambda _, rows: min(_column(rows, "rollout/ep_len_mean")) < 999,
    "chance of left": lambda agent, _: math.exp(agent.log_prob(0, 0, action_masks=[1, 1, 0, 0])),
    "checksum of the weights": lambda agent, _: _checksum(agent) % 10_000,
}
