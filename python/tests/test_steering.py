"""Steering a run from outside: reaching its copies, using it mid-update, and logging more."""

import json
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import rollick
from commands import run
from probes import QUICK, Counter, bits, last_metrics, small
from rollick import ConfigError

EXAMPLES = Path(__file__).parents[2] / "examples"
SEEDS = range(5)


@pytest.mark.parametrize(
    "where", [{"n_envs": 4}, {"n_envs": 4, "workers": 2}, {"tasks": [Counter] * 2, "n_envs": 4}]
)
def test_calls_reach_the_copies_that_train(where):
    with rollick.PPO(None if "tasks" in where else Counter, **QUICK | where) as agent:
        agent.set_attr("length", 2)
        agent.set_attr("length", 4, indices=[-1])
        assert last_metrics(agent, 128)["rollout/episodes"] == 3 * 16 + 8
        assert agent.get_attr("length", [3, 0]) == [4, 2]
        assert agent.env_method("get_wrapper_attr", "steps_taken", indices=1) == [32]

        with pytest.raises(AttributeError, match="nothing"):
            agent.get_attr("nothing")
        with pytest.raises(ConfigError, match="not among 4 copies"):
            agent.get_attr("length", 4)
        assert agent.learn(128).steps == 256


@pytest.mark.parametrize(
    ("env", "advice"), [("CartPole-v1", "source="), (gymnasium.make_vec("CartPole-v1"), "set_attr")]
)
def test_copies_that_cannot_be_reached_are_explained(env, advice):
    with pytest.raises(ConfigError, match=advice):
        rollick.PPO(env).get_attr("spec")


@pytest.mark.parametrize("algorithm", [rollick.PPO, rollick.SAC])
def test_an_environment_may_predict_and_save_and_that_changes_nothing(algorithm, tmp_path):
    class Asking(Counter):
        def reset(self, **keywords):
            actions.append(agent.predict([1.0])[0].item())
            return super().reset(**keywords)

        def step(self, action):
            if agent.steps == 70:
                agent.save(tmp_path / "middle")
                saved.append(bits(agent))
            return super().step(action)

    def make(env):
        keywords = {"normalize_obs": False, "eval": {"every_steps": 64, "episodes": 1}}
        if algorithm is rollick.PPO:
            return algorithm(env, **QUICK | keywords)
        return small(algorithm, env, **keywords)

    actions, saved, agent = [], [], make(Asking)
    assert bits(agent.learn(96)) == bits(make(Counter).learn(96))
    assert len(set(actions)) > 3 and actions[-1] == agent.predict([1.0])[0]

    loaded = rollick.load(tmp_path / "middle", Counter)
    assert (loaded.steps, bits(loaded)) == (70, saved[0])
    assert bits(loaded.learn(64)) != saved[0]


def test_a_number_of_ones_own_joins_the_row_of_its_update(tmp_path):
    class Recording(Counter):
        def step(self, action):
            agent.record("env/steps", self.steps_taken)
            return super().step(action)

    agent = rollick.PPO(Recording, out=tmp_path, **QUICK)
    agent.learn(64, lambda metrics: agent.record("twice", 2 * metrics["step"]))
    for metrics in (agent.metrics(), rollick.read_metrics(tmp_path)):
        assert metrics["step"].tolist() == [32, 64] and metrics["twice"].tolist() == [64, 128]
        assert metrics["env/steps"].tolist() == [15.5, 47.5]

    for key, value in (("step", 1), ("train/loss", 1), ("mine", np.nan)):
        with pytest.raises(ConfigError, match="cannot record"):
            agent.record(key, value)


class Sparse(Counter):
    def step(self, action):
        *result, info = super().step(action)
        return *result, info | ({"odd": self.count} if self.count % 2 else {})


class Hooked(Sparse):
    def save_state(self) -> bytes:
        return bytes([self.count])

    def restore_state(self, state: bytes):
        [self.count] = state


TOTALS = {"log": {"info_keys": ["count"], "info_sums": ["count", "odd"], "info_means": ["odd"]}}


@pytest.mark.parametrize("mode", [None, *gymnasium.vector.AutoresetMode])
def test_info_is_summed_and_averaged_over_an_episode(mode):
    env = Sparse
    if mode:
        vector = gymnasium.vector.SyncVectorEnv([Sparse] * 2, autoreset_mode=mode)
        env = gymnasium.vector.VectorWrapper(vector)
    row = last_metrics(rollick.PPO(env, **QUICK | TOTALS), 64)
    info = {key: value for key, value in row.items() if key.startswith("info/")}
    assert info == {"info/count": 5, "info/count_sum": 15, "info/odd_sum": 9, "info/odd_mean": 3}


@pytest.mark.parametrize("env", [Sparse, Hooked])
def test_the_sums_of_an_open_episode_outlast_a_resume(env, tmp_path):
    rollick.PPO(env, **QUICK | TOTALS).learn(32).save(tmp_path / "agent")
    assert last_metrics(rollick.load(tmp_path / "agent", env), 32)["info/count_sum"] == 15


def test_patience_counts_evaluations_without_a_new_best_across_a_resume(tmp_path):
    settings = QUICK | {"learning_rate": 0, "eval": {"every_steps": 32}, "stop": {"patience": 3}}
    assert rollick.PPO("CartPole-v1", **settings).learn(1000).steps == 4 * 32
    rollick.PPO("CartPole-v1", **settings).learn(64).save(tmp_path / "agent")
    assert rollick.load(tmp_path / "agent").learn(1000).steps == 4 * 32

    with pytest.raises(ConfigError, match="needs evaluation"):
        rollick.PPO("CartPole-v1", stop={"patience": 3})


def test_a_time_limit_ends_a_run_with_an_evaluation():
    agent = rollick.PPO("CartPole-v1", eval={}, stop={"seconds": 1e-9}, **QUICK).learn(10_000)
    assert agent.steps == 32 and "eval/mean_reward" in agent.metrics()


@pytest.mark.parametrize("mode", ["regularized", "max"])
def test_a_schedule_of_ent_coef_gives_each_update_its_value(mode, tmp_path):
    def make(ent_coef):
        return rollick.PPO("CartPole-v1", ent_coef=ent_coef, entropy_mode=mode, **QUICK)

    make(0.5).learn(32).save(tmp_path / "half")
    by_hand = rollick.load(tmp_path / "half", ent_coef=0.25).learn(32)
    for schedule in ({"linear": [0.5, 0]}, lambda left: 0.5 * left):
        agent = make(schedule).learn(64)
        assert agent.metrics()["train/ent_coef"].tolist() == [0.5, 0.25]
        assert bits(agent) == bits(by_hand)


def wandb_history(folder):
    from wandb.proto.wandb_internal_pb2 import Record

    [file] = folder.glob("wandb/offline-run-*/*.wandb")
    data, place, rows = file.read_bytes(), 7, []
    # Each record follows a checksum, its length and its kind. These all fit in the first block.
    while place < len(data):
        length = int.from_bytes(data[place + 4 : place + 6], "little")
        record, place = Record.FromString(data[place + 7 :][:length]), place + 7 + length
        items = record.history.item
        rows.append(
            {".".join(own.nested_key) or own.key: json.loads(own.value_json) for own in items}
        )
    return [row for row in rows if row]


def test_weights_and_biases_gets_every_row_and_no_checkpoint_names_it(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    table = {"project": "tests", "mode": "offline", "dir": tmp_path}
    with rollick.PPO("CartPole-v1", log={"wandb": table}, **QUICK) as agent:
        agent.learn(64, lambda _: agent.record("mine", 7)).save(tmp_path / "agent")

    rows = [(row["_step"], row["train/loss"], row["mine"]) for row in wandb_history(tmp_path)]
    assert rows == list(zip([32, 64], agent.metrics()["train/loss"], [7, 7], strict=True))
    assert "wandb" not in rollick.load(tmp_path / "agent").config["log"]

    (tmp_path / "command").mkdir()
    arguments = "train --env CartPole-v1 --algo a2c --steps 1 --set log.wandb.mode=offline"
    run(tmp_path / "command", arguments)
    assert len(wandb_history(tmp_path / "command")) == 1


def test_an_agent_says_what_it_is(tmp_path):
    agent = rollick.PPO("CartPole-v1", n_envs=2, **QUICK).learn(1024)
    agent.save_policy(tmp_path / "policy")
    spaces = "observations=Box(4,), actions=Discrete(2), weights=107>"
    assert repr(agent) == f"<PPO 'CartPole-v1', n_envs=2, steps=1_024, {spaces}"
    assert repr(rollick.load(tmp_path / "policy")) == f"<PPO {spaces}"


def test_the_curriculum_reaches_a_goal_that_is_never_found_without_it():
    example = runpy.run_path(EXAMPLES / "curriculum.py")

    def success(first_distance):
        agents = (example["train"](seed, first_distance) for seed in SEEDS)
        return np.median([own.evaluate(50, deterministic=False).success_rate for own in agents])

    assert success(2) > 0.8 and success(example["FARTHEST"]) < 0.2


def test_self_play_finds_moves_that_a_weak_opponent_does_not_teach():
    example = runpy.run_path(EXAMPLES / "self_play.py")

    def score(opponent):
        return np.median([example["perfect_moves"](example["train"](n, opponent)) for n in SEEDS])

    assert score(None) == 1 and score(lambda _: 1) < 0.9
