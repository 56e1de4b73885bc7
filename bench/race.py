#!/usr/bin/env python3
"""Races Rollick against the fastest peers, in turns, and prints a table. Needs bench/install."""

from __future__ import annotations

import argparse
import json
import math
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import peer_rollick
from harness import WORKLOADS, Measurement

ROOT = Path(__file__).resolve().parent.parent
HOME = Path(os.environ.get("ROLLICK_PEERS", Path(tempfile.gettempdir(), "rollick-peers")))
ENVIRONMENTS = {"sb3": "", "sbx": "", "rejax": "rejax", "gymnax": "rejax", "rltools": "rltools"}
RIVALS = {
    "ppo-mujoco": ["sb3", "sbx"],
    "ppo-minatar": ["sb3", "gymnax"],
    "ppo-atari": ["sb3"],
    "ppo-lstm": ["sb3"],
    "trpo": ["sb3"],
    "ddpg-64": ["sbx"],
    "ddpg-256": ["sbx"],
}
USUAL_RIVALS = ["rltools", "rejax"]
SOLVERS = {"sb3": "stable-baselines3", "rejax": "rejax"}
GOALS = ["ppo-small=1.5", "ppo-wide=1.5", "ppo-lstm=20", "trpo=10", "ppo-minatar=1.5", "solve"]
GOALS += ["sac-64=1.5", "td3-64=1.5", "sac-256=0.9", "td3-256=0.9"]


def run_peer(peer: str, script: str, *arguments: str) -> Any:
    python = HOME / ENVIRONMENTS[peer] / "bin/python"
    if not python.exists():
        raise SystemExit(f"{python} is missing; run bench/install")
    done = subprocess.run(
        [python, ROOT / "bench" / script, *arguments], capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(f"{peer} failed: {done.stderr.strip()[-300:]}")
    return json.loads(done.stdout.splitlines()[-1])


def measure(name: str, workload: str, threads: int, args: argparse.Namespace) -> Measurement:
    if name == "rollick":
        return peer_rollick.measure(args.rollick, WORKLOADS[workload], args.seconds, threads)
    record = run_peer(
        name, f"peer_{name}.py", workload, f"--seconds={args.seconds}", f"--threads={threads}"
    )
    return Measurement(
        record["steps_per_second"], record["startup_seconds"], record["peak_rss_mib"]
    )


def race(workload: str, args: argparse.Namespace) -> dict[str, float]:
    """Prints a row for each contestant, and returns its median rate at its better thread count."""
    names = [
        *(args.peer or RIVALS.get(workload, USUAL_RIVALS)),
        *([] if args.peers_only else ["rollick"]),
    ]
    runs: defaultdict[tuple[str, int], list[Measurement]] = defaultdict(list)
    for _ in range(args.rounds):
        for threads in (1, 2):
            for name in names:
                runs[name, threads].append(measure(name, workload, threads, args))

    print(f"\n| `{workload}` | Steps/s, 1 thread | Steps/s, 2 threads | Start-up, s | Peak MiB |")
    print("|---|--:|--:|--:|--:|")
    best = {}
    for name in names:
        rates = [[run.steps_per_second for run in runs[name, threads]] for threads in (1, 2)]
        cells = [f"{median(each):,.0f} ({min(each):,.0f}–{max(each):,.0f})" for each in rates]
        both = runs[name, 1] + runs[name, 2]
        startup, peak = (
            median(run.startup_seconds for run in both),
            median(run.peak_rss_mib for run in both),
        )
        print(f"| {name} | {' | '.join(cells)} | {startup:.2f} | {peak:.0f} |", flush=True)
        best[name] = max(map(median, rates))
    return best


def race_to_solve(args: argparse.Namespace) -> dict[str, float]:
    """Like `race`, for the time from process start to a solved CartPole on five seeds."""
    times = defaultdict(list)
    for seed in range(5):
        for peer, distribution in SOLVERS.items():
            record = run_peer(peer, "peer_solve.py", distribution, f"--seed={seed}")
            times[peer].append(record["seconds"] if record["solved"] else math.inf)
        if not args.peers_only:
            times["rollick"].append(peer_rollick.seconds_to_solve(args.rollick, seed))

    print("\n| `solve` | Seconds |\n|---|--:|")
    for name, seconds in times.items():
        print(
            f"| {name} | {median(seconds):.2f} ({min(seconds):.2f}–{max(seconds):.2f}) |",
            flush=True,
        )
    return {name: 1 / median(seconds) for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "goals", nargs="*", default=GOALS, metavar="WORKLOAD[=RATIO]", help="a missed ratio fails"
    )
    parser.add_argument("--rollick", help="the command to time; by default this checkout is built")
    parser.add_argument(
        "--peer", action="append", choices=ENVIRONMENTS, help="instead of the fastest peers"
    )
    parser.add_argument("--peers-only", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4.0)
    args = parser.parse_args()

    goals = [goal.partition("=")[::2] for goal in args.goals]
    if unknown := {workload for workload, _ in goals} - {*WORKLOADS, "solve"}:
        parser.error(
            f"unknown workload {unknown.pop()}; choose from {', '.join(WORKLOADS)} and solve"
        )
    if not args.rollick and not args.peers_only:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
        args.rollick = str(ROOT / "target/release/rollick")

    missed = []
    for workload, wanted in goals:
        speeds = race_to_solve(args) if workload == "solve" else race(workload, args)
        if not args.peers_only:
            ratio = speeds.pop("rollick") / max(speeds.values())
            print(f"\n{workload}: {ratio:.2f} times the fastest peer", flush=True)
            if wanted and ratio < float(wanted):
                missed.append(f"{workload} {ratio:.2f} < {wanted}")
    if missed:
        raise SystemExit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
