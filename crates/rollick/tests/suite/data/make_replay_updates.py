"""Computes the expected results of off_policy/reference_update.rs with PyTorch, in doubles.

Needs torch and cargo. Writes replay_updates.json beside this file. It is slow and plain on purpose:
episodes are lists, and a network with memory reads the history anew for each transition.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch.distributions import Normal
from torch.nn.functional import elu, linear, relu, smooth_l1_loss
from torch.nn.utils import clip_grad_norm_
from torch_network import Network

torch.set_default_dtype(torch.float64)
COPIES, IMAGE = 3, (1, 2, 6, 7)
LOW, HIGH = torch.tensor([-1.0, -3.0]), torch.tensor([2.0, 1.0])


@dataclass
class Episode:
    seen: list
    actions: list = field(default_factory=list)
    rewards: list = field(default_factory=list)
    is_terminal: bool = False


@dataclass
class Moment:
    """Step `t` of an episode, in a sequence that began at `start`, at a row of the minibatch."""

    episode: Episode
    start: int
    t: int
    row: int


def episodes_of(steps, copy):
    def own(batch):
        leaves = [torch.tensor(leaf).double().view(COPIES, -1)[[copy]] for leaf in batch["leaves"]]
        return leaves, torch.tensor(batch["masks"] or [1] * 9).view(COPIES, -1)[copy]

    episodes = [Episode([own(steps[0]["before"])])]
    for step in steps:
        episode, outcome = episodes[-1], step["outcomes"][copy]
        action = torch.tensor(step["actions"]).view(COPIES, -1)[[copy]]
        is_discrete = action.numel() == 1
        episode.actions.append(
            int(action) if is_discrete else 2 * (action - LOW) / (HIGH - LOW) - 1
        )
        episode.rewards.append(step["rewards"][copy])
        episode.seen.append(own(step["next" if outcome == "Continued" else "final"]))
        episode.is_terminal = outcome == "Terminated"
        if outcome != "Continued":
            episodes.append(Episode([own(step["next"])]))
    return episodes


def quantile_huber(estimates, targets):
    """[batch, quantiles], each averaged over the targets."""
    count = estimates.shape[1]
    each = []
    for index, estimate in enumerate(estimates.T):
        errors = targets - estimate[:, None]
        weights = torch.where(errors < 0, 1 - (index + 0.5) / count, (index + 0.5) / count)
        each.append((weights * smooth_l1_loss(errors, 0 * errors, reduction="none")).mean(1))
    return torch.stack(each, 1)


def squashed_sample(head, normal):
    gaussian = Normal(head[..., :2], head[..., 2:].clamp(-20, 2).exp())
    u = gaussian.loc + gaussian.scale * normal
    return u.tanh(), (gaussian.log_prob(u) - (1 - u.tanh() ** 2).log()).sum(-1)


def dense(weights, name, x):
    return linear(x, weights[f"policy.{name}.weight"], weights[f"policy.{name}.bias"])


class Run:
    def __init__(self, config, start, steps, slots, normals, uniforms):
        self.algo, self.table = config["algo"], config["network"]
        self.config = config | {"algo": {"use_sde": False}}
        self.first = {
            name: torch.tensor(values).view(shape)
            for name, (shape, values) in start.items()
            if name.startswith("policy.")
        }
        self.online = {name: w.clone().requires_grad_() for name, w in self.first.items()}
        self.target = {name: w.clone() for name, w in self.first.items()}
        self.undecided = {name: w.isnan() for name, w in self.first.items()}
        self.normals, self.logs = iter(normals), defaultdict(list)

        critics = [w for n, w in self.online.items() if n.split(".")[1] in ("critic", "twin")]
        actor = [
            w
            for n, w in self.online.items()
            if n.split(".")[1] in ("actor", "action") and ".sale." not in n
        ]
        encoder = [w for n, w in self.online.items() if ".latest." in n]
        self.log_alpha = torch.tensor(0.0, requires_grad=True)
        self.optimizers = {
            part: torch.optim.Adam(
                weights, self.algo.get(f"{part}_learning_rate") or self.algo["learning_rate"]
            )
            for part, weights in {
                "actor": actor,
                "critic": critics,
                "encoder": encoder,
                "alpha": [self.log_alpha],
            }.items()
            if weights
        }

        self.memory = self.table["memory"]
        self.length = self.memory["sequence_length"] if self.memory else 1
        stored = {
            (copy, index): entry
            for copy in range(COPIES)
            for index, entry in enumerate(
                (episode, t)
                for episode in episodes_of(steps, copy)
                for t in range(len(episode.seen))
            )
        }
        self.stored, self.uniforms = list(stored.values()), iter(uniforms)
        tried = (stored[tuple(slot)] for slot in slots if tuple(slot) in stored)
        self.draws = ((e, t) for e, t in tried if t < len(e.rewards) and t % self.length == 0)

    def normal(self, *shape):
        return torch.tensor([next(self.normals) for _ in range(torch.Size(shape).numel())]).view(
            shape
        )

    def features(self, weights, name, at, action=None):
        """The last hidden layer. What came before a sequence was read by the first weights."""
        state = torch.zeros(1, 2 * self.memory["size"]) if self.memory else None
        for t in range(0 if self.memory else at.t, at.t + 1):
            network = Network(self.config, None, weights if t >= at.start else self.first)
            leaves = list(at.episode.seen[t][0])
            if len(leaves) == 2:
                image = leaves[0].view(IMAGE) / 255
                leaves[0] = network.layers(f"{name}.obs.image", self.table["encoder"], image)[0]
            if self.memory and self.algo["name"] != "dqn":
                leaves.append(at.episode.actions[t - 1] if t else torch.zeros(1, 2))
            x = torch.cat(leaves, 1)
            if self.memory:
                x, state = network.remember(name, x, state)

        widths = self.table["hidden"] or []
        layers = [step for n in widths for step in ({"linear": n}, self.table["activation"])]
        x = x if action is None else torch.cat([x, action], 1)
        return network.layers(name, self.table["layers"] or layers, x)[0]

    def head(self, weights, name, at, action=None):
        features = self.features(weights, name, at, action)
        return Network(self.config, None, weights).dense(f"{name}.head", features)[0]

    def sample(self):
        """Each transition's moment, its rewards, its discount and the moment to bootstrap from."""
        algo, batch = self.algo, []
        count = algo["batch_size"] // (1 if algo["name"] == "rdpg" else self.length)
        for sequence in range(count):
            episode, start = next(self.draws)
            for t in range(start, min(start + self.length, len(episode.rewards))):
                rewards = episode.rewards[t : t + algo["n_steps"]]
                end = t + len(rewards)
                is_dead = episode.is_terminal and end == len(episode.rewards)
                total = sum(r * algo["gamma"] ** k for k, r in enumerate(rewards))
                now = Moment(episode, start, t, sequence)
                later = Moment(episode, start, end, count + sequence)
                discount = 0 if is_dead else algo["gamma"] ** len(rewards)
                batch.append((now, algo["reward_scale"] * total, discount, later))
        return batch

    def regress(self, estimate, value):
        """The estimates for the minibatch, and their targets."""
        with torch.no_grad():
            targets = [r + discount * value(later) for _, r, discount, later in self.batch]
        estimates = [estimate(now, now.episode.actions[now.t]) for now, *_ in self.batch]
        return torch.stack(estimates), torch.stack(targets)

    def descend(self, part, loss, metric=None):
        optimizer = self.optimizers[part]
        optimizer.zero_grad()
        loss.backward()
        clip_grad_norm_(
            optimizer.param_groups[0]["params"], self.algo["max_grad_norm"] or torch.inf
        )
        # A first gradient about as small as Adam's ε turns its own rounding into a large step. For
        # one such weight, PyTorch's result in f32 is 7e-4 from its result in doubles.
        for name, w in self.online.items():
            is_trained = any(w is own for own in optimizer.param_groups[0]["params"])
            if is_trained and w.grad is not None and not optimizer.state.get(w):
                self.undecided[name] |= (w.grad.abs() > 1e-10) & (w.grad.abs() < 1e-8)
        optimizer.step()
        if metric:
            self.logs[metric].append(loss.item())

    def move_targets(self):
        for name, weight in self.online.items():
            self.target[name] = torch.lerp(self.target[name], weight.detach(), self.algo["tau"])

    def noisy(self, weights):
        noisy = dict(weights)
        for layer in ("0", "1", "head") if self.algo["noisy"] else ():
            w, b = (f"policy.actor.{layer}.{part}" for part in ("weight", "bias"))
            draws = [self.normal(size) for size in reversed(weights[w].shape)]
            inputs, outputs = (x.sign() * x.abs().sqrt() for x in draws)
            noisy[w] = weights[w] + weights[f"{w}_sigma"] * torch.outer(outputs, inputs)
            noisy[b] = weights[b] + weights[f"{b}_sigma"] * outputs
        return noisy

    def dqn(self, _):
        online, target = self.noisy(self.online), self.noisy(self.target)

        def q(weights, at):
            """[quantiles, actions]"""
            head = self.head(weights, "actor", at).view(self.algo["n_quantiles"] or 1, -1)
            advantages = head[:, :3] - head[:, :3].mean(1, keepdim=True)
            return head[:, 3:] + advantages if self.algo["dueling"] else head

        def value(at):
            chooser = q(online if self.algo["double"] else target, at).mean(0)
            best = chooser.masked_fill(at.episode.seen[at.t][1] == 0, -torch.inf).argmax()
            return q(target, at)[:, best]

        pairs = self.regress(lambda at, action: q(online, at)[:, action], value)
        loss = quantile_huber(*pairs).sum(1) if self.algo["n_quantiles"] else smooth_l1_loss(*pairs)
        self.descend("actor", loss.mean(), "loss")

    def critics(self, weights, at, action):
        names = [name for name in ("critic", "twin") if f"policy.{name}.head.bias" in weights]
        return torch.cat([self.head(weights, name, at, action) for name in names])

    def fit_critics(self, value, weight):
        q, y = self.regress(lambda at, action: self.critics(self.online, at, action), value)
        self.descend("critic", weight * (q - y[:, None]).square().mean(0).sum(), "critic_loss")

    def ddpg(self, number):
        algo = self.algo
        noise = self.normal(2 * len(self.batch), 2) if algo["name"] == "td3" else None

        def value(at):
            action = self.head(self.target, "actor", at).tanh()[None]
            if noise is not None:
                limit = algo["target_noise_clip"]
                action += (algo["target_policy_noise"] * noise[at.row]).clamp(-limit, limit)
            return self.critics(self.target, at, action.clamp(-1, 1)).min()

        self.fit_critics(value, 1)
        if number % algo.get("policy_delay", 1) == 0:
            q = [
                self.critics(self.online, at, self.head(self.online, "actor", at).tanh()[None])[0]
                for at, *_ in self.batch
            ]
            self.descend("actor", -torch.stack(q).mean(), "actor_loss")
            self.move_targets()

    td3 = rdpg = ddpg

    def sac(self, number):
        algo, noise = self.algo, self.normal(2 * len(self.batch), 2)
        is_tuned = isinstance(algo["ent_coef"], str)
        alpha = float(str(algo["ent_coef"]).removeprefix("auto_")) * self.log_alpha.exp().item()

        def soft_value(critics, at):
            head = self.head(self.online, "actor", at)
            if algo["use_sde"]:
                features = self.features(self.online, "actor", at)[0].detach()
                variance = (2 * self.online["policy.action.log_std"]).exp() @ features**2
                gaussian = Normal(head.clamp(-2, 2), (variance + 1e-6).sqrt())
            else:
                gaussian = Normal(head[:2], head[2:].clamp(-20, 2).exp())
            u = gaussian.loc + gaussian.scale * noise[at.row]
            log_prob = (gaussian.log_prob(u) - (1 - u.tanh() ** 2).log()).sum()
            return self.critics(critics, at, u.tanh()[None]).min() - alpha * log_prob, log_prob

        self.fit_critics(lambda at: soft_value(self.target, at)[0], 0.5)
        pairs = [soft_value(self.online, at) for at, *_ in self.batch]
        value, log_prob = (torch.stack(each).mean() for each in zip(*pairs, strict=True))
        self.descend("actor", -value, "actor_loss")
        if is_tuned:
            self.descend("alpha", -self.log_alpha * (log_prob.detach() - 2))
        if number % algo["target_update_interval"] == 0:
            self.move_targets()
        self.logs["ent_coef"].append(alpha)
        self.logs["entropy"].append(-log_prob.item())

    def tqc(self, _):
        noise, alpha = self.normal(2 * len(self.batch), 2), 0.5 * self.log_alpha.exp().item()

        def soft_quantiles(critics, at):
            action, log_prob = squashed_sample(self.head(self.online, "actor", at), noise[at.row])
            return self.critics(critics, at, action[None]) - alpha * log_prob, log_prob

        def value(at):
            dropped = 2 * self.algo["top_quantiles_to_drop_per_net"]
            return soft_quantiles(self.target, at)[0].sort().values[:-dropped]

        quantiles, y = self.regress(lambda at, action: self.critics(self.online, at, action), value)
        loss = torch.cat([quantile_huber(own, y) for own in quantiles.chunk(2, 1)]).mean()
        self.descend("critic", loss, "critic_loss")

        pairs = [soft_quantiles(self.online, at) for at, *_ in self.batch]
        value, log_prob = (torch.stack(each).mean() for each in zip(*pairs, strict=True))
        self.descend("actor", -value, "actor_loss")
        self.descend("alpha", -self.log_alpha * (log_prob.detach() - 2))
        self.move_targets()

    def columns(self):
        """The minibatch's observations, actions, rewards, discounts and next observations."""
        now, rewards, discounts, later = zip(*self.batch, strict=True)
        s, next_s = (torch.cat([at.episode.seen[at.t][0][0] for at in own]) for own in (now, later))
        actions = torch.cat([at.episode.actions[at.t] for at in now])
        return s, actions, torch.tensor(rewards), torch.tensor(discounts), next_s

    def naf(self, _):
        def q(at, action):
            head = self.head(self.online, "actor", at)
            lower = torch.stack([head[3].exp(), 0 * head[0], head[4], head[5].exp()]).view(2, 2)
            offset = action[0] - head[1:3].tanh()
            return head[0] - offset @ lower @ lower.T @ offset / 2

        q, y = self.regress(q, lambda at: self.head(self.target, "actor", at)[0])
        self.descend("actor", (q - y).square().mean(), "loss")
        self.move_targets()

    def results(self):
        for number in range(1, self.algo["gradient_steps"] + 1):
            self.batch = self.sample()
            getattr(self, self.algo["name"])(number)

        def listed(name, weight):
            pairs = zip(weight.flatten().tolist(), self.undecided[name].flatten(), strict=True)
            return [None if is_undecided else round(value, 7) for value, is_undecided in pairs]

        return {
            "parameters": {name: listed(name, weight) for name, weight in self.online.items()},
            "metrics": {f"train/{name}": sum(log) / len(log) for name, log in self.logs.items()},
        }


class CrossQ(Run):
    def __init__(self, **inputs):
        super().__init__(**inputs)
        self.statistics = defaultdict(lambda: (0, torch.tensor(1.0), 0))
        for part in "actor", "critic":
            self.optimizers[part].param_groups[0]["betas"] = 0.5, 0.999

    def renormalize(self, name, x, is_training):
        """Algorithm 1 of Ioffe 2017."""
        mean, variance, batches = self.statistics[name]
        deviation = (variance + 1e-3).sqrt()
        normal = (x - mean) / deviation
        if is_training:
            own_mean, own_variance = x.mean(0), x.var(0, correction=0)
            own_deviation = (own_variance + 1e-3).sqrt()
            normal = (x - own_mean) / own_deviation
            if batches > self.algo["renorm_warmup_steps"]:
                r = (own_deviation / deviation).clamp(1 / 3, 3).detach()
                normal = normal * r + ((own_mean - mean) / deviation).clamp(-5, 5).detach()
            share = self.algo["batch_norm_momentum"]
            mean = mean + share * (own_mean.detach() - mean)
            variance = variance + share * (own_variance.detach() - variance)
            self.statistics[name] = mean, variance, batches + 1
        return self.online[f"policy.{name}.gain"] * normal + self.online[f"policy.{name}.bias"]

    def network(self, name, x, is_training):
        for number, layer in enumerate(["0", "1", "head"]):
            x = self.renormalize(f"{name}.norm{number}", x.tanh() if number else x, is_training)
            x = dense(self.online, f"{name}.{layer}", x)
        return x

    def q(self, s, a, is_training):
        x = torch.cat([s, a], 1)
        return torch.cat([self.network(name, x, is_training) for name in ("critic", "twin")], 1)

    def crossq(self, number):
        s, a, reward, discount, next_s = self.columns()
        noise, alpha = self.normal(2 * len(s), 2)[: len(s)], 0.5 * self.log_alpha.exp().item()

        with torch.no_grad():
            next_a, log_prob = squashed_sample(self.network("actor", next_s, False), noise)
        q, next_q = self.q(torch.cat([s, next_s]), torch.cat([a, next_a]), True).chunk(2)
        y = reward + discount * (next_q.detach().amin(1) - alpha * log_prob)
        self.descend("critic", 0.5 * (q - y[:, None]).square().mean(0).sum(), "critic_loss")

        if number % self.algo["policy_delay"] == 0:
            a, log_prob = squashed_sample(self.network("actor", s, True), noise)
            loss = alpha * log_prob - self.q(s, a, False).amin(1)
            self.descend("actor", loss.mean(), "actor_loss")
            self.descend("alpha", -self.log_alpha * (log_prob.mean().detach() - 2))


class Td7(Run):
    def __init__(self, **inputs):
        super().__init__(**inputs)
        self.transitions = [(own, t) for own, t in self.stored if t < len(own.rewards)]
        self.priorities, self.drawn = torch.ones(len(self.transitions)), []
        self.draws = iter(self.draw, None)
        self.seen = self.allowed = (0.0, 0.0)

    def draw(self):
        ends = (self.priorities**0.4).cumsum(0)
        self.drawn.append(int((ends <= next(self.uniforms) * ends[-1]).sum()))
        return self.transitions[self.drawn[-1]]

    @staticmethod
    def layers(weights, name, x, activation, last="head"):
        for layer in "01":
            x = activation(dense(weights, f"{name}.{layer}", x))
        return dense(weights, f"{name}.{last}", x)

    @staticmethod
    def norm(x):
        return x / x.abs().mean(1, keepdim=True)

    def embed(self, weights, s, a=None, name="actor.sale"):
        zs = self.norm(self.layers(weights, f"{name}.state", s, elu, "2"))
        if a is None:
            return zs
        return self.layers(weights, f"{name}.action", torch.cat([zs, a], 1), elu, "2")

    def policy(self, weights, s):
        x = [self.norm(dense(weights, "actor.projection", s)), self.embed(weights, s)]
        return self.layers(weights, "actor", torch.cat(x, 1), relu).tanh()

    def q(self, weights, s, a):
        each = []
        for name in "critic", "twin":
            x = self.norm(dense(weights, f"{name}.projection", torch.cat([s, a], 1)))
            x = torch.cat([x, self.embed(weights, s, a), self.embed(weights, s)], 1)
            each.append(self.layers(weights, name, x, elu))
        return torch.cat(each, 1)

    def td7(self, number):
        s, a, reward, discount, next_s = self.columns()
        online, noise = self.online, self.normal(2 * len(s), 2)[len(s) :]

        latest = "latest.actor.sale"
        error = self.embed(online, s, a, latest) - self.embed(online, next_s, None, latest).detach()
        self.descend("encoder", error.square().mean(), "encoder_loss")

        next_a = (self.policy(self.target, next_s) + (0.2 * noise).clamp(-0.5, 0.5)).clamp(-1, 1)
        y = reward + discount * self.q(self.target, next_s, next_a).amin(1).clamp(*self.allowed)
        self.seen = min(self.seen[0], y.min().item()), max(self.seen[1], y.max().item())
        errors = (self.q(online, s, a) - y[:, None]).abs()
        loss = torch.where(errors < 1, errors.square() / 2, errors - 0.5)
        self.descend("critic", loss.sum(1).mean(), "critic_loss")
        for index, error in zip(self.drawn[-len(s) :], errors.detach().amax(1), strict=True):
            self.priorities[index] = error.clamp(min=1)

        if number % 2 == 0:
            self.descend("actor", -self.q(online, s, self.policy(online, s)).mean(), "actor_loss")
        if number % self.algo["target_update_interval"] == 0:
            self.target = {name: weight.detach().clone() for name, weight in online.items()}
            self.allowed = self.seen
            for name in filter(lambda name: ".latest." in name, online):
                online[name.replace(".latest", "")].data.copy_(online[name])


def results(inputs):
    kind = {"crossq": CrossQ, "td7": Td7}.get(inputs["config"]["algo"]["name"], Run)
    return kind(**inputs).results()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # The test writes its inputs before it compares anything, so it may fail here.
        command = ["cargo", "test", "-p", "rollick", "--test", "suite", "off_policy::reference"]
        subprocess.run(command, env=os.environ | {"UPDATE_INPUTS": folder}, check=False)
        files = sorted(Path(folder).iterdir())
        cases = {file.stem: results(json.loads(file.read_text())) for file in files}
    Path(__file__).with_name("replay_updates.json").write_text(json.dumps(cases) + "\n")
