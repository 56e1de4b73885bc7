"""An algorithm's `Update`s and `Target`s, as the core's `Training`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor, nn

from rollick._torch.refusal import RefusalError
from rollick.torch import Target, Update

MAX_UPDATES = 32


class Training:
    """The engine steps and averages whole groups of parameters. So two parameters share a group if
    the same updates train them, and the same targets follow them."""

    def __init__(self, module: nn.Module, updates: Sequence[Update]) -> None:
        if not 0 < len(updates) <= MAX_UPDATES or not all(
            isinstance(own, Update) for own in updates
        ):
            raise RefusalError(f"must give 1 to {MAX_UPDATES} rollick.torch.Update from updates()")
        targets = [own for own in module.modules() if isinstance(own, Target)]
        trained = [_parameters(own.weights) for own in updates]
        followed = [_parameters(own.online) for own in targets]
        if not all(own and own <= set(module.parameters()) for own in trained):
            raise RefusalError("has an Update whose weights are frozen, or are not its own")

        by_users: dict[tuple[bool, ...], list[Tensor]] = {}
        for parameter in module.parameters():
            users = tuple(parameter in own for own in (*trained, *followed))
            if any(users[: len(trained)]) and parameter.numel():
                by_users.setdefault(users, []).append(parameter)
        self.groups = list(by_users.values())
        self._online = len(self.groups)

        self._updates = [
            _described(update, name) | {"groups": self._groups_in(own)}
            for update, name, own in zip(updates, _names(updates), trained, strict=True)
        ]
        self._targets = [
            each for own in zip(targets, followed, strict=True) for each in self._follow(*own)
        ]

    def describe(self, acting: set[Tensor]) -> dict[str, Any]:
        """`acting` has the weights that `act` reads."""
        read = (number for number, own in enumerate(self.groups) if acting.intersection(own))
        return {
            "groups": [len(group) for group in self.groups],
            "acting": min(next(read, 0), self._online - 1),
            "updates": self._updates,
            "targets": self._targets,
        }

    def _groups_in(self, parameters: set[Tensor]) -> list[int]:
        return [number for number in range(self._online) if self.groups[number][0] in parameters]

    def _follow(self, target: Target, followed: set[Tensor]) -> Iterator[dict[str, Any]]:
        """Adds a group for each one that the target follows."""
        if not self._groups_in(followed):
            raise RefusalError("has a Target of a module that no Update trains")
        if not (target.tau is None or 0 < target.tau <= 1):
            raise RefusalError(f"has a Target with tau={target.tau}, which must lie in (0, 1]")

        copies: dict[Tensor, Tensor] = dict(
            zip(target.online.parameters(), target.copy.parameters(), strict=True)
        )
        for online in self._groups_in(followed):
            self.groups.append([copies[parameter] for parameter in self.groups[online]])
            group = len(self.groups) - 1
            yield {"group": group, "online": online, "every": _period(target), "tau": target.tau}


def _parameters(weights: Any) -> set[Tensor]:
    """Those that are not frozen."""
    if isinstance(weights, Tensor):
        return {weights} if weights.requires_grad else set()
    parts = weights.parameters() if isinstance(weights, nn.Module) else weights
    return set().union(*map(_parameters, parts))


def _names(updates: Sequence[Update]) -> list[str]:
    """`critic` for the method `critic_loss`. It is logged as `train/critic_loss`."""
    names: list[str] = []
    for number, update in enumerate(updates, 1):
        name = re.sub(r"_?loss$", "", getattr(update.loss, "__name__", "")).strip("_").lower()
        name = name if re.fullmatch(r"[a-z0-9_]+", name) else "update"
        names.append(f"{name}{number}" if name in names else name)
    return names


def _described(update: Update, name: str) -> dict[str, Any]:
    rate, limit = update.lr, update.max_grad_norm
    if not (rate is None or 0 <= rate < math.inf) or not (limit is None or limit > 0):
        raise RefusalError(f"has an Update with lr={rate} and max_grad_norm={limit}")
    # JSON has no infinity.
    limit = limit and min(float(limit), 1e300)
    rate = rate and float(rate)
    return {"name": name, "every": _period(update), "learning_rate": rate, "max_grad_norm": limit}


def _period(own: Update | Target) -> int:
    if not 1 <= own.every < 2**63 or own.every % 1:
        raise RefusalError(f"has every={own.every}, which must be a whole number from 1 up")
    return int(own.every)
