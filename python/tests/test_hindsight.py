"""Hindsight replay, as far as environments take part. The core's tests hold it to exact returns."""

import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import stable_baselines3
from gymnasium.vector import SyncVectorEnv, VectorWrapper
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

import rollick
import rollick.sb3
from probes import bits, small
from rollick import DQN, ConfigError, TrainingError

BitFlipping = runpy.run_path(Path(__file__).parents[2] / "examples/bit_flipping.py")["BitFlipping"]


def trained(env=BitFlipping, **keywords):
    return bits(small(DQN, env, **{"her": {}} | keywords).learn(300))


def test_it_solves_bit_flipping_where_plain_replay_fails():
    settings = {"learning_rate": 1e-3, "gamma": 0.9, "target_update_interval": 200}
    settings |= {"batch_size": 64, "train_freq": 2, "network": {"hidden": [128]}}
    hindsight, control = (
        DQN(lambda: BitFlipping(12), her=her, **settings).learn(20_000).evaluate(100).success_rate
        for her in ({}, None)
    )
    assert hindsight > 0.9 and control < 0.2


def test_each_setting_and_the_recomputed_endings_change_what_is_learned():
    class Endless(BitFlipping):
        compute_terminated = staticmethod(
            lambda a, b, _: np.array_equal(a, b) if a.ndim == 1 else False
        )

        def compute_reward(self, achieved_goal, desired_goal, info):
            return (achieved_goal == desired_goal).all(axis=-1) - 1.0

    tables = [
        {"n_sampled_goal": 1},
        *({"goal_selection_strategy": s} for s in ("final", "episode")),
    ]
    runs = [trained(), trained(Endless), *(trained(her=table) for table in [None, *tables])]
    assert all(a != b for index, a in enumerate(runs) for b in runs[:index])


def test_rewards_are_asked_for_in_batches_of_the_spaces_own_type():
    asked = []

    class Watched(BitFlipping):
        def compute_reward(self, achieved_goal, desired_goal, info):
            if achieved_goal.ndim == 2:
                asked.append((achieved_goal.dtype, achieved_goal.shape, len(info)))
            return super().compute_reward(achieved_goal, desired_goal, info)

    agent = small(DQN, Watched, her={}, batch_size=64).learn(100)
    assert len(asked) == agent.metrics()["train/n_updates"][-1]
    assert all(own == (np.int8, (own[2], 15), own[2]) and own[2] > 32 for own in asked)


def test_where_the_copies_live_has_no_effect():
    expected = trained(n_envs=2, workers=0)
    assert trained(n_envs=2, workers=2) == expected
    assert trained(VectorWrapper(SyncVectorEnv([BitFlipping] * 2))) != trained(her=None, n_envs=2)


def test_an_environment_that_cannot_serve_is_refused_with_the_reason():
    class WithoutRewards(gymnasium.Env):
        observation_space, action_space = (
            BitFlipping().observation_space,
            BitFlipping().action_space,
        )

    class OneAtATime(BitFlipping):
        def compute_reward(self, achieved_goal, desired_goal, info):
            return float(np.array_equal(achieved_goal, desired_goal))

    with pytest.raises(ConfigError, match="achieved_goal and desired_goal"):
        DQN("CartPole-v1", her={})
    with pytest.raises(ConfigError, match="compute_reward"):
        DQN(WithoutRewards, her={})
    with pytest.raises(ConfigError, match="reward_delay"):
        DQN(BitFlipping, her={}, reward_delay=2)
    with pytest.raises(TrainingError, match="one finite number for each"):
        trained(OneAtATime)


@pytest.mark.parametrize("library", [rollick.sb3, stable_baselines3])
@pytest.mark.parametrize("wrap", [lambda env: env, VecMonitor])
def test_stable_baselines3s_buffer_class_switches_it_on(library, wrap, tmp_path):
    env = wrap(DummyVecEnv([lambda: BitFlippingEnv(4, continuous=True)]))
    model = rollick.sb3.SAC(
        "MultiInputPolicy",
        env,
        replay_buffer_class=library.HerReplayBuffer,
        replay_buffer_kwargs={"n_sampled_goal": 2, "goal_selection_strategy": "Final"},
        policy_kwargs={"net_arch": [8]},
    ).learn(150)
    model.save(tmp_path / "model")

    loaded = rollick.sb3.SAC.load(tmp_path / "model", env).learn(150)
    assert loaded.agent.config["her"] == {"n_sampled_goal": 2, "goal_selection_strategy": "final"}
