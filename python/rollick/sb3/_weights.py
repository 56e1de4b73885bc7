"""Where each tensor of a Stable-Baselines3 policy lies among an agent's variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium.spaces import Space, flatdim

from rollick import Agent
from rollick._layout import Array
from rollick.errors import ConfigError
from rollick.sb3._images import has_channels_last, parts

Arrays: TypeAlias = dict[str, Array]
AVERAGES = {"exp_avg": "m", "exp_avg_sq": "v", "square_avg": "v"}
"""PyTorch's names for an optimiser's averages, and ours."""
MAX_STEPS = 2**24


class Link(NamedTuple):
    variable: str
    positions: Array
    """For each number of the tensor, its place in the flat variable."""


class Weights:
    def __init__(self, agent: Agent) -> None:
        self._agent, config = agent, agent.config
        self._network, self._rule = config["network"], config.get("optimizer", {})
        self._shapes = {name: own.shape for name, own in agent._trainer().variables().items()}
        if "memory" in self._network or config["env"]["frame_stack"] > 1:
            raise ConfigError(
                "a policy with memory or with frame_stack= has no form in Stable-Baselines3 here; "
                "model.agent has its parameters(), value() and log_prob()"
            )

        self.links: dict[str, Link] = {}
        self.optimizers = {"policy.optimizer": ("optimizer", "")}
        """By Stable-Baselines3's name: ours, and what the names of its tensors start with."""
        if (algo := config["algo"])["name"] == "dqn":
            self._link_q_networks()
        elif "n_critics" in algo:
            self._link_actor_and_critics(algo)
        else:
            self._link_actor_critic()

        linked = {link.variable for link in self.links.values()}
        if left := [own for own in self._shapes if own.startswith("policy.") and own not in linked]:
            raise ConfigError(
                f"{min(left)} has no place in a Stable-Baselines3 policy; use model.agent"
            )

    def read(self) -> Arrays:
        """As in `policy.state_dict()`."""
        variables = self._agent._trainer().variables()
        return {
            name: variables[own.variable].take(own.positions) for name, own in self.links.items()
        }

    def write(self, tensors: Mapping[str, Any], exact_match: bool = False) -> None:
        """Takes some of them. An extractor may have more, such as a second name for one."""
        given = {name: self.links[name] for name in tensors if name in self.links}
        covered = set(map(id, given.values()))
        missing = [name for name, link in self.links.items() if id(link) not in covered]
        unknown = [
            name for name in tensors if name not in given and "features_extractor" not in name
        ]
        if exact_match and (mismatches := missing + unknown):
            raise ConfigError(
                f"only one of the model and the parameters has {mismatches[0]}; to take what fits, "
                "use set_parameters with exact_match=False"
            )
        self._write({(link.variable, name): tensors[name] for name, link in given.items()})

    def read_optimizer(self, name: str, order: Iterable[str], state_dict: Any) -> dict[int, Arrays]:
        """The `state` for an optimiser's `state_dict()`, given the order of the tensors."""
        (ours, _), variables = self.optimizers[name], self._agent._trainer().variables()
        steps = variables.get(f"{ours}.steps", np.ones(())).reshape(())
        is_tensorflows = self._rule.get("kind") == "rmsprop_tf"
        start = self._rule["alpha"] ** steps if is_tensorflows else 0

        state = {}
        for number, (variable, positions) in self._trained_by(name, order, state_dict):
            is_adam = f"{ours}.m.{variable}" in variables
            averages = {
                key: variables[f"{ours}.{AVERAGES[key]}.{variable}"].take(positions) + start
                for key in (("exp_avg", "exp_avg_sq") if is_adam else ("square_avg",))
            }
            state[number] = averages | {"step": steps}
        return state

    def write_optimizer(self, name: str, order: Iterable[str], state_dict: Any) -> None:
        (ours, _), averages, steps = self.optimizers[name], {}, 0.0
        tensors = {id(link): tensor for tensor, link in self.links.items()}
        for number, link in self._trained_by(name, order, state_dict):
            for key, values in state_dict["state"].get(number, {}).items():
                steps = float(values) if key == "step" else steps
                if (variable := f"{ours}.{AVERAGES.get(key)}.{link.variable}") in self._shapes:
                    averages[variable, tensors[id(link)]] = values
        self._write(averages)

        if averages and f"{ours}.steps" in self._shapes:
            # After so many steps, nothing is added for the start of TensorFlow's mean square.
            steps = MAX_STEPS if self._rule.get("kind") == "rmsprop_tf" else min(steps, MAX_STEPS)
            self._agent._trainer().set_variables({f"{ours}.steps": np.array([steps], np.float32)})

    def _trained_by(
        self, name: str, order: Iterable[str], state_dict: Any
    ) -> Iterator[tuple[int, Link]]:
        """PyTorch numbers an optimiser's parameters in order, a shared one once, and no buffer.

        Where buffers cannot be told from the parameters that it leaves alone, there are none."""
        ours, prefix = self.optimizers[name]
        named = [self.links[own] for own in order if own.startswith(prefix) and own in self.links]
        every = list({id(link): link for link in named}.values())
        trained = [link for link in every if f"{ours}.v.{link.variable}" in self._shapes]

        count = sum(len(group["params"]) for group in state_dict["param_groups"])
        for number, link in enumerate(
            next((own for own in (every, trained) if len(own) == count), [])
        ):
            if any(link is own for own in trained):
                yield number, link

    def _write(self, given: Mapping[tuple[str, str], Any]) -> None:
        """Takes values by a variable's name, and that of the tensor that they are shaped like."""
        trainer, changed = self._agent._trainer(), {}
        variables = trainer.variables()
        for (variable, tensor), own in given.items():
            positions = self.links[tensor].positions
            values = np.asarray(own.detach().cpu() if hasattr(own, "detach") else own)
            if values.shape != positions.shape and (values.size, positions.size) != (1, 1):
                raise ConfigError(
                    f"{tensor} has the shape {values.shape}, but the model's has {positions.shape}"
                )
            changed[variable] = variables[variable].reshape(-1)
            changed[variable][positions] = values
        trainer.set_variables(changed)

    def _link_actor_critic(self) -> None:
        shares = isinstance(critic := self._network["critic"], dict) and critic["share_encoder"]
        order = self._link_extractor("policy.actor", "features_extractor")
        self._alias("features_extractor", "pi_features_extractor")
        if shares:
            self._alias("features_extractor", "vf_features_extractor")
        else:
            self._link_extractor("policy.critic", "vf_features_extractor")

        _, last = self._link_layers("policy.actor", "mlp_extractor.policy_net", order)
        self._link_dense("policy.actor.head", "action_net", last)
        self._link_log_std("log_std", last)
        _, last = self._link_layers("policy.critic", "mlp_extractor.value_net", order)
        self._link_dense("policy.critic.head", "value_net", last)
        if "optimizer.v.policy.actor.head.bias" not in self._shapes:
            self.optimizers = {"policy.optimizer": ("critic_optimizer", "")}

    def _link_q_networks(self) -> None:
        self.optimizers = {"policy.optimizer": ("optimizer", "q_net.")}
        for ours, theirs in (("policy.actor", "q_net"), ("target.actor", "q_net_target")):
            order = self._link_extractor(ours, f"{theirs}.features_extractor")
            self._link_mlp(ours, f"{theirs}.q_net", order)

    def _link_actor_and_critics(self, algo: Mapping[str, Any]) -> None:
        self.optimizers = {
            "actor.optimizer": ("optimizer", "actor."),
            "critic.optimizer": ("critic_optimizer", "critic."),
        }
        order = self._link_extractor("policy.actor", "actor.features_extractor")
        if algo["name"] == "sac":
            self._link_gaussian_actor(order, algo["use_sde"])
        else:
            self._link_mlp("policy.actor", "actor.mu", order)
            self._link_extractor("target.actor", "actor_target.features_extractor")
            self._link_mlp("target.actor", "actor_target.mu", order)

        names = ["critic", "twin", *(f"twin{n}" for n in range(2, algo["n_critics"]))]
        for ours, theirs in (("policy", "critic"), ("target", "critic_target")):
            self._link_extractor(f"{ours}.critic", f"{theirs}.features_extractor")
            for number, name in enumerate(names[: algo["n_critics"]]):
                self._link_mlp(f"{ours}.{name}", f"{theirs}.qf{number}", order)

    def _link_gaussian_actor(self, order: Array | None, uses_sde: bool) -> None:
        _, last = self._link_layers("policy.actor", "actor.latent_pi", order)
        self._link_dense("policy.actor.head", "actor.mu.0" if uses_sde else "actor.mu", last)
        self._link_log_std("actor.log_std", last)
        for part in () if uses_sde else ("weight", "bias"):
            variable, positions = self.links[f"actor.mu.{part}"]
            for name, half in zip(("mu", "log_std"), np.split(positions, 2), strict=True):
                self.links[f"actor.{name}.{part}"] = Link(variable, half)

    def _link_log_std(self, theirs: str, order: Array | None) -> None:
        if (variable := "policy.action.log_std") in self._shapes:
            positions = self._positions(variable)
            is_matrix = positions.ndim == 2
            self.links[theirs] = Link(
                variable, _columns(positions, order).T if is_matrix else positions
            )

    def _link_extractor(self, ours: str, theirs: str) -> Array | None:
        """Returns where each of its features lies among ours, unless the two orders agree."""
        if isinstance(encoder := self._network.get("encoder"), str) and ":" in encoder:
            self._link_module(f"{ours}.encoder.0", theirs)
            return None

        orders = {}
        for key, space in parts(self._agent.observation_space).items():
            own = f"{ours}.obs" if key is None else f"{ours}.obs.{key}"
            if f"{own}.3.bias" in self._shapes:
                self._link_cnn(own, theirs if key is None else f"{theirs}.extractors.{key}")
                orders[key] = np.arange(self._shapes[f"{own}.3.bias"][0])
            else:
                orders[key] = self._flat_order(space)

        # Rollick joins the parts by their sorted keys.
        keys = sorted(orders, key=str)
        starts = dict(zip(keys, np.cumsum([0, *(len(orders[key]) for key in keys)]), strict=False))
        return np.concatenate([starts[key] + order for key, order in orders.items()])

    def _flat_order(self, space: Space[Any]) -> Array:
        """We flatten three axes with the channels last, and they an image with them first."""
        order: Array = np.arange(flatdim(space))
        shape = space.shape or ()
        if len(shape) != 3 or order.size != math.prod(shape):
            return order
        channels = self._network.get("channels", "first" if shape[0] < shape[2] else "last")
        if channels == "first":
            order = order.reshape(*shape[1:], shape[0]).transpose(2, 0, 1)
        order = order.reshape(shape)
        return (order.transpose(2, 0, 1) if has_channels_last(space) else order).ravel()

    def _link_cnn(self, ours: str, theirs: str) -> None:
        for number in range(3):
            self._link_module(f"{ours}.{number}", f"{theirs}.cnn.{2 * number}")
            variable, positions = self.links[name := f"{theirs}.cnn.{2 * number}.weight"]
            self.links[name] = Link(variable, positions.transpose(3, 2, 0, 1))

        channels, inputs = self._shapes[f"{ours}.2.bias"][0], self._shapes[f"{ours}.3.weight"][1]
        order = np.arange(inputs).reshape(-1, channels).T.ravel()
        self._link_dense(f"{ours}.3", f"{theirs}.linear.0", order)

    def _link_mlp(self, ours: str, theirs: str, order: Array | None) -> None:
        """Hidden layers and a head, in one `Sequential`."""
        count, last = self._link_layers(ours, theirs, order)
        self._link_dense(f"{ours}.head", f"{theirs}.{2 * count}", last)

    def _link_layers(self, ours: str, theirs: str, order: Array | None) -> tuple[int, Array | None]:
        """Returns their number, and the order of the features that follow them."""
        # An activation in PyTorch has a number here too.
        stride, count = 2 if "layers" in self._network else 1, 0
        while f"{ours}.{stride * count}.bias" in self._shapes:
            self._link_dense(f"{ours}.{stride * count}", f"{theirs}.{2 * count}", order)
            if stride == 2:
                self._link_module(f"{ours}.{2 * count + 1}", f"{theirs}.{2 * count + 1}")
            count, order = count + 1, None
        return count, order

    def _link_dense(self, ours: str, theirs: str, order: Array | None) -> None:
        self._link_module(ours, theirs)
        if link := self.links.get(f"{theirs}.weight"):
            self.links[f"{theirs}.weight"] = Link(link.variable, _columns(link.positions, order))

    def _link_module(self, ours: str, theirs: str) -> None:
        for name in self._shapes:
            if name.startswith(f"{ours}."):
                self.links[theirs + name.removeprefix(ours)] = Link(name, self._positions(name))

    def _alias(self, name: str, other: str) -> None:
        shared = {key: link for key, link in self.links.items() if key.startswith(f"{name}.")}
        self.links |= {other + key.removeprefix(name): link for key, link in shared.items()}

    def _positions(self, variable: str) -> Array:
        return np.arange(math.prod(self._shapes[variable])).reshape(self._shapes[variable])


def _columns(matrix: Array, order: Array | None) -> Array:
    """With its first columns in that order. Any others, such as a critic's actions, stay."""
    if order is None or len(order) > matrix.shape[1]:
        return matrix
    return np.hstack([matrix[:, order], matrix[:, len(order) :]])
