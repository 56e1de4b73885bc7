"""A user's function as the teacher that the core asks for advice."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rollick._layout import Array, Layout
from rollick._spaces import Description
from rollick.errors import TrainingError


def on_leaves(teacher: Callable[[Any], Any], spaces: Description) -> Callable[[list[Array]], float]:
    """The teacher as a function from an observation's flat leaves to one number."""
    observations = Layout("obs", spaces["observation"])

    def ask(leaves: list[Array]) -> float:
        action = teacher(observations.assemble(leaves))
        try:
            return float(np.asarray(action).item())
        except (TypeError, ValueError):
            hint = "; predict gives (action, state), so return only the first"
            raise TrainingError(
                f"advice.teacher returned {action!r:.80}, which is not one action"
                + hint * isinstance(action, tuple)
            ) from None

    return ask
