"""Training and scoring use the environment that the user meant, in every process."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import NormalizeObservation

import rollick
from commands import as_json, run
from probes import QUICK, Counter, bits
from rollick import ConfigError, sb3

MODULE = """
import os
import gymnasium

class Steady(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pay=1.0):
        self.pay = pay
        os.write(1, b"a simulator's banner")

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay, True, False, {}
"""
TRAIN = "train --steps 64 --set algo.n_steps=32 --set algo.batch_size=32 --out run"


@pytest.fixture
def register():
    before = dict(gymnasium.registry)
    yield gymnasium.register
    gymnasium.registry.clear()
    gymnasium.registry.update(before)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_registered_id_wins_over_a_native_one(workers, register, tmp_path):
    register("Catch-v0", Counter, disable_env_checker=True)
    with rollick.PPO("Catch-v0", workers=workers, **QUICK) as agent:
        assert agent.learn(32).evaluate(1).lengths == [5]
        agent.save(tmp_path / "agent.safetensors")

    assert "native" not in run(tmp_path, "eval agent.safetensors", status=2)[0]
    assert rollick.PPO("Catch-v0", source="native").action_space == spaces.Discrete(3)


def test_an_object_is_never_replaced_by_the_stock_one(tmp_path):
    env = gymnasium.make("Pendulum-v1")
    env.unwrapped.max_torque = 0.0
    agent = rollick.PPO(env, **QUICK).learn(32)
    agent.save(tmp_path / "agent.safetensors")

    loaded = rollick.load(tmp_path / "agent.safetensors")
    for use in (loaded.evaluate, lambda: loaded.learn(32)):
        with pytest.raises(ConfigError, match="env="):
            use()
    assert loaded.evaluate(2, env) == agent.evaluate(2)


def test_no_file_holds_the_keywords_of_an_object(register, tmp_path):
    register("Remote-v0", lambda key: Counter(), disable_env_checker=True)
    rollick.PPO(gymnasium.make("Remote-v0", key="hunter2"), out=tmp_path, **QUICK).learn(32)
    assert (tmp_path / "policy.safetensors").exists()
    assert [file for file in tmp_path.iterdir() if b"hunter2" in file.read_bytes()] == []


@pytest.mark.parametrize("env", ["steady:Steady", "steady.py:Steady", "deep/far.py:Steady"])
def test_the_command_takes_a_class_and_keeps_its_prints_out_of_the_result(env, tmp_path):
    (tmp_path / "deep").mkdir()
    for file in ("steady.py", "deep/far.py"):
        (tmp_path / file).write_text(MODULE)
    assert as_json(tmp_path, f"{TRAIN} --env {env} --set env.workers=1")["mean_return"] == 1
    assert as_json(tmp_path, f"resume run --env {env} --steps 96")["steps"] == 96
    assert "import" in run(tmp_path, "eval run", status=2)[1]
    assert b"deep" not in (tmp_path / "run/policy.safetensors").read_bytes()


def test_the_command_scores_on_the_runs_eval_env(tmp_path):
    run(tmp_path, f"{TRAIN} --env Pendulum-v1 --set eval.env.max_episode_steps=7")
    scored = as_json(tmp_path, "eval run --episodes 2")
    assert scored["lengths"] == [7, 7]
    assert scored["returns"] == rollick.load(tmp_path / "run").evaluate(2).returns
    assert as_json(tmp_path, "eval run --episodes 1 --env Pendulum-v1")["lengths"] == [200]


def test_functions_made_in_a_loop_keep_their_own_values():
    agents, vec_envs = [], []
    for length in (2, 3):
        agents.append(rollick.PPO(lambda: Counter(length), **QUICK))  # noqa: B023
        vec_envs.append(sb3.DummyVecEnv([lambda: Counter(length)]))  # noqa: B023
    assert [agent.learn(32).evaluate(1).lengths for agent in agents] == [[2], [3]]
    assert [own.get_attr("length") for own in vec_envs] == [[2], [3]]


def normalized():
    return NormalizeObservation(gymnasium.make("Pendulum-v1"))


def play(agent, env):
    (observation, _), total, ended = env.reset(seed=0), 0, False
    while not ended:
        observation, reward, _, ended, _ = env.step(agent.predict(observation)[0])
        total += reward
    return total


@pytest.mark.parametrize("workers", [0, 2])
def test_a_wrappers_statistics_are_those_of_all_that_the_copies_saw(workers):
    def make():
        return NormalizeObservation(Counter(3))

    with rollick.PPO(make, n_envs=2, workers=workers, **QUICK) as agent:
        statistics = agent.learn(64).wrapper_statistics()
    seen = [0, 1, 2, 3] * 10 + [0, 1, 2]
    expected = {"mean": np.mean(seen), "var": np.var(seen), "count": 2 * len(seen)}
    for name, value in expected.items():
        assert statistics[f"obs_rms.{name}"].item() == pytest.approx(value, rel=1e-4)


def test_a_wrappers_statistics_travel_with_the_policy(tmp_path):
    env = normalized()
    agent = rollick.PPO(env, learning_rate=0.03, **QUICK).learn(256)
    agent.save_policy(tmp_path / "policy.safetensors")
    policy, count = rollick.load(tmp_path / "policy.safetensors"), env.obs_rms.count

    assert policy.evaluate(2, normalized) == agent.evaluate(2)
    assert env.obs_rms.count == count
    with pytest.raises(ConfigError, match="NormalizeObservation"):
        policy.evaluate(2, "Pendulum-v1")

    env.update_running_mean = False
    assert play(policy, policy.prepare_env(normalized())) == pytest.approx(play(agent, env), 1e-5)
    assert play(policy, normalized()) != pytest.approx(play(agent, env), 1e-5)


def test_a_run_behind_a_normalising_wrapper_resumes_exactly(tmp_path):
    agent = rollick.PPO(normalized, n_envs=2, **QUICK).learn(512)
    agent.save(tmp_path / "agent.safetensors")
    resumed = rollick.load(tmp_path / "agent.safetensors", normalized)
    assert bits(resumed.learn(64)) == bits(agent.learn(64))
