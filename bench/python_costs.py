#!/usr/bin/env python3
"""What Rollick costs around Python environments, each as a ratio measured in turns.

Run it with a Python that has Rollick, MuJoCo and Stable-Baselines3.
"""

from __future__ import annotations

import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch
from harness import WORKLOADS
from stable_baselines3.common.env_util import make_vec_env

import rollick

ROUNDS = 21


class Costly(gymnasium.Wrapper[Any, Any, Any, Any]):
    """CartPole, with a millisecond of computing in each step."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action: Any) -> Any:
        deadline = time.thread_time() + 0.001
        while time.thread_time() < deadline:
            pass
        return super().step(action)


def in_turns(*measures: Callable[[], float]) -> list[float]:
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [median(column) for column in zip(*rounds, strict=True)]


def training_rate(agent: rollick.Agent, steps: int) -> float:
    if agent.steps == 0:
        agent.learn(1)
    return steps / timeit.timeit(lambda: agent.learn(steps), number=1)


def beside_the_bare_simulator() -> None:
    w = WORKLOADS["ppo-mujoco"]
    agent = rollick.PPO(w.env, n_steps=w.horizon, batch_size=w.batch, n_epochs=w.epochs)
    env, vec_env, steps = gymnasium.make(w.env), make_vec_env(w.env), 2 * w.rollout
    actions = np.random.default_rng(0).normal(size=(steps, 6)).clip(-1, 1).astype(np.float32)

    def bare_rate() -> float:
        env.reset()
        start = time.perf_counter()
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        return steps / (time.perf_counter() - start)

    def vec_env_rate() -> float:
        vec_env.reset()
        return steps / timeit.timeit(
            lambda: [vec_env.step(row) for row in actions[:, None]], number=1
        )

    ours, *alone = in_turns(partial(training_rate, agent, steps), bare_rate, vec_env_rate)
    for name, rate in zip(
        ("a loop over `env.step`", "Stable-Baselines3's `VecEnv` alone"), alone, strict=True
    ):
        print(
            f"| `ppo-mujoco` against {name} | {ours:,.0f} and {rate:,.0f} steps/s | "
            f"{ours / rate:.2f} |"
        )


def with_workers() -> None:
    agents = [rollick.PPO(Costly, n_envs=8, n_steps=128, n_epochs=1, workers=n) for n in (2, 0)]
    two, none = in_turns(*(partial(training_rate, agent, 1024) for agent in agents))
    print(
        f"| Two workers against none, at 1 ms a step | {two:,.0f} and {none:,.0f} steps/s | "
        f"{two / none:.2f} |"
    )


def predicting() -> None:
    torch.set_num_threads(1)
    observation = gymnasium.make("CartPole-v1").reset()[0]

    def microseconds(model: Any) -> float:
        return (
            timeit.timeit(lambda: model.predict(observation, deterministic=True), number=2000)
            / 2000
            * 1e6
        )

    models = [
        rollick.PPO("CartPole-v1"),
        stable_baselines3.PPO("MlpPolicy", "CartPole-v1", device="cpu"),
    ]
    ours, theirs = in_turns(*(partial(microseconds, model) for model in models))
    print(
        f"| One `predict` against Stable-Baselines3's | {ours:.1f} and {theirs:.0f} µs | "
        f"{ours / theirs:.3f} |"
    )


def importing() -> None:
    script = (
        "import gymnasium, time; t = time.perf_counter(); import rollick; "
        "print(time.perf_counter() - t)"
    )
    [seconds] = in_turns(lambda: float(subprocess.check_output([sys.executable, "-c", script])))
    print(f"| `import rollick` after Gymnasium | {seconds:.3f} s | |")


if __name__ == "__main__":
    print("| Measurement | Medians | Ratio |\n|---|--:|--:|")
    for measurement in (beside_the_bare_simulator, with_workers, predicting, importing):
        measurement()
