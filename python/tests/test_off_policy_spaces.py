"""Spaces in the off-policy algorithms: in training, predict and ONNX."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import batch_space

import rollick
from exported import assert_same_actions, carried, run, session, zero_state
from probes import CONTINUOUS, OFF_POLICY, Bandit, leaves, small
from rollick import DDPG, DQN, NAF, RDPG, SAC, TD3, ConfigError

LARGEST = np.finfo(np.float32).max
OFFSET = Discrete(3, start=-1, dtype=np.int8)
SCALES = Box(np.float32([0, -10, 3]), np.float32([0.1, 30, 3]))
GRID = MultiDiscrete([[2, 3], [4, 1]], start=[[1, 0], [-2, 5]])
MIXED = Dict(
    far=Box(4000, 6000, (2,)),
    parts=Tuple((Discrete(19, start=2), GRID, MultiBinary([2, 3]))),
)


def fitting_actions(algorithm):
    return OFFSET if algorithm is DQN else SCALES


def assert_export_follows_predict(agent, folder, stretch=lambda batch: batch):
    """Over 50 steps of batches of 1 and 5, from a policy file."""
    agent.save_policy(folder / "policy")
    agent = rollick.load(folder / "policy")
    model, actions = session(agent, folder), []

    for rows in (1, 5):
        batches, state = batch_space(agent.observation_space, rows), None
        batches.seed(0)
        feed = zero_state(model, rows)
        for step in range(50):
            observations = stretch(batches.sample()) if step % 7 == 0 else batches.sample()
            action, state = agent.predict(observations, state)
            exported = run(model, leaves(observations, "obs") | feed)
            assert_same_actions(exported, action)
            feed = carried(exported)
            actions += list(np.hstack([x.reshape(rows, -1) for x in leaves(action, "").values()]))
    assert np.ptp(actions, axis=0).max() > 1e-3


@pytest.mark.parametrize(
    ("algorithm", "keywords"),
    [
        *[(algorithm, {}) for algorithm in OFF_POLICY],
        *[(algorithm, {"network": {"memory": {"size": 5}}}) for algorithm in (DQN, TD3, NAF)],
        (DQN, {"dueling": True, "noisy": True}),
        (DDPG, {"noise": "adaptive", "frame_stack": 3}),
        (TD3, {"network": {"hidden": None, "layers": [{"linear": 6}, "layer_norm", "relu"]}}),
        (SAC, {"network": {"memory": {"kind": "gru", "size": 5}}, "frame_stack": 2}),
        (SAC, {"use_sde": True}),
        (NAF, {"policy": "boltzmann"}),
    ],
)
def test_an_export_is_the_whole_function_of_a_dict_observation(algorithm, keywords, tmp_path):
    env = Bandit(MIXED, fitting_actions(algorithm))
    agent = small(algorithm, env, normalize_obs=True, **keywords).learn(100)
    assert_export_follows_predict(agent, tmp_path, lambda batch: batch | {"far": batch["far"] * 99})


@pytest.mark.parametrize(
    ("algorithm", "keywords"), [(DQN, {"noisy": True}), (DQN, {"frame_stack": 2}), (SAC, {})]
)
def test_an_export_reads_images(algorithm, keywords, tmp_path):
    env = Bandit(Box(0, 1, (6, 6, 2), np.bool_), fitting_actions(algorithm))
    assert_export_follows_predict(small(algorithm, env, **keywords).learn(40), tmp_path)


@pytest.mark.parametrize("algorithm", CONTINUOUS)
@pytest.mark.parametrize(
    "space",
    [
        Box(-1, 3, ()),
        Box(-0.1, 0.3, (2, 3), np.float64),
        Box(-5, 900, (2, 1, 2), np.int16),
        Dict(z=Box(-1, 1, (2,)), a=Tuple((Box(0, 5, (1,), np.float16),))),
    ],
    ids=["scalar", "doubles", "integers", "nested"],
)
def test_continuous_actions_keep_their_shape_and_type(algorithm, space, tmp_path):
    env = Bandit(Box(-9, 9, (2,)), space)
    agent = small(algorithm, env, learning_rate=0.01).learn(60)
    for deterministic in (True, False):
        assert space.contains(agent.predict([1, 2], deterministic=deterministic)[0])

    model, batch = session(agent, tmp_path), np.float32([[1, 2], [-3, 0]])
    exported = run(model, {"obs": batch} | zero_state(model, 2))
    assert_same_actions(exported, agent.predict(batch)[0])


def test_dqn_keeps_discrete_starts_and_finds_the_best_action(tmp_path):
    env = Bandit(Discrete(19, start=2), OFFSET, lambda _, action: float(action == -1))
    agent = small(DQN, env, learning_rate=0.01, train_freq=1, batch_size=32).learn(600)

    observations = np.arange(2, 21)
    actions = agent.predict(observations)[0]
    assert actions.dtype == np.int8 and (actions == -1).all()
    assert (run(session(agent, tmp_path), {"obs": observations})["action"] == -1).all()


@pytest.mark.parametrize("algorithm", CONTINUOUS)
def test_the_optimum_is_found_across_action_scales(algorithm):
    def reward(_, action):
        return -(((action[0] - 0.08) / 0.05) ** 2) - ((action[1] - 25) / 20) ** 2

    settings = {"learning_starts": 500, "train_freq": 1, "batch_size": 64}
    settings |= {"learning_rate": {"linear": [5e-3, 0]}, "network": {"hidden": [64, 64]}}
    settings |= {} if algorithm is NAF else {"actor_learning_rate": 1e-4}
    settings |= {"ent_coef": 1e-3} if algorithm is SAC else {}
    agent = small(algorithm, Bandit(Discrete(1), SCALES, reward), **settings).learn(3000)
    assert (abs(agent.predict(0)[0] - [0.08, 25, 3]) <= [0.007, 3, 0]).all()


@pytest.mark.parametrize("algorithm", OFF_POLICY)
@pytest.mark.parametrize("space", [GRID, MultiBinary([2, 3]), Dict(a=OFFSET, b=SCALES)])
def test_actions_that_no_off_policy_learner_takes_are_refused_for_ppo(algorithm, space):
    with pytest.raises(ConfigError, match="; use ppo"):
        algorithm(Bandit(Discrete(1), space))


@pytest.mark.parametrize("algorithm", OFF_POLICY)
def test_the_other_kind_of_action_is_refused_for_an_algorithm_that_fits(algorithm):
    space, fitting = (SCALES, "sac") if algorithm is DQN else (OFFSET, "dqn")
    with pytest.raises(ConfigError, match=f"; use {fitting}"):
        algorithm(Bandit(Discrete(1), space))


@pytest.mark.parametrize("algorithm", CONTINUOUS)
@pytest.mark.parametrize(("low", "high"), [(-np.inf, np.inf), (0, np.inf), (-LARGEST, LARGEST)])
def test_missing_bounds_are_refused_until_the_named_setting_gives_them(algorithm, low, high):
    actions = []
    env = Bandit(Discrete(1), Box(low, high, (1,)), lambda _, action: actions.append(action) or 0)
    with pytest.raises(ConfigError, match=r"network\.action_bounds"):
        small(algorithm, env)
    assert not actions

    small(algorithm, env, network={"action_bounds": (0, 7)}, learning_starts=50).learn(100)
    assert 0 <= np.min(actions) < 1 and 6 < np.max(actions) <= 7


class Forbidden(gymnasium.Env):
    """Random masks that the observation says nothing of. The lowest action pays best."""

    observation_space = Box(-9, 9, (2,))
    action_space = OFFSET

    def draw(self):
        self.mask = self.np_random.permutation([True, False, self.np_random.random() < 0.5])
        return self.np_random.random(2, np.float32)

    def action_masks(self):
        return self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.draw(), {}

    def step(self, action):
        assert self.mask[action + 1], (action, self.mask)
        return self.draw(), -float(action), self.np_random.random() < 0.1, False, {}


@pytest.mark.parametrize("keywords", [{}, {"noisy": True}, {"network": {"memory": {"size": 4}}}])
def test_dqn_never_takes_an_illegal_action(keywords, tmp_path):
    agent = small(DQN, Forbidden, n_envs=2, learning_rate=0.01, eval={}, **keywords).learn(400)
    model, env = session(agent, tmp_path), Forbidden()

    (observation, _), state, feed, overruled = env.reset(seed=0), None, zero_state(model, 1), 0
    for step in range(100):
        free = agent.predict(observation, state, action_masks=False)[0]
        explored = agent.predict(observation, state, None, False, env.mask)[0]
        action, state = agent.predict(observation, state, action_masks=env.mask)
        overruled += free != action

        exported = run(model, {"obs": observation[None], "action_mask": env.mask[None]} | feed)
        assert_same_actions(exported, action[None])
        feed = carried(exported)
        observation = env.step(explored if step % 2 else action)[0]
    assert overruled > 20


@pytest.mark.parametrize("algorithm", [TD3, RDPG])
def test_a_critic_may_read_a_key_that_acting_does_not_need(algorithm, tmp_path):
    space = Dict(seen=Box(-1, 1, (1,)), secret=Discrete(2, start=1))
    env = Bandit(space, SCALES, lambda observation, _: float(observation["secret"]))
    network = {"keys": ["seen"], "critic": {}}
    agent = small(algorithm, env, network, learning_rate=0.01, train_freq=1).learn(400)

    seen = np.zeros((2, 1), np.float32)
    assert agent.value({"seen": seen, "secret": [1, 2]}) == pytest.approx([1, 2], abs=0.2)
    model = session(agent, tmp_path)
    exported = run(model, {"obs.seen": seen} | zero_state(model, 2))
    assert_same_actions(exported, agent.predict({"seen": seen})[0])
