"""Python environments, adapted for the core."""

from rollick._envs.environments import Environments
from rollick._envs.gymnasium_ids import make_env
from rollick._envs.native import register_native_envs
from rollick._envs.origin import EnvLike, Origin

__all__ = ["EnvLike", "Environments", "Origin", "make_env", "register_native_envs"]
