#!/usr/bin/env python3
"""Times 20 seeds side by side against one after another, and a report of 200 long runs."""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

SEEDS, RUNS, STEPS = 20, 200, 10_000_000


def seconds(*commands: list[str]) -> float:
    start = time.perf_counter()
    for command in commands:
        subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start


def speed_up(rollick: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        train = [rollick, "train", "--env=CartPole-v1"]
        alone = [[*train, f"--seed={n}", "--threads=1", f"--out={out}/{n}"] for n in range(SEEDS)]
        return seconds(*alone) / seconds([*train, f"--seeds=0..{SEEDS}", f"--out={out}/batch"])


def write_long_runs(rollick: str, out: Path, arms: int) -> None:
    """Stretches one real log of 1,000 rows over `STEPS`, with other noise for each run."""
    model = out / ".model"
    settings = ["--set=algo.n_steps=16", "--steps=200k", "--set=eval={}"]
    seconds([rollick, "train", "--env=CartPole-v1", *settings, f"--out={model}"])
    rows = [json.loads(line) for line in (model / "metrics.jsonl").read_text().splitlines()]

    for run in range(RUNS):
        folder = out / str(run)
        folder.mkdir()
        config = f"steps = {STEPS}\nseed = {run}\nalgo.n_epochs = {1 + run % arms}\n"
        (folder / "config.toml").write_text(config)
        with (folder / "metrics.jsonl").open("w") as log:
            for number, row in enumerate(rows, 1):
                noisy = {key: value * random.gauss(1, 0.2) for key, value in row.items()}
                print(json.dumps(noisy | {"step": STEPS * number // len(rows)}), file=log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rollick", default="target/release/rollick", help="the command to time")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    ratios = [speed_up(args.rollick) for _ in range(args.rounds)]
    print(f"{SEEDS} seeds: {median(ratios):.2f} times ({min(ratios):.2f}–{max(ratios):.2f})")

    for arms in (1, 10, RUNS):
        with tempfile.TemporaryDirectory() as out:
            write_long_runs(args.rollick, Path(out), arms)
            page = Path(out, "report.html")
            report = [args.rollick, "report", out, f"--out={page}"]
            taken = median(seconds(report) for _ in range(args.rounds))
            print(f"{RUNS} runs in {arms} arms: {taken:.2f} s, {page.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
