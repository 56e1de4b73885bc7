"""Computes the expected results of reference_update.rs with PyTorch, in double precision.

Needs torch and cargo. Writes updates.json beside this file. It is slow and plain on purpose: the
network sees one row at a time, and TRPO's Fisher matrix is the KL's whole Hessian.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import torch
from torch.distributions import Categorical, kl_divergence
from torch.nn.utils import clip_grad_norm_, parameters_to_vector
from torch_network import Network

torch.set_default_dtype(torch.float64)
IMAGE = (2, 6, 7)


def moments(x):
    x = x.movedim(1, -1).flatten(0, -2)
    return x.mean(0), (x.var(0, correction=0) + 1e-8).sqrt()


def kl(old, new):
    if isinstance(old, Categorical):
        # Leaves illegal actions out, whose 0 × ∞ has no gradient.
        legal = old.probs > 0
        return (old.probs[legal] * (old.logits[legal] - new.logits[legal])).sum()
    return kl_divergence(old, new).sum()


class Run:
    def __init__(self, config, action, start, warm_up):
        self.env, self.algo, self.copies = config["env"], config["algo"], config["env"]["n_envs"]
        self.weights = {
            name: torch.tensor(values).view(shape).requires_grad_(name.startswith("policy."))
            for name, (shape, values) in start.items()
        }
        self.network = Network(config, action, self.weights)
        memory = config["network"]["memory"] or {"size": 1, "sequence_length": 1}
        self.length = memory["sequence_length"]
        self.states = torch.zeros(self.copies, 2, 2 * memory["size"])
        self.ages = torch.zeros(self.copies)
        self.history, self.reward_sums = list(warm_up), []
        self.publish_statistics()

        self.is_linear = config["network"]["critic"] == "linear"
        self.critic_passes = 0 if self.is_linear else self.algo.get("n_critic_updates", 0)
        self.is_joint = not (self.is_linear or self.critic_passes)
        trained = {name: w for name, w in self.weights.items() if w.requires_grad}
        critic = [w for name, w in trained.items() if ".critic." in name]
        self.actor = [w for name, w in trained.items() if self.is_joint or ".critic." not in name]

        rate = self.algo["learning_rate"]
        self.optimizer = torch.optim.Adam(self.actor, rate, eps=1e-5)
        if self.algo["name"] == "a2c":
            self.optimizer = torch.optim.RMSprop(self.actor, rate, 0.99, self.algo["rms_prop_eps"])
        if self.critic_passes:
            own_rate = self.algo.get("critic_learning_rate", rate)
            self.critic_optimizer = torch.optim.Adam(critic, own_rate, eps=1e-5)

    def seen(self, batches):
        """Each leaf by its key, and the masks, for all copies of some recorded batches."""
        leaves = [
            torch.tensor(x).double() for x in zip(*(b["leaves"] for b in batches), strict=True)
        ]
        masks = torch.tensor([b["masks"] or [1] * 3 * self.copies for b in batches]).view(-1, 3)
        if len(leaves) == 1:
            return {"": leaves[0].view(-1, 3)}, masks
        return {"image": leaves[0].view(-1, *IMAGE), "place": leaves[1].view(-1, 3)}, masks

    def publish_statistics(self):
        for key in ("", "image", "place"):
            name = f"normalizer.obs.{key}".removesuffix(".")
            if f"{name}.mean" in self.weights:
                mean, deviation = moments(self.seen([s["before"] for s in self.history])[0][key])
                self.weights[f"{name}.mean"], self.weights[f"{name}.deviation"] = mean, deviation

    def entropy_term(self, parts, log_prob):
        analytic = sum(part.entropy().sum(1) for part in parts)
        entropy = analytic if self.algo["entropy_estimate"] == "analytic" else -log_prob
        if self.algo["entropy_softplus"]:
            entropy = torch.nn.functional.softplus(entropy)
        return self.algo["ent_coef"] * entropy

    @torch.no_grad()
    def estimate_advantages(self, steps):
        """Replays the rollout as it was acted, and estimates advantages."""
        kept = defaultdict(list)
        for step in steps:
            ended = torch.tensor([outcome != "Continued" for outcome in step["outcomes"]])
            actions = torch.tensor(step["actions"]).view(self.copies, -1)
            parts, value, _, after = self.network.step(
                *self.seen([step["before"]]), self.states, self.ages
            )
            last, following = (
                self.network.step(*self.seen([step[key]]), after, self.ages + 1)[1]
                for key in ("final", "next")
            )
            log_prob = self.network.log_prob(parts, actions)
            row = {
                "states": self.states,
                "ages": self.ages,
                "actions": actions,
                "values": value,
                "log_probs": log_prob,
                "entropies": self.entropy_term(parts, log_prob),
                "next_values": torch.where(ended, last, following),
                "rewards": torch.tensor(step["rewards"]),
                "ended": ended,
                "terminated": torch.tensor([each == "Terminated" for each in step["outcomes"]]),
            }
            for key, column in row.items():
                kept[key].append(column)
            self.states, self.ages = after * ~ended[:, None, None], (self.ages + 1) * ~ended

        kept = {key: torch.stack(column) for key, column in kept.items()}
        assert kept["terminated"].any() and (kept["ended"] & ~kept["terminated"]).any()
        kept["advantages"] = self.advantages(kept, self.rewards(kept), self.algo["gae_lambda"])
        targets = kept["advantages"]
        if self.algo["critic_target"] == "returns":
            targets = self.advantages(kept, self.rewards(kept), 1)
        kept["returns"] = targets + kept["values"]

        self.rows = {key: column.flatten(0, 1) for key, column in kept.items()}
        self.observations, self.masks = self.seen([step["before"] for step in steps])
        count = len(steps) * self.copies
        runs = [range(copy, count, self.copies) for copy in range(self.copies)]
        cut = [run[i : i + self.length] for run in runs for i in range(0, len(run), self.length)]
        self.sequences = cut if self.length > 1 else [[row] for row in range(count)]
        self.old = dict(zip(*self.predict(self.sequences)[:2], strict=True))

    def rewards(self, kept):
        rewards = kept["rewards"].sign() if self.env["sign_rewards"] else kept["rewards"]
        if self.env["normalize_reward"]:
            sums, running = [], torch.zeros(self.copies)
            for reward, ended in zip(rewards, kept["ended"], strict=True):
                sums.append(self.algo["gamma"] * running + reward)
                running = sums[-1] * ~ended
            clip = self.env["clip_reward"]
            rewards = (rewards / moments(torch.cat(sums)[:, None])[1]).clamp(-clip, clip)
        return rewards + kept["entropies"] * (self.algo["entropy_mode"] == "max")

    def advantages(self, kept, rewards, trace):
        gamma = self.algo["gamma"]
        result = rewards + gamma * ~kept["terminated"] * kept["next_values"] - kept["values"]
        for t in reversed(range(len(result) - 1)):
            result[t] += gamma * trace * ~kept["ended"][t] * result[t + 1]
        return result

    def predict(self, sequences):
        """The rows, and for each its distributions, log π, the critic's estimate and αH."""
        results = []
        for sequence in sequences:
            state = self.rows["states"][[sequence[0]]]
            for row in sequence:
                seen = {key: x[[row]] for key, x in self.observations.items()}
                action, age = self.rows["actions"][[row]], self.rows["ages"][[row]]
                parts, _, values, state = self.network.step(seen, self.masks[[row]], state, age)
                state = state * ~self.rows["ended"][row]
                log_prob = self.network.log_prob(parts, action)
                estimate = values[:, int(action[0, 0]) if values.shape[1] > 1 else 0]
                results.append((row, parts, log_prob, estimate, self.entropy_term(parts, log_prob)))
        rows, parts, *rest = zip(*results, strict=True)
        return list(rows), parts, *map(torch.cat, rest)

    def mean_kl(self, rows, parts):
        pairs = zip(rows, parts, strict=True)
        return sum(
            kl(*pair) for row, new in pairs for pair in zip(self.old[row], new, strict=True)
        ) / len(rows)

    def losses(self, sequences):
        algo = self.algo
        rows, parts, log_prob, estimate, entropy = self.predict(sequences)
        scope = rows if algo.get("advantage_scope") == "minibatch" else slice(None)
        advantage = self.rows["advantages"]
        if algo["normalize_advantage"]:
            own = advantage[scope]
            advantage = (advantage - own.mean()) / (own.std(correction=0) + 1e-8)
        if algo["positive_advantage"]:
            advantage = advantage - advantage[scope].min() + 1e-8
        advantage = advantage[rows]

        log_ratio = log_prob - self.rows["log_probs"][rows]
        ratio, clip = log_ratio.exp(), algo.get("clip_range", 0)
        objective = {
            "vanilla": log_prob * advantage,
            "surrogate": ratio * advantage,
            "clip": torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage),
        }[algo.get("objective", "surrogate" if algo["name"] == "trpo" else "vanilla")].mean()

        if reach := algo.get("clip_range_vf"):
            old = self.rows["values"][rows]
            estimate = old + (estimate - old).clamp(-reach, reach)
        value_loss = (estimate - self.rows["returns"][rows]).square().mean()
        has_gradient = algo["entropy_mode"] != "max" or algo["entropy_stop_gradient"] is False
        loss = -objective - has_gradient * entropy.mean()

        return {
            "loss": loss + algo["vf_coef"] * value_loss if self.is_joint else loss,
            "policy_gradient_loss": -objective,
            "value_loss": value_loss,
            "entropy_loss": -sum(p.entropy().sum() for own in parts for p in own) / len(rows),
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "half_squared_log_ratio": log_ratio.square().mean() / 2,
            "clip_fraction": ((ratio - 1).abs() > clip).double().mean(),
            "kl": self.mean_kl(rows, parts),
        }

    def minibatches(self, orders):
        size = int(self.algo["batch_size"] / self.length + 0.5)
        for order in orders:
            for start in range(0, len(order), size):
                yield [self.sequences[index] for index in order[start : start + size]]

    def descend(self, batches):
        logs, steps, limit = defaultdict(list), 0, self.algo.get("target_kl")
        for batch in batches:
            losses = self.losses(batch)
            for name, value in losses.items():
                logs[name].append(value.item())
            if limit and losses["approx_kl"] > 1.5 * limit:
                break
            self.optimizer.zero_grad()
            losses["loss"].backward()
            norm = clip_grad_norm_(self.actor, self.algo["max_grad_norm"] or torch.inf)
            self.optimizer.step()
            steps += 1

        means = {name: sum(values) / len(values) for name, values in logs.items()}
        if self.algo["name"] != "ppo":
            kept = {name: means[name] for name in ("value_loss", "entropy_loss")}
            means = kept | {"policy_loss": means["policy_gradient_loss"]}
        return means | {"gradient_steps": steps, "grad_norm": norm.item()}

    def trust_region_step(self):
        algo, losses = self.algo, self.losses(self.sequences)

        def slopes(y, **options):
            found = torch.autograd.grad(y, self.actor, materialize_grads=True, **options)
            return torch.cat([slope.flatten() for slope in found])

        gradient = slopes(-losses["loss"], retain_graph=True)
        first = slopes(losses["kl"], create_graph=True)
        fisher = torch.stack([slopes(slope, retain_graph=True) for slope in first])
        fisher += algo["cg_damping"] * torch.eye(len(gradient))

        # Conjugate gradients give the exact solution within the Krylov space.
        powers = [gradient]
        for _ in range(algo["cg_max_steps"] - 1):
            powers.append(fisher @ powers[-1])
        basis = torch.linalg.qr(torch.stack(powers, 1)).Q
        x = basis @ torch.linalg.solve(basis.T @ fisher @ basis, basis.T @ gradient)
        step = x * (2 * algo["target_kl"] / (x @ fisher @ x)).sqrt()

        start = parameters_to_vector(self.actor).detach()
        for attempt in range(algo["line_search_max_iter"]):
            share = algo["line_search_shrinking_factor"] ** attempt
            torch.nn.utils.vector_to_parameters(start + share * step, self.actor)
            now = self.losses(self.sequences)
            if now["loss"] < losses["loss"] and now["kl"] <= algo["target_kl"]:
                return {"step_share": share, "policy_objective": -now["loss"].item()}
        raise AssertionError("the case must take a step")

    def fit_critic(self, orders):
        if self.is_linear:
            x, y = (
                self.network.regressors(self.observations, self.rows["ages"]),
                self.rows["returns"],
            )
            solution = torch.linalg.solve(x.T @ x + 1e-5 * torch.eye(x.shape[1]), x.T @ y)
            self.weights["normalizer.baseline"] = solution
            return (x @ solution - y).square().mean().item()

        losses = []
        for batch in self.minibatches(orders):
            self.critic_optimizer.zero_grad()
            losses.append(self.losses(batch)["value_loss"])
            losses[-1].backward()
            self.critic_optimizer.step()
        return torch.stack(losses).mean().item()

    def update(self, steps, orders):
        self.estimate_advantages(steps)
        epochs = self.algo.get("n_epochs", 0)
        if self.algo["name"] == "trpo":
            metrics = self.trust_region_step()
        else:
            metrics = self.descend(
                self.minibatches(orders[:epochs]) if epochs else [self.sequences]
            )

        metrics["kl"] = self.losses(self.sequences)["kl"].item()
        if not self.is_joint:
            metrics["value_loss"] = self.fit_critic(orders[epochs:])
        returns = self.rows["returns"]
        metrics["explained_variance"] = (
            1 - ((returns - self.rows["values"]).var() / returns.var()).item()
        )
        self.history += steps
        self.publish_statistics()
        return metrics


def results(config, action, start, steps, orders):
    length = config["algo"]["n_steps"]
    first = len(steps) - length * len(orders)
    run = Run(config, action, start, steps[:first])
    for index, own in enumerate(orders):
        metrics = run.update(steps[first + index * length :][:length], own)
    return {
        "parameters": {n: w.flatten().round(decimals=7).tolist() for n, w in run.weights.items()},
        "metrics": {f"train/{name}": value for name, value in metrics.items()},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # The test writes its inputs before it compares anything, so it may fail here.
        command = ["cargo", "test", "-p", "rollick", "--test", "suite", "--", "reference_update"]
        command += ["--skip", "off_policy"]
        subprocess.run(command, env=os.environ | {"UPDATE_INPUTS": folder}, check=False)
        files = sorted(Path(folder).iterdir())
        cases = {file.stem: results(**json.loads(file.read_text())) for file in files}
    Path(__file__).with_name("updates.json").write_text(json.dumps(cases) + "\n")
