"""No write destroys what the user has, and every orderly stop saves."""

import os
import signal
import stat
import subprocess
import sys

import numpy as np
import pytest

import rollick
from commands import finish, run, start, wait_until
from probes import QUICK, bits
from rollick import ConfigError, TrainingError

WRITERS = {
    "save": lambda agent, path: agent.save(path),
    "save_policy": lambda agent, path: agent.save_policy(path),
    "export_onnx": lambda agent, path: agent.export_onnx(path),
    "export_c": lambda agent, path: agent.export_c(path),
    "record": lambda agent, path: agent.evaluate(1, record_to=path),
}
SUFFIXES = {"export_onnx": ".onnx", "export_c": ".c", "record": ".npz"}
posix = pytest.mark.skipif(os.name != "posix", reason="signals and permissions")


def cart_pole(**keywords):
    return rollick.PPO("CartPole-v1", **QUICK | keywords)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_of_another_kind_is_left_alone(writer, tmp_path):
    agent, path = cart_pole().learn(32), tmp_path / f"file{SUFFIXES.get(writer, '.safetensors')}"
    others = [b"a year of notes"]
    for other in WRITERS.keys() - {writer, "save_policy" if writer == "save" else ""}:
        theirs = tmp_path / f"{other}{SUFFIXES.get(other, '.safetensors')}"
        WRITERS[other](agent, theirs)
        others.append(theirs.read_bytes())

    for other in others:
        path.write_bytes(other)
        with pytest.raises(ConfigError, match="left as it is"):
            WRITERS[writer](agent, path)
        assert path.read_bytes() == other


@posix
@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_is_replaced_through_its_link_and_stays_private(writer, tmp_path):
    suffix = SUFFIXES.get(writer, ".safetensors")
    agent, path, link = cart_pole(), tmp_path / f"file{suffix}", tmp_path / f"link{suffix}"
    WRITERS[writer](agent, path)
    before = path.read_bytes()
    path.chmod(0o600)
    link.symlink_to(path)

    WRITERS[writer](agent.learn(2048), link)
    assert link.is_symlink() and path.read_bytes() != before
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_run_stays_in_its_folder_when_the_directory_changes(tmp_path, monkeypatch):
    cart_pole(out=tmp_path / "there/run", seed=1).learn(32).close()
    theirs = contents(tmp_path / "there/run")

    monkeypatch.chdir(tmp_path)
    agent = cart_pole(out="run").learn(32)
    monkeypatch.chdir(tmp_path / "there")
    agent.learn(32)
    assert rollick.load(tmp_path / "run").steps == 64
    assert contents(tmp_path / "there/run") == theirs


@posix
def test_a_run_does_not_write_to_another_that_has_taken_its_name(tmp_path):
    agent = cart_pole(out=tmp_path / "run").learn(32)
    (tmp_path / "run").rename(tmp_path / "moved")
    cart_pole(out=tmp_path / "run", seed=1).learn(32).close()
    theirs = contents(tmp_path / "run")

    with pytest.raises((ConfigError, OSError, TrainingError), match="moved"):
        agent.learn(32)
    assert contents(tmp_path / "run") == theirs


def test_fine_tuning_replaces_the_best_policy_only_by_a_better_one(tmp_path):
    rollick.from_recipe("ppo", "CartPole-v1", eval={"episodes": 3}, out=tmp_path).learn().close()
    best = (tmp_path / "best.safetensors").read_bytes()

    ruined = rollick.load(tmp_path, out=tmp_path, seed=1, learning_rate=3.0).learn(4096)
    assert ruined.metrics()["eval/mean_reward"][-1] < 100
    assert (tmp_path / "best.safetensors").read_bytes() == best


def test_weights_that_diverge_never_replace_the_checkpoint(tmp_path):
    rates = iter([1e-3, 1e38])
    agent = rollick.A2C("Pendulum-v1", out=tmp_path, learning_rate=lambda _: next(rates, 1e38))
    good = bits(agent.learn(5))
    with pytest.raises(TrainingError, match="diverged"):
        agent.learn(5)
    assert bits(rollick.load(tmp_path)) == good


def test_an_error_in_the_callback_saves_first(tmp_path):
    with pytest.raises(ZeroDivisionError):
        cart_pole(out=tmp_path).learn(1000, callback=lambda metrics: 1 / (metrics["step"] - 96))
    assert rollick.load(tmp_path).steps == 96


@posix
@pytest.mark.parametrize("face", ["command", "script"])
def test_sigterm_saves_all_that_was_logged(face, tmp_path):
    if face == "command":
        process, status = (
            start(tmp_path, "train --env Acrobot-v1 --steps 1e9 --set log.every_steps=1 --out run"),
            143,
        )
    else:
        code = (
            "import rollick; rollick.PPO('Cue-v0', out='run', log={'every_steps': 1}).learn(10**9)"
        )
        process, status = subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path), -15

    log = tmp_path / "run/metrics.jsonl"
    wait_until(lambda: log.exists() and log.stat().st_size)
    process.send_signal(signal.SIGTERM)
    finish(process, status)
    assert rollick.load(log.parent).steps == rollick.read_metrics(log.parent)["step"][-1]


def test_a_clone_resumes_on_its_own_demonstrations_wherever_they_are(tmp_path):
    observations = np.random.default_rng(0).normal(size=(50, 4))
    np.savez(tmp_path / "data.npz", observations=observations, actions=[0] * 50)
    train = "train --algo bc --env CartPole-v1 --set algo.dataset=data.npz --steps 400"
    run(tmp_path, f"{train} --out whole")
    run(tmp_path, f"{train} --out parts --until 100")

    (tmp_path / "data.npz").rename(tmp_path / "moved.npz")
    np.savez(tmp_path / "data.npz", observations=observations, actions=[1] * 50)
    assert "not the ones that this run learned from" in run(tmp_path, "resume parts", status=2)[1]
    run(tmp_path, "resume parts --set algo.dataset=moved.npz")
    assert bits(rollick.load(tmp_path / "parts")) == bits(rollick.load(tmp_path / "whole"))
