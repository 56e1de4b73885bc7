"""Trains, evaluates and exports with an installed Rollick that has no extras, in an empty folder.

Run it with the Python that has the package, or give it the path of a `rollick` binary.
"""

from __future__ import annotations

import importlib.resources
import importlib.util
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path


def try_command(command: Path, folder: Path) -> None:
    def run(arguments: str) -> bytes:
        return subprocess.check_output([command, *arguments.split()], cwd=folder)

    run("train --env CartPole-v1 --out run")
    assert json.loads(run("eval run --json"))["mean_return"] >= 475
    run("export run --onnx policy.onnx --c policy.c")
    assert all((folder / name).stat().st_size > 10_000 for name in ("policy.onnx", "policy.c"))
    run("train --env CartPole-v1 --steps 2k --seeds 0..2 --out batch")
    run("report batch --out report.html")


def try_package(folder: Path) -> None:
    import gymnasium

    import rollick.sb3

    assert importlib.util.find_spec("torch") is None
    assert importlib.resources.files("rollick").joinpath("py.typed").is_file()

    agent = rollick.load(folder / "run")
    assert agent.evaluate(env=gymnasium.make("CartPole-v1")).mean_return >= 475
    agent.export_onnx(folder / "python.onnx")
    assert (folder / "python.onnx").read_bytes() == (folder / "policy.onnx").read_bytes()

    workers = 2 if os.name == "posix" else 0
    with rollick.PPO("FrozenLake-v1", n_envs=2, workers=workers, n_steps=64) as lake:
        lake.learn(128)

    extras = {"LunarLander-v3": "gymnasium[box2d]", "MinAtar/Breakout-v1": "rollick[minatar]"}
    for env_id, extra in extras.items():
        try:
            rollick.PPO(env_id)
        except rollick.ConfigError as error:
            assert extra in str(error), error
        else:
            raise AssertionError(f"{extra} should be missing here")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if binary := sys.argv[1:]:
            try_command(Path(*binary).resolve(), Path(folder))
        else:
            try_command(Path(sysconfig.get_path("scripts"), "rollick"), Path(folder))
            try_package(Path(folder))


if __name__ == "__main__":
    main()
