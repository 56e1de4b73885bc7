"""Workers, Ctrl-C, and the command, all of which take more than one process."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import jsonschema
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import rollick
from probes import QUICK, Counter, Faulty, bits
from rollick import PPO, ConfigError, TrainingError

ROLLICK = str(Path(sys.executable).with_name("rollick"))
WITH_PROBES = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}


def children(pid):
    listing = subprocess.run(
        ["pgrep", "-P", str(pid), "-f", "rollick._envs.worker"], capture_output=True, text=True
    )
    return listing.stdout.split()


def are_gone(pids):
    for _ in range(100):
        states = subprocess.run(
            ["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True
        ).stdout
        if all(state.startswith("Z") for state in states.split()):
            return True
        time.sleep(0.05)
    return False


def command(folder, *arguments, status=0):
    done = subprocess.run(
        [ROLLICK, *arguments], cwd=folder, capture_output=True, text=True, env=WITH_PROBES
    )
    assert done.returncode == status, done.stderr
    return done


def test_the_worker_count_never_changes_a_byte(tmp_path):
    for workers in (0, 1, 3):
        with PPO("LunarLander-v3", n_envs=5, workers=workers, normalize_obs=True, **QUICK) as agent:
            agent.learn(1_000).save_policy(tmp_path / str(workers))
            assert len(children(os.getpid())) == workers
    assert not children(os.getpid())
    assert len({file.read_bytes() for file in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda *_: 1 / 0, r"(?s)worker 1 \(copy 1\) raised.*Traceback.*ZeroDivisionError"),
        (lambda *_: os._exit(7), r"worker 1 \(copy 1\) exited with status 7"),
        (lambda *_: time.sleep(3600), r"worker 1 \(copy 1\) did not answer within 2 s"),
    ],
)
def test_a_workers_failure_is_reported_and_leaves_no_child(fault, cause):
    agent = PPO([Counter, lambda: Faulty(fault)], workers=2, worker_timeout=2, **QUICK)
    with pytest.raises(TrainingError, match=cause):
        agent.learn(1_000)
    assert not children(os.getpid())

    agent.learn(1)
    del agent
    assert not children(os.getpid())


SCRIPT = """
    import signal, sys, time, gymnasium, rollick
    from probes import QUICK, Counter

    # A shell starts its background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    class Slow(Counter):
        def step(self, action):
            if self.steps_taken == 40:
                print("stepping", file=sys.stderr, flush=True)
                time.sleep(float(sys.argv[1]))
            return super().step(action)

    gymnasium.register("Slow-v0", "__main__:Slow")
    rollick.PPO("Slow-v0", workers=int(sys.argv[2]), out="run", **QUICK).learn(10**9)
"""


def start_script_without_a_main_guard(folder, seconds, workers):
    (folder / "script.py").write_text(textwrap.dedent(SCRIPT))
    arguments = [sys.executable, "script.py", str(seconds), str(workers)]
    process = subprocess.Popen(
        arguments,
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        env=WITH_PROBES,
        start_new_session=True,
    )
    assert any("stepping" in line for line in process.stderr)
    return process, children(process.pid)


@pytest.mark.parametrize("workers", [0, 1])
def test_ctrl_c_during_a_step_finishes_the_update_saves_and_raises(workers, tmp_path):
    process, pids = start_script_without_a_main_guard(tmp_path, 1, workers)
    os.killpg(process.pid, signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
    assert len(pids) == workers and are_gone(pids)

    # The same steps under another class: only the run's label differs.
    resumed = rollick.load(tmp_path / "run", Counter, workers=0)
    assert resumed.steps >= 64 and bits(resumed) == bits(PPO(Counter, **QUICK).learn(resumed.steps))


@pytest.mark.parametrize("workers", [0, 1])
def test_a_second_ctrl_c_stops_a_hung_step(workers, tmp_path):
    process, pids = start_script_without_a_main_guard(tmp_path, 3600, workers)
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
    assert are_gone(pids) and rollick.load(tmp_path / "run").steps == 0


def test_a_killed_parent_leaves_no_worker_even_one_that_is_hung(tmp_path):
    process, pids = start_script_without_a_main_guard(tmp_path, 3600, 1)
    process.kill()
    process.communicate(timeout=30)
    assert len(pids) == 1 and are_gone(pids)


def test_the_command_trains_stops_resumes_scores_and_exports_on_gymnasium(tmp_path):
    train = [
        "train",
        "--env=LunarLander-v3",
        "--set=env.kwargs.continuous=true",
        "--set=env.n_envs=2",
        "--set=algo.n_steps=64",
    ]
    arguments = [ROLLICK, *train, "--set=env.workers=2", "--steps=1e9", "--out=stopped", "--json"]
    with subprocess.Popen(
        arguments, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("Training" in line for line in process.stderr)
        time.sleep(2)
        pids = children(process.pid)
        process.send_signal(signal.SIGINT)
        until = f"--until={json.loads(process.communicate(timeout=60)[0])['steps'] + 500}"
    assert process.returncode == 130 and are_gone(pids)

    command(tmp_path, "resume", "stopped", until, "--set=env.workers=0")
    command(tmp_path, *train, "--steps=1e9", until, "--out=whole")
    assert (tmp_path / "whole/policy.safetensors").read_bytes() == (
        tmp_path / "stopped/policy.safetensors"
    ).read_bytes()

    agent = rollick.load(tmp_path / "whole")
    assert agent.action_space.shape == (2,)
    assert (
        json.loads(command(tmp_path, "eval", "whole", "--json").stdout)["returns"]
        == agent.evaluate().returns
    )
    command(tmp_path, "export", "whole", "--onnx=command.onnx")
    agent.export_onnx(tmp_path / "python.onnx")
    assert (tmp_path / "command.onnx").read_bytes() == (tmp_path / "python.onnx").read_bytes()


def test_a_stored_id_imports_its_module_only_when_the_user_names_it(tmp_path, monkeypatch):
    module = "import gymnasium, pathlib, probes\nprint('noise')\npathlib.Path('imported').touch()\n"
    (tmp_path / "mine.py").write_text(module + "gymnasium.register('Mine-v0', probes.Counter)")
    trained = command(
        tmp_path,
        "train",
        "--env=mine:Mine-v0",
        "--set=algo.n_steps=8",
        "--steps=8",
        "--out=run",
        "--json",
    )
    assert json.loads(trained.stdout)["steps"] == 8
    (tmp_path / "imported").unlink()

    for arguments in (["eval", "run"], ["resume", "run", "--steps=16"]):
        assert "would import a module" in command(tmp_path, *arguments, status=2).stderr
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    agent = rollick.load("run")
    for use in (agent.evaluate, agent.learn):
        with pytest.raises(ConfigError, match="would import a module"):
            use()
    with pytest.raises(ConfigError, match="need the id"):
        rollick.load("run", env_kwargs={"length": object()})
    assert not (tmp_path / "imported").exists()

    command(tmp_path, "eval", "run", "--env=mine:Mine-v0")
    command(tmp_path, "resume", "run", "--steps=16", "--env=mine:Mine-v0")
    assert rollick.load("run", "mine:Mine-v0").learn(8).evaluate().lengths[0] == 5
    assert rollick.from_config({"env": {"id": "mine:Mine-v0"}}).evaluate().lengths[0] == 5


def test_the_command_shows_an_environments_traceback_and_names_an_unknown_id(tmp_path):
    (tmp_path / "bad.py").write_text(
        "import gymnasium, probes\ngymnasium.register('Bad-v0', lambda: "
        "probes.Faulty(lambda *_: 1 / 0))"
    )
    message = command(tmp_path, "train", "--env=bad:Bad-v0", status=1).stderr
    assert "bad.py" in message and "ZeroDivisionError" in message
    assert "Hoper" in command(tmp_path, "train", "--env=Hoper-v5", status=2).stderr


def test_tensorboard_reads_each_row_once_after_a_resume(tmp_path):
    def lose_the_rest(metrics):
        assert metrics["step"] < 160

    agent = PPO(
        "CartPole-v1", out=tmp_path, learning_rate=0, checkpoint={"every_steps": 96}, **QUICK
    )
    with pytest.raises(AssertionError):
        agent.learn(256, lose_the_rest)
    command(tmp_path, "resume", ".")

    events = EventAccumulator(str(tmp_path)).Reload()
    rows = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert [row["step"] for row in rows] == list(range(32, 257, 32))
    for key in ("train/value_loss", "train/learning_rate"):
        read = [(event.step, event.tensor_proto.float_val[0]) for event in events.Tensors(key)]
        assert read == [(row["step"], pytest.approx(row[key])) for row in rows]


def test_the_schema_accepts_real_configs_and_rejects_typos(tmp_path):
    schema = json.loads(command(tmp_path, "schema").stdout)
    jsonschema.validate(rollick.from_recipe("ppo", "Pendulum-v1", eval={}).config, schema)
    jsonschema.validate({"steps": "100k", "algo": {"n_steps": 1e3}}, schema)
    for typo in ({"algo": {"n_step": 1}}, {"network": {"activation": "x"}}, {"step": 1}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(typo, schema)
