"""Trains, evaluates and exports with an installed Rollick, in an empty folder.

Run it with the Python that has the package, or give it the path of a `rollick` binary.
"""

from __future__ import annotations

import argparse
import importlib.resources
import importlib.util
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

README = Path(__file__).resolve().parent.parent / "README.md"
TRAIN = "rollick.PPO({!r}, n_steps=64).learn(64)"
COMMAND = "subprocess.run([sys.executable, '-m', 'rollick', *{!r}.split()], check=True)"
EXTRAS = {
    "atari": TRAIN.format("ALE/Pong-v5"),
    "minatar": TRAIN.format("MinAtar/Breakout-v1"),
    "minigrid": TRAIN.format("MiniGrid-Empty-5x5-v0"),
    "robotics": TRAIN.format("FetchReach-v4"),
    "numba": TRAIN.format(f"{README.parent}/examples/inventory.py:shop"),
    "torch": "import rollick.torch",
    "tune": COMMAND.format("tune --env CartPole-v1 --steps 2k --trials 2"),
    "cluster": "import distributed\n"
    "with distributed.Client(processes=False, dashboard_address=None) as client:\n"
    "    rollick.PPO('FrozenLake-v1', n_steps=64, cluster=client).learn(64).close()",
    "wandb": "rollick.PPO('CartPole-v1', log={'wandb': {'project': 'try'}}).learn(64).close()",
    "zoo": "open('ppo.yml', 'w').write('CartPole-v1: {policy: MlpPolicy, n_timesteps: 1000}')\n"
    + COMMAND.format("import ppo.yml --env CartPole-v1"),
}
"""Some code that needs each."""


def run_python(code: str, folder: Path) -> None:
    offline = os.environ | {"WANDB_MODE": "offline"}
    subprocess.run([sys.executable, "-c", code], cwd=folder, env=offline, check=True)


def try_readme(folder: Path) -> None:
    for example in re.findall(r"```python\n(.*?)```", README.read_text("utf-8"), re.DOTALL):
        if "torch" not in example or importlib.util.find_spec("torch"):
            run_python(example, folder)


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path)
    parser.add_argument("--extra", choices=EXTRAS, help="the one that is installed, if any is")
    parser.add_argument("--extras", action="store_true", help="only list them")
    args = parser.parse_args()
    if args.extras:
        return print(*EXTRAS)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.binary:
            return try_command(args.binary.resolve(), folder)
        try_readme(folder)
        if args.extra:
            run_python(f"import rollick, subprocess, sys\n{EXTRAS[args.extra]}", folder)
        else:
            try_command(Path(sysconfig.get_path("scripts"), "rollick"), folder)
            try_package(folder)


if __name__ == "__main__":
    main()
