#!/usr/bin/env python3
"""Runs controlled experiments from shows/, and prints each arm's median and range over the seeds.

Needs Python 3.11 with Rollick and safetensors. docs/experiments.md describes an experiment's file.
"""

from __future__ import annotations

import argparse
import operator
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import tasks
import tomllib
from measures import MEASURES, Rows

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


def train(config: dict[str, Any], seed: int, measures: list[str]) -> dict[str, float]:
    if "advice" in config:
        config = merged(
            config, {"advice": {"teacher": getattr(tasks, config["advice"]["teacher"])}}
        )
    if dataset := config["algo"].get("dataset"):
        config = merged(config, {"algo": {"dataset": getattr(tasks, dataset)(seed)}})
    rows: Rows = []
    agent = rollick.from_config(config, seed=seed, threads=1).learn(callback=rows.append)
    return {name: MEASURES[name](agent, rows) for name in measures}


def summary(values: list[float]) -> tuple[float, str]:
    """What comparisons use, and its cell. Yes-or-no results are counted."""
    if all(isinstance(value, bool) for value in values):
        return sum(values), f"{sum(values)} of {len(values)}"
    return median(values), f"{median(values):.4g} ({min(values):.4g} to {max(values):.4g})"


def mean_with_interval(values: list[float]) -> tuple[float, str]:
    """Like `summary`, with the mean and its 95% percentile bootstrap interval."""
    resamples = np.random.default_rng(0).choice(values, (10_000, len(values)))
    low, high = np.percentile(resamples.mean(axis=1), [2.5, 97.5])
    return mean(values), f"{mean(values):.3g} ({low:.3g} to {high:.3g})"


def holds(comparison: str, results: dict[str, float]) -> bool:
    """Reads `arm > 475`, `arm > other` or `arm > 3 other`."""
    arm, sign, *factors = comparison.split()
    bound = 1.0
    for factor in factors:
        bound *= results[factor] if factor in results else float(factor)
    return bool(COMPARISONS[sign](results[arm], bound))


def show(name: str, first_seed: int, count: int | None, pool: Executor) -> list[str]:
    """Prints an experiment's table, and returns the comparisons that did not hold."""
    experiment = tomllib.loads((FOLDER / f"{name}.toml").read_text())
    measures = list(experiment["expect"])
    seeds = range(first_seed, first_seed + (count or experiment.get("seeds", 5)))
    summarize = mean_with_interval if experiment.get("intervals") else summary
    runs = {
        arm: [pool.submit(train, merged(experiment["base"], own), seed, measures) for seed in seeds]
        for arm, own in experiment["arms"].items()
    }

    print(f"\n{name}: {experiment['claim']}\n\n| Arm | {' | '.join(measures)} |")
    print("|---|" + "--:|" * len(measures))
    results: dict[str, dict[str, float]] = {measure: {} for measure in measures}
    for arm, futures in runs.items():
        cells = []
        for measure in measures:
            results[measure][arm], cell = summarize([run.result()[measure] for run in futures])
            cells.append(cell)
        print(f"| {arm} | {' | '.join(cells)} |", flush=True)

    return [
        f"{name}, {measure}: {comparison}"
        for measure, comparisons in experiment["expect"].items()
        for comparison in comparisons
        if not holds(comparison, results[measure])
    ]


def main() -> None:
    names = sorted(file.stem for file in FOLDER.glob("*.toml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--seeds", type=int, help="for each arm; five unless the file says")
    parser.add_argument("--first-seed", type=int, default=1000, help="tune on seeds below 100")
    parser.add_argument("--jobs", type=int, help="runs at a time; by default one for each core")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"{unknown.pop()} is not one of {', '.join(names)}")

    with ProcessPoolExecutor(args.jobs) as pool:
        shows = [show(name, args.first_seed, args.seeds, pool) for name in args.names]
    missed = [miss for misses in shows for miss in misses]
    if missed:
        raise SystemExit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
