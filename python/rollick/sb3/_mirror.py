"""`model.policy`: a real Stable-Baselines3 policy, whose weights follow the agent's and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rollick import Agent
from rollick.errors import ConfigError
from rollick.sb3 import _library
from rollick.sb3._images import channels_first
from rollick.sb3._weights import Arrays, Weights


class Mirror:
    def __init__(self, agent: Agent, policy_class: Any, policy_kwargs: Mapping[str, Any]) -> None:
        import torch

        self._agent, self.weights = agent, Weights(agent)
        keywords = {key: _library.resolved(value) for key, value in policy_kwargs.items()}
        with torch.random.fork_rng(devices=[]):
            space = channels_first(agent.observation_space)
            self.policy = policy_class(space, agent.action_space, lambda _: 0.0, **keywords)
        self.policy.set_training_mode(False)

        self._outline = self._outlined()
        if missing := self.weights.links.keys() - self._outline.keys():
            raise ConfigError(
                f"these policy_kwargs make no {min(missing)}, which the model has; pass the ones "
                "that it was trained with to load, as policy_kwargs="
            )
        self._known: Arrays = {}
        """The tensors as they last were on both sides."""
        self._revision: object = None
        self.sync()

    def sync(self) -> None:
        """Gives the agent what a script has changed, and takes what training has."""
        if self._outlined() != self._outline:
            raise ConfigError(
                "a layer of model.policy was replaced or frozen, which training would not notice; "
                "do that in a features_extractor_class"
            )
        tensors = {name: own.numpy() for name, own in self.policy.state_dict().items()}
        known = self._known.items()
        if changed := [name for name, own in known if not np.array_equal(tensors[name], own)]:
            self.weights.write({name: tensors[name] for name in changed})

        if self._revision != (revision := self._agent._training().revision):
            self._revision, self._known = revision, {}
            for name, values in self.weights.read().items():
                if values.size != tensors[name].size:
                    raise ConfigError(
                        f"these policy_kwargs give {name} another size than the model's"
                    )
                self._known[name] = tensors[name][...] = values.reshape(tensors[name].shape)

    def parameters(self) -> dict[str, dict[str, Any]]:
        """The policy's `state_dict()`, and each optimiser's."""
        import torch

        tensors = {name: own.clone() for name, own in self.policy.state_dict().items()}
        parameters: dict[str, dict[str, Any]] = {"policy": tensors}
        for name, optimizer in self.optimizers().items():
            own = optimizer.state_dict()
            state = {
                number: {key: torch.tensor(values) for key, values in averages.items()}
                for number, averages in self.weights.read_optimizer(name, tensors, own).items()
            }
            parameters[name] = own | {"state": state}
        return parameters

    def optimizers(self) -> dict[str, Any]:
        owners = {name: name.removesuffix(".optimizer") for name in self.weights.optimizers}
        return {
            name: getattr(self.policy, own, self.policy).optimizer for name, own in owners.items()
        }

    def _outlined(self) -> dict[str, object]:
        tensors = self.policy.state_dict(keep_vars=True).items()
        return {name: (own.shape, own.requires_grad) for name, own in tensors}
