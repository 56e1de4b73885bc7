"""`--cluster`, on a Dask cluster that stays on this machine's loopback."""

import os
import signal
import socket
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from distributed import Client, LocalCluster

from commands import as_json, assert_same_run, finish, run, start, wait_until
from probes import QUICK, bits
from rollick import PPO, TrainingError
from rollick._envs import cluster

TRAIN = "train --env Pendulum-v1"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    disk = tmp_path_factory.mktemp("workers")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=disk, **loopback) as local,
        Client(local) as client,
    ):
        yield client


def on(client):
    return f"--cluster {client.scheduler.address}"


def training_workers(client):
    """The process id of each worker that is in the middle of a run."""
    workers = client.run(lambda dask_worker: (os.getpid(), dask_worker.local_directory)).values()
    return [pid for pid, disk in workers if any(Path(disk).glob("*/run/metrics.jsonl"))]


def test_runs_come_back_as_if_trained_alone_even_when_a_worker_is_killed(client, tmp_path):
    train = f"{TRAIN} --steps 150k"
    process = start(tmp_path, f"{train} --seeds 0..4 --out away {on(client)}")
    [victim, *_] = wait_until(lambda: training_workers(client))
    os.kill(victim, signal.SIGKILL)
    finish(process)

    assert sorted(os.listdir(tmp_path / "away")) == [f"seed-{seed}" for seed in range(4)]
    for seed in range(4):
        run(tmp_path, f"{train} --seed {seed} --out alone-{seed}")
        assert_same_run(tmp_path / f"away/seed-{seed}", tmp_path / f"alone-{seed}")


def test_a_run_with_python_workers_moves_between_here_and_the_cluster(client, tmp_path):
    env = "env={source='gymnasium',n_envs=2,workers=2}"
    train = f"{TRAIN} --steps 4k --set {env} --set algo.n_steps=256"
    run(tmp_path, f"{train} --seeds 0..1 --until 1k --out moved")
    run(tmp_path, f"{train} --seeds 0..1 --out moved {on(client)}")
    run(tmp_path, f"{train} --out alone")
    assert_same_run(tmp_path / "moved/seed-0", tmp_path / "alone")

    def times():
        return {file: file.stat().st_mtime_ns for file in (tmp_path / "moved/seed-0").iterdir()}

    before = times()
    assert "already" in run(tmp_path, f"{train} --seeds 0..1 --out moved {on(client)}")[1]
    assert times() == before


def test_a_failed_run_is_reported_and_the_rest_come_back(client, tmp_path):
    grid = "--grid algo.learning_rate=1e9,1e-3"
    notes = run(tmp_path, f"{TRAIN} --steps 1 {grid} --out away {on(client)}", status=1)[1]
    assert "learning_rate=1e9/seed-0 failed: training diverged" in notes
    run(tmp_path, "eval away/algo.learning_rate=1e-3/seed-0")


def test_trials_score_the_same_on_the_cluster(client, tmp_path):
    tune = "tune --env CartPole-v1 --steps 2k --trials 2 --jobs 1"
    tune += " --set tune={n_seeds=1,n_final_seeds=2}"
    here, away = (
        as_json(tmp_path, f"{tune} --out {out}") for out in ("here", f"away {on(client)}")
    )
    assert here | {"config": None} == away | {"config": None}


def test_ctrl_c_frees_the_workers_and_brings_their_runs_back(client, tmp_path):
    process = start(tmp_path, f"{TRAIN} --steps 1e9 --seeds 0..3 {on(client)}")
    wait_until(lambda: training_workers(client))
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    wait_until(lambda: not training_workers(client))
    assert list(tmp_path.glob("runs/*/seed-*/checkpoint.safetensors"))


def test_a_run_is_refused_if_the_workers_file_is_another(client, tmp_path):
    for folder, action in [(tmp_path, 0), (tmp_path / "theirs", 1)]:
        folder.mkdir(exist_ok=True)
        np.savez(folder / "data.npz", observations=np.zeros((20, 4)), actions=[action] * 20)
    train = "train --algo bc --env CartPole-v1 --set algo.dataset=data.npz --steps 40 --seeds 0..1"

    client.run(os.chdir, tmp_path / "theirs")
    assert "contents of yours" in run(tmp_path, f"{train} {on(client)}", status=2)[1]
    client.run(os.chdir, tmp_path)
    run(tmp_path, f"{train} {on(client)}")


def test_an_address_without_a_scheduler_is_refused(tmp_path):
    assert "an address such as" in run(tmp_path, f"{TRAIN} --cluster=", status=2)[1]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot reach" in run(tmp_path, f"{TRAIN} --cluster {address}", status=2)[1]
    assert not (tmp_path / "runs").exists()


def test_one_runs_copies_step_on_the_cluster_and_resume_there(client, tmp_path):
    train = "train --env LunarLander-v3 --steps 900 --set env.n_envs=3 --set algo.n_steps=100"
    train += " --set algo.batch_size=100"
    run(tmp_path, f"{train} --until 300 --out away {on(client)}")
    run(tmp_path, f"resume away {on(client)}")
    run(tmp_path, f"{train} --out alone")
    assert_same_run(tmp_path / "away", tmp_path / "alone")


def walker(is_replayable=True):
    """A class that is sent by value, as a script's own is."""

    class Walker(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(-99, 99, (1,))
        action_space = gymnasium.spaces.Discrete(3)
        wind = 0

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.place = self.np_random.normal(size=1) if is_replayable else np.random.rand(1)
            return self.place, {}

        def step(self, action):
            self.place = self.place + action - 1 + self.wind
            return self.place, -abs(self.place[0]), False, False, {}

        def action_masks(self):
            return [self.place[0] > 0, True, True]

        def process(self):
            return os.getpid()

    return Walker


def kill_a_worker(agent, client):
    client.wait_for_workers(2)
    os.kill(agent.env_method("process", indices=0)[0], signal.SIGKILL)


def test_a_lost_workers_copies_are_rebuilt_with_the_same_bits(client, monkeypatch, capsys):
    def train(interrupt, **keywords):
        with PPO(walker(), n_envs=3, max_episode_steps=25, **QUICK | keywords) as agent:
            agent.set_attr("wind", 0.25)
            interrupt(agent.learn(96))
            interrupt(agent.learn(192))
            return bits(agent.learn(96))

    # The first loss comes before any snapshot, and the second after one.
    monkeypatch.setattr(cluster, "STEPS_BETWEEN_SNAPSHOTS", 60)
    away = train(lambda agent: kill_a_worker(agent, client), cluster=client)
    assert capsys.readouterr().err.count("its copies are rebuilt") >= 2
    assert away == train(lambda agent: None)


def test_copies_that_cannot_be_rebuilt_end_training(client):
    with PPO(walker(is_replayable=False), n_envs=2, cluster=client, **QUICK) as agent:
        kill_a_worker(agent.learn(64), client)
        with pytest.raises(TrainingError, match="was lost, and a replay did not bring its copies"):
            agent.learn(64)
