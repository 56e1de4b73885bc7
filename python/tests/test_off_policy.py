"""Making, asking and saving the off-policy agents."""

import json
import subprocess
import sys

import numpy as np
import pytest

import rollick
from probes import CONTINUOUS, OFF_POLICY, Counter, bits, small
from rollick import DDPG, DQN, NAF, RDPG, SAC, TD3, ConfigError
from rollick._request import SCHEDULES


def native_id(algorithm):
    return "CartPole-v1" if algorithm is DQN else "Pendulum-v1"


def forward(agent, name, inputs):
    """A network with one hidden layer, from its parameters."""
    p = {key: values.astype(float) for key, values in agent.parameters().items()}
    hidden = np.maximum(inputs @ p[f"policy.{name}.0.weight"].T + p[f"policy.{name}.0.bias"], 0)
    return hidden @ p[f"policy.{name}.head.weight"].T + p[f"policy.{name}.head.bias"]


def observations(width):
    return np.random.default_rng(0).normal(size=(50, width))


@pytest.mark.parametrize("noisy", [False, True])
def test_dqn_takes_and_values_the_best_legal_action_without_noise(noisy):
    agent, batch = small(DQN, "Acrobot-v1", noisy=noisy).learn(100), observations(6)
    q = forward(agent, "actor", batch)
    assert (agent.predict(batch)[0] == q.argmax(1)).all()
    np.testing.assert_allclose(agent.value(batch), q.max(1), atol=1e-5)

    legal = q < q.max(1, keepdims=True)
    assert (agent.predict(batch, action_masks=legal)[0] == q.argsort(1)[:, 1]).all()
    np.testing.assert_allclose(agent.value(batch, action_masks=legal), np.sort(q)[:, 1], atol=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "critics"),
    [(DDPG, ["critic"]), (TD3, ["critic", "twin"]), (SAC, ["critic", "twin"])],
)
def test_a_value_is_the_smallest_q_at_the_greedy_action(algorithm, critics):
    agent, batch = small(algorithm, "Pendulum-v1", learning_rate=0.01).learn(100), observations(3)
    raw = np.tanh(forward(agent, "actor", batch)[:, :1])
    q = np.hstack([forward(agent, name, np.hstack([batch, raw])) for name in critics])

    np.testing.assert_allclose(agent.predict(batch)[0], 2 * raw, atol=1e-5)
    np.testing.assert_allclose(agent.value(batch), q.min(1), atol=1e-5)


@pytest.mark.parametrize("algorithm", CONTINUOUS)
def test_predict_explores_only_on_request(algorithm):
    agent, batch = small(algorithm, "Pendulum-v1"), np.ones((20, 3))
    assert len(np.unique(agent.predict(batch)[0])) == 1
    assert len(np.unique(agent.predict(batch, deterministic=False)[0])) > 10


@pytest.mark.parametrize("algorithm", [DQN, DDPG, TD3, NAF, RDPG])
def test_a_policy_without_a_density_refuses_log_prob(algorithm):
    agent = small(algorithm, native_id(algorithm))
    with pytest.raises(ConfigError, match="deterministic, and has no log_prob"):
        agent.log_prob(agent.observation_space.sample(), agent.action_space.sample())


def test_sacs_density_adds_up_to_one_over_the_environments_range():
    agent, middles = small(SAC, "Pendulum-v1"), np.arange(-1.999, 2, 0.002)[:, None]
    density = np.exp(agent.log_prob(np.ones((len(middles), 3)), middles))
    assert density.sum() * 0.002 == pytest.approx(1, abs=0.01)


def test_noise_is_a_table_a_word_or_none():
    def trained(noise):
        agent = small(TD3, Counter, noise=noise).learn(100)
        return agent.parameters()["policy.critic.0.weight"].tobytes()

    assert trained("ou") == trained({"kind": "ou"}) != trained({"kind": "ou", "sigma": 0.5})
    assert trained(None) == trained("off") != trained("gaussian")


@pytest.mark.parametrize(
    ("algorithm", "keywords", "cause"),
    [
        (DQN, {"noise": "ou"}, "noise has no effect"),
        (DQN, {"noisy": True, "exploration_fraction": 0.5}, "has no effect when algo.noisy"),
        (TD3, {"noise": {"sigm": 1}}, 'did you mean "sigma"'),
        (TD3, {"train_freq": (1, "rollout")}, "must be a number of steps or"),
        (SAC, {"ent_coef": "automatic"}, 'must be a number or "auto"'),
        (SAC, {"clip_range": 0.1}, "clip_range"),
    ],
)
def test_a_bad_keyword_is_named(algorithm, keywords, cause):
    with pytest.raises(ConfigError, match=cause):
        algorithm(native_id(algorithm), **keywords)


def test_every_schedule_of_an_algorithm_may_be_a_function():
    schema = json.loads(subprocess.check_output([sys.executable, "-m", "rollick", "schema"]))
    scheduled = {
        f"algo.{key}"
        for variant in schema["definitions"]["Algo"]["oneOf"]
        for key, field in variant["properties"].items()
        if "definitions/Schedule" in json.dumps(field)
    }
    assert scheduled == {key for key in SCHEDULES if key.startswith("algo.")}


@pytest.mark.parametrize(
    "key", ["learning_rate", "actor_learning_rate", "critic_learning_rate", "prioritized_beta"]
)
def test_a_function_is_read_before_each_iteration_and_has_its_effect(key):
    def trained(schedule):
        return bits(small(SAC, Counter, prioritized=True, **{key: schedule}).learn(200))

    seen = []
    assert trained(lambda left: seen.append(left) or 0.01) == trained(0.01) != trained(0.02)
    assert seen == [1, 0.5]


@pytest.mark.parametrize("algorithm", OFF_POLICY)
def test_a_config_and_a_saved_file_give_the_algorithms_class(algorithm, tmp_path):
    agent = small(algorithm, native_id(algorithm), steps=60, train_freq=(2, "step")).learn()
    again = rollick.from_config(agent.config).learn()
    assert (type(again), again.steps, bits(again)) == (algorithm, 60, bits(agent))

    agent.save_policy(tmp_path / "policy")
    loaded = rollick.load(tmp_path / "policy")
    assert type(loaded) is algorithm and loaded.evaluate(2) == agent.evaluate(2)


def test_rdpg_learns_although_no_episode_ever_ends():
    agent = small(
        rollick.RDPG, Counter(10**9), learning_starts=(30, "episode"), normalize_obs=False
    )
    before = bits(agent)
    assert bits(agent.learn(1100)) != before


def test_a_run_that_waited_for_an_episode_in_vain_says_so():
    agent = small(TD3, Counter(10**9), learning_starts=(9, "episode"), normalize_obs=False)
    with pytest.warns(rollick.RollickWarning, match="max_episode_steps"):
        agent.learn(1100)
