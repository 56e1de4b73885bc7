"""Tiny environments with known answers."""

import gymnasium
import numpy as np
from gymnasium import spaces

import rollick

QUICK = {"n_steps": 32, "batch_size": 32, "n_epochs": 2, "network": {"hidden": [8]}}
OFF_POLICY = [rollick.DQN, rollick.DDPG, rollick.TD3, rollick.SAC, rollick.NAF, rollick.RDPG]
CONTINUOUS = OFF_POLICY[1:]


def small(algorithm, env, network=None, **keywords):
    """An off-policy agent that starts to learn soon, and cheaply."""
    settings = {"buffer_size": 2000, "learning_starts": 20, "train_freq": 4, "gradient_steps": 1}
    layers = {"hidden": [8]}
    if algorithm is rollick.RDPG:
        layers["memory"] = {"size": 4, "sequence_length": 8}
    settings |= {"batch_size": 8, "network": layers | (network or {})}
    return algorithm(env, **settings | keywords)


class Counter(gymnasium.Env):
    """Shows its step count, and is truncated after `length` steps."""

    observation_space = spaces.Box(0, 1000, (1,))
    action_space = spaces.Box(-1, 1, (1,))
    # The tests' own tally, which a resume would otherwise report as lost.
    __slots__ = ("steps_taken",)

    def __init__(self, length=5):
        self.length, self.count, self.steps_taken = length, 0, 0

    def observe(self):
        return np.array([self.count], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return self.observe(), {}

    def step(self, action):
        self.count += 1
        self.steps_taken += 1
        info = {"is_success": self.length == 3, "count": self.count}
        return self.observe(), self.count + float(action[0]), False, self.count >= self.length, info


class Aliasing(Counter):
    """Reuses one array for its observations, and scribbles on its actions."""

    def __init__(self):
        super().__init__()
        self.array = np.zeros(1, np.float32)

    def observe(self):
        self.array[0] = self.count
        return self.array

    def step(self, action):
        result = super().step(action)
        action[:] = 99
        return result


class Bandit(gymnasium.Env):
    """One step an episode, from a random observation. It insists on actions inside its space."""

    def __init__(self, observation_space, action_space, reward=lambda observation, action: 0.0):
        self.observation_space, self.action_space, self.reward = (
            observation_space,
            action_space,
            reward,
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.observation = self.observation_space.sample()
        return self.observation, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.observation, self.reward(self.observation, action), True, False, {}


class Faulty(Counter):
    """Passes its 50th step's result through `fault`."""

    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def step(self, action):
        result = super().step(action)
        return self.fault(*result) if self.steps_taken == 50 else result


class Opaque(gymnasium.vector.VectorWrapper):
    """Hides what kind of vector environment it wraps."""


def last_metrics(agent, steps):
    rows = []
    agent.learn(steps, rows.append)
    return rows[-1]


def bits(agent):
    return b"".join(values.tobytes() for values in agent.parameters().values())


def leaves(value, path):
    """Each array in a nested value, by its dotted path."""
    if isinstance(value, dict | tuple):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {
            name: leaf
            for key, part in parts
            for name, leaf in leaves(part, f"{path}.{key}").items()
        }
    return {path: np.asarray(value)}
