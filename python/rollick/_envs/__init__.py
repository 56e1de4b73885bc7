"""Python environments, adapted for the core."""

from rollick._envs.environments import Environments
from rollick._envs.factory import EnvFactory, EnvLike
from rollick._envs.gymnasium_ids import make_env
from rollick._envs.native import register_native_envs

__all__ = ["EnvFactory", "EnvLike", "Environments", "make_env", "register_native_envs"]
