#!/usr/bin/env python3
"""What each bonus and each regulariser costs, with its defaults and the `ppo-small` settings."""

from __future__ import annotations

import argparse
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import FOREVER, WORKLOADS
from peer_rollick import peak_mib_so_far, timed_run, training

ROOT = Path(__file__).resolve().parent.parent
WORKLOAD = WORKLOADS["ppo-small"]
BONUS_NAMES = ("noveld", "rnd", "icm", "episodic", "drop_bottleneck", "ensemble")
BONUSES = [f"bonus.{name}" for name in BONUS_NAMES]
REGULARIZERS = [f"regularizer.{name}" for name in ("bottleneck", "randomize", "mixreg", "mirror")]
LEAST_SHARES = {
    "bonus.noveld": 0.6,
    "bonus.rnd": 1 / 3,
    "bonus.icm": 1 / 3,
    "bonus.drop_bottleneck": 0.3,
    "bonus.ensemble": 0.3,
}
MOST_SECONDS = 60


def switch(table: str) -> str:
    return f"--set={table}={{}}"


def compare(command: str, env: str, steps: int, tables: list[str], rounds: int) -> list[str]:
    """Prints a table, and returns the add-ons that cost too much."""
    arms = {"none": []} | {table: [switch(table)] for table in tables}
    times: dict[str, list[float]] = {name: [] for name in arms}
    for _ in range(rounds):
        for name, flags in arms.items():
            _, seconds = timed_run(command, WORKLOAD, f"--env={env}", f"--steps={steps}", *flags)
            times[name].append(seconds)

    print(f"\n| {env}, {steps:,} steps | Seconds | Share of plain PPO's rate |\n|---|--:|--:|")
    missed = []
    for name, each in times.items():
        share, spread = median(times["none"]) / median(each), f"{min(each):.1f}–{max(each):.1f}"
        print(f"| {name} | {median(each):.1f} ({spread}) | {share:.2f} |", flush=True)
        if share < LEAST_SHARES.get(name, 0) or median(each) > MOST_SECONDS:
            missed.append(name)
    return missed


def memory_on_endless_episodes(command: str, seconds: float) -> list[float]:
    """Peak MiB with all bonuses, after some time and after three times that."""
    flags = ["--env=Pendulum-v1", f"--set=env.max_episode_steps={FOREVER}", f"--steps={FOREVER}"]
    # Small buffers are full by the first reading.
    flags += [f"--set=bonus.{name}.buffer_size=8192" for name in ("episodic", "ensemble")]
    flags += ["--set=bonus.drop_bottleneck.memory_size=200"]
    peaks = []
    with (
        training(command, WORKLOAD, *map(switch, BONUSES), *flags) as arguments,
        subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process,
    ):
        for wait in (seconds, 2 * seconds):
            time.sleep(wait)
            if not (peak := peak_mib_so_far(process.pid)):
                raise SystemExit("the run with all bonuses ended early")
            peaks.append(peak)
        process.kill()
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollick", help="the command to time; by default this checkout is built")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if not args.rollick:
        subprocess.run(["cargo", "build", "--release"], cwd=ROOT, check=True)
        args.rollick = str(ROOT / "target/release/rollick")

    missed = compare(args.rollick, "Rooms-v0", 300_000, BONUSES, args.rounds)
    missed += compare(args.rollick, "Catch-v0", 50_000, REGULARIZERS, args.rounds)
    early, late = memory_on_endless_episodes(args.rollick, 8)
    print(
        f"\nAll bonuses on endless episodes: {early:.1f} MiB after 8 s, {late:.1f} MiB after 24 s"
    )
    if missed or late > 1.1 * early:
        raise SystemExit("missed: " + (", ".join(missed) or "flat memory"))


if __name__ == "__main__":
    main()
