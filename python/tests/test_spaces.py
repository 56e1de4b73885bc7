"""Every numeric space, as an observation and as an action, in training, predict and ONNX."""

import copy
from collections import OrderedDict

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from gymnasium.vector.utils import batch_space, iterate

import rollick
from exported import assert_same_actions, run, session
from probes import QUICK, Bandit, bits, leaves
from rollick import PPO, ConfigError

LARGEST = np.finfo(np.float32).max
SPACES = {
    "scalar": Box(-1, 1, ()),
    "doubles": Box(-0.1, 0.3, (2, 3), np.float64),
    "halves": Box(-2, 2, (2,), np.float16),
    "integers": Box(-5, 900, (2, 1, 2), np.int16),
    "booleans": Box(0, 1, (2, 2, 2), np.bool_),
    "picture": Box(0, 255, (3, 32, 32), np.uint8),
    "scales": Box(np.float32([0, -10, 3]), np.float32([0.1, 30, 3])),
    "unbounded": Box(np.float32([-np.inf, 0]), np.float32([np.inf, np.inf])),
    "offset": Discrete(3, start=-1, dtype=np.int8),
    "bytes": Discrete(19, start=2, dtype=np.uint8),
    "grid": MultiDiscrete([[2, 3], [4, 1]], start=[[1, 0], [-2, 5]]),
    "bits": MultiBinary([2, 3]),
    "nested": Dict(z=Box(-1, 1, (2,)), a=Tuple((Discrete(3), Dict(m=Box(0, 5, (2,)))))),
}


@pytest.mark.parametrize("name", SPACES)
def test_a_space_keeps_its_shape_and_type_through_training_loading_and_export(name, tmp_path):
    space = SPACES[name]
    action_space = SPACES["offset"] if name == "picture" else space
    has_quantities = name not in ("booleans", "picture", "offset", "bytes", "grid", "bits")
    env = Bandit(copy.deepcopy(space), action_space, lambda *_: np.random.default_rng(0).normal())
    PPO(env, learning_rate=0.05, normalize_obs=has_quantities, **QUICK).learn(96).save_policy(
        tmp_path / "policy"
    )

    agent = rollick.load(tmp_path / "policy")
    assert (agent.observation_space, agent.action_space) == (space, action_space)
    observation = env.reset(seed=0)[0]
    assert action_space.contains(agent.predict(observation)[0])
    assert np.isfinite(
        agent.log_prob(observation, agent.predict(observation, deterministic=False)[0])
    )

    model = session(agent, tmp_path)
    for rows in (1, 5):
        batches = batch_space(env.observation_space, rows)
        batch = batches.sample()
        actions = agent.predict(batch)[0]
        assert_same_actions(run(model, leaves(batch, "obs")), actions)

        last = list(iterate(batches, batch))[-1]
        assert agent.value(last) == agent.value(batch)[-1]


def test_an_export_clips_inputs_and_actions_and_carries_stacked_frames(tmp_path):
    agent = PPO(
        "Pendulum-v1",
        frame_stack=3,
        normalize_obs=True,
        learning_rate=0.03,
        network={"hidden": []},
    ).learn(1)
    model, random = session(agent, tmp_path), np.random.default_rng(0)

    state, exported_state, clipped = None, np.zeros((5, 7), np.float32), 0
    for step in range(50):
        observations = (random.normal(size=(5, 3)) * (1000 if step % 7 == 0 else 1)).astype(
            np.float32
        )
        starts = random.random(5) < 0.1
        exported_state[starts] = 0

        actions, state = agent.predict(observations, state, starts)
        outputs = run(model, {"obs": observations, "state_in": exported_state})
        exported_state, clipped = outputs["state_out"], clipped + (abs(actions) == 2).sum()
        assert_same_actions(outputs, actions)
    assert 0 < clipped < 250


LEARN = {
    "n_envs": 8,
    "n_steps": 32,
    "learning_rate": {"linear": [1e-2, 0]},
    "network": {"hidden": []},
}


def test_discrete_starts_are_kept_and_the_best_action_is_found(tmp_path):
    def make():
        return Bandit(
            Discrete(19, start=2), SPACES["offset"], lambda _, action: float(action == -1)
        )

    agent, observations = PPO(make, **LEARN).learn(4_000), np.arange(2, 21)
    assert (agent.predict(observations)[0] == -1).all()
    assert (run(session(agent, tmp_path), {"obs": observations})["action"] == -1).all()
    with pytest.raises(ConfigError, match="outside Discrete"):
        agent.predict(0)


def test_a_dict_of_mixed_actions_learns_from_every_key_of_a_dict_observation():
    def reward(observation, action):
        miss = abs(action["amount"][0] - 10 * observation["level"][0])
        return (
            float(action["choice"] == observation["cue"])
            + (action["bit"][0] == observation["flag"][0])
            - miss / 10
        )

    def make():
        observations = Dict(level=Box(-1, 1, (1,)), cue=Discrete(3), flag=MultiBinary(1))
        return Bandit(
            observations,
            Dict(choice=Discrete(3), amount=Box(-20, 20, (1,)), bit=MultiBinary(1)),
            reward,
        )

    agent = PPO(make, **LEARN)
    assert agent.evaluate(episodes=100).mean_return < 0.8
    assert agent.learn(12_000).evaluate(episodes=100).mean_return > 1.9


def test_the_optimum_is_found_across_action_scales():
    def make():
        return Bandit(
            Discrete(1),
            SPACES["scales"],
            lambda _, a: -abs(a[0] - 0.08) / 0.1 - abs(a[1] - 25) / 40,
        )

    action = PPO(make, **LEARN).learn(15_000).predict(0)[0]
    assert (abs(action - [0.08, 25, 3]) <= [0.003, 1, 0]).all()


def test_the_widest_finite_bounds_train():
    env = Bandit(Discrete(1), Box(-LARGEST, LARGEST, (1,)), lambda _, action: -abs(action[0] - 1))
    assert PPO(env, **LEARN | {"n_envs": 1, "n_steps": 256}).learn(8_000).predict(0)[
        0
    ] == pytest.approx(1, abs=0.1)


def test_the_order_of_keys_has_no_effect(tmp_path):
    class Shuffled(gymnasium.ObservationWrapper):
        def __init__(self, env):
            super().__init__(env)
            self.observation_space = Dict(
                OrderedDict(reversed(env.observation_space.spaces.items()))
            )
            self.order = 1

        def observation(self, observation):
            self.order *= -1
            return dict(list(observation.items())[:: self.order])

    def make():
        return Bandit(
            copy.deepcopy(SPACES["nested"]), Discrete(2), lambda obs, action: obs["z"][action]
        )

    plain = PPO(make, **QUICK).learn(128)
    PPO(lambda: Shuffled(make()), **QUICK).learn(128).save(tmp_path / "agent")
    loaded, observation = rollick.load(tmp_path / "agent"), make().reset(seed=0)[0]
    assert bits(loaded) == bits(plain)
    assert loaded.value(dict(reversed(observation.items()))) == plain.value(observation)


def test_dict_actions_come_in_the_spaces_own_order_in_training_and_after_loading(tmp_path):
    def reward(_, action):
        assert list(action) == ["z", "a"]
        return 0

    space = Dict([("z", Discrete(2)), ("a", Box(-1, 1, (1,)))])
    PPO(Bandit(Discrete(1), space, reward), **QUICK).learn(1).save_policy(tmp_path / "policy")
    loaded = rollick.load(tmp_path / "policy")
    assert list(loaded.predict(0)[0]) == list(loaded.action_space) == ["z", "a"]


def test_only_pictures_are_divided_by_255():
    def largest_feature(shape):
        env, bare = (
            Bandit(Box(0, 255, shape, np.uint8), Discrete(2)),
            {"encoder": "mlp", "hidden": []},
        )
        return PPO(env, network=bare, n_steps=2).features(np.full(shape, 5, np.uint8)).max()

    largest = [largest_feature(shape) for shape in [(3, 64, 64), (64, 64, 3), (7, 7, 3)]]
    assert largest == pytest.approx([5 / 255, 5 / 255, 5])


def test_a_leaf_that_is_not_numeric_is_refused_by_its_path():
    with pytest.raises(ConfigError, match=r"obs\.a\.1\.mission is Text"):
        PPO(Bandit(Dict(a=Tuple((Discrete(2), Dict(mission=Text(5))))), Discrete(2)))
