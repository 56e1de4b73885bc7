"""Computes the expected results of reference_update.rs with PyTorch, in double precision.

Needs torch and cargo. Writes ppo_updates.json beside this file.
"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import torch
from torch.distributions import Bernoulli, Categorical, Normal, kl_divergence

torch.set_default_dtype(torch.float64)


def forward(case, config, weights, x):
    """The distributions over each part of the action, and the value."""

    def dense(name, x):
        return (
            x @ weights[f"policy.{name}.weight"].view(-1, x.shape[-1]).T
            + weights[f"policy.{name}.bias"]
        )

    def trunk(name):
        activation = getattr(torch, config["network"]["activation"])
        return activation(dense(f"{name}.1", activation(dense(f"{name}.0", x))))

    head = dense("actor.head", trunk("actor"))
    value = dense(
        "critic.head", trunk("actor" if config["network"]["critic"] == "shared" else "critic")
    )[:, 0]
    if case == "categorical":
        return [Categorical(logits=head[:, None])], value
    if case == "gaussian":
        return [Normal(head, weights["policy.action.log_std"].exp())], value
    parts = [
        Categorical(logits=head[:, None, :3]),
        Categorical(logits=head[:, None, 3:5]),
        Bernoulli(logits=head[:, 5:7]),
    ]
    return [*parts, Normal(head[:, 7:], weights["policy.action.2.log_std"].exp())], value


def log_prob(case, parts, a):
    actions = [a[:, :1] + 1, a[:, 1:2] - 5, a[:, 2:4], a[:, 4:]] if case == "mixed" else [a]
    return sum(part.log_prob(action).sum(1) for part, action in zip(parts, actions, strict=True))


def moments(x):
    return x.mean(0), (x.var(0, correction=0) + 1e-8).sqrt()


def centred(x):
    return (x - x.mean()) / (x.std(correction=0) + 1e-8)


def scaled_rewards(rewards, ended, gamma, clip):
    sums, running = [], torch.zeros(rewards.shape[1])
    for reward, done in zip(rewards, ended, strict=True):
        sums.append(gamma * running + reward)
        running = sums[-1] * ~done
    return (rewards / moments(torch.cat(sums))[1]).clamp(-clip, clip)


def update(case, config, start, steps, orders):
    env, algo = config["env"], config["algo"]
    warm_up, steps = steps[: -algo["n_steps"]], steps[-algo["n_steps"] :]

    def column(key, source=steps):
        return torch.tensor([step[key] for step in source]).view(len(source) * env["n_envs"], -1)

    def outcome_is(name):
        return torch.tensor([[outcome == name for outcome in step["outcomes"]] for step in steps])

    def seen(x):
        if not env["normalize_obs"]:
            return x
        mean, deviation = moments(column("observations", warm_up))
        return ((x - mean) / deviation).clamp(-env["clip_obs"], env["clip_obs"])

    old = {
        name: torch.tensor(values) for name, values in start.items() if name.startswith("policy.")
    }
    observations, actions = seen(column("observations")), column("actions")
    terminated, ended = outcome_is("Terminated"), ~outcome_is("Continued")
    assert terminated.any() and outcome_is("Truncated").any()

    old_parts, old_values = forward(case, config, old, observations)
    old_log_probs = log_prob(case, old_parts, actions)
    following = torch.where(ended.view(-1, 1), column("final"), column("next"))
    next_values = forward(case, config, old, seen(following))[1].view_as(ended)
    rewards = column("rewards").view_as(ended)
    if env["normalize_reward"]:
        rewards = scaled_rewards(rewards, ended, algo["gamma"], env["clip_reward"])

    advantages = rewards + algo["gamma"] * ~terminated * next_values - old_values.view_as(ended)
    for t in reversed(range(len(steps) - 1)):
        advantages[t] += algo["gamma"] * algo["gae_lambda"] * ~ended[t] * advantages[t + 1]
    advantages = advantages.flatten()
    returns = advantages + old_values
    scope = algo["normalize_advantage"] and algo["advantage_scope"]
    advantages = centred(advantages) if scope == "rollout" else advantages

    weights = {name: values.clone().requires_grad_() for name, values in old.items()}
    adam = torch.optim.Adam(weights.values(), algo["learning_rate"], eps=1e-5)
    logs, gradient_steps, clip = defaultdict(list), 0, algo["clip_range"]
    for rows in (
        rows for order in orders for rows in torch.tensor(order).split(algo["batch_size"])
    ):
        parts, values = forward(case, config, weights, observations[rows])
        log_ratio = log_prob(case, parts, actions[rows]) - old_log_probs[rows]
        ratio = log_ratio.exp()
        advantage = centred(advantages[rows]) if scope == "minibatch" else advantages[rows]
        if reach := algo["clip_range_vf"]:
            values = old_values[rows] + (values - old_values[rows]).clamp(-reach, reach)

        before = forward(case, config, old, observations[rows])[0]
        row = {
            "policy_gradient_loss": -torch.min(
                ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage
            ).mean(),
            "value_loss": (values - returns[rows]).square().mean(),
            "entropy_loss": -sum(part.entropy().sum(1) for part in parts).mean(),
            "approx_kl": (ratio - 1 - log_ratio).mean(),
            "half_squared_log_ratio": log_ratio.square().mean() / 2,
            "clip_fraction": ((ratio - 1).abs() > clip).double().mean(),
            "kl": sum(
                kl_divergence(p, q).sum(1) for p, q in zip(before, parts, strict=True)
            ).mean(),
        }
        row["loss"] = (
            row["policy_gradient_loss"]
            + algo["ent_coef"] * row["entropy_loss"]
            + algo["vf_coef"] * row["value_loss"]
        )
        for name, value in row.items():
            logs[name].append(value.item())
        if algo["target_kl"] and row["approx_kl"] > 1.5 * algo["target_kl"]:
            break

        adam.zero_grad()
        row["loss"].backward()
        norm = torch.nn.utils.clip_grad_norm_(weights.values(), algo["max_grad_norm"])
        adam.step()
        gradient_steps += 1

    metrics = {name: sum(values) / len(values) for name, values in logs.items()}
    metrics |= {"gradient_steps": gradient_steps, "grad_norm": norm.item()}
    metrics["explained_variance"] = 1 - ((returns - old_values).var() / returns.var()).item()
    if env["normalize_obs"]:
        statistics = moments(column("observations", warm_up + steps))
        weights["normalizer.obs.mean"], weights["normalizer.obs.deviation"] = statistics
    return {
        "parameters": {name: values.round(decimals=8).tolist() for name, values in weights.items()},
        "metrics": {f"train/{name}": value for name, value in metrics.items()},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # The test writes its inputs before it compares anything, so it may fail here.
        command = ["cargo", "test", "-p", "rollick", "--test", "suite", "reference_update"]
        subprocess.run(command, env=os.environ | {"PPO_INPUTS": folder}, check=False)
        results = {
            file.stem: update(file.stem, **json.loads(file.read_text()))
            for file in sorted(Path(folder).iterdir())
        }
    Path(__file__).with_name("ppo_updates.json").write_text(json.dumps(results) + "\n")
