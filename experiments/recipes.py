#!/usr/bin/env python3
"""Scores recipes on five seeds that none was tuned on, beside the same policies untrained."""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TARGETS = {
    "ppo/CartPole-v1": 475,
    "ppo/Acrobot-v1": -100,
    "ppo/Pendulum-v1": -230,
    "ppo/MountainCar-v0": -125,
    "ppo/MountainCarContinuous-v0": 85,
    "ppo/CartPoleNoVel-v1": 450,
    "ppo/Cue-v0": 0.9,
    "ppo/Catch-v0": 0.9,
    "ppo/Goals-v0": -70,
    "a2c/CartPole-v1": 400,
    "vpg/CartPole-v1": 400,
    "trpo/CartPole-v1": 475,
    "dqn/CartPole-v1": 450,
    "dqn/Catch-v0": 0.9,
    "ddpg/Pendulum-v1": -250,
    "td3/Pendulum-v1": -220,
    "sac/Pendulum-v1": -220,
    "sac/PendulumNoVel-v1": -300,
    "naf/Pendulum-v1": -300,
    "rdpg/CueContinuous-v0": 0.8,
}
GYMNASIUM_TARGETS = {"ppo/LunarLander-v3": 200, "ppo/InvertedPendulum-v5": 950}
"""These need `--rollick` to name the Python package's command."""
# Recipes are tuned on seeds below 100.
SEEDS = range(1000, 1005)
EPISODES = 100


def rollick(command: str, *arguments: str) -> Any:
    done = subprocess.run(
        [command, *arguments, "--json"], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def score(command: str, recipe: str, seed: int, *flags: str) -> tuple[float, float]:
    """The final policy's mean evaluation return, and the seconds that training took."""
    algo, env = recipe.split("/")
    with tempfile.TemporaryDirectory() as run:
        summary = rollick(
            command,
            "train",
            f"--algo={algo}",
            f"--env={env}",
            f"--seed={seed}",
            f"--out={run}",
            *flags,
        )
        evaluation = rollick(command, "eval", run, f"--episodes={EPISODES}", f"--seed={seed}")
    return evaluation["mean_return"], summary["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=list(TARGETS), metavar="ALGO/ENV")
    parser.add_argument("--rollick", help="the command to use; by default this checkout is built")
    parser.add_argument("--threads", type=int, help="by default one for each core")
    args = parser.parse_args()
    if unknown := set(args.recipes) - {*TARGETS, *GYMNASIUM_TARGETS}:
        parser.error(f"{unknown.pop()} is not a recipe")
    if not args.rollick:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
        args.rollick = str(ROOT / "target/release/rollick")

    print("| Recipe | Target | Median | Range | Untrained | Seconds |\n|---|--:|--:|--:|--:|--:|")
    missed, targets = [], TARGETS | GYMNASIUM_TARGETS
    flags = [f"--threads={args.threads}"] if args.threads else []
    for recipe in args.recipes:
        runs = [score(args.rollick, recipe, seed, *flags) for seed in SEEDS]
        returns, seconds = zip(*runs, strict=True)
        control = median(score(args.rollick, recipe, seed, "--until=0")[0] for seed in SEEDS)
        spread = f"{min(returns):.4g} to {max(returns):.4g}"
        row = [
            recipe,
            targets[recipe],
            f"{median(returns):.4g}",
            spread,
            f"{control:.4g}",
            f"{median(seconds):.1f}",
        ]
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if median(returns) < targets[recipe]:
            missed.append(recipe)
    if missed:
        raise SystemExit("missed: " + ", ".join(missed))


if __name__ == "__main__":
    main()
