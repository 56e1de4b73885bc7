"""Action masks, from an environment's `action_masks()` or its `info`, into the buffers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper

from rollick._envs.buffers import Buffers
from rollick._layout import Array, MismatchError
from rollick._masks import flatten_mask
from rollick.errors import ConfigError, TrainingError

METHOD = "action_masks"
KEY = "action_mask"


class MaskSlot:
    """One copy's mask in the buffers. It allows everything while the copy offers none."""

    def __init__(self, buffers: Buffers, masks: Array, copy: int) -> None:
        self.flags = masks.reshape(buffers.count, buffers.action_layout.mask_width)[copy]
        self.is_set = False
        self._buffers, self._copy = buffers, copy

    def write(self, mask: Any) -> None:
        if mask is None:
            if self.is_set:
                self.flags.fill(1)
                self.is_set = False
            return

        try:
            self.flags[:] = flatten_mask(self._buffers.action_layout, mask, ())
        except MismatchError as mismatch:
            raise TrainingError(
                f"environment copy {self._copy} gave {mismatch}; to ignore its masks, set "
                "env.action_masks to false"
            ) from None
        if not self.is_set:
            self.is_set, self._buffers.has_masks[0] = True, 1

    def copy_from(self, other: MaskSlot) -> None:
        self.flags[:], self.is_set = other.flags, other.is_set


def mask_method(env: Any) -> Callable[[], Any] | None:
    """The outermost `action_masks` among the layers of a single environment."""
    method = env.get_wrapper_attr(METHOD) if env.has_wrapper_attr(METHOD) else None
    return method if callable(method) else None


class VectorMasks:
    """The masks of a ready `VectorEnv`, copy by copy. None stands for a copy that offers none."""

    def __init__(self, env: Any) -> None:
        self._count: int = env.num_envs
        self._method = _vector_method(env)

    def offered(self, info: Any) -> list[Any] | None:
        """Each copy's mask as things stand, or None if there are none at all."""
        if self._method:
            return self._rows(self._method())
        if isinstance(info, list | tuple):
            return [own.get(KEY) for own in info]
        if info.get(KEY) is None:
            return None

        present = info.get(f"_{KEY}", [True] * self._count)
        rows = self._rows(info[KEY])
        return [row if is_present else None for row, is_present in zip(rows, present, strict=True)]

    def final(self, final_info: Any) -> Any:
        """The last mask of a copy that has already restarted, so that its method cannot tell."""
        return final_info.get(KEY) if isinstance(final_info, Mapping) and not self._method else None

    def _rows(self, masks: Any) -> list[Any]:
        """Splits a batch, in which dicts and tuples hold a batch for each part of the action."""
        if masks is None:
            return [None] * self._count
        if isinstance(masks, Mapping):
            parts = {key: self._rows(part) for key, part in masks.items()}
            return [{key: rows[copy] for key, rows in parts.items()} for copy in range(self._count)]
        if isinstance(masks, tuple):
            return list(zip(*map(self._rows, masks), strict=True))

        if not hasattr(masks, "__len__") or len(masks) != self._count:
            raise TrainingError(
                f"the vector environment must give an action mask for each of its {self._count} "
                f"copies, not {masks!r:.80}"
            )
        return list(masks)


def _vector_method(env: Any) -> Callable[[], Any] | None:
    """The `action_masks` of a layer of the vector environment, else those of its copies."""
    method: Callable[[], Any] | None = getattr(env, METHOD, None)
    if callable(method):
        return method
    if isinstance(env, VectorWrapper):
        return _vector_method(env.env)
    if not isinstance(env, SyncVectorEnv | AsyncVectorEnv):
        return None

    have_method = env.call("has_wrapper_attr", METHOD)
    if any(have_method) and not all(have_method):
        raise ConfigError(f"either all copies of a VectorEnv need {METHOD}(), or none")
    return (lambda: list(env.call(METHOD))) if all(have_method) else None
