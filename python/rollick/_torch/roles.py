"""How a layer, a loss, a bonus and an algorithm are made, and which of their code is translated."""

from __future__ import annotations

import inspect
import json
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rollick import _core
from rollick._torch import weights
from rollick._torch.batch import Batch, Policy
from rollick._torch.refusal import RefusalError, call_users
from rollick._torch.run import Method, Run
from rollick._torch.samples import Samples
from rollick._torch.training import Training
from rollick._torch.translation import FEWEST_ROWS, Translation, Translator
from rollick.torch import Target


@dataclass
class Translated:
    """The core's `Module`."""

    functions: list[_core.Function]
    weights: dict[str, Tensor]
    """The functions' parameters."""
    trained: list[Tensor]
    """The first of those."""
    training: str | None = None


def make(factory: Callable[..., Any], place: Mapping[str, Any], seed: int) -> nn.Module:
    """Calls a user's factory, under a seed. A loss that is a function needs no making."""
    samples, role = Samples(place), place["role"]
    with _seeded(seed):
        if role == "loss" and not isinstance(factory, type | nn.Module):
            owner = getattr(factory, "__self__", None)
            return owner if isinstance(owner, nn.Module) else nn.Module()

        module = factory if isinstance(factory, nn.Module) else _construct(factory, samples)
        if not isinstance(module, nn.Module):
            raise RefusalError(f"must give an nn.Module, not {type(module).__name__}")
        if any(map(nn.parameter.is_lazy, module.parameters())):
            for method in methods(role, module, factory):
                Run(samples, [0, 1], holds_noise=True)(method)
    return module


def translate(factory: Callable[..., Any], place: Mapping[str, Any], seed: int) -> Translated:
    module, role = make(factory, place, seed), place["role"]
    with _seeded(0), torch.inference_mode(False), torch.enable_grad():
        if role == "algorithm":
            return _translate_algorithm(module, Samples(place))
        if any(isinstance(own, Target) for own in module.modules()):
            raise RefusalError("has a Target, which follows only in a rollick.torch.Algorithm")

        own = weights.of(module)
        translator = Translator(module, own, Samples(place))
        results = [translator.translate(method) for method in methods(role, module, factory)]

    if role == "layer" and len(results[0].results) < FEWEST_ROWS:
        raise RefusalError(
            "fails, or gives NaN or infinity, on nearly all samples of its space; give the Box the "
            "bounds that the code needs, or clamp what it reads"
        )
    trained = [weight for weight in own.values() if weight.requires_grad]
    if role == "bonus" and len(results) > 1 and not trained:
        raise RefusalError("has a loss, but no parameter that is trained")
    return Translated([result.function for result in results], own, trained)


def layer(module: nn.Module) -> Method:
    def call(run: Run) -> Tensor:
        features = module(Batch(run).obs)
        if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != len(run.rows):
            raise RefusalError(
                f"must give a tensor of [batch, features], but gives {_described(features, run)}; "
                "end with .flatten(1), and give squeeze an axis"
            )
        return features

    return Method(call)


def _construct(factory: Callable[..., Any], samples: Samples) -> Any:
    """PyTorch's own layers take no space, and another class need not."""
    given = [space for space in (samples.input.space, samples.actions) if space is not None]
    is_pytorchs = isinstance(factory, type) and factory.__module__.startswith("torch.nn.")
    takes_nothing = isinstance(factory, type) and (
        factory.__init__ is nn.Module.__init__  # type: ignore[misc]
        or not inspect.signature(factory).parameters
    )
    return call_users(factory, *(() if is_pytorchs or takes_nothing else given))


def methods(role: str, module: Any, factory: Callable[..., Any]) -> list[Method]:
    """In the order of the core's `Role`."""
    if role == "layer":
        return [layer(module)]
    if role == "loss":
        loss = module if isinstance(factory, type) else factory
        return [_per_row(lambda run: loss(Batch(run), Policy(run)), is_loss=True)]
    if role == "bonus":
        reward = _per_row(lambda run: module.reward(Batch(run)), is_loss=False)
        return [reward, *([_of_batch(module.loss)] if hasattr(module, "loss") else [])]
    losses = [_of_batch(update.loss) for update in call_users(module.updates)]
    return [_acting(module, True), _acting(module, False), *losses]


def _of_batch(loss: Callable[[Batch], Tensor]) -> Method:
    return _per_row(lambda run: loss(Batch(run)), is_loss=True)


def _per_row(compute: Callable[[Run], Any], is_loss: bool) -> Method:
    def call(run: Run) -> Tensor:
        result = compute(run)
        if not isinstance(result, Tensor) or (len(run.rows) == 1 and result.numel() != 1):
            wanted = "a scalar, or one number a row" if is_loss else "one number a row"
            raise RefusalError(f"must give {wanted}, but gives {_described(result, run)}")
        return result

    return Method(call, is_loss, may_draw=True)


def _acting(module: Any, deterministic: bool) -> Method:
    further = inspect.signature(module.act).parameters.keys() & {"legal", "progress"}

    def call(run: Run) -> Tensor:
        batch, size = Batch(run), run.samples.sizes["action"]
        with _without_dropout(module, deterministic), torch.no_grad():
            given = {name: getattr(batch, name) for name in sorted(further)}
            action = module.act(batch.obs, deterministic, **given)
        if not isinstance(action, Tensor) or (len(run.rows) == 1 and action.numel() != size):
            problem = f"must give an action of {size} for each row, but act gives"
            raise RefusalError(f"{problem} {_described(action, run)}")
        return action

    return Method(call, may_draw=True)


def _translate_algorithm(module: Any, samples: Samples) -> Translated:
    if not (hasattr(module, "act") and hasattr(module, "updates")):
        raise RefusalError("needs the methods act and updates; see rollick.torch.Algorithm")
    training = Training(module, call_users(lambda: list(module.updates())))
    trained = [parameter for group in training.groups for parameter in group]

    names = {weight: name for name, weight in weights.of(module).items()}
    own = {names[weight]: weight for weight in (*trained, *names)}
    translator = Translator(module, own, samples)
    results = [translator.translate(method) for method in methods("algorithm", module, module)]
    _check_acting(results[0], results[1], samples)

    described = training.describe({own[name] for name in results[0].reads & own.keys()})
    return Translated([result.function for result in results], own, trained, json.dumps(described))


def _check_acting(greedy: Translation, exploring: Translation, samples: Samples) -> None:
    if any(name.startswith("noise#") for name in greedy.function.inputs):
        raise RefusalError("draws random numbers in act although deterministic is true")
    if isinstance(space := samples.actions, spaces.Discrete):
        actions = {float(action) for action in (*greedy.results, *exploring.results)}
        if wrong := actions - set(range(space.n)):
            raise RefusalError(
                f"must give an index from 0 to {space.n - 1} in act, not {min(wrong)}"
            )


def _described(result: Any, run: Run) -> str:
    kind = list(result.shape) if isinstance(result, Tensor) else type(result).__name__
    return f"{kind} for a batch of {len(run.rows)}"


@contextmanager
def _without_dropout(module: nn.Module, is_on: bool) -> Iterator[None]:
    modes = {part: part.training for part in module.modules() if is_on}
    try:
        for part in modes:
            part.training = False
        yield
    finally:
        for part, mode in modes.items():
            part.training = mode


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The user's own generators are left as they were."""
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([]):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
