"""Fast, repeatable deep reinforcement learning.

>>> import rollick
>>> agent = rollick.PPO("CartPole-v1", n_envs=8, n_steps=128).learn(50_000)
>>> agent.evaluate(episodes=10).mean_return > 400
True
"""

from rollick._core import VERSION
from rollick._envs import make_env
from rollick._envs.native import register_native_envs
from rollick.agent import Agent
from rollick.errors import ConfigError, RollickWarning, TrainingError
from rollick.evaluation import Evaluation
from rollick.imitation import BC
from rollick.loading import from_config, from_recipe, load
from rollick.novelty import RND
from rollick.off_policy import DDPG, DQN, NAF, RDPG, SAC, TD3
from rollick.on_policy import A2C, PPO, TRPO, VPG
from rollick.results import Estimate, estimate, read_metrics

__all__ = [
    "A2C",
    "BC",
    "DDPG",
    "DQN",
    "NAF",
    "PPO",
    "RDPG",
    "RND",
    "SAC",
    "TD3",
    "TRPO",
    "VPG",
    "Agent",
    "ConfigError",
    "Estimate",
    "Evaluation",
    "RollickWarning",
    "TrainingError",
    "estimate",
    "from_config",
    "from_recipe",
    "load",
    "make_env",
    "read_metrics",
]
__version__ = VERSION

register_native_envs()
