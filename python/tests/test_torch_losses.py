"""Losses and bonuses that are written in PyTorch."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torch import distributions as D
from torch import nn
from torch.nn import functional as F

import rollick
from probes import Bandit, bits, last_metrics, small
from rollick import A2C, BC, DDPG, DQN, NAF, PPO, RDPG, SAC, TD3, TRPO, VPG, ConfigError
from rollick._torch import check, roles
from rollick._torch.run import Run
from rollick._torch.samples import Samples
from rollick._torch.translation import Translator

ON_POLICY = [PPO, A2C, VPG, TRPO]
OFF_POLICY = [DQN, DDPG, TD3, SAC, NAF, RDPG]
MEMORY = {"memory": {"size": 4, "sequence_length": 4}}
SHOWN = tuple(np.random.default_rng(width).uniform(-1, 1, (64, width)) for width in (3, 1))


def agent_of(algorithm, env=None, network=None, **keywords):
    env = env or ("CartPole-v1" if algorithm is DQN else "Pendulum-v1")
    if algorithm in OFF_POLICY:
        return small(algorithm, env, network, **keywords)
    network = {"hidden": [8]} | (network or {})
    if algorithm is BC:
        return BC(env, dataset=SHOWN, network=network, batch_size=16, **keywords)
    sizes = {"batch_size": 32, "n_epochs": 3, "learning_rate": 3e-3} if algorithm is PPO else {}
    return algorithm(env, n_steps=32, network=network, **{"n_envs": 2} | sizes | keywords)


def distance(first, second):
    ours, theirs = first.parameters(), second.parameters()
    return sum(np.square(ours[name] - theirs[name]).sum() for name in ours) ** 0.5


def assert_trains_alike(make, ours, theirs, control):
    """The two end much nearer to each other than to the control."""
    agents = [make(**keywords).learn(64) for keywords in (ours, theirs, control)]
    assert distance(*agents[:2]) < 2e-3 * distance(*agents[1:])


def clipped(batch, policy):
    ratio = (policy(batch.obs).log_prob(batch.action) - batch.old_log_prob).exp()
    bounded = ratio.clamp(1 - batch.clip_range, 1 + batch.clip_range)
    return -torch.min(ratio * batch.advantage, bounded * batch.advantage).mean()


def squared_error(batch, policy):
    return F.mse_loss(batch.value, batch.returns)


def td_error(batch, policy):
    return (policy(batch.obs).q(batch.action) - batch.target[:, None]).square().sum(1)


def huber(batch, policy):
    q = policy(batch.obs).q_values.gather(1, batch.action[:, None])
    return F.smooth_l1_loss(q.squeeze(1), batch.target)


def first_q(batch, policy):
    return -policy(batch.obs).q(policy(batch.obs).mode)[:, 0].mean()


def soft_q(batch, policy):
    now = policy(batch.obs)
    return -batch.ent_coef * now.entropy() - now.q(now.sample()).amin(1)


@pytest.mark.parametrize(
    ("algorithm", "name", "loss", "settings"),
    [
        (PPO, "policy", clipped, {"clip_range": 0.02}),
        (PPO, "policy", clipped, {"env": "CartPole-v1", "network": MEMORY}),
        (PPO, "policy", clipped, {"regularizer": {"mirror": {}}}),
        (PPO, "value", squared_error, {}),
        (PPO, "value", squared_error, {"n_critic_updates": 2}),
        (PPO, "entropy", lambda b, p: -p(b.obs).entropy(), {"ent_coef": 0.1}),
        (A2C, "policy", lambda b, p: -b.log_prob * b.advantage, {"env": "CartPole-v1"}),
        (A2C, "value", lambda b, p: (p(b.obs).value - b.returns) ** 2, {}),
        (VPG, "value", squared_error, {}),
        (TRPO, "policy", lambda b, p: -(b.log_prob - b.old_log_prob).exp() * b.advantage, {}),
        (BC, "policy", lambda b, p: -p(b.obs).log_prob(b.action), {}),
        (DQN, "critic", huber, {}),
        (DQN, "critic", huber, {"prioritized": True, "network": MEMORY}),
        (DDPG, "actor", lambda b, p: -p(b.obs).value, {}),
        (DDPG, "critic", td_error, {"n_steps": 3}),
        (TD3, "actor", first_q, {}),
        (TD3, "critic", td_error, {}),
        (SAC, "actor", soft_q, {}),
        (SAC, "critic", lambda b, p: 0.5 * td_error(b, p), {}),
        (NAF, "critic", td_error, {}),
        (RDPG, "actor", first_q, {"learning_starts": 20}),
    ],
)
def test_a_term_that_is_rewritten_trains_as_the_built_in_one(algorithm, name, loss, settings):
    assert_trains_alike(
        lambda **more: agent_of(algorithm, **settings, **more),
        {"losses": {name: loss}},
        {},
        {"losses": {name: lambda batch, policy: -loss(batch, policy)}},
    )


@pytest.mark.parametrize("algorithm", ON_POLICY)
def test_an_added_entropy_is_the_built_in_one(algorithm):
    assert_trains_alike(
        lambda **more: agent_of(algorithm, "CartPole-v1", {"output": {"gain": 2}}, **more),
        {"losses": {"breadth": lambda batch, policy: -0.5 * batch.entropy.mean()}},
        {"ent_coef": 0.5},
        {},
    )


def test_the_policy_on_a_tensor_of_ones_own_is_the_built_in_mirror():
    def mirror(batch, policy):
        return (
            (policy(batch.obs).mode + policy(batch.obs * torch.tensor([1, -1, -1])).mode)
            .square()
            .mean()
        )

    table = {"value_weight": 0, "policy_weight": 1}
    assert_trains_alike(
        lambda **more: agent_of(PPO, network={"output": {"gain": 1}}, **more),
        {"losses": {"mirror": mirror}},
        {"regularizer": {"mirror": table}},
        {},
    )


@pytest.mark.parametrize("algorithm", [*ON_POLICY, *OFF_POLICY, BC])
def test_an_added_term_is_logged_and_pulls_the_policy(algorithm):
    def size(batch, policy):
        return 100 * policy(batch.obs).features.square().mean()

    agents = [agent_of(algorithm, losses=own) for own in ({"size": size}, {})]
    assert last_metrics(agents[0], 192)["train/size_loss"] > 0
    agents[1].learn(192)
    seen = np.random.default_rng(0).uniform(-1, 1, (50, 4 if algorithm is DQN else 3))
    pulled, free = (np.square(agent.features(seen)).mean() for agent in agents)
    assert pulled < free


class Stairs(gymnasium.Env):
    """Counts up, and pays the action. Its episodes end at 3, and are cut at 5, in turn."""

    observation_space = Dict(count=Box(0, 9, (1,)), picture=Box(0, 9, (2, 3, 4)))

    def __init__(self, is_discrete):
        self.action_space = Discrete(3, start=5) if is_discrete else Box(0, 4, (1,))

    def observe(self):
        picture = np.zeros((2, 3, 4), np.float32)
        picture[1, 2, 0] = self.count
        return {"count": np.float32([self.count]), "picture": picture}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.ends = 0, self.np_random.random() < 0.5
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        reward = float(np.ravel(action)[0]) + 10 * (ends := self.ends and self.count == 3)
        return self.observe(), reward, ends, self.count == 5, {}


def misread(batch, policy=None):
    """0 if the batch is what Stairs gave."""
    before, after = batch.obs["count"][:, 0], batch.next_obs["picture"][:, 1, 2, 0]
    action = batch.action
    paid = action + 5 if action.ndim == 1 else 2 + 2 * action[:, 0].clamp(-1, 1)
    errors = [after - before - 1, batch.terminated * (after - 3)]
    return torch.stack([*errors, batch.reward - paid - 10 * batch.terminated]).abs().sum(0)


@pytest.mark.parametrize("network", [{}, MEMORY])
@pytest.mark.parametrize("algorithm", [PPO, DQN, SAC])
def test_a_batch_holds_the_transitions_that_happened(algorithm, network):
    losses = {"misread": misread, "endings": lambda batch, policy: batch.terminated}
    network = network | {"encoder": "mlp"}
    agent = agent_of(algorithm, lambda: Stairs(algorithm is DQN), network, losses=losses)
    metrics = last_metrics(agent, 200)
    assert metrics["train/misread_loss"] < 1e-5 and 0.03 < metrics["train/endings_loss"] < 0.3


@pytest.mark.parametrize("network", [{}, MEMORY])
def test_the_policy_on_the_next_observations_is_what_it_will_be_there(network):
    """With λ = 0, a return is the reward plus the next value."""

    def gap(batch, policy):
        following = 0.9 * (1 - batch.terminated) * policy(batch.next_obs).value
        return (batch.reward + following - batch.returns).abs()

    settings = {"learning_rate": 0, "gamma": 0.9, "gae_lambda": 0, "losses": {"gap": gap}}
    agent = agent_of(PPO, lambda: Stairs(True), network | {"encoder": "mlp"}, **settings)
    assert last_metrics(agent, 128)["train/gap_loss"] < 1e-5


def test_no_grad_and_detach_stop_the_gradient():
    def idle(batch, policy):
        with torch.no_grad():
            frozen, row = policy(batch.obs), batch.features[:, 0]
        return frozen.value + row + policy(batch.next_obs).mode.detach()[:, 0]

    assert distance(agent_of(PPO, losses={"idle": idle}).learn(64), agent_of(PPO).learn(64)) < 1e-5


class Constant(nn.Module):
    """Learns the number 3, through noise."""

    def __init__(self):
        super().__init__()
        self.guess = nn.Parameter(torch.zeros(()))

    def forward(self, batch, policy):
        return (self.guess + 0.1 * torch.randn_like(batch.features[:, 0]) - 3).square().mean()


@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN, SAC, BC])
def test_a_loss_with_weights_is_trained_and_resumes(algorithm, tmp_path):
    def make(**more):
        return agent_of(algorithm, losses={"constant": Constant()}, learning_rate=0.02, **more)

    whole, half = make(threads=1).learn(128).learn(128), make(threads=2).learn(128)
    half.save(tmp_path / "half")
    given = {"dataset": SHOWN} if algorithm is BC else {}
    rollick.load(tmp_path / "half", **given).learn(128).save(tmp_path / "resumed")
    whole.save(tmp_path / "whole")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()

    guesses = [agent.modules()["losses.constant"].guess.item() for agent in (half, whole)]
    assert 0 < guesses[0] < guesses[1] < 3


def test_progress_runs_from_0_to_1():
    agent = agent_of(PPO, losses={"clock": lambda batch, policy: batch.progress})
    assert agent.learn(256).metrics()["train/clock_loss"][-1] in (0.75, 1)


@pytest.mark.parametrize("algorithm", [PPO, TRPO, SAC, BC])
@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda b, p: (-1 - b.features.square()).log().mean(), 'the loss "wild" is not finite'),
        (lambda b, p: 1 / (0 * b.obs[:, 0]), 'the loss "wild" is not finite'),
        (lambda b, p: (0 * b.features).sqrt().mean(), 'gradient with the loss .*"wild"'),
    ],
)
def test_a_term_that_is_not_finite_stops_the_run_with_its_name(algorithm, loss, words):
    agent = agent_of(algorithm, losses={"tame": lambda b, p: b.obs[:, 0], "wild": loss})
    with pytest.raises(rollick.TrainingError, match=words):
        agent.learn(64)


def penalty_through_the_policy(batch, policy):
    obs = batch.obs.requires_grad_()
    return torch.autograd.grad(policy(obs).value.sum(), obs, create_graph=True)[0].norm(dim=1)


STRANGER = nn.Linear(8, 1)


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda b, p: (b.value - b.value.mean()).square().mean(), "sub .*other rows"),
        (lambda b, p: (b.advantage / b.advantage.std()).mean(), "std .*other rows"),
        (lambda b, p: (b.value - b.returns).square().sum(), "sum .*only means"),
        (lambda b, p: b.value.mean() ** 2, "pow .*only means"),
        (lambda b, p: (b.value[:, None] - b.returns).square().mean(), r"sub .*\[batch, 1\]"),
        (lambda b, p: (b.features @ b.features.T).logsumexp(1).mean(), "matmul .*other rows"),
        (lambda b, p: p(b.obs.roll(1, 0)).value, "roll .*other rows"),
        (lambda b, p: (b.value * b.terminated).sum() / b.terminated.sum(), "sum .*other rows"),
        (lambda b, p: (b.value[1:] - b.value[:-1]).square().mean(), "getitem .*other rows"),
        (lambda b, p: b.features.square(), "one number a row"),
        (lambda b, p: b.value * b.value.mean().item(), "item .*torch.where"),
        (lambda b, p: b.discount, "batch has no discount here, only obs, action"),
        (lambda b, p: p(b.obs).q(b.action), "has no q here, only features, mode"),
        (lambda b, p: b.value * torch.poisson(b.returns.abs()), "poisson .*randn"),
        (lambda b, p: STRANGER(b.features), "linear in Linear .*nothing would train it"),
        (lambda b, p: b.value.mean().backward(), "backward is not needed"),
    ],
)
@pytest.mark.filterwarnings("ignore:std")
def test_what_cannot_work_is_refused_with_its_line(loss, words):
    with pytest.raises(ConfigError, match=rf"losses\.mine cannot be .*{words}") as refusal:
        agent_of(PPO, losses={"mine": loss})
    assert f"{__file__}:{loss.__code__.co_firstlineno}: " in str(refusal.value)


@pytest.mark.parametrize(
    ("algorithm", "settings", "words"),
    [
        (
            PPO,
            {"losses": {"slope": penalty_through_the_policy}},
            "autograd.grad.*finite difference",
        ),
        (PPO, {"losses": {"entropy": squared_error}}, "ent_coef is 0"),
        (VPG, {"losses": {"value": squared_error}, "network": {"critic": "linear"}}, "linear"),
        (TRPO, {"losses": {"constant": Constant}}, "natural gradient"),
        (PPO, {"losses": {"value": squared_error}, "regularizer": {"mixreg": {}}}, "blend"),
        (PPO, {"losses": {"my loss": squared_error}}, "small letters"),
        (SAC, {"losses": {"misread": lambda b, p: b.terminated}, "gamma": 0}, "gamma"),
    ],
)
def test_a_combination_that_cannot_work_is_refused_by_name(algorithm, settings, words):
    with pytest.raises(ConfigError, match=words):
        agent_of(algorithm, **settings)


def test_a_trained_agent_keeps_its_losses(tmp_path):
    agent_of(PPO, losses={"value": squared_error}).save(tmp_path / "agent")
    with pytest.raises(ConfigError, match=r"losses\.value cannot change"):
        rollick.load(tmp_path / "agent", losses={"value": clipped}).learn(64)


def squashed(x, w):
    base = D.Independent(D.Normal(x, w.exp()), 1)
    policy = D.TransformedDistribution(base, D.TanhTransform(cache_size=1))
    return policy.log_prob(policy.rsample())


def beta(x, w):
    return D.Beta(F.softplus(x) + 0.5, F.softplus(x * w) + 1)


def gradient_penalty(x, w):
    x = x.detach().requires_grad_()
    score = F.leaky_relu(F.linear(x, w.outer(w)).tanh() * w).sigmoid().relu().sum()
    return (torch.autograd.grad(score, x, create_graph=True)[0].norm(dim=1) - 1).square().mean()


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, w: D.Normal(x, w.exp()).rsample().square().mean(),
        lambda x, w: (D.Normal(x, w.exp()).sample((3,)) * w).mean(),
        lambda x, w: D.Normal(x, w.exp()).entropy().mean() + D.Normal(x, 1).cdf(w).mean(),
        lambda x, w: D.kl_divergence(D.Normal(x, w.exp()), D.Normal(0, 1)).sum(1),
        lambda x, w: D.kl_divergence(D.Categorical(logits=x), D.Categorical(logits=x * w)),
        lambda x, w: (own := D.Categorical(logits=x * w)).log_prob(own.sample()) + own.entropy(),
        lambda x, w: D.Categorical((x * w).softmax(1)).log_prob(x.argmax(1)),
        lambda x, w: (own := D.Bernoulli(logits=x * w)).log_prob(own.sample()).mean(),
        lambda x, w: beta(x, w).log_prob(w.sigmoid()).mean() + beta(x, w).entropy().mean(),
        lambda x, w: beta(x, w).rsample().sum(1) + beta(x, w).mean.sum(1),
        lambda x, w: D.kl_divergence(beta(x, w), beta(-x, w)).mean(),
        squashed,
        lambda x, w: F.mse_loss(x * w, x) + F.l1_loss(x * w, x) + F.smooth_l1_loss(x * w, x),
        lambda x, w: (
            F.huber_loss(x * w, x, delta=0.3) + F.mse_loss(x, x * w, reduction="none").mean()
        ),
        lambda x, w: F.cross_entropy(x * w, x.argmax(1), label_smoothing=0.1),
        lambda x, w: F.cross_entropy(x * w, x.softmax(1)) + F.nll_loss(x * w, x.argmin(1)),
        lambda x, w: F.kl_div((x * w).log_softmax(1), x.softmax(1), reduction="batchmean"),
        lambda x, w: F.binary_cross_entropy_with_logits(x * w, (x > 0).float()),
        lambda x, w: F.binary_cross_entropy((x * w).sigmoid(), (x > 0).float()),
        lambda x, w: F.gaussian_nll_loss(x * w, x, (x * w).exp()),
        lambda x, w: F.cosine_embedding_loss(x, x * w, torch.ones(len(x))),
        lambda x, w: (
            F.triplet_margin_loss(x, x * w, -x) + F.margin_ranking_loss(x, x * w, x.sign())
        ),
        lambda x, w: (x * w).sort(1).values[:, :2].mean() + F.dropout(x * w).mean(),
        lambda x, w: (F.gumbel_softmax(x * w, hard=True) * w).sum(1),
        gradient_penalty,
    ],
)
def test_a_loss_and_its_gradient_are_pytorchs(formula):
    torch.manual_seed(0)
    module = nn.ParameterDict({"w": nn.Parameter(0.7 * torch.randn(5))})
    fields = [{"name": "features", "size": 5}]
    samples = Samples({"role": "loss", "dims": [1], "fields": fields}, rows=21)
    [method] = roles.methods("loss", module, lambda batch, _: formula(batch.features, module.w))

    weights = dict(module.named_parameters())
    function = Translator(module, weights, samples).translate(method).function
    runs = [Run(samples, [row]) for row in range(21)]
    errors = check.differences(function, method, runs, weights)
    assert len(errors) == 2 and max(errors.values()) < 1e-4, errors


class Height(nn.Module):
    """Pays the count that Stairs reached. With `checks`, it is far off if a batch is misread."""

    def __init__(self, observation_space, action_space, checks):
        super().__init__()
        self.checks = checks

    def reward(self, batch):
        return batch.next_obs["count"][:, 0] + (9 * (misread(batch) > 1e-4) if self.checks else 0)


class Raised(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + 0.5 * observation["count"][0], *rest


@pytest.mark.parametrize("checks", [False, True])
@pytest.mark.parametrize("algorithm", [PPO, DQN, SAC])
def test_a_bonus_trains_as_the_same_reward_from_the_environment(algorithm, checks):
    def make(wrap=lambda env: env, **more):
        env = lambda: wrap(Stairs(algorithm is DQN))  # noqa: E731
        # Huber's loss has the same slope for all large errors.
        scale = {"reward_scale": 0.05} if algorithm is DQN else {}
        return agent_of(algorithm, env, {"encoder": "mlp"}, **scale, **more)

    bonus = {"height": {"module": partial(Height, checks=checks), "weight": 0.5}}
    assert_trains_alike(make, {"bonus": bonus}, {"wrap": Raised}, {})
    metrics = last_metrics(make(bonus=bonus), 64)
    assert metrics["bonus/height/reward"] == pytest.approx(metrics["bonus/height/score"] / 2)


class Surprise(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.model = nn.Linear(*observation_space.shape, *observation_space.shape)

    def reward(self, batch):
        noisy = batch.obs + 0.01 * torch.randn_like(batch.obs)
        return (self.model(noisy) - batch.next_obs).square().mean(1)

    def loss(self, batch):
        return self.reward(batch).mean()


@pytest.mark.parametrize("algorithm", [PPO, SAC])
def test_a_bonus_learns_beside_a_built_in_one_and_resumes(algorithm, tmp_path):
    own = {"module": Surprise, "every_steps": 64, "learning_rate": 0.1, "normalize_obs": True}
    bonus = {"surprise": own | {"normalize": "standard", "n_epochs": 4}, "rnd": {}}
    whole, half = (agent_of(algorithm, bonus=bonus, log={"every_steps": 1}) for _ in "ab")
    half.learn(400).save(tmp_path / "half")

    losses = whole.learn(400).learn(400).metrics()["bonus/surprise/loss"]
    assert losses[-1] < 0.5 * losses[~np.isnan(losses)][0]
    assert bits(rollick.load(tmp_path / "half").learn(400)) == bits(whole)
    assert isinstance(whole.modules()["bonus.surprise"], Surprise)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"module": Surprise, "wieght": 1}, r'"wieght" in \[bonus.mine\]; did you mean "weight"'),
        ({"weight": 1}, r'unknown key "mine" in \[bonus\]'),
        ({"module": nn.Tanh}, "has no attribute 'reward'"),
    ],
)
def test_a_bad_bonus_is_refused(table, words):
    with pytest.raises(ConfigError, match=words):
        agent_of(PPO, Bandit(Box(-1, 1, (2,)), Discrete(2)), n_envs=1, bonus={"mine": table})


@pytest.mark.parametrize("name", ["own", "rnd"])
def test_a_bonus_cannot_have_a_name_that_the_core_uses(name):
    with pytest.raises(ConfigError, match=f"bonus.{name} is a name that is taken"):
        PPO("CartPole-v1", bonus={name: {"module": Surprise}})
