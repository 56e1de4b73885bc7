"""The multiply-adds that a workload needs, and those that the machine can do.

Only matrix products and convolutions count. A network is a list of its layers' multiply-adds.
"""

from __future__ import annotations

import subprocess
from pathlib import Path

from harness import Workload

INPUTS_AND_OUTPUTS = {
    "CartPole-v1": (4, 2),
    "Pendulum-v1": (3, 1),
    "HalfCheetah-v5": (17, 6),
    "Inventory": (19, 15),
}
SHARED_NETWORKS = {
    "MinAtar/Breakout-v1": [8 * 8 * 16 * 36, 1024 * 128, 128 * 4],
    "PongNoFrameskip-v4": [20 * 20 * 32 * 256, 9 * 9 * 64 * 512, 7 * 7 * 64 * 576, 3136 * 512],
}
FISHER_PRODUCTS = 15
QUANTILES = 25
CRITICS = {"td3": (2, 1, 2), "ddpg": (1, 1, 1), "crossq": (2, 2, 3)}
"""Where they differ from SAC's: the critics, those that judge the actor, and the actor's delay."""


def peak(threads: int) -> float:
    """Multiply-adds a second with nothing to load or store, measured now."""
    command = ["cargo", "run", "-q", "--release", "-p", "rollick-graph", "--example", "peak"]
    return float(subprocess.check_output([*command, str(threads)], cwd=Path(__file__).parent))


def training(layers: list[int]) -> int:
    """Forward, and back to the weights and to every input but the observation."""
    return 3 * sum(layers) - layers[0]


def per_step(w: Workload) -> float:
    """The multiply-adds for each environment step."""
    if layers := SHARED_NETWORKS.get(w.env):
        return sum(layers) + w.epochs * training(layers)

    def network(inputs: int, outputs: int) -> list[int]:
        square, head = w.hidden * w.hidden, w.hidden * outputs
        if w.algorithm == "ppo-lstm":
            return [4 * w.hidden * inputs, 4 * square, square, square, head]
        return [w.hidden * inputs, square, head]

    observed, actions = INPUTS_AND_OUTPUTS[w.env]
    actor = network(observed, 2 * actions if w.algorithm in ("sac", "tqc", "crossq") else actions)
    if w.algorithm == "pqn":
        # One pass acts, and one values the rollout.
        return 2 * sum(actor) + w.epochs * training(actor)
    if not w.off_policy:
        critic = network(observed, 1)
        improving = w.epochs * training(actor)
        if w.algorithm == "trpo":
            # A Fisher product carries a direction forward and back; the line search tries once.
            improving = training(actor) + (4 * FISHER_PRODUCTS + 1) * sum(actor)
        return sum(actor) + sum(critic) + improving + w.epochs * training(critic)

    critic = network(observed + actions, QUANTILES if w.algorithm == "tqc" else 1)
    critics, judges, delay = CRITICS.get(w.algorithm, (2, 2, 1))
    # CrossQ's gradient also flows back through the next pairs, by way of the batch's statistics.
    bootstrapping = training(critic) if w.algorithm == "crossq" else sum(critic)
    evaluating = sum(actor) + critics * (bootstrapping + training(critic))
    improving = training(actor) + judges * 2 * sum(critic)
    return sum(actor) + w.batch * (evaluating + improving / delay)
