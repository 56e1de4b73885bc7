"""Learning from demonstrations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rollick._agent import Agent
from rollick._envs import EnvLike
from rollick._keywords import RunKeywords, Schedule
from rollick._request import DEFAULT

if TYPE_CHECKING:
    from typing_extensions import Unpack


class BC(Agent, algo="bc"):
    """Behaviour cloning. Its steps count the samples that it trains on.

    Args:
        environment: What gives the spaces, and is evaluated on. Training never steps it.
        dataset: The path of an NPZ or CSV file, a dict of arrays by the same names, a pair
            `(observations, actions)`, or a Minari dataset.
        learning_rate: Adam's step size.
        batch_size: Samples in each gradient step.
        validation: The share of the episodes that is held out and only measured.
        class_weights: For one discrete action, what the loss of each value is multiplied by.
        logit_penalty: The weight of half the sum of a sample's squared logits.
        common: `network`, `seed` and the rest of `RunKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        dataset: Any = DEFAULT,
        learning_rate: Schedule = DEFAULT,
        batch_size: int = DEFAULT,
        validation: float = DEFAULT,
        class_weights: Sequence[float] | None = DEFAULT,
        logit_penalty: float = DEFAULT,
        **common: Unpack[RunKeywords],
    ) -> None:
        self._construct(locals())
