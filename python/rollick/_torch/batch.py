"""The `batch` and the `policy` that users' code is given."""

from __future__ import annotations

from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor

from rollick._torch.run import Run

VECTORS = ("features", "probs", "q", "q_values")
POLICY = "policy."


class Batch:
    """Its attributes are the fields that the core offers here."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __getattr__(self, name: str) -> Any:
        _require(self._run, "batch", "", name)
        with torch.enable_grad():
            value = vars(self)[name] = _shaped(self._run, name, self._run.read(name))
        return value


class Policy:
    """Runs the network on observations."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __call__(self, obs: Any) -> Prediction:
        return Prediction(self._run, self._run.pass_on(self._run.samples.input.pack(obs)))


class Prediction:
    """What the network says. It has a gradient if it was asked for with gradients on."""

    def __init__(self, run: Run, obs: int) -> None:
        self._run, self._obs, self._has_gradient = run, obs, torch.is_grad_enabled()

    def __getattr__(self, name: str) -> Any:
        _require(self._run, "policy(obs)", POLICY, name)
        if name in ("log_prob", "q"):
            return lambda action: self._ask(name, torch.is_grad_enabled(), self._passed(action))
        if name in ("entropy", "sample"):
            return lambda: self._ask(name, torch.is_grad_enabled())
        return self._ask(name, True)

    def _ask(self, name: str, has_gradient: bool, *action: int) -> Any:
        with torch.set_grad_enabled(self._has_gradient and has_gradient):
            return _shaped(self._run, name, self._run.read(POLICY + name, self._obs, *action))

    def _passed(self, action: Tensor) -> int:
        flat = action.reshape(len(self._run.rows), self._run.samples.sizes["action"])
        return self._run.pass_on(flat.float().clone())


def _require(run: Run, owner: str, prefix: str, name: str) -> None:
    fields = [own for own in run.samples.sizes if own.startswith(POLICY) == bool(prefix)]
    if prefix + name not in fields:
        names = ", ".join(own.removeprefix(prefix) for own in fields)
        raise AttributeError(f"{owner} has no {name} here, only {names}")


def _shaped(run: Run, name: str, flat: Tensor) -> Any:
    if name in ("obs", "next_obs"):
        return run.samples.input.unpack(flat)
    if name in ("action", "mode", "sample"):
        space = run.samples.actions
        assert space is not None
        actions = flat if space.shape is None else flat.view(len(flat), *space.shape)
        is_whole = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        return actions.long() if is_whole else actions
    if name in ("legal", "next_legal"):
        return flat.bool()
    # A target is several numbers where the critics give quantiles.
    return flat if name in VECTORS else flat.squeeze(1)
