"""A config's network in PyTorch, for make_updates.py. It takes Rollick's weights by name."""

import torch
from torch.distributions import Bernoulli, Categorical, Normal
from torch.nn import functional


class Network:
    def __init__(self, config, action, weights):
        self.config, self.action, self.weights = config["network"], action, weights
        self.uses_sde, self.clip = config["algo"]["use_sde"], config["env"]["clip_obs"]

    def dense(self, name, x):
        weight, bias = (self.weights[f"policy.{name}.{part}"] for part in ("weight", "bias"))
        return functional.linear(x, weight, bias)

    def conv(self, name, x, stride=1, padding=1):
        weight, bias = (self.weights[f"policy.{name}.{part}"] for part in ("weight", "bias"))
        return functional.conv2d(x, weight.permute(3, 2, 0, 1), bias, stride, padding)

    def layers(self, prefix, layers, x):
        """The result, and the last feature map. Images are [batch, channels, height, width]."""
        names, last_map = (f"{prefix}.{number}" for number in range(99)), None
        for layer in layers:
            kind, settings = (layer, None) if isinstance(layer, str) else next(iter(layer.items()))
            if kind == "linear":
                x = self.dense(next(names), x.movedim(1, -1).flatten(1))
            elif kind == "conv":
                x = self.conv(next(names), x, settings["stride"], settings["padding"])
            elif kind == "max_pool":
                x = functional.max_pool2d(
                    x, *(settings[k] for k in ("kernel", "stride", "padding"))
                )
            elif kind == "residual":
                inner = self.conv(next(names), x.relu())
                x = x + self.conv(next(names), inner.relu())
            elif kind == "layer_norm":
                name = next(names)
                gain, bias = (self.weights[f"policy.{name}.{part}"] for part in ("gain", "bias"))
                x = functional.layer_norm(x.movedim(1, -1), gain.shape, gain, bias).movedim(-1, 1)
            else:
                x = getattr(torch, kind)(x)
            last_map = x if x.dim() == 4 else last_map
        return x, last_map

    def remember(self, name, x, state):
        """PyTorch's own cells. The state is [h, c] for both kinds."""
        own = {
            key.removeprefix(f"policy.{name}.memory."): value for key, value in self.weights.items()
        }
        h, c = state.chunk(2, 1)
        weights = own["input.weight"], own["weight"], own["input.bias"]
        if self.config["memory"]["kind"] == "lstm":
            h, c = torch.lstm_cell(x, (h, c), *weights, torch.zeros_like(weights[2]))
        else:
            h = torch.gru_cell(x, h, *weights, functional.pad(own["bias"], (2 * h.shape[1], 0)))
        return h, torch.cat([h, c], 1)

    def torso(self, name, table, leaves, state):
        """The last hidden layer, the last feature map and the next state."""
        parts, last_map = [], None
        for key in table.get("keys") or sorted(leaves):
            x = leaves[key]
            if x.dim() == 4:
                x, last_map = self.layers(f"{name}.obs.{key}", self.config["encoder"], x)
            parts.append(x)

        x = torch.cat(parts, 1)
        if self.config["memory"]:
            x, state = self.remember(name, x, state)
        hidden = table["hidden"] or self.config["hidden"] or []
        widths = [step for n in hidden for step in ({"linear": n}, self.config["activation"])]
        return self.layers(name, table["layers"] or widths, x)[0], last_map, state

    def encode(self, key, x):
        name = f"normalizer.obs.{key}".removesuffix(".")
        if f"{name}.mean" not in self.weights:
            return x / 255 if x.dim() == 4 else x
        mean, deviation = (self.weights[f"{name}.{part}"] for part in ("mean", "deviation"))
        return ((x.movedim(1, -1) - mean) / deviation).clamp(-self.clip, self.clip).movedim(-1, 1)

    def regressors(self, seen, age):
        o, u = self.encode("", seen[""]).clamp(-10, 10), age[:, None] / 100
        return torch.cat([o, o**2, u, u**2, u**3, u**0], 1)

    def step(self, seen, legal, states, age):
        """The distributions over the action's parts, V, any Q, and the next states."""
        leaves = {key: self.encode(key, x) for key, x in seen.items()}
        features, last_map, actor_state = self.torso("actor", self.config, leaves, states[:, 0])
        parts = self.distributions(self.dense("actor.head", features), features, legal)

        critic, critic_state = self.config["critic"], states[:, 1]
        if critic == "linear":
            values = self.regressors(seen, age) @ self.weights["normalizer.baseline"][:, None]
        elif critic in ("shared", "gap"):
            values = self.dense(
                "critic.head", last_map.mean((2, 3)) if critic == "gap" else features
            )
        else:
            table = self.config if critic == "copy" else critic
            own, _, critic_state = self.torso("critic", table, leaves, critic_state)
            values = self.dense("critic.head", own)

        value = (parts[0].probs[:, 0] * values).sum(1) if self.config["q_head"] else values[:, 0]
        return parts, value, values, torch.stack([actor_state, critic_state], 1)

    def distributions(self, head, features, legal):
        if self.action == "discrete":
            return [Categorical(logits=head.masked_fill(legal == 0, -torch.inf)[:, None])]
        if self.action == "mixed":
            return [
                Categorical(logits=head[:, None, :3]),
                Categorical(logits=head[:, None, 3:5]),
                Bernoulli(logits=head[:, 5:7]),
                Normal(head[:, 7:], self.weights["policy.action.2.log_std"].exp()),
            ]
        std = self.weights["policy.action.log_std"].exp()
        if self.uses_sde:
            std = (features.detach() ** 2 @ (std**2).T + 1e-6).sqrt()
        return [Normal(head, std)]

    def log_prob(self, parts, a):
        mixed = [a[:, :1] + 1, a[:, 1:2] - 5, a[:, 2:4], a[:, 4:]]
        actions = mixed if self.action == "mixed" else [a]
        return sum(part.log_prob(own).sum(1) for part, own in zip(parts, actions, strict=True))
