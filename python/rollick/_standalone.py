"""Networks that you fit to observations from anywhere, outside any run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike

from rollick import _core, _spaces
from rollick._layout import Array, Layout
from rollick._request import DEFAULT, Request
from rollick.errors import ConfigError


class RND:
    """A measure of how unlike an observation is to the ones that it was fitted on.

    Args:
        space: A Gymnasium space, or the shape of an observation of floats.
        statistics: Standardise by all that was fitted so far, or by the first `fit` alone.

    The other settings are those of the same names under `[bonus.rnd]`.
    """

    def __init__(
        self,
        space: Space[Any] | int | tuple[int, ...],
        *,
        encoder: str | Sequence[Any] = DEFAULT,
        features: int = DEFAULT,
        noisy: bool = DEFAULT,
        learning_rate: float = DEFAULT,
        batch_size: int = DEFAULT,
        statistics: Literal["running", "fixed"] = DEFAULT,
        mean: Sequence[float] | None = DEFAULT,
        deviation: Sequence[float] | None = DEFAULT,
        seed: int = DEFAULT,
        threads: int | None = DEFAULT,
    ) -> None:
        arguments, excluded = dict(locals()), ("self", "space", "seed", "threads")
        own = {k: v for k, v in arguments.items() if k not in excluded and v is not DEFAULT}
        request = Request(_core.Settings())
        table = {"rnd": own | {"warm_up": 0}}
        request.apply("RND", {"seed": seed, "threads": threads, "bonus": table})

        description = _spaces.describe(_as_space(space), "obs")
        self._model = _core.Novelty(description, request.settings)
        self._layout = Layout("obs", description)

    def fit(self, observations: Any, n_epochs: int = 1) -> float:
        """Trains for some passes over a batch, and returns the mean loss of the last pass."""
        _check_epochs(n_epochs)
        batch, leaves = _flatten(self._layout, observations)
        return self._model.fit(math.prod(batch), leaves, n_epochs)

    def score(self, observations: Any) -> Any:
        """The predictor's error: a number, or an array for a batch. Asking changes nothing."""
        batch, leaves = _flatten(self._layout, observations)
        return self._model.score(math.prod(batch), leaves).reshape(batch)[()]


class Regressor:
    """A network from an observation to one number, which learns your targets by squared error.

    Observations are standardised by all that were fitted, and targets by those of the first `fit`.

    Args:
        space: A Gymnasium space, or the shape of an observation of floats.
        encoder: All before the last linear layer; by default two layers of 64, or a CNN for images.
        learning_rate: Adam's step size.
        batch_size: Observations in each gradient step.
    """

    def __init__(
        self,
        space: Space[Any] | int | tuple[int, ...],
        *,
        encoder: str | Sequence[Any] | None = None,
        learning_rate: float = 1e-3,
        batch_size: int = 128,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        given = {k: v for k, v in locals().items() if k not in ("self", "space") and v is not None}
        description = _spaces.describe(_as_space(space), "obs")
        self._model = _core.Regressor(description, given)
        self._layout = Layout("obs", description)

    def fit(self, observations: Any, targets: ArrayLike, n_epochs: int = 1) -> float:
        """Trains for some passes over a batch, and returns the last pass's mean squared error."""
        _check_epochs(n_epochs)
        batch, leaves = _flatten(self._layout, observations)
        numbers = np.asarray(targets, np.float32)
        if numbers.shape not in (batch, (*batch, 1)):
            raise ConfigError(f"targets must have the batch's shape, {batch}, not {numbers.shape}")
        return self._model.fit(math.prod(batch), leaves, numbers.ravel(), n_epochs)

    def predict(self, observations: Any) -> Any:
        """A number, or an array for a batch. Asking changes nothing."""
        batch, leaves = _flatten(self._layout, observations)
        return self._model.predict(math.prod(batch), leaves).reshape(batch)[()]


def _check_epochs(n_epochs: int) -> None:
    if not isinstance(n_epochs, int | np.integer) or not 0 < n_epochs <= 10_000:
        raise ConfigError(f"n_epochs must be a whole number from 1 to 10000, not {n_epochs!r}")


def _flatten(layout: Layout, observations: Any) -> tuple[tuple[int, ...], list[Array]]:
    return layout.flatten(observations, layout.leaves)


def _as_space(space: Any) -> Any:
    shape = (space,) if isinstance(space, int) else space
    if not isinstance(shape, tuple):
        return space
    if not all(isinstance(n, int) and n > 0 for n in shape) or math.prod(shape) > _spaces.MAX_SIZE:
        raise ConfigError(
            f"a shape has whole numbers from 1 up, and {_spaces.MAX_SIZE} entries at most: {space}"
        )
    return spaces.Box(-np.inf, np.inf, shape)
