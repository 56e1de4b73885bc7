"""Returning a copy to a saved moment.

Pickling does not snapshot an environment: many keep only their constructor's arguments. So a copy
is saved through its own hooks if it has them, and otherwise as the recipe for its open episode:
the generator's state before the reset, and the actions since. A replay is then checked.
"""

from __future__ import annotations

import inspect
import json
import warnings
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rollick._envs import statistics
from rollick._envs.buffers import InexactResume
from rollick._envs.copy import Copy
from rollick._envs.layers import (
    Env,
    active_layers,
    attributes,
    changed,
    generator_state,
    time_limits,
)
from rollick.errors import RollickWarning

HOOKS = "save_state() -> bytes and restore_state(state: bytes)"


def save(copy: Copy) -> bytes:
    """A line of JSON, then the hooks' bytes or the actions."""
    header = {
        "seed": copy.seed,
        "age": copy.episode.age,
        "return": copy.episode.total_reward,
        "now": generator_state(copy.env),
    }
    if (body := _save_state(copy.env)) is not None:
        header["kind"] = "hooks"
        header |= {"totals": copy.reporter.totals} if copy.reporter.totals else {}
    elif 0 < copy.options.replay_limit >= copy.episode.age:
        arrays = {name: array for own in copy.statistics for name, array in own.items()}
        header |= {
            "kind": "replay",
            "start": copy.generator,
            "statistics": {name: [array, array.dtype.name] for name, array in arrays.items()},
            "observation": _checksum(copy),
            "attributes": changed(copy.first_attributes, attributes(copy.env)),
        }
        body = copy.episode.actions
    else:
        header["kind"], body = "nothing", b""
    return _json(header).encode() + b"\n" + body


def restore_all(copies: Sequence[Copy], snapshots: Sequence[bytes]) -> InexactResume | None:
    """Stops at a copy that cannot return to its snapshot, since all are then reset."""
    inexact = None
    for copy, snapshot in zip(copies, snapshots, strict=True):
        line, _, body = snapshot.partition(b"\n")
        header = json.loads(line or '{"kind": "lost"}')
        if obstacle := _restore(copy, header, body):
            return InexactResume(True, obstacle)
        inexact = inexact or _lost_state(copy, header.get("attributes", {}))
    return inexact


def _restore(copy: Copy, header: dict[str, Any], body: bytes) -> str | None:
    """Returns to the snapshot, or says why that is not possible."""
    outermost, limit = active_layers(copy.env)[0], copy.options.replay_limit

    if header["kind"] == "hooks" and hasattr(outermost, "restore_state"):
        copy.reset(header["seed"])
        outermost.restore_state(body)
        copy.episode.age, copy.episode.total_reward = header["age"], header["return"]
        copy.reporter.totals = header.get("totals", {})
        _set_generator(copy.env, header["now"])
        for time_limit in time_limits(copy.env):
            time_limit._elapsed_steps = copy.episode.age
        return None

    if header["kind"] == "hooks":
        return f"copy {copy.index} was saved through save_state, which it no longer has"
    if header["kind"] == "lost":
        return f"copy {copy.index} could not be asked for its state when the run was saved"
    if limit == 0:
        return "env.replay_limit is 0"
    if header["kind"] == "nothing" or header["age"] > limit:
        return (
            f"the open episode of copy {copy.index} has {header['age']} steps, more than "
            "env.replay_limit"
        )
    if not _replay(copy, header, body):
        return (
            f"replaying the open episode of copy {copy.index} gave another result, so the "
            "environment has randomness outside np_random, or state that outlasts a reset; to "
            f"keep that, give it {HOOKS}"
        )
    return None


def _replay(copy: Copy, header: dict[str, Any], actions: bytes) -> bool:
    if header["start"] is not None:
        copy.reset(header["seed"])
        _set_generator(copy.env, header["start"])
    stored = header.get("statistics", {}).items()
    statistics.write(copy.env, {name: np.array(values, dtype) for name, (values, dtype) in stored})
    copy.reset(header["seed"] if header["start"] is None else None)

    for age, action in enumerate(
        np.frombuffer(actions, np.float32).reshape(-1, copy.action.size), 1
    ):
        copy.action[:] = action
        copy.step()
        if copy.episode.age != age:
            return False

    now = [_checksum(copy), copy.episode.total_reward, generator_state(copy.env)]
    return _json(now) == _json([header["observation"], header["return"], header["now"]])


def _lost_state(copy: Copy, saved: dict[str, int]) -> InexactResume | None:
    """A replay of one episode cannot bring back what earlier ones left, such as a curriculum."""
    if not (lost := list(changed(attributes(copy.env, set(saved)), saved))):
        return None
    reason = (
        f"copy {copy.index} is back in its episode, but not with the {', '.join(lost[:5])} that "
        f"it had; to keep state that outlasts a reset, give it {HOOKS}"
    )
    return InexactResume(False, reason)


def _save_state(env: Env) -> bytes | None:
    """What the hooks give, if the outermost layer that could have state has them."""
    outermost = active_layers(env)[0]
    if not _has_hooks(outermost):
        return None
    try:
        state = outermost.save_state()
    except Exception as error:
        # The weights matter more than the open episode.
        warnings.warn(f"save_state raised {error!r}, and was left out", RollickWarning, 1)
        return None
    return bytes(state) if isinstance(state, bytes | bytearray | memoryview) else None


def _has_hooks(layer: Any) -> bool:
    """Many simulators have methods of these names that take a handle or a path, so the signatures
    must be the hooks' too."""
    try:
        save, restore = map(inspect.signature, [layer.save_state, layer.restore_state])
        [state] = restore.parameters.values()
    except (AttributeError, TypeError, ValueError):
        return False
    types = {save.return_annotation, state.annotation} - {inspect.Signature.empty}
    is_named = state.name == "state" or bool(types)
    return not save.parameters and is_named and types <= {bytes, "bytes"}


def _set_generator(env: Env, state: Any) -> None:
    if state:
        env.np_random.bit_generator.state = state


def _checksum(copy: Copy) -> int:
    return zlib.crc32(b"".join(view.tobytes() for view in [*copy.observation, copy.mask.flags]))


def _json(data: object) -> str:
    return json.dumps(data, default=lambda array: array.tolist())
