"""Defaults on observations and actions whose scale or layout a network cannot take as it is."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation

import rollick
from probes import QUICK, Bandit, bits, small
from rollick import sb3

LEARNING = {"n_steps": 256, "learning_rate": 1e-3, "gamma": 0, "threads": 1}


class Meter(gymnasium.Env):
    """Pays for saying whether a reading is above its usual level. It jumps there at step `late`."""

    action_space = spaces.Discrete(2)

    def __init__(self, level=4e4, swing=2e3, bounds=(-np.inf, np.inf), late=0):
        self.observation_space = spaces.Box(*bounds, (1,), np.float64)
        self.level, self.swing, self.late, self.age = level, swing, late, 0

    def read(self):
        self.deviation = self.np_random.uniform(-1, 1, 1)
        return self.deviation if self.age < self.late else self.level + self.swing * self.deviation

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.read(), {}

    def step(self, action):
        reward, self.age = float(action == (self.deviation[0] > 0)), self.age + 1
        return self.read(), reward, self.age == self.late + 20, False, {}


SCALES = {
    "large": {},
    "large bounds": {"bounds": (0, 5e4)},
    "tiny": {"level": 0, "swing": 1e-6},
    "tiny bounds": {"level": 0, "swing": 1e-6, "bounds": (-1e-6, 1e-6)},
}


@pytest.mark.parametrize("scale", SCALES)
def test_a_bad_scale_is_learned_by_default_and_not_raw(scale, capsys):
    def trained(**keywords):
        return rollick.PPO(lambda: Meter(**SCALES[scale]), **LEARNING, **keywords).learn(4096)

    agent = trained()
    assert "Observations are normalised, because obs[0]" in capsys.readouterr().err
    assert agent.config["env"]["normalize_obs"]
    assert bits(agent) == bits(trained(normalize_obs=True))
    assert agent.evaluate(20).mean_return > 18
    assert trained(normalize_obs=False).evaluate(20).mean_return < 13


@pytest.mark.parametrize("algorithm", [rollick.PPO, rollick.DQN])
def test_a_good_scale_under_wide_bounds_stays_raw(algorithm, capsys):
    def trained(**keywords):
        env = Meter(level=0, swing=5, bounds=(-1e6, 1e6))
        make = small if algorithm is rollick.DQN else lambda own, env, **rest: own(env, **rest)
        return make(algorithm, env, **keywords).learn(2048)

    assert bits(trained()) == bits(trained(normalize_obs=False))
    assert "normalised" not in capsys.readouterr().err


@pytest.mark.parametrize("stop", [32, 320])
def test_a_late_choice_is_the_same_after_a_resume(stop, tmp_path):
    def make():
        return Meter(late=100)

    whole = rollick.PPO(make, steps=640, **QUICK).learn()
    first = rollick.PPO(make, steps=640, out=tmp_path, **QUICK)
    first.learn(callback=lambda metrics: metrics["step"] < stop).close()
    assert whole.config["env"]["normalize_obs"]
    assert bits(rollick.load(tmp_path, make, out=tmp_path).learn()) == bits(whole)
    assert "normalize_obs = true" in (tmp_path / "config.toml").read_text()


def test_the_sb3_classes_leave_observations_raw():
    model = sb3.PPO("MlpPolicy", Meter(), n_steps=64).learn(64)
    assert not model.agent.config["env"]["normalize_obs"]


def test_float_pixels_are_normalised_by_channel():
    space = spaces.Box(0, 255, (8, 8, 3), np.float32)
    agent = rollick.PPO(Bandit(space, spaces.Discrete(2)), **QUICK).learn(32)
    [mean] = (own for name, own in agent.parameters().items() if name.endswith("mean"))
    assert mean == pytest.approx([127.5] * 3, rel=0.02)


@pytest.mark.parametrize("shape", [(36, 36, 3), (3, 36, 36)])
def test_frames_that_gymnasium_stacks_are_read_like_those_of_frame_stack(shape):
    def make():
        return Bandit(spaces.Box(0, 255, shape, np.uint8), spaces.Discrete(2))

    theirs = rollick.PPO(FrameStackObservation(make(), 2))
    ours = rollick.PPO(make(), frame_stack=2)
    frames = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    _, state = ours.predict(frames[0])
    assert theirs.config["network"]["encoder"] == "nature_cnn"
    assert theirs.features(frames) == pytest.approx(ours.features(frames[1], state), abs=1e-5)


def test_a_wide_range_of_actions_is_explored():
    env = Bandit(spaces.Box(-1, 1, (1,)), spaces.Box(1e6, 3e6, (1,)))
    actions, _ = rollick.PPO(env).predict(np.zeros((2000, 1)), deterministic=False)
    # A unit Gaussian has its quartiles at ±0.674.
    assert np.percentile(actions, [25, 50, 75]) == pytest.approx([1.326e6, 2e6, 2.674e6], abs=1e5)


def awkward():
    """Has all that format 1 read otherwise: a stack, large numbers, a wide action, an order."""
    parts = [("stack", spaces.Box(0, 1, (2, 32, 32, 1))), ("power", spaces.Box(0, 5e4, (2,)))]
    return Bandit(spaces.Dict(parts), spaces.Box(-2e6, 2e6, (1,)), lambda _, own: own[0] / 1e6)


@pytest.mark.filterwarnings("ignore:the resume is inexact")
def test_a_run_of_format_1_keeps_its_way_of_reading_the_spaces(tmp_path):
    stored = Path(__file__).parent / "stored/awkward-format-1"
    then = json.loads((stored / "actions.json").read_text())
    observation = {"stack": np.full((2, 32, 32, 1), 0.5), "power": np.array([1.0, 2.0])}

    agent = rollick.load(stored / "checkpoint.safetensors", awkward)
    assert agent.predict(observation)[0] == pytest.approx(then["stored"], rel=1e-4)

    agent.save(tmp_path / "again.safetensors")
    agent = rollick.load(tmp_path / "again.safetensors", awkward).learn(32)
    assert agent.predict(observation)[0] == pytest.approx(then["trained on"], rel=1e-2)
