"""What both libraries share: the tasks, the environment that scores them, and the stopwatch."""

from __future__ import annotations

import argparse
import json
import os
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import tomllib

ROOT = Path(__file__).resolve().parents[2]
UNOPPOSED = {
    "dqn/MinAtar/Breakout-v1": 500_000,
    "pqn/MinAtar/Breakout-v1": 350_000,
    "sac/HalfCheetah-v5@50k": 50_000,
    "sac/Hopper-v5": 50_000,
    "td3/HalfCheetah-v5@50k": 50_000,
    "td3/Hopper-v5": 50_000,
    "td7/HalfCheetah-v5": 50_000,
    "td7/Hopper-v5": 50_000,
}
"""Only Rollick trains these, to compare its own algorithms. An `@` marks a second budget."""
BUDGETS = {
    "ppo/LunarLander-v3": 500_000,
    "ppo/Hopper-v5": 300_000,
    "ppo/HalfCheetah-v5": 300_000,
    "ppo/Walker2d-v5": 300_000,
    "ppo/MinAtar/Breakout-v1": 1_000_000,
    "ppo/CartPoleNoVel-v1": 100_000,
    "trpo/Hopper-v5": 300_000,
    "dqn/LunarLander-v3": 100_000,
    "sac/HalfCheetah-v5": 30_000,
    "td3/HalfCheetah-v5": 30_000,
    "tqc/Pendulum-v1": 15_000,
    "tqc/Hopper-v5": 30_000,
    "crossq/Pendulum-v1": 15_000,
    "crossq/Hopper-v5": 30_000,
    **UNOPPOSED,
}
LOCOMOTION = ("ppo/Hopper-v5", "ppo/HalfCheetah-v5", "ppo/Walker2d-v5")
"""Their recipes are tuned for Rollick's costs, so the contest keeps to the peer's own defaults."""
MORE_SEEDS = {
    "ppo/Hopper-v5": 50,
    "ppo/MinAtar/Breakout-v1": 10,
    "ppo/CartPoleNoVel-v1": 10,
    "trpo/Hopper-v5": 10,
}
EPISODE_SEEDS = range(50_000, 50_030)
LONGEST_EPISODE = 10_000

Config = dict[str, Any]
Predict = Callable[[Any, Any], tuple[Any, Any]]
"""From an observation and a state, which is `None` at first, to an action and the next state."""


@dataclass(frozen=True)
class Trained:
    predict: Predict
    train_return: float
    """The mean over the last 100 training episodes."""


def config(task: str) -> Config:
    """The task's settings, at the task's budget."""
    if task in LOCOMOTION:
        env = {"id": task[4:], "n_envs": 8, "normalize_obs": True, "normalize_reward": True}
        algo, network = {"name": "ppo", "n_steps": 256}, {"log_std_init": -1}
        return {"steps": BUDGETS[task], "env": env, "algo": algo, "network": network}
    recipe = tomllib.loads((ROOT / "recipes" / f"{task.partition('@')[0]}.toml").read_text())
    return recipe | {"steps": BUDGETS[task]}


def planned_seeds(task: str) -> int:
    return MORE_SEEDS.get(task, 5)


def fingerprint(task: str) -> str:
    """Tells a result of today's settings from an outdated one."""
    return f"{zlib.crc32(json.dumps(config(task), sort_keys=True).encode()):08x}"


def make_env(env_id: str) -> Any:
    """The environment, made without either library."""
    import gymnasium
    import numpy as np

    if env_id == "CartPoleNoVel-v1":
        positions = np.float32([1, 0, 1, 0])
        env = gymnasium.make("CartPole-v1")
        return gymnasium.wrappers.TransformObservation(env, lambda seen: seen * positions, None)
    if env_id.startswith("MinAtar/") and env_id not in gymnasium.registry:
        from minatar.gym import register_envs

        register_envs()
    return gymnasium.make(env_id)


def episode_return(env: Any, predict: Predict, seed: int) -> float:
    (observation, _), state, total = env.reset(seed=seed), None, 0.0
    for _ in range(LONGEST_EPISODE):
        action, state = predict(observation, state)
        observation, reward, terminated, truncated, _ = env.step(action)
        total += float(reward)
        if terminated or truncated:
            break
    return total


def main(train: Callable[[Config, int], Trained]) -> None:
    """Trains one seed of one task on one thread, and prints the result as JSON."""
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=BUDGETS)
    parser.add_argument("seed", type=int)
    args = parser.parse_args()
    os.environ |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")}

    wall, cpu = time.perf_counter(), time.process_time()
    trained = train(config(args.task), args.seed)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu

    env = make_env(config(args.task)["env"]["id"])
    score = mean(episode_return(env, trained.predict, seed) for seed in EPISODE_SEEDS)
    figures = {
        "score": score,
        "train_return": trained.train_return,
        "seconds": wall,
        "cpu_seconds": cpu,
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))
