"""Fast, repeatable deep reinforcement learning.

>>> import rollick
>>> agent = rollick.PPO("CartPole-v1", n_envs=8, n_steps=128).learn(50_000)
>>> agent.evaluate(episodes=10).mean_return > 400
True
"""

from rollick import _core, _envs
from rollick._agent import Agent
from rollick._compiled import CompiledEnv
from rollick._envs import make_env
from rollick._evaluation import Evaluation
from rollick._imitation import BC
from rollick._loading import from_config, from_recipe, load
from rollick._off_policy import DDPG, DQN, NAF, RDPG, SAC, TD3, TD7, TQC, CrossQ, OffPolicy
from rollick._on_policy import A2C, PPO, PQN, TRPO, VPG
from rollick._predictor import Predictor
from rollick._results import Estimate, estimate, read_metrics
from rollick._standalone import RND, Regressor
from rollick.errors import ConfigError, RollickWarning, TrainingError

__all__ = [
    "A2C",
    "BC",
    "DDPG",
    "DQN",
    "NAF",
    "PPO",
    "PQN",
    "RDPG",
    "RND",
    "SAC",
    "TD3",
    "TD7",
    "TQC",
    "TRPO",
    "VPG",
    "Agent",
    "CompiledEnv",
    "ConfigError",
    "CrossQ",
    "Estimate",
    "Evaluation",
    "OffPolicy",
    "Predictor",
    "Regressor",
    "RollickWarning",
    "TrainingError",
    "estimate",
    "from_config",
    "from_recipe",
    "load",
    "make_env",
    "read_metrics",
]
__version__ = _core.VERSION

_envs.register_native_envs()
