#!/usr/bin/env python3
"""Runs controlled experiments from shows/, and prints each arm's median and range over the seeds.

Needs Python 3.11 with Rollick, safetensors and tomli-w. docs/testing.md describes the files.
"""

from __future__ import annotations

import argparse
import math
import operator
import os
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path
from typing import Any

import tasks
import tomli_w
import tomllib
from measures import MEASURES

import rollick

FOLDER = Path(__file__).resolve().parent / "shows"
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    tables = {
        key: merged(base[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | changes | tables


def command(*arguments: object) -> None:
    """Runs Rollick, and shows its output only if it fails."""
    words = [sys.executable, "-m", "rollick", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)


def train(config: dict[str, Any], seeds: range, folder: Path) -> list[Path]:
    """Trains an arm, and returns its run folders."""
    folder.mkdir(parents=True, exist_ok=True)
    for table, key, suffix in (("advice", "teacher", "safetensors"), ("algo", "dataset", "npz")):
        if maker := config.get(table, {}).get(key):
            file = folder.parent / f"{maker}.{suffix}"
            if not file.exists():
                getattr(tasks, maker)(file)
            config = merged(config, {table: {key: str(file)}})

    file = folder / "arm.toml"
    file.write_text(tomli_w.dumps(merged(config, {"log": {"every_steps": 1}})))
    command("train", file, f"--seeds={seeds.start}..{seeds.stop}", f"--out={folder}")
    return [folder / f"seed-{seed}" for seed in seeds]


def measure(run: Path, env_id: str, names: list[str]) -> dict[str, float]:
    columns = rollick.read_metrics(run)
    rows = [
        {key: float(column[row]) for key, column in columns.items() if not math.isnan(column[row])}
        for row in range(len(columns["step"]))
    ]
    with rollick.load(run, env_id if ":" in env_id else None, threads=1, eval=None) as agent:
        return {name: MEASURES[name](agent, rows) for name in names}


def summary(values: list[float], with_interval: bool) -> tuple[float, str]:
    """What comparisons use, and its cell. Yes-or-no results are counted."""
    if not all(map(math.isfinite, values)):
        return math.nan, "–"
    if with_interval:
        mean, low, high = rollick.estimate(values, "mean")
        return mean, f"{mean:.3g} ({low:.3g} to {high:.3g})"
    if all(isinstance(value, bool) for value in values):
        return sum(values), f"{sum(values)} of {len(values)}"
    median = rollick.estimate(values, "median").value
    return median, f"{median:.4g} ({min(values):.4g} to {max(values):.4g})"


def holds(comparison: str, results: dict[str, float]) -> bool:
    """Reads `arm > 475`, `arm > other`, `arm > 3 other` or `arm > other + 0.05`."""
    arm, sign, terms = comparison.split(maxsplit=2)
    bound = sum(
        math.prod(results[word] if word in results else float(word) for word in term.split())
        for term in terms.split("+")
    )
    return bool(COMPARISONS[sign](results[arm], bound))


def seed_count(experiment: dict[str, Any], arm: str) -> int:
    """An arm that no comparison names only fills the table, and may have fewer seeds."""
    comparisons = chain.from_iterable(experiment["expect"].values())
    is_compared = any(arm in comparison.split() for comparison in comparisons)
    usual = experiment.get("seeds", 5)
    return usual if is_compared else experiment.get("other_seeds", usual)


def show(name: str, first_seed: int, count: int | None, out: Path) -> list[str]:
    """Prints an experiment's table, and returns the comparisons that did not hold."""
    experiment = tomllib.loads((FOLDER / f"{name}.toml").read_text())
    measures = list(experiment["expect"])

    print(f"\n{name}: {experiment['claim']}\n\n| Arm | {' | '.join(measures)} |")
    print("|---|" + "--:|" * len(measures))
    results: dict[str, dict[str, float]] = {each: {} for each in measures}
    for arm, changes in experiment["arms"].items():
        config = merged(experiment["base"], changes)
        seeds = range(first_seed, first_seed + (count or seed_count(experiment, arm)))
        runs = [
            measure(run, config["env"]["id"], measures) for run in train(config, seeds, out / arm)
        ]
        cells = []
        for each in measures:
            values = [run[each] for run in runs]
            results[each][arm], cell = summary(values, experiment.get("intervals", False))
            cells.append(cell)
        print(f"| {arm} | {' | '.join(cells)} |", flush=True)
    command("report", out, f"--out={out / 'report.html'}")

    return [
        f"{name}, {each}: {comparison}"
        for each, comparisons in experiment["expect"].items()
        for comparison in comparisons
        if not holds(comparison, results[each])
    ]


def main() -> None:
    names = sorted(file.stem for file in FOLDER.glob("*.toml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--seeds", type=int, help="for each arm; five unless the file says")
    parser.add_argument("--first-seed", type=int, default=1000, help="tune on seeds below 100")
    parser.add_argument("--out", type=Path, help="keeps the runs, with a report.html for each name")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"{unknown.pop()} is not one of {', '.join(names)}")

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(args.out or scratch).resolve()
        # The files name environments and modules from there.
        os.chdir(FOLDER.parent)
        shows = [show(name, args.first_seed, args.seeds, out / name) for name in args.names]
    missed = [miss for misses in shows for miss in misses]
    if missed:
        raise SystemExit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
