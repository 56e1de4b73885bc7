#!/usr/bin/env python3
"""Trains recipes with Rollick and with Stable-Baselines3, and compares the scores.

Needs bench/install and scripts/test. Results are added to results.jsonl as they come, and a run
that is there already is not repeated.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

from contest import BUDGETS, ROOT, UNOPPOSED, fingerprint

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results.jsonl"
PEERS = Path(os.environ.get("ROLLICK_PEERS", Path(tempfile.gettempdir(), "rollick-peers")))
PYTHONS = {"rollick": ROOT / ".venv/bin/python", "sb3": PEERS / "bin/python"}
FIRST_SEED = 1000

Result = dict[str, Any]


def results(library: str, task: str) -> list[Result]:
    """Those that were trained with today's settings."""
    wanted = {"library": library, "task": task, "settings": fingerprint(task)}
    rows = map(json.loads, RESULTS.read_text().splitlines())
    return [row for row in rows if wanted.items() <= row.items()]


def train(library: str, task: str, seed: int) -> None:
    is_done = any(row["seed"] == seed for row in results(library, task))
    if is_done or (library == "sb3" and task in UNOPPOSED):
        return
    label = {"library": library, "task": task, "settings": fingerprint(task), "seed": seed}
    command = [PYTHONS[library], HERE / f"with_{library}.py", task, str(seed)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    with RESULTS.open("a") as file:
        print(json.dumps(label | json.loads(printed.splitlines()[-1])), file=file)


def spread(rows: list[Result]) -> str:
    scores = [row["score"] for row in rows]
    digits = 1 if max(map(abs, scores)) < 100 else 0
    return f"{mean(scores):,.{digits}f} ({min(scores):,.{digits}f} to {max(scores):,.{digits}f})"


def report(tasks: list[str]) -> list[str]:
    """Prints the table, and returns the tasks on which Rollick's mean is below all of SB3's."""
    print("| Recipe | Steps | Seeds | Rollick | SB3 | Rollick, s | SB3, s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    behind = []
    for task in tasks:
        ours, theirs = results("rollick", task), results("sb3", task)
        if not (ours and theirs):
            continue
        seeds = " and ".join(map(str, dict.fromkeys([len(ours), len(theirs)])))
        # Other work on the machine can only add time.
        times = [f"{min(row['cpu_seconds'] for row in rows):.0f}" for rows in (ours, theirs)]
        cells = [f"`{task}`", f"{BUDGETS[task]:,}", seeds, spread(ours), spread(theirs), *times]
        print("|", " | ".join(cells), "|")
        if mean(row["score"] for row in ours) < min(row["score"] for row in theirs):
            behind.append(task)
    return behind


def report_by_task(tasks: list[str]) -> None:
    """Prints Rollick's algorithms side by side."""
    print("\n| Task | Algorithm | Steps | Seeds | Score | Minutes |\n|---|---|--:|--:|--:|--:|")
    for env, _, algo in sorted(task.partition("/")[::-1] for task in tasks):
        if rows := results("rollick", task := f"{algo}/{env}"):
            minutes = f"{min(row['cpu_seconds'] for row in rows) / 60:.1f}"
            cells = [env.partition("@")[0], algo, f"{BUDGETS[task]:,}", len(rows), spread(rows)]
            print("|", " | ".join(map(str, [*cells, minutes])), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(BUDGETS), metavar="ALGO/ENV")
    parser.add_argument("--seeds", type=int, default=3, help="how many; 0 only prints the table")
    parser.add_argument("--only", choices=PYTHONS, help="train with this library alone")
    args = parser.parse_args()
    if unknown := set(args.tasks) - BUDGETS.keys():
        parser.error(f"{unknown.pop()} is not one of {', '.join(BUDGETS)}")

    RESULTS.touch()
    for seed in range(FIRST_SEED, FIRST_SEED + args.seeds):
        for task in args.tasks:
            for library in [args.only] if args.only else PYTHONS:
                train(library, task, seed)
    behind = report(args.tasks)
    report_by_task(args.tasks)
    if behind:
        raise SystemExit("below Stable-Baselines3's range: " + ", ".join(behind))


if __name__ == "__main__":
    main()
