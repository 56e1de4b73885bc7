#!/usr/bin/env python3
"""Trains recipes with Rollick and with Stable-Baselines3, and compares the scores.

Needs bench/install, and the Python in .venv that scripts/test makes. Results are added to
results.jsonl as they come, and a run that is there already is not repeated.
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

from contest import BUDGETS, ROOT, UNOPPOSED, fingerprint, planned_seeds
from scipy.stats import ttest_ind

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


def figures(values: list[float], rows: list[Result]) -> str:
    """A figure and its range, with the digits that suit these runs' scores."""
    digits = 1 if max(abs(row["score"]) for row in rows) < 200 else 0
    return "{} ({} to {})".format(*(f"{value:,.{digits}f}" for value in values))


def spread(rows: list[Result]) -> str:
    scores = [row["score"] for row in rows]
    return figures([mean(scores), min(scores), max(scores)], rows)


def difference(ours: list[Result], theirs: list[Result]) -> list[float]:
    """That of the mean scores, and Welch's 95% interval."""
    a, b = ([row["score"] for row in rows] for rows in (ours, theirs))
    return [mean(a) - mean(b), *ttest_ind(a, b, equal_var=False).confidence_interval()]


def report(tasks: list[str]) -> list[str]:
    """Prints the table, and returns the tasks on which Rollick is clearly behind."""
    print("| Recipe | Steps | Seeds | Rollick | SB3 | Difference | Rollick, s | SB3, s |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    behind = []
    for task in tasks:
        both = ours, theirs = results("rollick", task), results("sb3", task)
        if min(map(len, both)) < 2:
            continue
        seeds = " and ".join(map(str, dict.fromkeys(map(len, both))))
        if min(map(len, both)) < planned_seeds(task):
            seeds += f" of {planned_seeds(task)}"
        gap = difference(ours, theirs)
        # Other work on the machine can only add time.
        times = [f"{min(row['cpu_seconds'] for row in rows):.0f}" for rows in both]
        cells = [f"`{task}`", f"{BUDGETS[task]:,}", seeds, *map(spread, both), figures(gap, ours)]
        print("|", " | ".join(cells + times), "|")
        if gap[-1] < 0 or mean(row["score"] for row in ours) < min(row["score"] for row in theirs):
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
    parser.add_argument("--seeds", type=int, help="fewer than planned; 0 only prints the tables")
    parser.add_argument("--only", choices=PYTHONS, help="train with this library alone")
    args = parser.parse_args()
    if unknown := set(args.tasks) - BUDGETS.keys():
        parser.error(f"{unknown.pop()} is not one of {', '.join(BUDGETS)}")

    RESULTS.touch()
    runs = sorted((index, task) for task in args.tasks for index in range(planned_seeds(task)))
    for index, task in runs:
        if args.seeds is None or index < args.seeds:
            for library in [args.only] if args.only else PYTHONS:
                train(library, task, FIRST_SEED + index)
    behind = report(args.tasks)
    report_by_task(args.tasks)
    if behind:
        raise SystemExit("behind Stable-Baselines3: " + ", ".join(behind))


if __name__ == "__main__":
    main()
