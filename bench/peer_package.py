"""Rollick's Python package, with a run folder, under the same stopwatch as the peers."""

from __future__ import annotations

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness import FOREVER, WORKLOADS, Meter, Workload, main
from peer_rollick import config

ROOT = Path(__file__).resolve().parent.parent
IDS = {
    "compiled": f"{ROOT}/bench/compiled_cart_pole.py:env",
    "Inventory": f"{ROOT}/examples/inventory.py:shop",
    "sleepy": f"{ROOT}/bench/tasks.py:sleepy",
}
CLUSTER = {"n_workers": 2, "threads_per_worker": 16}
"""A process for each core, and a thread for each copy."""


def train(w: Workload, meter: Meter, variant: str) -> None:
    import rollick

    keywords: dict[str, Any] = {"steps": FOREVER}
    env_id = None if variant == "native" else IDS.get(w.source or w.env)
    with ExitStack() as stack:
        if w.source == "gymnasium":
            keywords["source"] = "gymnasium"
        if w.source == "sleepy":
            from distributed import Client, LocalCluster

            loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
            cluster = stack.enter_context(LocalCluster(**CLUSTER, **loopback))
            keywords["cluster"] = stack.enter_context(Client(cluster, direct_to_workers=True))

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (file := folder / "workload.toml").write_text(config(w))
        agent = stack.enter_context(
            rollick.from_config(file, env_id, out=folder / "run", **keywords)
        )
        if w.env.endswith("NoFrameskip-v4"):
            # The emulators move to workers within a few updates, which are left out.
            agent.learn(callback=lambda _: False)
            meter.tick(agent.steps)
            agent.learn(callback=lambda metrics: metrics["step"] < 8 * w.rollout)
            meter.start_turn(agent.steps)
        agent.learn(callback=lambda metrics: meter.tick(int(metrics["step"])))


if __name__ == "__main__":
    main("rollick", WORKLOADS, train, ("default", "native"))
