#!/usr/bin/env python3
"""PPO with PyTorch encoders and the `ppo-small` settings, here and in Stable-Baselines3.

Both get the same arguments, and an environment that costs almost nothing.
"""

from __future__ import annotations

import argparse
import runpy
import time
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import gymnasium
import stable_baselines3
import torch
from gymnasium.spaces import Dict, Discrete
from harness import WORKLOADS, on_torch_threads, rates
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor, nn

import rollick
import rollick.sb3

WORKLOAD = WORKLOADS["ppo-small"]
SETTINGS = {"n_steps": WORKLOAD.horizon, "batch_size": WORKLOAD.batch, "n_epochs": WORKLOAD.epochs}
LEAST_MEAN, LEAST_EACH, LEAST_SHARE, MOST_SECONDS = 8, 3, 0.95, 5


class Slides(gymnasium.Env):
    """Shows observations that were drawn beforehand."""

    action_space = Discrete(3)

    def __init__(self, space: gymnasium.Space) -> None:
        self.observation_space, self.steps = space, 0
        self.slides = [space.sample() for _ in range(100)]

    def reset(self, **_: Any) -> Any:
        self.steps = 0
        return self.slides[0], {}

    def step(self, action: int) -> Any:
        self.steps += 1
        return self.slides[self.steps], float(action == self.steps % 3), self.steps == 99, False, {}


class Extractor(nn.Module):
    def __init__(self, space: gymnasium.Space, encoder: Any, features_dim: int) -> None:
        super().__init__()
        self.encoder, self.features_dim = encoder(space), features_dim

    def forward(self, observations: Tensor) -> Tensor:
        return self.encoder(observations)


def model(library: Any, vec_env: Any, encoder: Any) -> Any:
    space, is_dict = encoder.space, isinstance(encoder.space, Dict)
    zeros = {key: torch.zeros(1, *part.shape) for key, part in space.items()} if is_dict else None
    width = encoder(space)(zeros or torch.zeros(1, *space.shape)).shape[1]
    policy_kwargs = {
        "features_extractor_class": Extractor,
        "features_extractor_kwargs": {"encoder": encoder, "features_dim": width},
    }
    env = vec_env([lambda: Slides(space)] * WORKLOAD.envs)
    policy = "MultiInputPolicy" if is_dict else "MlpPolicy"
    return library.PPO(policy, env, policy_kwargs=policy_kwargs, device="cpu", **SETTINGS)


def race(encoder: Any, seconds: float, rounds: int) -> tuple[float, float]:
    """Prints a row, and returns the ratio of speeds and the seconds of set-up."""
    start = time.perf_counter()
    ours = model(rollick.sb3, rollick.sb3.DummyVecEnv, encoder)
    set_up = time.perf_counter() - start
    theirs = model(stable_baselines3, DummyVecEnv, encoder)

    arms = [ours.learn, *on_torch_threads(theirs.learn)]
    own, *peer = rates(arms, WORKLOAD.rollout, seconds, rounds)
    cells = f"{own:,.0f} | {max(peer):,.0f} | {own / max(peer):.1f} | {set_up:.2f}"
    print(f"| {encoder.__name__} | {cells} |", flush=True)
    return own / max(peer), set_up


def share_of_declared(seconds: float, rounds: int) -> float:
    def mlp(space: gymnasium.Space) -> nn.Module:
        return nn.Sequential(nn.Linear(*space.shape, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh())

    agents = [
        rollick.PPO("CartPole-v1", n_envs=WORKLOAD.envs, network=network, **SETTINGS)
        for network in ({"encoder": mlp, "hidden": []}, {"hidden": [64, 64]})
    ]
    written, declared = rates([agent.learn for agent in agents], WORKLOAD.rollout, seconds, rounds)
    return written / declared


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).with_name("encoders.py")
    parser.add_argument("--encoders", default=default, help="a file that lists them as ALL")
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    print("| Encoder | Rollick, steps/s | Stable-Baselines3 | Ratio | Set-up, s |")
    print("|---|--:|--:|--:|--:|")
    encoders = runpy.run_path(str(args.encoders))["ALL"]
    ratios, set_ups = zip(
        *(race(each, args.seconds, args.rounds) for each in encoders), strict=True
    )
    mean, share = geometric_mean(ratios), share_of_declared(args.seconds, 3 * args.rounds)
    print(f"\nGeometric mean: {mean:.1f}\nA PyTorch MLP's share of the declared rate: {share:.2f}")

    is_fast = mean >= LEAST_MEAN and min(ratios) >= LEAST_EACH and share >= LEAST_SHARE
    raise SystemExit(None if is_fast and max(set_ups) < MOST_SECONDS else "a target was missed")


if __name__ == "__main__":
    main()
