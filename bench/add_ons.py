#!/usr/bin/env python3
"""What each bonus costs, with its defaults, on Rooms with the `ppo-small` settings."""

from __future__ import annotations

import argparse
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import FOREVER, WORKLOADS
from peer_rollick import timed_run, training

ROOT = Path(__file__).resolve().parent.parent
WORKLOAD = WORKLOADS["ppo-small"]
BONUSES = ["icm", "rnd", "episodic", "drop_bottleneck", "ensemble"]
STEPS = 300_000
LEAST_SHARES = {"icm": 1 / 3, "rnd": 1 / 3}
MOST_SECONDS = 60


def switch(bonus: str) -> str:
    return f"--set=bonus.{bonus}={{}}"


def memory_on_endless_episodes(command: str, seconds: float) -> list[float]:
    """Peak MiB with all five bonuses, after some time and after three times that."""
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
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]) / 1024)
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

    arms = {"none": []} | {bonus: [switch(bonus)] for bonus in BONUSES}
    times: dict[str, list[float]] = {name: [] for name in arms}
    for _ in range(args.rounds):
        for name, flags in arms.items():
            run = timed_run(args.rollick, WORKLOAD, "--env=Rooms-v0", f"--steps={STEPS}", *flags)
            times[name].append(run[1])

    print(f"| Bonus | Seconds for {STEPS:,} steps | Share of plain PPO's rate |\n|---|--:|--:|")
    missed = []
    for name, seconds in times.items():
        share = median(times["none"]) / median(seconds)
        print(
            f"| {name} | {median(seconds):.1f} ({min(seconds):.1f}–{max(seconds):.1f}) | {share:.2f} |"
        )
        if share < LEAST_SHARES.get(name, 0) or median(seconds) > MOST_SECONDS:
            missed.append(name)

    early, late = memory_on_endless_episodes(args.rollick, 8)
    print(f"\nAll five on endless episodes: {early:.1f} MiB after 8 s, {late:.1f} MiB after 24 s")
    if missed or late > 1.1 * early:
        raise SystemExit("missed: " + (", ".join(missed) or "flat memory"))


if __name__ == "__main__":
    main()
