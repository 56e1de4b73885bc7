"""Whole algorithms that are written in PyTorch, and the examples."""

import copy
import runpy
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import scipy.stats
import torch
from gymnasium.spaces import Box, Discrete
from torch import distributions as D
from torch import nn

import commands
import rollick
from exported import assert_same_actions, exports_in, run, session
from probes import Bandit, Counter, bits, last_metrics
from rollick import ConfigError, OffPolicy
from rollick.torch import Algorithm, Target, Update

EXAMPLES = Path(__file__).parents[2] / "examples"
ONE = Box(-1, 1, (1,))


def example(file, name):
    return runpy.run_path(str(EXAMPLES / f"{file}.py"))[name]


class Tangled(Algorithm):
    """Two updates share a part, a target spans two groups, and one part is never trained."""

    def __init__(self, observation_space, action_space):
        super().__init__()
        self.trunk, self.actor, self.idle = nn.Linear(1, 3), nn.Linear(3, 1), nn.Linear(1, 1)
        self.critic = nn.Sequential(self.trunk, nn.Tanh(), nn.Linear(3, 1))
        self.offset = nn.Parameter(torch.tensor(0.5))
        self.slow, self.rare = Target(self.critic, tau=0.2), Target(self.actor, 1, every=3)

    def act(self, obs, deterministic):
        return self.actor(self.trunk(obs)).tanh()

    def critic_loss(self, batch):
        target = batch.reward + batch.discount * self.slow(batch.next_obs)[:, 0].detach()
        return (self.critic(batch.obs)[:, 0] - target).square().mean()

    def actor_loss(self, batch):
        action = self.act(batch.obs, True) + self.rare(self.slow[0](batch.obs))
        return (self.slow(action) + self.critic(self.idle(action)) - self.offset).square()[:, 0]

    def updates(self):
        return [
            Update(self.critic_loss, self.critic, lr=0.03, max_grad_norm=0.1),
            Update(self.actor_loss, [self.trunk, self.actor, self.offset], every=2),
        ]


class Still(gymnasium.Env):
    """Every transition is the same, so a minibatch is known."""

    observation_space = action_space = ONE

    def reset(self, *, seed=None, options=None):
        return np.float32([0.7]), {}

    def step(self, action):
        return np.float32([0.7]), 2.0, False, False, {}


def test_updates_and_targets_are_those_of_a_plain_pytorch_loop():
    agent = OffPolicy(Tangled, Still, learning_starts=0, gamma=0.9, learning_rate=0.01)
    module = agent.modules()["algorithm"]
    steps = int(last_metrics(agent, 20)["train/n_updates"])
    assert steps == 20

    obs, number = torch.full((4, 1), 0.7), partial(torch.full, (4,))
    batch = type("Batch", (), {"obs": obs, "next_obs": obs})
    batch.reward, batch.discount = number(2.0), number(0.9)
    of_actor = [*module.trunk.parameters(), *module.actor.parameters(), module.offset]
    critic, actor = (
        torch.optim.Adam(module.critic.parameters(), 0.03),
        torch.optim.Adam(of_actor, 0.01),
    )
    for step in range(1, steps + 1):
        module.zero_grad()
        module.critic_loss(batch).backward()
        nn.utils.clip_grad_norm_(module.critic.parameters(), 0.1)
        critic.step()
        if step % 2 == 0:
            module.zero_grad()
            module.actor_loss(batch).mean().backward()
            actor.step()
        for ours, theirs in zip(module.slow.parameters(), module.critic.parameters(), strict=True):
            ours.lerp_(theirs.detach(), 0.2)
        if step % 3 == 0:
            module.rare.copy.load_state_dict(module.actor.state_dict())

    trained = agent.modules()["algorithm"].state_dict()
    torch.testing.assert_close(trained, module.state_dict(), rtol=1e-4, atol=1e-5)


class Probe(Algorithm):
    """It acts and measures as it is told."""

    def __init__(self, observation_space, action_space, act=None, loss=None, **keywords):
        super().__init__()
        self.weight, self.keywords = nn.Parameter(torch.zeros(1)), keywords
        self.choose = act or (lambda obs, deterministic: obs[:, :1] * 0)
        self.measure = loss or (lambda batch: batch.reward)

    def act(self, obs, deterministic):
        return self.choose(obs, deterministic)

    def probe_loss(self, batch):
        return self.measure(batch) + self.weight

    def updates(self):
        return [Update(self.probe_loss, **{"weights": self, "lr": 0} | self.keywords)]


def test_a_batch_has_n_step_returns_and_the_discount_that_goes_with_them():
    def misread(batch):
        now, steps = batch.obs[:, 0], (batch.next_obs - batch.obs)[:, 0]
        reward = sum((steps > k) * 0.5**k * (now + k + 1) for k in range(3))
        errors = [batch.reward - reward, batch.discount - 0.5**steps, batch.action[:, 0]]
        return sum(map(abs, errors)) + (steps < 1) + (steps > 3)

    settings = {"n_steps": 3, "gamma": 0.5, "learning_starts": 0}
    agent = OffPolicy(partial(Probe, loss=misread), Counter, **settings)
    assert last_metrics(agent, 200)["train/probe_loss"] < 1e-5


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda x: 0.1 * torch.randn_like(x), scipy.stats.norm(0, 0.1)),
        (lambda x: D.Normal(x + 0.2, 0.1).sample(), scipy.stats.norm(0.2, 0.1)),
        (lambda x: torch.empty_like(x).uniform_(-0.5, 1), scipy.stats.uniform(-0.5, 1.5)),
        (lambda x: D.Exponential(x + 20).sample(), scipy.stats.expon(0, 0.05)),
        (lambda x: D.Beta(x + 0.4, 0.7).rsample(), scipy.stats.beta(0.4, 0.7)),
        (lambda x: D.Beta(x + 9, 2).sample(), scipy.stats.beta(9, 2)),
        (lambda x: D.Gamma(x + 2, 40).rsample(), scipy.stats.gamma(2, 0, 1 / 40)),
    ],
)
def test_continuous_draws_have_their_distributions(draw, expected):
    def act(obs, deterministic):
        return 0 * obs if deterministic else draw(0 * obs)

    agent = OffPolicy(partial(Probe, act=act), Still)
    drawn = agent.predict(np.zeros((20_000, 1)), deterministic=False)[0][:, 0]
    assert scipy.stats.kstest(drawn, expected.cdf).statistic < 0.015


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda x: D.Categorical(x + torch.tensor([0.0, 1, 3, 0])).sample(), [0, 0.25, 0.75, 0]),
        (lambda x: torch.randint(1, 4, (len(x),)), [0, 1 / 3, 1 / 3, 1 / 3]),
        (lambda x: torch.bernoulli(x + 0.3), [0.7, 0.3, 0, 0]),
        (lambda x: nn.functional.dropout(x + 1, 0.5), [0.5, 0, 0.5, 0]),
    ],
)
def test_discrete_draws_have_their_distributions(draw, expected):
    def act(obs, deterministic):
        return 0 * obs if deterministic else draw(0 * obs)

    agent = OffPolicy(partial(Probe, act=act), Bandit(ONE, Discrete(4, start=7)))
    drawn = agent.predict(np.zeros((20_000, 1)), deterministic=False)[0] - 7
    np.testing.assert_allclose(np.bincount(drawn, minlength=4) / len(drawn), expected, atol=0.015)


def test_the_gradient_through_a_beta_sample_is_that_of_its_mean():
    class Slope(Probe):
        def probe_loss(self, batch):
            alpha = (1.5 + 0 * batch.reward).requires_grad_()
            drawn = D.Beta(alpha, 2.5).rsample()
            return torch.autograd.grad(drawn.sum(), alpha)[0] + self.weight

    slope = last_metrics(OffPolicy(Slope, Still), 200)["train/probe_loss"]
    assert slope == pytest.approx(2.5 / 4**2, rel=0.02)


class Masked(Bandit):
    def __init__(self):
        super().__init__(ONE, Discrete(4))

    def action_masks(self):
        return np.array([False, True, True, False])

    def step(self, action):
        assert self.action_masks()[action]
        return super().step(action)


def test_an_algorithm_may_read_masks_and_never_takes_an_illegal_action():
    class Last(Probe):
        def act(self, obs, deterministic, legal):
            return (legal * torch.arange(4)).argmax(1)

    heedless = partial(Probe, act=lambda obs, _: 0 * obs + 3, loss=lambda batch: batch.legal.sum(1))
    for module, expected in ((Last, 2), (heedless, 1)):
        agent = OffPolicy(module, Masked, learning_starts=5)
        metrics = last_metrics(agent, 50)
        assert agent.predict([0.0], action_masks=Masked().action_masks())[0] == expected
    assert metrics["train/probe_loss"] == 2


def test_dropout_is_on_only_while_exploring():
    class Dropping(Probe):
        def __init__(self, *spaces):
            super().__init__(*spaces)
            self.dropout = nn.Dropout(0.5)

        def act(self, obs, deterministic):
            return self.dropout(obs)

    agent, seen = OffPolicy(Dropping, Still), np.full((100, 1), 0.25)
    assert set(agent.predict(seen)[0].flat) == {0.25}
    assert set(agent.predict(seen, deterministic=False)[0].flat) == {0, 0.5}


@pytest.mark.parametrize(
    ("file", "name", "env", "width"),
    [("td3", "TD3", "Pendulum-v1", 3), ("quantile_dqn", "QuantileDQN", "CartPole-v1", 4)],
)
def test_an_algorithm_is_an_agent_like_any_other(file, name, env, width, tmp_path):
    losses = {"idle": lambda batch, policy: 0.0 * policy(batch.obs).mode.float().mean()}
    settings = {"n_envs": 2, "batch_size": 16, "bonus": {"rnd": {}}, "steps": 400, "losses": losses}
    make = partial(OffPolicy, example(file, name), env, **settings)
    whole = make(threads=1).learn()
    make(threads=2).learn(callback=lambda _: False).save(tmp_path / "part")
    assert bits(rollick.load(tmp_path / "part").learn()) == bits(whole)
    assert "train/idle_loss" in whole.metrics()

    whole.save_policy(tmp_path / "policy")
    agent = rollick.load(tmp_path / "policy")
    seen = np.random.default_rng(0).uniform(-1, 1, (9, width)).astype(np.float32)
    assert_same_actions(run(session(agent, tmp_path), {"obs": seen}), agent.predict(seen)[0])
    assert bits(make(start_from=tmp_path / "policy", seed=1)) != bits(make(seed=1))
    with pytest.raises(ConfigError, match="no value"):
        agent.value(seen)


def test_a_run_goes_on_without_pytorch_or_the_users_files(tmp_path):
    for name in ("td3", "rnd", "smooth_actions"):
        (tmp_path / f"{name}.py").write_text((EXAMPLES / f"{name}.py").read_text())
    (tmp_path / "run.toml").write_text(
        """
        steps = 600
        env.id = "Pendulum-v1"
        algo = { name = "module", module = "td3.py:TD3", batch_size = 16 }
        losses.smoothness = "smooth_actions:smoothness"
        bonus.novelty = { module = "rnd.py:RND", every_steps = 100 }
        """
    )
    commands.run(tmp_path, "train run.toml --out whole")
    commands.run(tmp_path, "train whole/config.toml --out half --until 300")

    for name in ("td3", "rnd", "smooth_actions", "torch"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    commands.run(tmp_path, "resume half")
    commands.assert_same_run(tmp_path / "half", tmp_path / "whole")
    commands.run(tmp_path, "eval half")
    commands.run(tmp_path, "export half --onnx policy.onnx --c policy.c")
    exports_in(tmp_path)


class Untrained(Probe):
    def __init__(self, *spaces):
        super().__init__(*spaces)
        self.target = Target(nn.Linear(1, 1))


@pytest.mark.parametrize(
    ("module", "settings", "words"),
    [
        (partial(Probe, act=lambda obs, _: torch.randn_like(obs)), {}, "deterministic is true"),
        (partial(Probe, act=lambda obs, _: obs.repeat(1, 2)), {}, "an action of 1"),
        (partial(Probe, act=lambda obs, _: obs - obs.mean()), {}, "other rows"),
        (partial(Probe, loss=lambda batch: batch.reward.std()), {}, "other rows"),
        (partial(Probe, loss=lambda batch: batch.advantage), {}, "no advantage here"),
        (partial(Probe, weights=nn.Linear(1, 1)), {}, "not its own"),
        (partial(Probe, every=0), {}, "every=0"),
        (partial(Probe, lr=-1), {}, "lr=-1"),
        (Untrained, {}, "that no Update trains"),
        (lambda *spaces: Algorithm(), {}, "needs updates"),
        (Probe, {"learning_rate": 0.1}, "learning_rate has no effect"),
        (Probe, {"tau": 0.1}, "tau has no effect"),
        (Probe, {"network": {"hidden": [4]}}, "network.hidden has no effect"),
        (Probe, {"network": {"memory": {}}}, "network.memory has no effect"),
        (Probe, {"regularizer": {"mirror": {}}}, "regularizer cannot"),
        (Probe, {"noise": "gaussian"}, "noise"),
        (Probe, {"prioritized": True}, "prioritized"),
    ],
)
@pytest.mark.filterwarnings("ignore:std")
def test_what_cannot_work_is_refused(module, settings, words):
    with pytest.raises(ConfigError, match=words):
        OffPolicy(module, Still, **settings)


def test_an_index_out_of_range_is_refused():
    with pytest.raises(ConfigError, match="from 0 to 1"):
        OffPolicy(partial(Probe, act=lambda obs, _: 0 * obs + 2), Bandit(ONE, Discrete(2)))


def test_a_target_stands_in_for_its_module_and_survives_copying():
    online = nn.ModuleList([nn.Linear(1, 2), nn.Linear(1, 3)])
    both = copy.deepcopy(nn.ModuleDict({"online": online, "target": Target(online)}))
    assert both["target"].online is both["online"]
    assert [layer.out_features for layer in both["target"]] == [2, 3]
    assert Target(online[1]).out_features == 3


def test_the_example_algorithms_are_short():
    for name in ("td3", "quantile_dqn"):
        assert len((EXAMPLES / f"{name}.py").read_text().splitlines()) < 100
