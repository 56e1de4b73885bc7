"""Returning a copy to a saved moment.

Pickling does not snapshot an environment: many keep only their constructor's arguments. So a copy
is saved through its own hooks if it has them, and otherwise as the recipe for its open episode:
the generator's state before the reset, and the actions since. A replay is then checked.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from rollick._envs.copy import Copy, Env, generator_state

USUAL_WRAPPERS = (TimeLimit, OrderEnforcing, PassiveEnvChecker)
"""What `gymnasium.make` adds. Their only state follows from the episode's age."""


def save(copy: Copy) -> bytes:
    """A line of JSON, then the hooks' bytes or the actions."""
    header = {
        "seed": copy.seed,
        "age": copy.age,
        "return": copy.total_reward,
        "now": generator_state(copy.env),
    }
    if hooks := _hooks(copy.env):
        header["kind"], body = "hooks", hooks.save_state()
    elif 0 < copy.options.replay_limit >= copy.age:
        header |= {"kind": "replay", "start": copy.generator, "observation": _checksum(copy)}
        body = copy.actions
    else:
        header["kind"], body = "nothing", b""
    return _json(header).encode() + b"\n" + bytes(memoryview(body))


def restore(copy: Copy, snapshot: bytes) -> str | None:
    """Returns to the snapshot, or says why that is not possible."""
    line, _, body = snapshot.partition(b"\n")
    header, hooks, limit = json.loads(line), _hooks(copy.env), copy.options.replay_limit

    if header["kind"] == "hooks" and hooks:
        copy.reset(header["seed"])
        hooks.restore_state(body)
        copy.age, copy.total_reward = header["age"], header["return"]
        _set_generator(copy.env, header["now"])
        for time_limit in time_limits(copy.env):
            time_limit._elapsed_steps = copy.age
        return None

    if header["kind"] == "hooks":
        return f"copy {copy.index} was saved through save_state, which it no longer has"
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
            "environment has randomness outside np_random, or state that outlasts a reset"
        )
    return None


def layers(env: Env) -> Iterator[Env]:
    """The environment's wrappers from the outside in, and then the environment."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)


def time_limits(env: Env) -> list[TimeLimit[Any, Any]]:
    return [layer for layer in layers(env) if isinstance(layer, TimeLimit)]


def _replay(copy: Copy, header: dict[str, Any], actions: bytes) -> bool:
    copy.reset(header["seed"])
    if header["start"] is not None:
        _set_generator(copy.env, header["start"])
        copy.reset(None)

    for age, action in enumerate(
        np.frombuffer(actions, np.float32).reshape(-1, copy.action.size), 1
    ):
        copy.action[:] = action
        copy.step()
        if copy.age != age:
            return False

    now = [_checksum(copy), copy.total_reward, generator_state(copy.env)]
    return _json(now) == _json([header["observation"], header["return"], header["now"]])


def _hooks(env: Env) -> Any:
    """The outermost layer that could have state, if it can save it."""
    outermost = next(layer for layer in layers(env) if type(layer) not in USUAL_WRAPPERS)
    return (
        outermost
        if hasattr(outermost, "save_state") and hasattr(outermost, "restore_state")
        else None
    )


def _set_generator(env: Env, state: Any) -> None:
    if state:
        env.np_random.bit_generator.state = state


def _checksum(copy: Copy) -> int:
    return zlib.crc32(b"".join(view.tobytes() for view in [*copy.observation, copy.mask.flags]))


def _json(data: object) -> str:
    return json.dumps(data, default=lambda array: array.tolist())
