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
    "pqn/CartPole-v1": 450,
    "ddpg/Pendulum-v1": -250,
    "td3/Pendulum-v1": -220,
    "sac/Pendulum-v1": -220,
    "tqc/Pendulum-v1": -220,
    "crossq/Pendulum-v1": -220,
    "td7/Pendulum-v1": -220,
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


def scores(command: str, recipe: str, *flags: str) -> list[tuple[float, float]]:
    """For each seed, the final policy's mean return, and the seconds that training took."""
    algo, env = recipe.split("/")
    with tempfile.TemporaryDirectory() as out:
        task = [f"--algo={algo}", f"--env={env}", f"--seeds={SEEDS.start}..{SEEDS.stop}"]
        runs = rollick(command, "train", *task, f"--out={out}", *flags)["runs"]
        evaluations = [
            rollick(command, "eval", run["run"], f"--episodes={EPISODES}", f"--seed={seed}")
            for run, seed in zip(runs, SEEDS, strict=True)
        ]
    return [
        (own["mean_return"], run["seconds"]) for own, run in zip(evaluations, runs, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=list(TARGETS), metavar="ALGO/ENV")
    parser.add_argument("--rollick", help="the command to use; by default this checkout is built")
    parser.add_argument("--jobs", type=int, help="runs at a time; by default one for each core")
    args = parser.parse_args()
    if unknown := set(args.recipes) - {*TARGETS, *GYMNASIUM_TARGETS}:
        parser.error(f"{unknown.pop()} is not a recipe")
    if not args.rollick:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
        args.rollick = str(ROOT / "target/release/rollick")

    print("| Recipe | Target | Median | Range | Untrained | Seconds |\n|---|--:|--:|--:|--:|--:|")
    missed, targets = [], TARGETS | GYMNASIUM_TARGETS
    flags = [f"--jobs={args.jobs}"] if args.jobs else []
    for recipe in args.recipes:
        returns, seconds = zip(*scores(args.rollick, recipe, *flags), strict=True)
        control = median(score for score, _ in scores(args.rollick, recipe, "--until=0"))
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
