"""Stable-Baselines3's algorithms on Rollick's engine. Import them from here, and change no more.

They work with its own vector environments, callbacks, loggers and files. The few helpers here are
for scripts that run without it. `model.agent` is the Rollick agent.
"""

from typing import NoReturn

from rollick.sb3._evaluation import evaluate_policy
from rollick.sb3._noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from rollick.sb3._off_policy import DDPG, DQN, SAC, TD3
from rollick.sb3._on_policy import A2C, PPO, TRPO, MaskablePPO, RecurrentPPO
from rollick.sb3._replay_model import HerReplayBuffer
from rollick.sb3._vec_env import DummyVecEnv, SubprocVecEnv, make_vec_env

__all__ = [
    "A2C",
    "DDPG",
    "DQN",
    "PPO",
    "SAC",
    "TD3",
    "TRPO",
    "DummyVecEnv",
    "HerReplayBuffer",
    "MaskablePPO",
    "NormalActionNoise",
    "OrnsteinUhlenbeckActionNoise",
    "RecurrentPPO",
    "SubprocVecEnv",
    "evaluate_policy",
    "make_vec_env",
]

_THEIRS = {
    "callbacks": (
        *("BaseCallback", "CheckpointCallback", "EvalCallback"),
        *("StopTrainingOnMaxEpisodes", "StopTrainingOnRewardThreshold"),
    ),
    "env_checker": ("check_env",),
    "env_util": ("make_atari_env",),
    "monitor": ("Monitor",),
    "noise": ("VectorizedActionNoise",),
    "utils": ("set_random_seed",),
    "vec_env": ("VecFrameStack", "VecMonitor", "VecNormalize"),
}


def __getattr__(name: str) -> NoReturn:
    # An import statement would swallow an AttributeError's message.
    for module in (module for module, names in _THEIRS.items() if name in names):
        raise ImportError(
            f"rollick.sb3 has no {name}; import it from stable_baselines3.common.{module}"
        )
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
