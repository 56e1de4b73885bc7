"""An environment of random observations, for any spaces."""

from copy import deepcopy

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from probes import leaves


def parts(space):
    """The leaves of a space, in its own order."""
    if isinstance(space, Dict):
        return [leaf for part in space.values() for leaf in parts(part)]
    if isinstance(space, Tuple):
        return [leaf for part in space for leaf in parts(part)]
    return [space]


def choices(space):
    """For each choice in an action, its number of values and the first of them."""
    found = []
    for leaf in parts(space):
        if isinstance(leaf, Discrete):
            found.append((leaf.n, leaf.start))
        elif isinstance(leaf, MultiDiscrete):
            found += zip(leaf.nvec.flat, leaf.start.flat, strict=True)
        elif isinstance(leaf, MultiBinary) or leaf.dtype == np.bool_:
            found += [(2, 0)] * int(np.prod(leaf.shape))
    return found


def chosen(space, action):
    """The value of each choice in an action."""
    if isinstance(space, Dict | Tuple):
        keys = space.keys() if isinstance(space, Dict) else range(len(space))
        return [value for key in keys for value in chosen(space[key], action[key])]
    return list(np.ravel(action)) if choices(space) else []


def random_mask(space, generator):
    groups = [
        generator.permutation([True, *(generator.random(count - 1) < 0.6)])
        for count, _ in choices(space)
    ]
    return np.concatenate(groups)


class Noise(gymnasium.Env):
    """Random observations, endings and masks. It insists on legal actions, and pays for them."""

    def __init__(self, observation_space, action_space, masked):
        self.observation_space, self.action_space = deepcopy(observation_space), action_space
        self.masked = masked

    def observe(self):
        self.mask = random_mask(self.action_space, self.np_random) if self.masked else None
        return self.observation_space.sample(), {"action_mask": self.mask} if self.masked else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.age = 0
        return self.observe()

    def step(self, action):
        assert self.action_space.contains(action), action
        assert not self.masked or self.allows(action), (action, self.mask)
        self.age += 1
        reward = np.sin(sum(leaf.sum() for leaf in leaves(action, "").values()) + self.age)
        observation, info = self.observe()
        return observation, float(reward), self.np_random.random() < 0.07, self.age == 19, info

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -np.abs(achieved_goal - desired_goal).sum(-1)

    def allows(self, action):
        values = chosen(self.action_space, action)
        offset = 0
        for value, (count, first) in zip(values, choices(self.action_space), strict=True):
            if not self.mask[offset + int(value) - first]:
                return False
            offset += count
        return True
