#!/usr/bin/env python3
"""The algorithms in examples/, trained by Rollick and by a plain PyTorch loop.

All step Gymnasium's Python environment, and take one gradient step of 256 samples after each step.
The loop has fused Adam, runs eagerly and under `torch.compile`, and gets one thread and two.
"""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from harness import RANDOM_STEPS, REPLAY_CAPACITY, on_torch_threads, rates
from torch import Tensor

import rollick
from rollick.torch import Target

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
WORKLOADS = {"TD3": ("td3", "Pendulum-v1"), "QuantileDQN": ("quantile_dqn", "CartPole-v1")}
BATCH, GAMMA = 256, 0.99
LEAST_RATIOS = {64: 6, 256: 2}
LEAST_SHARE = 0.85


class Batch(NamedTuple):
    obs: Tensor
    action: Tensor
    reward: Tensor
    discount: Tensor
    next_obs: Tensor


class Loop:
    """What one would write around the same class without Rollick."""

    def __init__(self, make: Any, env_id: str, wrap: Callable[[Any], Any]) -> None:
        self.env, self.steps = gymnasium.make(env_id), 0
        self.obs, _ = self.env.reset(seed=0)
        actions = self.env.action_space
        module = make(self.env.observation_space, actions)

        self.scale = getattr(actions, "high", None)
        further = {"progress": torch.ones(1)} if self.scale is None else {}
        self.act = wrap(lambda obs: module.act(obs, False, **further))
        self.updates = [
            (wrap(own.loss), torch.optim.Adam(own.weights.parameters(), own.lr, fused=True), own)
            for own in module.updates()
        ]
        self.targets = [
            (list(own.parameters()), list(own.online.parameters()), own)
            for own in module.modules()
            if isinstance(own, Target)
        ]
        example = self.obs, actions.sample(), np.float32(0), np.float32(0), self.obs
        self.replay = [np.zeros((REPLAY_CAPACITY, *own.shape), own.dtype) for own in example]

    def learn(self, steps: int) -> None:
        for _ in range(steps):
            self.step()
            if self.steps >= RANDOM_STEPS:
                self.update()

    def step(self) -> None:
        with torch.no_grad():
            action = self.act(torch.from_numpy(self.obs)[None])[0].numpy()
        taken = int(action) if self.scale is None else self.scale * action.clip(-1, 1)
        following, reward, terminated, truncated, _ = self.env.step(taken)

        transition = self.obs, action, reward, GAMMA * (not terminated), following
        for column, value in zip(self.replay, transition, strict=True):
            column[self.steps % REPLAY_CAPACITY] = value
        self.obs = self.env.reset()[0] if terminated or truncated else following
        self.steps += 1

    def update(self) -> None:
        rows = np.random.randint(min(self.steps, REPLAY_CAPACITY), size=BATCH)
        batch = Batch(*(torch.from_numpy(column[rows]) for column in self.replay))
        for loss, optimizer, update in self.updates:
            if self.steps % update.every == 0:
                optimizer.zero_grad()
                loss(batch).backward(inputs=optimizer.param_groups[0]["params"])
                optimizer.step()
        with torch.no_grad():
            for weights, online, target in self.targets:
                if self.steps % target.every == 0:
                    torch._foreach_lerp_(weights, online, target.tau)


def race(name: str, width: int, seconds: float, rounds: int) -> bool:
    """Prints a row, and says whether it meets the targets."""
    file, env_id = WORKLOADS[name]
    make = partial(getattr(importlib.import_module(file), name), width=width)
    settings = {"source": "gymnasium", "batch_size": BATCH, "gamma": GAMMA}
    settings |= {"buffer_size": REPLAY_CAPACITY, "learning_starts": RANDOM_STEPS}

    torch.compiler.reset()
    loops = [Loop(make, env_id, wrap) for wrap in (lambda function: function, torch.compile)]
    arms = [arm for loop in loops for arm in on_torch_threads(loop.learn)]
    agent = rollick.OffPolicy(make, env_id, **settings)
    *peers, ours = rates([*arms, agent.learn], RANDOM_STEPS, seconds, rounds)
    eager, compiled = max(peers[:2]), max(peers[2:])
    ratio, shares = ours / max(peers), []
    if name == "TD3":
        # The two are close, so they take short turns with nothing between them.
        built_in = rollick.TD3(env_id, network={"hidden": [width] * 2}, **settings)
        pair = rates([agent.learn, built_in.learn], RANDOM_STEPS, seconds / 2, 3 * rounds)
        shares.append(pair[0] / pair[1])

    cells = f"{ours:,.0f} | {eager:,.0f} | {compiled:,.0f} | {ratio:.1f}"
    print(f"| {name} | {width} | {cells} | {''.join(f'{own:.2f}' for own in shares)} |", flush=True)
    return ratio >= LEAST_RATIOS[width] and all(share >= LEAST_SHARE for share in shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    sys.path.append(str(EXAMPLES))

    print("| Example | Width | Rollick, updates/s | Eager | Compiled | Ratio | Share of built-in |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    met = [
        race(name, width, args.seconds, args.rounds) for name in WORKLOADS for width in LEAST_RATIOS
    ]
    raise SystemExit(None if all(met) else "a target was missed")


if __name__ == "__main__":
    main()
