"""Slow environments move to workers by themselves, unless that could change anything."""

import os
import sys
import threading
import time

import cloudpickle
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from probes import QUICK, bits
from rollick import PPO
from rollick._envs import adaptive
from rollick._envs.isolation import SharedStateError, own_attributes, shared_variables

SETTINGS = QUICK | {"n_envs": 4, "threads": 2, "max_episode_steps": 20}
WIND = 0.0
SEEN = []


class Slow(gymnasium.Env):
    observation_space = spaces.Box(-99, 99, (1,))
    action_space = spaces.Box(-1, 1, (1,))
    price = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.normal(size=1)
        return self.place, {}

    def step(self, action):
        time.sleep(0.0003)
        self.place = self.place + action + WIND
        return self.place, -self.price * abs(self.place[0]), False, False, {}

    def process(self):
        return os.getpid()


class Ageing(Slow):
    """Counts its episodes, which a replay of one cannot bring back."""

    episodes = 0

    def reset(self, **keywords):
        self.episodes += 1
        return super().reset(**keywords)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(adaptive, "STARTUP_SECONDS", 0.02)
    # As for a script's own classes, so that workers need not import this module.
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    yield
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])


def test_a_slow_environment_moves_and_its_bits_and_variables_follow(monkeypatch, tmp_path):
    def train(**keywords):
        with PPO(Slow, **SETTINGS | keywords) as agent, monkeypatch.context() as patch:
            agent.learn(512)
            patch.setitem(globals(), "WIND", 0.5)
            patch.setattr(Slow, "price", 3.0)
            agent.learn(256).save(tmp_path / "agent")
            return bits(agent), set(agent.env_method("process"))

    (chosen, processes), (alone, here) = train(), train(workers=0)
    assert chosen == alone and len(processes - here) == 2
    assert train(threads=1) == (alone, here)


def test_one_that_a_replay_cannot_rebuild_stays_unharmed(monkeypatch, capsys):
    monkeypatch.setattr(adaptive, "STARTUP_SECONDS", 0.1)
    settings = SETTINGS | {"max_episode_steps": 3}
    agent = PPO(Ageing, **settings).learn(2_048)
    assert "stays in this process because it has state that a replay" in capsys.readouterr().err
    assert set(agent.env_method("process")) == {os.getpid()}
    assert bits(agent) == bits(PPO(Ageing, workers=0, **settings).learn(2_048))


def test_atari_moves_with_the_same_bits(capsys):
    settings = QUICK | {"n_envs": 4, "threads": 2, "n_steps": 64, "batch_size": 256, "n_epochs": 1}
    settings["network"] = {"encoder": "mlp", "hidden": []}
    with PPO("ALE/Pong-v5", frame_stack=1, **settings) as agent:
        agent.learn(1_024)
    assert "steps on 2 workers" in capsys.readouterr().err
    assert bits(agent) == bits(
        PPO("ALE/Pong-v5", frame_stack=1, workers=0, **settings).learn(1_024)
    )


class Logging(Slow):
    def close(self):
        SEEN.append(self.place)


class Assigning(Slow):
    def close(self):
        global WIND
        WIND += 1


class Tallying(Slow):
    closed = 0

    def close(self):
        type(self).closed += 1


class Gambling(Slow):
    def close(self):
        return np.random.rand()


class Writing(Slow):
    def close(self):
        open("log", "w").close()


class Locking(Slow):
    def __init__(self):
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    ("maker", "why"),
    [
        (Logging, "uses SEEN"),
        (Assigning, "assigns WIND"),
        (Tallying, "assigns closed"),
        (Gambling, "global random generator"),
        (Writing, "calls open"),
        (Locking, "holds lock"),
        (lambda: gymnasium.wrappers.TransformReward(Slow(), lambda r: r + len(SEEN)), "uses SEEN"),
        (lambda: gymnasium.wrappers.TransformReward(Slow(), lambda r: later.steps), "uses later"),  # noqa: F821
    ],
)
def test_one_that_shares_something_with_the_program_is_found(maker, why):
    with pytest.raises(SharedStateError, match=why):
        shared_variables(maker, env := maker())
        own_attributes(env)
