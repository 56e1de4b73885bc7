"""Python environments, adapted for the core. Nothing here is public."""

from rollick.envs.environments import Environments
from rollick.envs.origin import EnvLike, Origin

__all__ = ["EnvLike", "Environments", "Origin"]
