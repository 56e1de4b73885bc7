"""Saving and loading, and continuing exactly on Python environments."""

import random
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv

import rollick
from probes import QUICK, Counter, bits
from rollick import PPO, ConfigError, RollickWarning


@pytest.mark.parametrize(
    ("env_id", "workers", "workers_after"),
    [
        ("HalfCheetah-v5", 0, 0),
        ("Hopper-v5", 2, 0),
        ("LunarLander-v3", 0, 2),
        ("FrozenLake-v1", 0, 0),
    ],
)
def test_a_run_resumed_mid_episode_is_byte_identical(env_id, workers, workers_after, tmp_path):
    settings = QUICK | {
        "n_envs": 2,
        "n_steps": 75,
        "max_episode_steps": 130,
        "normalize_reward": True,
        "frame_stack": 2,
    }
    PPO(env_id, **settings).learn(750).save_policy(tmp_path / "whole")

    for stop in (150, 450):
        with PPO(env_id, workers=workers, **settings) as agent:
            agent.learn(stop).save(tmp_path / "part")
        with rollick.load(tmp_path / "part", workers=workers_after) as agent:
            agent.learn(750 - stop).save_policy(tmp_path / "resumed")
        assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_an_environment_without_randomness_need_not_seed_itself(tmp_path):
    class Unseeded(Counter):
        def reset(self, *, seed=None, options=None):
            self.count = 0
            return self.observe(), {}

    PPO(Unseeded(99), **QUICK).learn(32).save(tmp_path / "agent")
    resumed = rollick.load(tmp_path / "agent", Unseeded(99)).learn(32)
    assert bits(resumed) == bits(PPO(Unseeded(99), **QUICK).learn(64))


def test_given_objects_overrule_a_saved_runs_copies_but_not_a_configs(tmp_path):
    PPO(Counter, n_envs=4, workers=2, **QUICK).save(tmp_path / "agent")
    assert rollick.load(tmp_path / "agent", Counter()).learn(1).steps == 32
    with pytest.raises(ConfigError, match="n_envs is 8"):
        rollick.from_recipe("ppo", "CartPole-v1", gymnasium.make("CartPole-v1"))


def test_changes_on_loading_reach_the_evaluation(tmp_path):
    PPO("Pendulum-v1").save(tmp_path / "agent")
    changes = {"max_episode_steps": 9, "env_kwargs": {"g": 0.0}}
    assert (
        rollick.load(tmp_path / "agent", **changes).evaluate()
        == PPO("Pendulum-v1", **changes).evaluate()
    )


class Unrepeatable(Counter):
    def observe(self):
        return np.float32([random.random()])


@pytest.mark.parametrize(
    ("make", "settings", "cause"),
    [
        (Unrepeatable, {}, "gave another result"),
        (lambda: gymnasium.wrappers.NormalizeReward(Counter()), {}, "gave another result"),
        (lambda: Counter(1000), {"replay_limit": 31}, "32 steps, more than env.replay_limit"),
        (Counter, {"replay_limit": 0}, "env.replay_limit is 0"),
    ],
)
def test_a_resume_that_cannot_be_exact_says_why_and_goes_on(make, settings, cause, tmp_path):
    PPO(make, **QUICK, **settings).learn(32).save(tmp_path / "agent")
    with pytest.warns(RollickWarning, match=f"inexact.*{cause}"):
        assert rollick.load(tmp_path / "agent", make).learn(32).steps == 64


def test_a_ready_vector_environment_resumes_with_a_notice(tmp_path):
    vector = AsyncVectorEnv([Counter])
    PPO(vector, **QUICK).learn(32).save(tmp_path / "agent")
    with pytest.warns(RollickWarning, match="VectorEnv"):
        rollick.load(tmp_path / "agent", vector).learn(32)
    vector.close()


@pytest.mark.filterwarnings("ignore::rollick.RollickWarning")
@pytest.mark.parametrize(("replay_limit", "replayed"), [(100, 2), (0, 0)])
def test_loading_never_steps_an_environment_and_replay_can_be_turned_off(
    replay_limit, replayed, tmp_path
):
    PPO(Counter(), **QUICK).learn(32).save(tmp_path / "agent")
    env = Counter()
    agent = rollick.load(tmp_path / "agent", env, replay_limit=replay_limit)
    agent.save(tmp_path / "again")
    assert env.steps_taken == 0

    agent.learn(32)
    assert env.steps_taken == replayed + 32


def test_state_hooks_take_the_place_of_replay(tmp_path):
    class Remembering(Counter):
        def observe(self):
            return np.float32([self.steps_taken + self.np_random.random()])

        def save_state(self):
            return bytes([self.count, self.steps_taken])

        def restore_state(self, state):
            self.count, self.steps_taken = state

    def make():
        return gymnasium.wrappers.TimeLimit(Remembering(99), 7)

    PPO(make, replay_limit=0, **QUICK).learn(32).save(tmp_path / "agent")
    assert bits(rollick.load(tmp_path / "agent", make).learn(64)) == bits(
        PPO(make, **QUICK).learn(96)
    )


@pytest.mark.parametrize("use", ["evaluate", "by hand"])
def test_after_its_object_was_used_training_starts_a_new_episode_and_replays_nothing(use):
    class Strict(Counter):
        def step(self, action):
            assert self.count < self.length, "a finished episode was stepped"
            return super().step(action)

    env = Strict()
    agent = PPO(env, **QUICK).learn(32)
    if use == "evaluate":
        agent.evaluate(1)
    while env.count < env.length:
        env.step([0])

    before = env.steps_taken
    agent.learn(32)
    assert (env.steps_taken - before, env.count) == (32, 32 % 5)


def test_a_resume_names_what_outlasted_a_reset_and_was_lost(tmp_path):
    class Curriculum(Counter):
        """Nothing shows its level yet."""

        level = 0

        def reset(self, **keywords):
            self.level += 1
            return super().reset(**keywords)

    PPO(Curriculum, **QUICK).learn(32).save(tmp_path / "agent")
    with pytest.warns(RollickWarning, match=r"may be inexact.*Curriculum\.level"):
        rollick.load(tmp_path / "agent", Curriculum).learn(32)


def test_a_simulators_methods_with_the_hooks_names_are_not_called(tmp_path):
    class Simulator(Counter):
        def save_state(self) -> int:
            pytest.fail("it was called")

        def restore_state(self, state_id):
            pytest.fail("it was called")

    agent = PPO(Simulator, **QUICK).learn(32)
    agent.save(tmp_path / "agent")
    assert bits(rollick.load(tmp_path / "agent", Simulator).learn(32)) == bits(agent.learn(32))


def test_a_policy_file_works_alone_in_a_new_process(tmp_path):
    def make():
        env, space = gymnasium.make("CartPole-v1"), gymnasium.spaces.Box(-np.inf, np.inf, (4,))
        return gymnasium.wrappers.TransformObservation(env, lambda x: x * 1000 + 5000, space)

    agent = PPO(make, normalize_obs=True, out=tmp_path / "run", **QUICK).learn(512)
    observations, before = np.random.default_rng(0).normal(5000, 300, (200, 4)), bits(agent)
    agent.evaluate()
    assert bits(agent) == before

    shutil.move(tmp_path / "run/policy.safetensors", tmp_path / "alone")
    shutil.rmtree(tmp_path / "run")
    np.save(tmp_path / "observations", observations)
    script = (
        "import numpy, rollick; "
        "print(rollick.load('alone').predict(numpy.load('observations.npy'))[0].tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert (
        printed.strip() == str(agent.predict(observations)[0].tolist())
        and "0" in printed
        and "1" in printed
    )

    loaded = rollick.load(tmp_path / "alone")
    assert loaded.evaluate(env=make).returns == agent.evaluate().returns
    with pytest.raises(ConfigError, match="pass env="):
        loaded.evaluate()
    with pytest.raises(ConfigError, match="checkpoint"):
        loaded.learn(1)


def test_a_run_folder_is_continued_only_when_asked_and_by_one_agent_at_a_time(tmp_path):
    first = PPO("CartPole-v1", out=tmp_path, **QUICK).learn(64)
    rollick.load(tmp_path, learning_rate=0.1).learn(64)
    assert rollick.load(tmp_path).steps == 64
    with pytest.raises(ConfigError, match="already holds"):
        PPO("CartPole-v1", out=tmp_path)

    rollick.load(tmp_path, out=tmp_path).learn(64)
    assert len((tmp_path / "metrics.jsonl").read_text().splitlines()) == 4
    with pytest.raises(ConfigError, match="taken up by another"):
        first.learn(32)
    assert rollick.load(tmp_path).steps == 128


def test_a_damaged_file_or_a_change_of_network_is_refused(tmp_path):
    PPO("CartPole-v1", **QUICK).save(tmp_path / "agent")
    with pytest.raises(ConfigError, match=r"network\.hidden cannot change"):
        rollick.load(tmp_path / "agent", network={"hidden": [4]}).learn(1)

    (tmp_path / "agent").write_bytes((tmp_path / "agent").read_bytes()[:-1])
    with pytest.raises(ConfigError, match="cut short"):
        rollick.load(tmp_path / "agent")
