"""PQN against its paper's equations."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch.nn import functional as F

import rollick
from rollick import ConfigError


class Recorded(gymnasium.Env):
    """Episodes that terminate or are cut, with one of three actions illegal at each step."""

    observation_space, action_space = Box(-1, 1, (3,)), Discrete(3)

    def __init__(self):
        self.steps = []

    def observe(self):
        seen = self.np_random.uniform(-1, 1, 3).astype(np.float32)
        self.now = seen, np.arange(3) != self.np_random.integers(3)
        return seen, {"action_mask": self.now[1]}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe()

    def step(self, action):
        before, (seen, info) = self.now, self.observe()
        reward, luck = float(before[0][action]), self.np_random.random()
        self.steps.append((before, int(action), reward, self.now, luck < 0.1, luck > 0.9))
        return seen, reward, luck < 0.1, luck > 0.9, info


def test_an_update_is_adam_on_the_lambda_returns_of_a_normalised_network():
    env, gamma, trace = Recorded(), 0.9, 0.6
    settings = {"n_steps": 60, "batch_size": 60, "n_epochs": 3, "learning_rate": 0.01}
    network = {"network": {"hidden": [8]}, "normalize_obs": False}
    agent = rollick.PQN(env, gamma=gamma, q_lambda=trace, **settings, **network)
    weights = {
        name.removeprefix("policy.actor."): torch.tensor(own, dtype=torch.float64).requires_grad_()
        for name, own in agent.parameters().items()
        if name.startswith("policy.")
    }
    agent.learn(60)

    def q(seen):
        x = F.linear(torch.tensor(seen).double(), weights["0.weight"], weights["0.bias"])
        x = F.layer_norm(x, [8], weights["1.gain"], weights["1.bias"]).relu()
        return F.linear(x, weights["head.weight"], weights["head.bias"])

    targets = []
    for _, _, reward, (seen, legal), terminated, truncated in reversed(env.steps):
        best = q(seen)[legal].max().item()
        sampled = best if truncated or not targets else targets[0]
        targets.insert(0, reward + gamma * (not terminated) * (best + trace * (sampled - best)))
    assert np.any([step[-2:] for step in env.steps], axis=0).all()

    optimizer = torch.optim.Adam(weights.values(), 0.01, eps=1e-5)
    for _ in range(3):
        estimates = torch.stack([q(seen)[action] for (seen, _), action, *_ in env.steps])
        optimizer.zero_grad()
        (0.5 * (estimates - torch.tensor(targets)).square().mean()).backward()
        optimizer.step()
    for name, expected in weights.items():
        found = agent.parameters()[f"policy.actor.{name}"]
        np.testing.assert_allclose(found, expected.detach(), atol=1e-5, err_msg=name)


@pytest.mark.parametrize("epsilon", [0, 0.4, 1])
def test_it_explores_among_the_legal_actions_and_predicts_the_best(epsilon):
    env, constant = Recorded(), dict.fromkeys(["initial", "final"], epsilon)
    rates = {f"exploration_{when}_eps": value for when, value in constant.items()}
    agent = rollick.PQN(env, learning_rate=0, normalize_obs=False, **rates).learn(4_096)

    seen, legal = map(np.stack, zip(*(step[0] for step in env.steps), strict=True))
    taken = np.array([step[1] for step in env.steps])
    parameters = agent.parameters()
    q = agent.features(seen) @ parameters["policy.actor.head.weight"].T
    best = np.where(legal, q + parameters["policy.actor.head.bias"], -np.inf).argmax(1)

    assert legal[np.arange(len(taken)), taken].all()
    assert (taken != best).mean() == pytest.approx(epsilon / 2, abs=0.03)
    assert (agent.predict(seen, action_masks=legal)[0] == best).all()


def test_it_logs_its_values_and_no_change_of_policy():
    metrics = rollick.PQN("CartPole-v1").learn(128).metrics()
    assert {"train/q", "train/value_loss"} <= metrics.keys()
    assert not {"train/approx_kl", "train/policy_gradient_loss"} & metrics.keys()


@pytest.mark.parametrize(
    ("keywords", "name"),
    [
        ({"q_lambda": 2}, "q_lambda"),
        ({"network": {"critic": "shared"}}, "network.critic"),
        ({"regularizer": {"bottleneck": {}}}, "bottleneck"),
        ({"advice": {"teacher": lambda _: 0}}, "advice"),
        ({"her": {}}, "her"),
        ({"env": "Pendulum-v1"}, "one discrete action"),
    ],
)
def test_what_it_has_no_use_for_is_refused_by_name(keywords, name):
    with pytest.raises(ConfigError, match=name):
        rollick.PQN(**{"env": "CartPole-v1"} | keywords)
