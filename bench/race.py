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
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import fields
from pathlib import Path
from statistics import median
from subprocess import PIPE
from typing import Any

import arithmetic
import chart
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
GOALS = {
    "ppo-small": 2.5,
    "ppo-wide": 2,
    "ppo-mujoco": 5,
    "ppo-lstm": 35,
    "ppo-minatar": 2,
    "ppo-atari": 2,
    "trpo": 20,
    "sac-64": 2,
    "td3-64": 2,
    "sac-256": 1.1,
    "td3-256": 1.1,
    "solve": 20,
}
THREADS = (1, 2)
BINARY, PACKAGE = ROOT / "target/release/rollick", ROOT / ".venv/bin/rollick"
NEED_PYTHON = ("ppo-mujoco", "ppo-atari")


def peer_turns(peer: str, script: str, *arguments: str) -> Generator[Any]:
    """The records that a peer's script prints. It sleeps between one and the next."""
    python = HOME / ENVIRONMENTS[peer] / "bin/python"
    if not python.exists():
        raise SystemExit(f"{python} is missing; run bench/install")

    command = [python, ROOT / "bench" / script, *arguments]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=errors, text=True) as process,
    ):
        assert process.stdout
        for line in process.stdout:
            if line.startswith('{"peer"'):
                yield json.loads(line)
                print(file=process.stdin, flush=True)
        errors.seek(0)
        raise SystemExit(f"{peer} failed: {errors.read().strip()[-300:]}")


def turns(
    name: str, workload: str, threads: int, args: argparse.Namespace
) -> Generator[Measurement]:
    if name == "rollick":
        command = args.rollick or str(PACKAGE if workload in NEED_PYTHON else BINARY)
        yield from peer_rollick.turns(command, WORKLOADS[workload], args.seconds, threads)
        return
    flags = [workload, f"--seconds={args.seconds}", f"--threads={threads}"]
    with closing(peer_turns(name, f"peer_{name}.py", *flags)) as records:
        for record in records:
            yield Measurement(*(record[field.name] for field in fields(Measurement)))


def race(workload: str, args: argparse.Namespace) -> dict[str, float]:
    """Prints a row for each contestant, and returns its median rate at its better thread count."""
    names = [
        *(args.peer or RIVALS.get(workload, USUAL_RIVALS)),
        *([] if args.peers_only else ["rollick"]),
    ]
    runs: defaultdict[tuple[str, int], list[Measurement]] = defaultdict(list)
    peaks: defaultdict[int, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        contestants = {
            (name, threads): stack.enter_context(closing(turns(name, workload, threads, args)))
            for threads in THREADS
            for name in names
        }
        for _ in range(args.rounds):
            for entry, contestant in contestants.items():
                runs[entry].append(next(contestant))
            for threads in THREADS:
                peaks[threads].append(arithmetic.peak(threads))

    print(f"\n| `{workload}` | Steps/s, 1 thread | 2 threads | Share of peak | Start-up, s | MiB |")
    print("|---|--:|--:|--:|--:|--:|")
    work, best = arithmetic.per_step(WORKLOADS[workload]), {}
    for name in names:
        rates = {each: [run.steps_per_second for run in runs[name, each]] for each in THREADS}
        both = [run for threads in THREADS for run in runs[name, threads]]
        cells = [
            *(f"{median(r):,.0f} ({min(r):,.0f}–{max(r):,.0f})" for r in rates.values()),
            ", ".join(f"{median(rates[t]) * work / median(peaks[t]):.0%}" for t in THREADS),
            f"{median(run.startup_seconds for run in both):.2f}",
            f"{median(run.peak_rss_mib for run in both):.0f}",
        ]
        print(f"| {name} | {' | '.join(cells)} |")
        best[name] = max(map(median, rates.values()))

    billions = " and ".join(f"{median(peaks[threads]) / 1e9:.1f}" for threads in THREADS)
    print(f"\n{work:,.0f} multiply-adds a step, of a peak of {billions} billion a second")
    return best


def race_to_solve(args: argparse.Namespace) -> dict[str, float]:
    """Like `race`, for the time from process start to a solved CartPole on five seeds."""
    times = defaultdict(list)
    for seed in range(5):
        for peer, distribution in SOLVERS.items():
            with closing(peer_turns(peer, "peer_solve.py", distribution, f"--seed={seed}")) as run:
                record = next(run)
            times[peer].append(record["seconds"] if record["solved"] else math.inf)
        if not args.peers_only:
            times["rollick"].append(
                peer_rollick.seconds_to_solve(args.rollick or str(BINARY), seed)
            )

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
    parser.add_argument("--rollick", help="the command to time; by default this checkout's")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draws the ratios")
    parser.add_argument(
        "--peer", action="append", choices=ENVIRONMENTS, help="instead of the fastest peers"
    )
    parser.add_argument("--peers-only", action="store_true")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3.0)
    args = parser.parse_args()

    goals = [goal.partition("=")[::2] for goal in args.goals]
    if unknown := {workload for workload, _ in goals} - {*WORKLOADS, "solve"}:
        parser.error(
            f"unknown workload {unknown.pop()}; choose from {', '.join(WORKLOADS)} and solve"
        )
    if not args.rollick and not args.peers_only:
        if not PACKAGE.exists() and any(workload in NEED_PYTHON for workload, _ in goals):
            parser.error(f"{PACKAGE} is missing; run scripts/test, or give --rollick")
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)

    missed, ratios = [], {}
    for workload, given in goals:
        speeds = race_to_solve(args) if workload == "solve" else race(workload, args)
        if not args.peers_only:
            ratio = ratios[workload] = speeds.pop("rollick") / max(speeds.values())
            print(f"\n{workload}: {ratio:.2f} times the fastest peer", flush=True)
            wanted = float(given or GOALS.get(workload, 0))
            if ratio < wanted:
                missed.append(f"{workload} {ratio:.2f} < {wanted}")

    if args.chart and ratios:
        args.chart.write_text(chart.bars(ratios))
    if missed:
        raise SystemExit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
