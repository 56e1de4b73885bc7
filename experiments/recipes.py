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
TARGETS = {"CartPole-v1": 475, "Acrobot-v1": -100, "Pendulum-v1": -230, "MountainCar-v0": -125}
GYMNASIUM_TARGETS = {"LunarLander-v3": 200, "InvertedPendulum-v5": 950}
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


def score(command: str, env: str, seed: int, *flags: str) -> tuple[float, float]:
    """The final policy's mean evaluation return, and the seconds that training took."""
    with tempfile.TemporaryDirectory() as run:
        summary = rollick(
            command, "train", f"--env={env}", f"--seed={seed}", f"--out={run}", *flags
        )
        evaluation = rollick(command, "eval", run, f"--episodes={EPISODES}", f"--seed={seed}")
    return evaluation["mean_return"], summary["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=list(TARGETS), metavar="ENV")
    parser.add_argument("--rollick", help="the command to use; by default this checkout is built")
    args = parser.parse_args()
    if unknown := set(args.envs) - {*TARGETS, *GYMNASIUM_TARGETS}:
        parser.error(f"{unknown.pop()} has no recipe")
    if not args.rollick:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
        args.rollick = str(ROOT / "target/release/rollick")

    print(
        "| Environment | Target | Median | Range | Untrained | Seconds |\n|---|--:|--:|--:|--:|--:|"
    )
    missed, targets = [], TARGETS | GYMNASIUM_TARGETS
    for env in args.envs:
        returns, seconds = zip(*(score(args.rollick, env, seed) for seed in SEEDS), strict=True)
        control = median(score(args.rollick, env, seed, "--until=0")[0] for seed in SEEDS)
        spread = f"{min(returns):.0f} to {max(returns):.0f}"
        row = [
            env,
            targets[env],
            f"{median(returns):.0f}",
            spread,
            f"{control:.0f}",
            f"{median(seconds):.1f}",
        ]
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if median(returns) < targets[env]:
            missed.append(env)
    if missed:
        raise SystemExit("missed: " + ", ".join(missed))


if __name__ == "__main__":
    main()
