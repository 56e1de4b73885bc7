"""RND on a user's own observations."""

import numpy as np
import pytest
from gymnasium import spaces

from rollick import RND, ConfigError


def test_what_was_fitted_is_less_novel_than_the_rest_and_asking_changes_nothing():
    seen, unseen = np.random.default_rng(0).normal([[[0]], [[4]]], size=(2, 500, 5))
    rnd = RND(5)
    first, last = rnd.fit(seen), rnd.fit(seen, n_epochs=50)

    assert last < first / 5
    assert rnd.score(unseen).mean() > 5 * rnd.score(seen).mean()
    assert rnd.score(seen).mean() == pytest.approx(last, rel=0.2)
    assert rnd.score(unseen[7]) == rnd.score(unseen)[7]


def test_images_and_dicts_are_scored_and_a_seed_decides_the_result():
    space = spaces.Dict(image=spaces.Box(0, 255, (8, 8, 3), np.uint8), door=spaces.Discrete(3))
    random = np.random.default_rng(0)
    batch = {"image": random.integers(256, size=(20, 8, 8, 3)), "door": np.arange(20) % 3}

    def scores(**settings):
        rnd = RND(space, **settings)
        rnd.fit(batch, n_epochs=2)
        return rnd.score(batch).tolist()

    assert scores() == scores(threads=1)
    changes = {"seed": 1, "noisy": True, "features": 2, "learning_rate": 0.1, "batch_size": 4}
    assert all(scores(**{key: value}) != scores() for key, value in changes.items())


def test_fixed_statistics_are_those_of_the_first_fit():
    first, later = np.random.default_rng(0).normal(3, 2, (2, 100, 2))
    given = RND(2, learning_rate=0, mean=first.mean(0), deviation=first.std(0))
    fixed, running = (RND(2, learning_rate=0, statistics=kind) for kind in ("fixed", "running"))
    for rnd in (fixed, running):
        rnd.fit(first)
        rnd.fit(later + 9)

    assert fixed.score(later) == pytest.approx(given.score(later), rel=1e-4)
    assert running.score(later) != pytest.approx(given.score(later), rel=0.1)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: RND(0), "shape"),
        (lambda: RND((10**6, 10**6)), "shape"),
        (lambda: RND("five"), "cannot read"),
        (lambda: RND(2, features=0), "features"),
        (lambda: RND(2).fit(np.zeros((0, 2))), "empty"),
        (lambda: RND(2).fit([[0, 1]], n_epochs=-1), "n_epochs"),
        (lambda: RND(2).fit([[0, 1], [np.nan, 1]]), "observation 1 has"),
        (lambda: RND(2).score(np.zeros((4, 3))), "shape"),
    ],
)
def test_bad_input_is_named(use, cause):
    with pytest.raises(ConfigError, match=cause):
        use()
