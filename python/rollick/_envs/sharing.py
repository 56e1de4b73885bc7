"""Who stepped an environment last. An object that the user holds may be stepped by anyone."""

from __future__ import annotations

from typing import Any
from weakref import WeakValueDictionary

# By id, since an environment may be unhashable, and nothing should be written on it.
_users: WeakValueDictionary[int, Any] = WeakValueDictionary()


def take(env: Any, user: Any) -> None:
    """Notes that `user`, which holds the environment, is stepping it."""
    _users[id(env.unwrapped)] = user


def is_taken_by(env: Any, user: Any) -> bool:
    return _users.get(id(env.unwrapped)) is user
