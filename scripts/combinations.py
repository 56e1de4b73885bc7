"""Rewrites the table of what combines in docs/regularizers.md, by trying each pair."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Env, spaces
from marked_table import with_table

import rollick

PAGE = Path(__file__).resolve().parent.parent / "docs/regularizers.md"
CONTINUOUS = ["sac", "tqc", "crossq", "td7", "td3", "ddpg", "rdpg", "naf"]
ALGORITHMS = ["ppo", "a2c", "vpg", "trpo", "pqn", "dqn", *CONTINUOUS, "bc"]
COMPANIONS: dict[str, dict[str, Any]] = {
    "`network.memory`": {"network": {"memory": {"size": 2}}},
    "`network.heads`": {"network": {"heads": 2}},
    "`task_embedding`": {"task_embedding": {}},
    "a linear critic": {"network": {"critic": "linear"}},
    "a bonus": {"bonus": {"rnd": {}}},
    "`algo.target_kl`": {"target_kl": 0.1},
}
REGULARIZERS: dict[str, dict[str, Any]] = {
    "bottleneck": {},
    "randomize": {},
    "mixreg": {},
    "mirror": {"flip": "horizontal", "action_order": [1, 0]},
}


class Picture(Env[Any, Any]):
    """Only its spaces are read."""

    def __init__(self, is_continuous: bool) -> None:
        self.observation_space = spaces.Box(0, 1, (4, 4, 1))
        self.action_space = spaces.Box(-1, 1, (2,)) if is_continuous else spaces.Discrete(2)


def is_accepted(algo: str, names: list[str], keywords: dict[str, Any]) -> bool:
    own: dict[str, Any] = {"name": algo}
    if algo == "bc":
        own["dataset"] = np.zeros((1, 4, 4, 1)), [0]
    config = {"algo": own, "regularizer": {name: REGULARIZERS[name] for name in names}}
    try:
        rollick.from_config(config, tasks=[Picture(algo in CONTINUOUS) for _ in "ab"], **keywords)
    except rollick.ConfigError as error:
        # Anything else would be a fault of this script.
        if "regularizer" not in str(error):
            raise
        return False
    return True


def table() -> str:
    rows = [(f"`{algo}`", algo, [], {}) for algo in ALGORITHMS]
    rows += [(f"`ppo` with {name}", "ppo", [], keywords) for name, keywords in COMPANIONS.items()]
    rows += [("`dqn` with `algo.prioritized`", "dqn", [], {"prioritized": True})]
    rows += [("`ppo` with the other three", "ppo", list(REGULARIZERS), {})]

    lines = [f"| | {' | '.join(f'`{name}`' for name in REGULARIZERS)} |"]
    lines.append("|---|" + ":-:|" * len(REGULARIZERS))
    for title, algo, others, keywords in rows:
        fits = (is_accepted(algo, [name, *others], keywords) for name in REGULARIZERS)
        lines.append(f"| {title} | {' | '.join('✓' if fit else '' for fit in fits)} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    return with_table(PAGE, __file__, table())


if __name__ == "__main__":
    PAGE.write_text(page())
