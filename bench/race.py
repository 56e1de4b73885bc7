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
from itertools import repeat
from pathlib import Path
from statistics import median
from subprocess import PIPE
from typing import Any

import arithmetic
import chart
import peer_rollick
from harness import NAP_SECONDS, WORKLOADS, Measurement

ROOT = Path(__file__).resolve().parent.parent
HOME = Path(os.environ.get("ROLLICK_PEERS", Path(tempfile.gettempdir(), "rollick-peers")))
PYTHONS = {
    **dict.fromkeys(["sb3", "sbx"], HOME / "bin/python"),
    **dict.fromkeys(["rejax", "gymnax"], HOME / "rejax/bin/python"),
    "rltools": HOME / "rltools/bin/python",
    **dict.fromkeys(["package", "bare"], ROOT / ".venv/bin/python"),
}
RIVALS = {
    "ppo-mujoco": ["sb3", "sbx"],
    "mujoco-wide": ["sb3", "sb3:subproc", "sb3:envpool", "sbx:envpool"],
    "inventory": ["sb3", "sb3:subproc"],
    **{name: [] for name, workload in WORKLOADS.items() if workload.source},
    "ppo-minatar": ["sb3", "gymnax"],
    "ppo-atari": ["sb3", "sb3:subproc", "sb3:envpool"],
    "ppo-lstm": ["sb3"],
    "trpo": ["sb3"],
    "pqn": ["rejax"],
    "tqc-256": ["sb3", "sbx"],
    "crossq-256": ["sb3", "sbx"],
    "ddpg-64": ["sbx"],
    "ddpg-256": ["sbx"],
}
USUAL_RIVALS = ["rltools", "rejax"]
SOLVERS = {"sb3": "stable-baselines3", "rejax": "rejax"}
GOALS = {
    "ppo-small": 3,
    "ppo-wide": 3,
    "ppo-mujoco": 5,
    "ppo-lstm": 80,
    "ppo-minatar": 3,
    "ppo-atari": 2.5,
    "mujoco-wide": 3,
    "inventory": 20,
    "trpo": 20,
    "sac-64": 3.5,
    "td3-64": 3.5,
    "sac-256": 2,
    "td3-256": 2,
    "tqc-256": 2,
    "crossq-256": 2,
    "pqn": 2,
    "solve": 20,
}
CEILINGS = {
    "compiled-small": ("package:native", 0.9),
    "compiled-wide": ("package:native", 0.9),
    "gymnasium-small": ("bare", 0.75),
    "mujoco-wide": ("bare", 0.8),
    "cluster": ("ideal", 0.8),
}
"""What a workload can hardly outrun, and the share of that rate which is the aim."""
IDEAL = Measurement(WORKLOADS["cluster"].envs / NAP_SECONDS, 0, 0)
"""Every copy sleeps at once, and nothing else takes any time."""
THREADS = (1, 2)
BINARY = ROOT / "target/release/rollick"
NEED_PYTHON = ("ppo-mujoco", "ppo-atari", "inventory", *CEILINGS)


def peer_turns(peer: str, script: str, *arguments: str) -> Generator[Any]:
    """The records that a peer's script prints. It sleeps between one and the next."""
    if not (python := PYTHONS[peer]).exists():
        raise SystemExit(f"{python} is missing; run bench/install and scripts/test")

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
    if name == "ideal":
        yield from repeat(IDEAL)
    if name == "rollick" and workload not in NEED_PYTHON:
        command = args.rollick or str(BINARY)
        yield from peer_rollick.turns(command, WORKLOADS[workload], args.seconds, threads)

    peer, _, variant = name.replace("rollick", "package").partition(":")
    flags = [workload, f"--seconds={args.seconds}", f"--threads={threads}"]
    flags += [f"--variant={variant}"] if variant else []
    with closing(peer_turns(peer, f"peer_{peer}.py", *flags)) as records:
        for record in records:
            yield Measurement(*(record[field.name] for field in fields(Measurement)))


def race(workload: str, args: argparse.Namespace) -> dict[str, float]:
    """Prints a row for each contestant, and returns its median rate at its better thread count."""
    names = [
        *(args.peer or RIVALS.get(workload, USUAL_RIVALS)),
        *CEILINGS.get(workload, ())[:1],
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
        "goals",
        nargs="*",
        default=GOALS | CEILINGS,
        metavar="WORKLOAD[=RATIO]",
        help="a missed ratio fails",
    )
    parser.add_argument("--rollick", help="the binary to time; by default this checkout's")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draws the ratios")
    parser.add_argument(
        "--peer", action="append", metavar="NAME[:VARIANT]", help="instead of the fastest peers"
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
    needs_binary = any(workload not in NEED_PYTHON for workload, _ in goals)
    if needs_binary and not args.rollick and not args.peers_only:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)

    missed, ratios = [], {}
    for workload, given in goals:
        speeds = race_to_solve(args) if workload == "solve" else race(workload, args)
        if args.peers_only:
            continue
        ours = speeds.pop("rollick")
        if workload in CEILINGS:
            name, wanted = CEILINGS[workload]
            print(f"\n{workload}: {(share := ours / speeds.pop(name)):.0%} of {name}", flush=True)
            if share < wanted:
                missed.append(f"{workload} {share:.0%} < {wanted:.0%}")
        if speeds:
            ratio = ratios[workload] = ours / max(speeds.values())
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
