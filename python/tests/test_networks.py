"""Images, memory, masks and privileged keys, in training, predict and ONNX."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rollick
from exported import assert_same_actions, carried, run, session, zero_state
from probes import Bandit, Counter, leaves
from rollick import A2C, PPO, TRPO, VPG, ConfigError, TrainingError

TWO_NUMBERS = Box(-9, 9, (2,))
LAYERS = [
    {"conv": {"channels": 5, "kernel": 3, "stride": 2, "padding": 2}},
    "layer_norm",
    {"max_pool": {"kernel": 2}},
    "tanh",
    {"linear": 7},
    "layer_norm",
]
NETWORKS = {
    "nature": (Box(0, 255, (3, 64, 64), np.uint8), {}, 1),
    "impala": (Box(0, 255, (64, 64, 3), np.uint8), {"encoder": "impala_cnn"}, 1),
    "booleans": (Box(0, 1, (10, 10, 10), np.bool_), {"memory": {"kind": "gru", "size": 5}}, 1),
    "codes": (Box(0, 10, (7, 7, 3), np.uint8), {"memory": {"size": 5}, "critic": "copy"}, 3),
    "declared": (Box(-1, 1, (2, 9, 12)), {"layers": LAYERS}, 2),
    "keys": (
        Dict(eye=Box(0, 1, (4, 4, 1)), arm=Dict(a=Discrete(3, start=1), b=TWO_NUMBERS)),
        {"encoders": {"arm": [{"linear": 4}, "relu"]}, "memory": {"size": 3}},
        1,
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_an_export_follows_predict_through_an_episode(name, tmp_path):
    space, network, frames = NETWORKS[name]
    env = Bandit(space, TWO_NUMBERS, lambda _, action: action[0])
    PPO(env, n_steps=16, n_epochs=2, frame_stack=frames, network=network).learn(32).save_policy(
        tmp_path / "policy"
    )
    agent = rollick.load(tmp_path / "policy")
    model = session(agent, tmp_path)

    for rows in (1, 5):
        batches, state, feed = batch_space(space, rows), None, zero_state(model, rows)
        batches.seed(0)
        actions = []
        for _ in range(50 if feed else 2):
            observations = batches.sample()
            action, state = agent.predict(observations, state)
            exported = run(model, leaves(observations, "obs") | feed)
            assert_same_actions(exported, action)
            feed = carried(exported)
            actions.append(action)
        assert np.ptp(actions, axis=0).max() > 1e-3


class Tempting(gymnasium.Env):
    """Random masks that the observation says nothing of. The lowest values pay best."""

    observation_space = TWO_NUMBERS
    action_space = Tuple((MultiDiscrete([3, 2], start=[-1, 5]), TWO_NUMBERS, MultiBinary(1)))

    def draw_mask(self):
        groups = [
            self.np_random.permutation([True, *(self.np_random.random(n - 1) < 0.4)])
            for n in (3, 2, 2)
        ]
        self.mask = np.concatenate(groups)
        return self.np_random.random(2, np.float32)

    def action_masks(self):
        return self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.draw_mask(), {}

    def step(self, action):
        flags = [action[0][0] + 1, action[0][1] - 2, action[2][0] + 5]
        assert self.mask[flags].all(), (action, self.mask)
        return self.draw_mask(), -float(sum(flags)), self.np_random.random() < 0.1, False, {}


@pytest.mark.parametrize(
    ("algorithm", "kind"), [(PPO, "lstm"), (A2C, "gru"), (VPG, "gru"), (TRPO, "lstm")]
)
def test_a_masked_recurrent_policy_never_takes_an_illegal_action(algorithm, kind, tmp_path):
    network = {"memory": {"kind": kind, "size": 8}, "hidden": [8]}
    agent = algorithm(Tempting, n_envs=2, n_steps=64, learning_rate=0.01, network=network, eval={})
    agent.learn(1024).save(tmp_path / "agent")
    agent = rollick.load(tmp_path / "agent", env=Tempting).learn(1)
    model, env = session(agent, tmp_path), Tempting()

    (observation, _), state, feed, overruled = env.reset(seed=0), None, zero_state(model, 1), 0
    for step in range(200):
        ask = {"observation": observation, "state": state, "action_masks": env.mask}
        free = agent.predict(observation, state, action_masks=False)[0]
        sampled = agent.predict(**ask, deterministic=False)[0]
        action, state = agent.predict(**ask)
        overruled += (free[0] != action[0]).any()

        exported = run(model, {"obs": observation[None], "action_mask": env.mask[None]} | feed)
        assert_same_actions(exported, tuple(part[None] for part in action))
        feed = carried(exported)
        observation = env.step(sampled if step % 2 else action)[0]
    assert overruled > 20


def test_masked_probabilities_add_up_over_the_legal_actions():
    agent, mask = PPO(Bandit(TWO_NUMBERS, Discrete(3))), [[1, 0, 1]] * 3
    chances = np.exp(agent.log_prob(np.ones((3, 2)), np.arange(3), action_masks=mask))
    assert chances[1] == 0 and chances.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("env", "keywords", "mask", "cause"),
    [
        ("CartPole-v1", {}, [0, 0], "no legal value"),
        ("CartPole-v1", {}, [1, 1, 1], r"flat shape is \(2,\)"),
        ("CartPole-v1", {"action_masks": False}, [1, 0], "env.action_masks off"),
        ("Pendulum-v1", {}, [1], "continuous"),
    ],
)
def test_predict_refuses_a_mask_that_it_cannot_keep_to(env, keywords, mask, cause):
    agent = PPO(env, **keywords)
    with pytest.raises(ConfigError, match=cause):
        agent.predict(agent.observation_space.sample(), action_masks=mask)


def test_a_step_with_no_legal_action_is_an_error():
    env = Bandit(TWO_NUMBERS, Discrete(2))
    env.action_masks = lambda: [False, False]
    with pytest.raises(TrainingError, match="no legal value"):
        PPO(env).learn(1)


def test_a_privileged_critic_learns_from_a_key_that_acting_does_not_need(tmp_path):
    space = Dict(seen=Box(-1, 1, (1,)), secret=Discrete(2, start=1))
    env = Bandit(space, Discrete(2), lambda observation, _: float(observation["secret"]))
    network = {"keys": ["seen"], "critic": {}, "memory": {"size": 4}}
    agent = PPO(env, n_steps=128, learning_rate=3e-3, frame_stack=2, network=network).learn(1024)

    seen = np.zeros((2, 1), np.float32)
    assert agent.value({"seen": seen, "secret": [1, 2]}) == pytest.approx([1, 2], abs=0.1)
    model = session(agent, tmp_path)
    exported = run(model, {"obs.seen": seen} | zero_state(model, 2))
    assert_same_actions(exported, agent.predict({"seen": seen})[0])
    with pytest.raises(ConfigError, match=r"obs\.secret"):
        agent.value({"seen": seen})


def test_an_episode_start_forgets_that_row_alone():
    agent, observations = PPO(Counter(), network={"memory": {"size": 4}}), np.ones((2, 1))
    fresh, state = agent.predict(observations)
    actions, _ = agent.predict(observations, state, episode_start=[True, False])
    assert actions[0] == fresh[0] and actions[1] != fresh[1]


def test_memory_is_right_around_steps_that_only_reset():
    copies = [lambda: Counter(3), lambda: Counter(7)]
    # Through a wrapper, the copies are not stepped one by one.
    env = VectorWrapper(SyncVectorEnv(copies, autoreset_mode=AutoresetMode.NEXT_STEP))
    network, rows = {"memory": {"size": 4, "sequence_length": 5}}, []
    PPO(env, n_steps=8, learning_rate=0, network=network).learn(200, callback=rows.append)
    assert {row["train/half_squared_log_ratio"] for row in rows} == {0}


def test_state_dependent_noise_lasts_for_its_period():
    actions = []
    env = Bandit(Box(1, 1, (1,)), Box(-99, 99, (1,)), lambda _, a: actions.append(a[0]) or 0)
    PPO(env, n_steps=10, use_sde=True, sde_sample_freq=4, network={"log_std_init": -3}).learn(10)
    assert list(np.flatnonzero(np.diff(actions)) + 1) == [4, 8]


@pytest.mark.parametrize("env_id", ["ALE/Pong-v5", "MinAtar/Breakout-v1", "MiniGrid-Empty-5x5-v0"])
def test_a_suites_id_trains_a_cnn_with_no_other_setting(env_id):
    agent = A2C(env_id).learn(10)
    assert any(weights.ndim == 4 for weights in agent.parameters().values())
    env = rollick.make_env(env_id)
    assert env.action_space.contains(agent.predict(env.reset(seed=0)[0])[0])


def test_tensorboard_reads_histograms_whose_counts_add_up(tmp_path):
    log = {"histograms": True, "timings": True}
    agent = VPG("CartPole-v1", n_steps=100, log=log, out=tmp_path).learn(200)
    events = EventAccumulator(str(tmp_path)).Reload()

    for tag, count in [("rollout/advantages", 100), ("weights/policy.actor.0.weight", 256)]:
        histogram = events.Histograms(tag)[-1].histogram_value
        assert sum(histogram.bucket) == histogram.num == count
    assert "environment" in agent.timings()
