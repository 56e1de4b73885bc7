#!/usr/bin/env python3
"""How long the MuJoCo recipes take to end at Stable-Baselines3's mean score, beside its own time.

The scores to reach are those in results.jsonl. Run it alone, with the Python of scripts/test.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import time
from statistics import mean, median

from compare import FIRST_SEED, HERE, PYTHONS, results, spread
from contest import EPISODE_SEEDS, LOCOMOTION, ROOT, episode_return, make_env

import rollick


def run_recipe(task: str, seed: int) -> dict[str, float]:
    env_id = task.partition("/")[2]
    started = time.perf_counter()
    agent = rollick.from_config(ROOT / f"recipes/{task}.toml", seed=seed).learn()
    seconds, env = time.perf_counter() - started, make_env(env_id)
    score = mean(episode_return(env, agent.predict, seed) for seed in EPISODE_SEEDS)
    return {"seconds": seconds, "score": score, "steps": agent.steps}


def peer_seconds(task: str) -> float:
    command = [PYTHONS["sb3"], HERE / "with_sb3.py", task, str(FIRST_SEED)]
    return float(json.loads(subprocess.check_output(command).splitlines()[-1])["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=LOCOMOTION, metavar="ppo/ENV")
    parser.add_argument("--seeds", type=int, default=6)
    args = parser.parse_args()

    print("| Recipe | SB3's score | Seconds | Recipe's steps | Score | Seconds | Share |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for task in args.tasks:
        ours = [run_recipe(task, seed) for seed in range(FIRST_SEED, FIRST_SEED + args.seeds)]
        seconds, theirs = median(run["seconds"] for run in ours), peer_seconds(task)
        cells = [
            f"`{task}`",
            spread(results("sb3", task)),
            f"{theirs:.0f}",
            f"{ours[0]['steps']:,}",
        ]
        cells += [spread(ours), f"{seconds:.1f}", f"{seconds / theirs:.2f}"]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
