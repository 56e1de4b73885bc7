"""A thin layer for Stable-Baselines3 scripts: change their imports to this module.

What it cannot translate it refuses, showing Rollick's way. `model.agent` is the Rollick agent.
"""

from typing import NoReturn

from rollick.sb3._evaluation import evaluate_policy
from rollick.sb3._noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from rollick.sb3._off_policy import DDPG, DQN, SAC, TD3
from rollick.sb3._on_policy import A2C, PPO, TRPO, MaskablePPO, RecurrentPPO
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
    "MaskablePPO",
    "NormalActionNoise",
    "OrnsteinUhlenbeckActionNoise",
    "RecurrentPPO",
    "SubprocVecEnv",
    "evaluate_policy",
    "make_vec_env",
]

_INSTEAD = {
    "ActionMasker": "give the environment an action_masks() method, which MaskablePPO uses",
    "BaseCallback": "pass a function of the metrics as callback=; returning False stops training",
    "CheckpointCallback": "use rollick.PPO(out=..., checkpoint={'every_steps': ...})",
    "EvalCallback": "use rollick.PPO(eval_env=..., eval={'every_steps': ...}, out=...)",
    "HerReplayBuffer": "Rollick does not relabel goals; its replay is uniform or prioritized=True",
    "Monitor": "drop it: returns are always logged, and log={'episodes': True} lists each episode",
    "StopTrainingOnMaxEpisodes": "use rollick.PPO(stop={'episodes': ...})",
    "StopTrainingOnRewardThreshold": "use rollick.PPO(eval={}, stop={'eval_return': ...})",
    "VectorizedActionNoise": "pass the noise itself: each copy gets a process of its own",
    "VecFrameStack": "use rollick.PPO(frame_stack=...)",
    "make_atari_env": "pass an id such as 'ALE/Pong-v5', which is preprocessed, and n_envs=",
    "check_env": "use the one in gymnasium.utils.env_checker",
    "set_random_seed": "pass seed= to the model, which seeds Python's and NumPy's generators too",
    "VecMonitor": "drop it: returns are always logged",
    "VecNormalize": "use rollick.PPO(normalize_obs=True, normalize_reward=True)",
}


def __getattr__(name: str) -> NoReturn:
    # An import statement would swallow an AttributeError's message.
    if name in _INSTEAD:
        raise ImportError(f"rollick.sb3 has no {name}: {_INSTEAD[name]}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
