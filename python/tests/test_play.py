"""`rollick play`, read back with Pillow."""

import re

import gymnasium
import numpy as np
import pytest
from PIL import Image, ImageSequence

import rollick
from commands import run

LAMPS = """
import gymnasium
import numpy as np

class Lamps(gymnasium.Env):
    '''Each step lights one more pixel, of twelve.'''
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"], "render_fps": RATE}

    def __init__(self, render_mode=None):
        self.render_mode, self.picture = render_mode, np.zeros((3, 4, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        self.lit, self.picture[:] = 0, 0
        return 0, {}

    def step(self, action):
        self.picture.reshape(-1, 3)[self.lit] = [20 * self.lit, 7, 255]
        self.lit += 1
        return 0, 1.0, self.lit == 12, False, {}

    def render(self):
        return self.picture

class Dark(Lamps):
    metadata = {"render_modes": []}

    def render(self):
        raise NotImplementedError

gymnasium.register("Lamps-v0", Lamps)
gymnasium.register("Dark-v0", Dark)
"""


def frames(file):
    """Each one's pixels, and its milliseconds."""
    with Image.open(file) as gif:
        sequence = ImageSequence.Iterator(gif)
        return [(np.array(each.convert("RGB")), each.info["duration"]) for each in sequence]


def film_lamps(folder, rate, name="Lamps", status=0):
    (folder / "lamps.py").write_text(LAMPS.replace("RATE", str(rate)))
    run(folder, f"train --env lamps:{name}-v0 --until 0 --out run")
    return run(folder, f"play run --env lamps:{name}-v0 --gif lamps.gif", status)


def test_a_gif_holds_every_moment_from_the_first_to_the_last(tmp_path):
    film_lamps(tmp_path, 10)
    pictures, durations = zip(*frames(tmp_path / "lamps.gif"), strict=True)

    assert durations == (100,) * 12 + (1000,)
    for lit, picture in enumerate(pictures):
        expected = [[20 * lamp, 7, 255] if lamp < lit else [0, 0, 0] for lamp in range(12)]
        enlarged = np.reshape(expected, (3, 4, 3)).repeat(60, 0).repeat(60, 1)
        np.testing.assert_array_equal(picture, enlarged)


def test_a_fast_environment_keeps_its_speed_by_skipping_frames(tmp_path):
    film_lamps(tmp_path, 200)
    assert [duration for _, duration in frames(tmp_path / "lamps.gif")] == [20, 20, 20, 1000]


def test_an_environment_that_cannot_render_is_refused(tmp_path):
    assert "cannot render" in film_lamps(tmp_path, 10, "Dark", status=2)[1]
    assert not (tmp_path / "lamps.gif").exists()


@pytest.mark.parametrize("env", ["CartPole-v1 --set env.source=gymnasium", "MiniGrid-Empty-5x5-v0"])
def test_gymnasiums_environments_are_filmed(env, tmp_path):
    run(tmp_path, f"train --env {env} --until 0 --out run")
    printed = run(tmp_path, "play run --stochastic --set eval.max_steps=30 --gif deep/er.GIF")[0]

    pictures = [picture for picture, _ in frames(tmp_path / "deep/er.GIF")]
    assert len(pictures) == int(re.search(r"(\d+) steps", printed)[1]) + 1
    assert any((picture != pictures[0]).any() for picture in pictures)


def test_native_environments_render_for_gymnasium():
    env = gymnasium.make("rollick/Pendulum-v1", render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(np.float32([2]))
    assert before.shape == (280, 280, 3) and (env.render() != before).any()

    with pytest.raises(rollick.ConfigError, match="rgb_array"), pytest.warns(UserWarning):
        gymnasium.make("rollick/Pendulum-v1", render_mode="ansi")
