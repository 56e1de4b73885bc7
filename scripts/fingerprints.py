"""Prints a line for every array, metric and answer after short runs of random combinations.

A change that must leave results alone prints the same lines before and after:

    python scripts/fingerprints.py 400 > before.txt
"""

import hashlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gymnasium.vector.utils import batch_space
from safetensors import safe_open

import rollick

sys.path.append(str(Path(__file__).parent.parent / "python/tests"))

from draws import Draw
from probes import leaves
from test_combinations import python_objects


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def fingerprint(draw: Draw, path: Path) -> Iterator[str]:
    try:
        agent = rollick.from_config(draw.config(), threads=1, **python_objects(draw))
    except rollick.ConfigError as refusal:
        yield f"refused: {refusal}"
        return

    rows: list[dict[str, float]] = []
    agent.learn(callback=rows.append).save(path)
    for key in sorted({key for row in rows for key in row if not key.startswith("time/")}):
        yield f"{key} {digest(repr([row.get(key) for row in rows]).encode())} {rows[-1].get(key)}"

    with safe_open(path, "numpy") as file:
        for name in sorted(file.keys()):
            array = file.get_tensor(name)
            yield f"{name} {array.shape} {digest(array.tobytes())}"
    yield f"the whole file {digest(path.read_bytes())}"

    agent.save_policy(path.with_suffix(".policy"))
    policy = rollick.load(path.with_suffix(".policy"))
    if draw.has("task_embedding", "network.heads"):
        policy = policy.for_task(0)
    batches, state = batch_space(draw.observations, 3), None
    batches.seed(0)
    for deterministic in True, False, True:
        action, state = policy.predict(
            batches.sample(), state, deterministic=deterministic, action_masks=False
        )
        numbers = [np.ravel(part) for part in leaves(action, "action").values()]
        yield f"predict {digest(np.concatenate(numbers).tobytes())}"


for number in range(int(sys.argv[1])):
    draw = Draw(number)
    with tempfile.TemporaryDirectory() as folder:
        for line in fingerprint(draw, Path(folder, "run")):
            print(number, draw.algorithm, line, flush=True)
