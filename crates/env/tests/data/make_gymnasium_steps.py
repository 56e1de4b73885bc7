"""Records single steps of Gymnasium's classic control tasks from injected states.

Needs gymnasium. Writes gymnasium_steps.json beside this file.
"""

import json
from pathlib import Path

import gymnasium
import numpy as np

# States reach past each wall, speed cap and goal.
STATE_RANGES = {
    "CartPole-v1": ([-2.5, -3, -0.23, -3], [2.5, 3, 0.23, 3]),
    "Pendulum-v1": ([-10, -8], [10, 8]),
    "Acrobot-v1": ([-3.14, -3.14, -12, -28], [3.14, 3.14, 12, 28]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
}
CAR_EDGES = [
    [-1.19, -0.05],
    [0.49, 0.03],
    [0.44, 0.03],
    [0.58, -0.01],
    [-0.9, 0.0699],
    [0.59, 0.07],
]


def record(env_id, random):
    env = gymnasium.make(env_id).unwrapped
    env.action_space.seed(0)
    states = random.uniform(*STATE_RANGES[env_id], size=(40, len(STATE_RANGES[env_id][0])))
    for state in states.round(4).tolist() + CAR_EDGES * env_id.startswith("Mountain"):
        env.reset(seed=0)
        env.state = np.array(state)
        action = env.action_space.sample()
        if isinstance(env.action_space, gymnasium.spaces.Box):
            action = action * np.float32(1.5)
        observation, reward, terminated, _, _ = env.step(action)
        yield [
            env_id,
            state,
            float(np.ravel(action)[0]),
            observation.tolist(),
            float(reward),
            bool(terminated),
        ]


if __name__ == "__main__":
    random = np.random.default_rng(0)
    rows = [json.dumps(row) for env_id in STATE_RANGES for row in record(env_id, random)]
    Path(__file__).with_name("gymnasium_steps.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")
