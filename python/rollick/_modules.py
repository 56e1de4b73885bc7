"""Users' PyTorch modules: their names in a config, and the code behind those names."""

from __future__ import annotations

import copy
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rollick import _core, _importing
from rollick._digest import digest
from rollick.errors import ConfigError

if TYPE_CHECKING:
    from torch import nn

Factory: TypeAlias = Callable[..., Any]
Place: TypeAlias = Mapping[str, Any]
"""The core's `ModuleRequest`."""
Answer: TypeAlias = tuple[list[_core.Function], int, str | None, NDArray[np.float32]]
"""The graphs, how many of their parameters are trained, any `Training`, and all their values."""


class Modules:
    """Answers the core's requests for modules.

    Args:
        import_folder: Where else to look for the module of a `module:Class`.
    """

    def __init__(self, import_folder: str | None = None) -> None:
        self._import_folder = import_folder
        self._factories: dict[str, Factory] = {}
        self._trained: dict[str, list[Any]] = {}
        """The parameters in each place."""

    def name(self, factory: Factory) -> str:
        """What stands for a factory in the config."""
        named = _definition(factory)
        label = f"{named.__module__}:{named.__qualname__}"
        label += f"#{digest(factory):08x}" if isinstance(factory, partial) or "<" in label else ""
        while self._factories.setdefault(label, factory) is not factory:
            label += "'"
        return label

    def translate(self, place: Place, seed: int, may_import: bool) -> Answer | None:
        source = place["source"]
        if source not in self._factories and not may_import:
            return None
        if not importlib.util.find_spec("torch"):
            raise ConfigError(f'{place["key"]} needs PyTorch; run: pip install "rollick[torch]"')
        if source not in self._factories:
            self._factories[source] = self._import(place)

        from rollick._torch import roles, weights

        with _blaming(place, self._factories[source]):
            result = roles.translate(self._factories[source], place, seed)
        self._ensure_unshared(place, result.trained)
        return (
            result.functions,
            len(result.trained),
            result.training,
            weights.joined(result.weights),
        )

    def rebuild(
        self, owner: _core.Policy | _core.Trainer, given: Mapping[str, Factory]
    ) -> dict[str, nn.Module]:
        """New modules with their owner's weights. A loss without any is left out."""
        stored = {_short_name(own[0]["name"]): own for own in owner.modules()}
        stored = {name: own for name, own in stored.items() if own[2] or own[0]["role"] != "loss"}
        if unknown := given.keys() - stored.keys():
            raise ConfigError(f"there is no module {min(unknown)!r}, only {sorted(stored)}")

        by_source = {stored[name][0]["source"]: factory for name, factory in given.items()}
        modules = {}
        for name, (place, seed, shapes, values) in stored.items():
            from rollick._torch import roles, weights

            factory = given.get(name, by_source.get(place["source"]))
            factory = self._known(place["source"]) if factory is None else factory
            if factory is None:
                raise ConfigError(
                    f"a saved file holds no code, and {place['source']} is not imported; call "
                    f"modules({{{name!r}: YourClass}})"
                )
            with _blaming(place, factory):
                # A factory may return parts that the user still holds.
                modules[name] = copy.deepcopy(roles.make(factory, place, seed))
                weights.load(modules[name], dict(shapes), values)
        return modules

    def _import(self, place: Place) -> Factory:
        where, _, name = place["source"].rpartition(":")
        if self._import_folder:
            sys.path.append(self._import_folder)
        try:
            found: Any = _importing.import_module(place["key"], where)
        except ImportError as error:
            raise ConfigError(f"{place['key']} cannot import {where}: {error}") from error

        for part in name.split("."):
            found = getattr(found, part, None)
        if not callable(found):
            raise ConfigError(
                f"{place['key']} names {name!r}, but {where} has no such class or function"
            )
        return found  # type: ignore[no-any-return]

    def _known(self, source: str) -> Factory | None:
        """A file's word is taken only for a module class that the program has imported itself."""
        from torch import nn

        where, _, name = source.rpartition(":")
        module = sys.modules.get(Path(where).stem if where.endswith(".py") else where)
        found = getattr(module, "__dict__", {}).get(name)
        is_module = isinstance(found, type) and issubclass(found, nn.Module)
        return self._factories.get(source, found if is_module else None)

    def _ensure_unshared(self, place: Place, trained: list[Any]) -> None:
        """Each place has its own variables, so weights in two places would part. Only an actor and
        its critic are meant to."""
        self._trained[place["name"]] = trained
        for other, theirs in self._trained.items():
            ours, others = place["name"].split(".")[:2], other.split(".")[:2]
            is_copy = ours[0] == others[0] == "policy" and ours != others
            if other != place["name"] and not is_copy and {*map(id, trained)} & {*map(id, theirs)}:
                raise ConfigError(
                    f"{place['key']} shares parameters with {_short_name(other)}, which would be "
                    "trained separately; let one network.encoder read a whole Dict, and let a loss "
                    "read batch.features"
                )


@contextmanager
def _blaming(place: Place, factory: Factory) -> Iterator[None]:
    from rollick._torch.refusal import RefusalError

    try:
        yield
    except RefusalError as refusal:
        named = _definition(factory)
        try:
            definition = f"{inspect.getfile(named)}:{inspect.getsourcelines(named)[1]}"
        except (OSError, TypeError):
            definition = place["source"]
        message = f"{place['key']} cannot be {named.__qualname__}: {refusal.message(definition)}"
        raise ConfigError(message) from refusal.__cause__


def _definition(factory: Factory) -> Any:
    """The class or function behind a factory."""
    factory = getattr(factory, "__wrapped__", factory)
    factory = factory.func if isinstance(factory, partial) else factory
    return factory if hasattr(factory, "__qualname__") else type(factory)


def _short_name(name: str) -> str:
    """`policy.actor.encoder.0` is `encoder`, and `policy.actor.obs.arm.0` is `encoders.arm`."""
    name = name.removeprefix("policy.").removeprefix("actor.").removesuffix(".module")
    name = re.sub(r"^([^.]*\.)??obs\.", r"\1encoders.", name)
    name, count = re.subn(r"^((?!encoder)[^.]*\.)?(\d+)$", r"\1layers.\2", name)
    return name if count else name.removesuffix(".0")
