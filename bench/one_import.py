#!/usr/bin/env python3
"""A usual Stable-Baselines3 script, as it is and with its one import changed.

Its `make_vec_env` asks for `render_mode="rgb_array"`. LunarLander then simulates exhaust particles,
which only drawing clears away, and takes several times as long. So each script runs both ways.
"""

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
ENV_KWARGS = {"with particles": {}, "render_mode=None": {"render_mode": None}}


def seconds_of(library: Any, steps: int, seed: int, env_kwargs: dict[str, Any]) -> float:
    """All settings are the defaults."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        env, eval_env = (
            VecNormalize(make_vec_env("LunarLander-v3", count, seed, env_kwargs=env_kwargs))
            for count in (COPIES, 1)
        )
        score = EvalCallback(eval_env, best_model_save_path=folder, verbose=0)
        keep = CheckpointCallback(50_000 // COPIES, folder, save_vecnormalize=True)
        library.PPO("MlpPolicy", env, seed=seed).learn(steps, callback=[score, keep])
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=163_840)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # Networks this small are fastest in PyTorch on one thread.
    torch.set_num_threads(1)

    for name, env_kwargs in ENV_KWARGS.items():
        ratios = []
        for seed in range(arguments.rounds):
            ours = seconds_of(rollick.sb3, arguments.steps, seed, env_kwargs)
            theirs = seconds_of(stable_baselines3, arguments.steps, seed, env_kwargs)
            print(f"{name}, seed {seed}: {ours:.1f} s against {theirs:.1f} s", flush=True)
            ratios.append(theirs / ours)
        print(f"{name}: {median(ratios):.2f} times as fast; the aim is {LEAST_RATIO}")


if __name__ == "__main__":
    main()
