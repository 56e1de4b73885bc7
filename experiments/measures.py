"""What an experiment can measure of a trained agent and the metrics of each of its updates."""

from __future__ import annotations

import math
import tempfile
import zlib
from collections.abc import Callable
from itertools import dropwhile
from statistics import mean
from typing import Any

import numpy as np
from safetensors.numpy import load_file

import rollick

Rows = list[dict[str, float]]
EPISODES = 100
LQR_STATES = np.linspace(-1, 1, 41, dtype=np.float32)[:, None]
LQR_GAIN = 0.588403
GOALS = np.array([[3, 0], [0, 3], [-3, 0], [0, -3]])


def _column(rows: Rows, key: str) -> list[float]:
    return [row[key] for row in rows if key in row]


def _checksum(agent: rollick.Agent) -> int:
    return zlib.crc32(b"".join(weights.tobytes() for weights in agent.parameters().values()))


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    """The k that best fits y = −k x."""
    return -float(np.vdot(x, y) / np.vdot(x, x))


def _gain(agent: rollick.Agent) -> float:
    return _slope(LQR_STATES, agent.predict(LQR_STATES)[0])


def _after_learning(rows: Rows) -> list[float]:
    """The training returns from the first above 0.9 on."""
    return list(dropwhile(lambda score: score <= 0.9, _column(rows, "rollout/ep_rew_mean")))


def _unseen_over_seen(agent: rollick.Agent) -> float:
    """Fits an RND like the agent's on the cells in the even rows of Rooms."""
    one_hots = np.eye(15, dtype=np.float32)
    cells = np.array([[[*row, *column] for column in one_hots] for row in one_hots])
    seen, unseen = (cells[first::2].reshape(-1, 30) for first in (0, 1))

    # Statistics of the seen cells alone would give the unseen ones away by their size.
    config, statistics = agent.config, {"mean": [cells.mean()], "deviation": [cells.std()]}
    rate = config["bonus"]["rnd"]["learning_rate"]
    rnd = rollick.RND(30, seed=config["seed"], threads=1, learning_rate=rate, **statistics)
    rnd.fit(seen, n_epochs=1_000)
    return float(rnd.score(unseen).mean() / rnd.score(seen).mean())


def _drop_probabilities(agent: rollick.Agent) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        agent.save(f"{folder}/agent")
        logits = load_file(f"{folder}/agent")["bonus.drop_bottleneck.drop"] - 0.5
    return 1 / (1 + np.exp(-logits))


def _late(rows: Rows, key: str) -> float:
    return mean(_column(rows[-10:], key) or [math.nan])


def _change_of_action(agent: rollick.Agent) -> float:
    """Its mean size from one step to the next, over twenty episodes."""
    env, changes = rollick.make_env(agent.config["env"]["id"]), []
    for seed in range(20):
        (observation, _), actions, has_ended = env.reset(seed=seed), [], False
        while not has_ended:
            actions.append(agent.predict(observation)[0])
            observation, _, terminated, truncated, _ = env.step(actions[-1])
            has_ended = terminated or truncated
        changes.append(np.abs(np.diff(actions, axis=0)).mean())
    return float(np.mean(changes))


def _destination(policy: Any) -> np.ndarray:
    """Where a policy ends up in Goals, whose dynamics are the same in every task."""
    place = np.zeros(2)
    for _ in range(100):
        place = place + policy.predict(place)[0]
    return place


def _largest_final_distance(agent: rollick.Agent) -> float:
    is_told = "task_embedding" in agent.config or agent.config["network"]["heads"] > 1
    places = [_destination(agent.for_task(task) if is_told else agent) for task in range(4)]
    return float(np.linalg.norm(places - GOALS, axis=1).max())


def _midpoints_between(agent: rollick.Agent) -> float:
    """Of four pairs of neighbouring goals, those that their latents' midpoint heads between."""
    if "task_embedding" not in agent.config:
        return math.nan
    midpoints = (agent.task_latents() + np.roll(agent.task_latents(), 1, axis=0)) / 2
    places = np.array([_destination(agent.for_latent(latent)) for latent in midpoints])
    directions = places / np.linalg.norm(places, axis=1, keepdims=True)
    bisectors = (GOALS + np.roll(GOALS, 1, axis=0)) / math.sqrt(18)
    return int(((directions * bisectors).sum(axis=1) > math.cos(math.radians(30))).sum())


MEASURES: dict[str, Callable[[rollick.Agent, Rows], float]] = {
    "return": lambda agent, _: agent.evaluate(EPISODES, seed=agent.config["seed"]).mean_return,
    "last training return": lambda _, rows: rows[-1]["rollout/ep_rew_mean"],
    "mean training return": lambda _, rows: mean(_column(rows, "rollout/ep_rew_mean")),
    "mean KL": lambda _, rows: mean(_column(rows, "train/kl")),
    "largest KL": lambda _, rows: max(_column(rows, "train/kl")),
    # The mountain cars end before their time limit only at the flag.
    "reached the flag": lambda agent, rows: (
        min(_column(rows, "rollout/ep_len_mean"))
        < agent.config["env"].get("max_episode_steps", 999)
    ),
    "change of action": lambda agent, _: _change_of_action(agent),
    "gain": lambda agent, _: _gain(agent),
    "error of the gain": lambda agent, _: abs(_gain(agent) - LQR_GAIN),
    "−V/x²": lambda agent, _: _slope(LQR_STATES**2, agent.value(LQR_STATES)),
    "P": lambda _, rows: rows[-1]["train/precision"],
    "chance of left": lambda agent, _: math.exp(agent.log_prob(0, 0, action_masks=[1, 1, 0, 0])),
    # These two are for runs that stop once the last 100 episodes reach `stop.train_return`.
    "solved": lambda agent, rows: (
        rows[-1]["rollout/ep_rew_mean"] >= agent.config["stop"]["train_return"]
    ),
    "k steps": lambda _, rows: round(rows[-1]["step"] / 1_000),
    "learned": lambda _, rows: bool(_after_learning(rows)),
    "learned and lost": lambda _, rows: any(score < 0.8 for score in _after_learning(rows)),
    "TV share": lambda _, rows: rows[-1].get("info/tv_share", 0),
    "unseen error over seen": lambda agent, _: _unseen_over_seen(agent),
    "p of drifting inputs": lambda agent, _: float(_drop_probabilities(agent)[:8].mean()),
    "p of noise": lambda agent, _: float(_drop_probabilities(agent)[8:].mean()),
    "advice taken": lambda _, rows: rows[-1].get("advice/count", 0),
    "sampled return": lambda agent, _: agent.evaluate(EPISODES, deterministic=False).mean_return,
    "held-out return": lambda _, rows: rows[-1]["eval/mean_reward"],
    "success": lambda agent, _: (
        agent.evaluate(EPISODES, seed=agent.config["seed"]).success_rate or 0
    ),
    "training success": lambda _, rows: rows[-1]["rollout/success_rate"],
    "held-out success": lambda _, rows: rows[-1]["eval/success_rate"],
    "largest final distance": lambda agent, _: _largest_final_distance(agent),
    "midpoints that go between": lambda agent, _: _midpoints_between(agent),
    "log q": lambda _, rows: _late(rows, "task_embedding/log_q"),
    "log q beyond the task's": lambda _, rows: (
        _late(rows, "task_embedding/log_q") + _late(rows, "task_embedding/encoder_entropy")
    ),
    "checksum of the weights": lambda agent, _: _checksum(agent) % 10_000,
}
