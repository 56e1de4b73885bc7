"""PettingZoo environments, whose agents share a policy."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from mpe2 import simple_spread_v4
from pettingzoo import ParallelEnv

import rollick
from probes import QUICK, bits, small
from rollick import ConfigError, RollickWarning

SPANS = {"short": range(2), "long": range(5), "late": range(3, 5)}
"""The steps in which each agent acts."""


class Relay(ParallelEnv):
    """Each step pays 1 and the hidden bonus. An agent sees the steps that it has left."""

    metadata, possible_agents = {"name": "relay"}, list(SPANS)

    def __init__(self, stake=0):
        self.stake, self.steps_taken = stake, 0

    def observation_space(self, agent):
        return Box(0, 5, (1,))

    def action_space(self, agent):
        return Discrete(3)

    def state(self):
        return np.float32([self.bonus])

    def observe(self, agents):
        self.agents = [agent for agent, span in SPANS.items() if self.age in span]
        agents = {*agents, *self.agents}
        seen = {agent: np.float32([SPANS[agent].stop - self.age]) for agent in agents}
        return seen, {agent: {"action_mask": np.arange(3) != self.age % 3} for agent in agents}

    def reset(self, seed=None, options=None):
        self.age, self.bonus = 0, self.stake * np.random.default_rng(seed).choice([-1, 1])
        return self.observe([])

    def step(self, actions):
        assert sorted(actions) == sorted(self.agents)
        assert self.age % 3 not in actions.values()
        self.age, self.steps_taken = self.age + 1, self.steps_taken + len(actions)
        seen, infos = self.observe(actions)
        ended = {agent: agent not in self.agents for agent in seen}
        rewards = dict.fromkeys(seen, 1 + self.bonus)
        return seen, rewards, ended, dict.fromkeys(seen, False), infos


def critic_of(env, **keywords):
    rate = {"learning_rate": {"linear": [1e-2, 0]}, "normalize_obs": False}
    return rollick.PPO(env, n_envs=4, n_steps=20, gamma=0.5, **rate, **keywords).learn(15_000)


def test_agents_that_end_and_begin_apart_get_their_own_returns():
    agent = critic_of(Relay)
    left = np.arange(1, 6)
    np.testing.assert_allclose(agent.value(left[:, None]), 2 * (1 - 0.5**left), atol=0.02)
    assert agent.steps == sum(agent.get_attr("steps_taken"))
    assert agent.evaluate(3).returns == [2, 5, 2]


def test_an_agent_that_joins_late_is_scored_with_an_empty_memory():
    class Paid(Relay):
        def action_space(self, agent):
            return Box(-1, 1, (1,))

        def observe(self, agents):
            seen, infos = super().observe(agents)
            return seen, {agent: {} for agent in infos}

        def step(self, actions):
            seen, rewards, *rest = super().step({agent: None for agent in actions})
            return seen, {agent: actions.get(agent, [0])[0] for agent in rewards}, *rest

    network = {"memory": {"size": 4}, "output": {"gain": 1}}
    agent = rollick.PPO(Paid, frame_stack=2, normalize_obs=False, network=network)
    first, state = agent.predict(np.float32([2]))
    second, _ = agent.predict(np.float32([1]), state)
    short, _, late = agent.evaluate(3).returns
    assert late == short == pytest.approx(first[0] + second[0])


def test_only_the_critic_reads_the_global_state(tmp_path):
    critic_of(lambda: Relay(stake=1), global_state=True).save_policy(tmp_path / "policy")
    agent = rollick.load(tmp_path / "policy")
    both = {"observation": np.float32([[2], [2]]), "state": np.float32([[-1], [1]])}
    np.testing.assert_allclose(agent.value(both), [0, 3], atol=0.05)

    features, masks = agent.features(both), np.ones(3, bool)
    assert (features[0] == features[1]).all()
    assert agent.predict(np.float32([2]), action_masks=masks)[0] in range(3)


def test_a_time_limit_cuts_every_agent_short():
    agent = critic_of(Relay, max_episode_steps=4)
    assert agent.evaluate(3).lengths == [2, 4, 1]


@pytest.mark.parametrize("env", [Relay, simple_spread_v4.parallel_env])
@pytest.mark.parametrize(
    "make",
    [
        lambda env, **more: rollick.PPO(env, global_state=True, **QUICK, **more),
        lambda env, **more: small(rollick.DQN, env, {"memory": {"size": 4}}, n_steps=2, **more),
    ],
)
def test_a_run_resumes_exactly_in_the_middle_of_an_episode(make, env, tmp_path):
    settings = {"n_envs": 2, "steps": 900, "normalize_obs": True}
    stopped = make(env, **settings).learn(callback=lambda metrics: metrics["step"] < 300)
    stopped.save(tmp_path / "agent")
    assert stopped.steps < 900
    assert bits(rollick.load(tmp_path / "agent", env).learn()) == bits(
        make(env, **settings).learn()
    )


def test_an_environment_that_ignores_its_seed_is_not_resumed_in_silence(tmp_path):
    class Unseeded(Relay):
        def observe(self, agents):
            seen, infos = super().observe(agents)
            return {agent: np.random.random(1) for agent in seen}, infos

    rollick.PPO(Unseeded, **QUICK).learn(50).save(tmp_path / "agent")
    with pytest.warns(RollickWarning, match="gave another result"):
        rollick.load(tmp_path / "agent", Unseeded).learn(50)


def test_an_object_a_function_and_a_name_give_the_same_run():
    name, make = "mpe2.simple_spread_v4:parallel_env", simple_spread_v4.parallel_env
    first, *others = (bits(rollick.PPO(env, **QUICK).learn(200)) for env in (make(), make, name))
    assert others == [first, first]


def test_what_cannot_share_a_policy_is_refused_by_name():
    class Unequal(Relay):
        def action_space(self, agent):
            return Discrete(4 if agent == "late" else 3)

    for env, keywords, message in [
        (Unequal, {}, "action_space.* 'short' has Discrete.3. and 'late' has Discrete.4."),
        (simple_spread_v4.env, {}, "parallel_env"),
        (Relay, {"n_envs": 2, "workers": 2}, "without workers"),
        (Relay, {"global_state": True, "network": {"critic": "shared"}}, "global_state"),
        ("LunarLander-v3", {"global_state": True}, "global_state"),
    ]:
        with pytest.raises(ConfigError, match=message):
            rollick.PPO(env, **keywords)
