#!/usr/bin/env python3
"""A usual Stable-Baselines3 script, as it is and with its one import changed."""

from __future__ import annotations

import argparse
import tempfile
import time
from statistics import median
from typing import Any

import stable_baselines3
import torch
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import rollick.sb3

COPIES, LEAST_RATIO = 8, 4


def script(library: Any, steps: int, seed: int, folder: str) -> float:
    """Returns the last evaluation's score. All settings are the defaults."""
    env = VecNormalize(make_vec_env("LunarLander-v3", n_envs=COPIES))
    eval_env = VecNormalize(make_vec_env("LunarLander-v3", seed=seed), training=False)
    score = EvalCallback(eval_env, best_model_save_path=folder, verbose=0)
    keep = CheckpointCallback(50_000 // COPIES, folder, save_vecnormalize=True)

    library.PPO("MlpPolicy", env, seed=seed).learn(steps, callback=[score, keep])
    return score.last_mean_reward


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=163_840)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # Networks this small are fastest in PyTorch on one thread.
    torch.set_num_threads(1)

    ratios = []
    for seed in range(arguments.rounds):
        seconds = []
        for library in (rollick.sb3, stable_baselines3):
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                score = script(library, arguments.steps, seed, folder)
                seconds.append(time.perf_counter() - start)
            print(f"seed {seed}, {library.__name__}: {seconds[-1]:.1f} s, scores {score:.0f}")
        ratios.append(seconds[1] / seconds[0])
    print(f"{median(ratios):.2f} times as fast; the aim is {LEAST_RATIO}")


if __name__ == "__main__":
    main()
