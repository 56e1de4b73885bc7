#!/usr/bin/env python3
"""How time and memory grow with the size of a run, and what a busy core costs."""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from harness import WORKLOADS, Workload
from peer_rollick import peak_mib_so_far, timed_run, training

SMALL, SAC = WORKLOADS["ppo-small"], WORKLOADS["sac-64"]
# Steps that take about a second on one thread.
BRIEF = {
    "ppo-small": 300_000,
    "ppo-wide": 500_000,
    "ppo-lstm": 50_000,
    "ppo-minatar": 24_000,
    "trpo": 60_000,
    "sac-64": 2_500,
    "sac-256": 500,
}


@dataclass(frozen=True)
class Watched:
    """A finished run. `peaks` has its peak MiB so far, at even intervals."""

    microseconds_a_step: float
    peaks: list[float]
    file_bytes: dict[str, int]


def watch(command: str, w: Workload, steps: int, *flags: str) -> Watched:
    with training(command, w, f"--steps={steps}", *flags) as arguments:
        start, peaks = time.perf_counter(), []
        quiet = subprocess.DEVNULL
        with subprocess.Popen(arguments, stdout=quiet, stderr=quiet) as process:
            while process.poll() is None:
                peaks.append(peak_mib_so_far(process.pid))
                time.sleep(0.01)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"{' '.join(arguments)} failed")

        folder = Path(arguments[arguments.index("--out") + 1])
        sizes = {file.name: file.stat().st_size for file in folder.iterdir()}
    return Watched(seconds / steps * 1e6, [peak for peak in peaks if peak], sizes)


def tenfold(command: str, rounds: int) -> None:
    def replay(size: int) -> tuple[Workload, int, str]:
        algo = f"algo={{buffer_size={size}, train_freq=1000}}"
        return SAC, 2_000_000, f"--set={algo}"

    steps = 409_600
    pairs = {
        "8 copies": [(w, steps) for w in (SMALL, replace(SMALL, envs=80))],
        "128 steps a rollout": [(w, steps) for w in (SMALL, replace(SMALL, horizon=1280))],
        "A replay buffer of 100,000": [replay(100_000), replay(1_000_000)],
        "409,600 steps": [(SMALL, steps), (SMALL, 10 * steps)],
    }
    print("| From | µs a step | At ten times | Peak MiB | At ten times |\n|---|--:|--:|--:|--:|")
    for name, pair in pairs.items():
        runs = [[watch(command, *each, "--threads=1") for each in pair] for _ in range(rounds)]
        sides = list(zip(*runs, strict=True))
        times = [f"{median(run.microseconds_a_step for run in side):.2f}" for side in sides]
        peaks = [f"{median(run.peaks[-1] for run in side):.1f}" for side in sides]
        print(f"| {name} | {' | '.join(times + peaks)} |", flush=True)


@contextmanager
def busy_cores(count: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def default_threads(command: str, rounds: int) -> None:
    def speed_up(name: str) -> float:
        arguments = (command, WORKLOADS[name], f"--steps={BRIEF[name]}")
        return timed_run(*arguments, "--threads=1")[1] / timed_run(*arguments)[1]

    print("\n| Default threads against one | Idle machine | One core busy |\n|---|--:|--:|")
    for name in BRIEF:
        cells = []
        for busy in (0, 1):
            with busy_cores(busy):
                cells.append(f"{median(speed_up(name) for _ in range(rounds)):.2f}")
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def long_run(command: str) -> None:
    run = watch(command, WORKLOADS["ppo-wide"], 100_000_000)
    peaks = ", ".join(f"{run.peaks[len(run.peaks) * tenths // 10]:.1f}" for tenths in (1, 5, 9))
    print(f"\n100M steps of ppo-wide: peak MiB at 10%, 50% and 90% of the run: {peaks}")
    print(", ".join(f"{name} {size / 1024:.0f} KiB" for name, size in run.file_bytes.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollick", default="target/release/rollick", help="the command to time")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    tenfold(args.rollick, args.rounds)
    default_threads(args.rollick, args.rounds)
    long_run(args.rollick)


if __name__ == "__main__":
    main()
