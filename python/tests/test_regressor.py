"""A scalar network on a user's own targets."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from rollick import ConfigError, Regressor

POINTS = np.random.default_rng(0).normal(size=(512, 3))


def test_a_linear_network_ends_at_the_least_squares_fit():
    targets = POINTS @ [300, -200, 0] + 5_000 + 50 * POINTS[:, 0] ** 2
    linear = Regressor(3, encoder="mlp", learning_rate=0.02, batch_size=512)
    loss = linear.fit(POINTS, targets, n_epochs=500)

    design = np.c_[POINTS, np.ones(512)]
    best = design @ np.linalg.lstsq(design, targets, rcond=None)[0]
    assert linear.predict(POINTS) == pytest.approx(best, abs=0.1)
    assert loss == pytest.approx(np.mean((best - targets) ** 2), rel=1e-4)


def test_numpys_integers_serve_as_settings():
    plain, numpys = (Regressor(3, seed=kind(1), batch_size=kind(8)) for kind in (int, np.int64))
    assert numpys.fit(POINTS, POINTS[:, 0]) == plain.fit(POINTS, POINTS[:, 0])


def test_the_defaults_learn_a_curve_that_holds_on_unseen_points_and_repeat():
    def fitted(**settings):
        network = Regressor(3, **settings)
        network.fit(POINTS[:400], np.abs(POINTS[:400]).sum(1), n_epochs=200)
        return network.predict(POINTS[400:])

    truth = np.abs(POINTS[400:]).sum(1)
    assert np.mean((fitted() - truth) ** 2) < 0.05 * truth.var()
    assert np.mean((fitted(learning_rate=0) - truth) ** 2) > 0.5 * truth.var()
    assert (fitted(threads=1) == fitted(threads=2)).all() and (fitted(seed=1) != fitted()).any()


def test_it_reads_images_and_dicts():
    space = Dict(image=Box(0, 255, (7, 7, 3), np.uint8), mode=Discrete(2))
    images = np.random.default_rng(0).integers(256, size=(64, 7, 7, 3), dtype=np.uint8)
    observations = {"image": images, "mode": np.arange(64) % 2}
    network = Regressor(space)
    assert network.fit(observations, observations["mode"], n_epochs=300) < 0.01
    assert network.predict({"image": images[1], "mode": 1}) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Regressor(3).fit(POINTS, np.zeros(5)), "shape"),
        (lambda: Regressor(3).fit(POINTS, np.full(512, np.nan)), "finite target"),
        (lambda: Regressor(3).fit(POINTS[:0], []), "is empty"),
        (lambda: Regressor(3, batch_size=0), "batch_size"),
        (lambda: Regressor(3, learning_rate=-1), "learning_rate"),
        (lambda: Regressor(3, encoder="nature_cnn"), "needs an image"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ConfigError, match=message):
        call()
