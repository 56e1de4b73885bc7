"""The last convolutional feature map of an actor."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import rollick

ENCODER = [{"conv": {"channels": 4, "kernel": 3}}, "relu", {"linear": 8}, "relu"]


@pytest.mark.parametrize("algorithm", [rollick.PPO, rollick.DQN])
def test_a_feature_map_is_the_activated_convolution(algorithm):
    agent = algorithm("Levels-v0", network={"encoder": ENCODER}, normalize_obs=False).learn(200)
    weight, bias = (
        next(v for k, v in agent.parameters().items() if "actor" in k and k.endswith(f".0.{part}"))
        for part in ("weight", "bias")
    )
    images = np.random.default_rng(0).random((5, 7, 7, 3), np.float32)
    patches = sliding_window_view(images, (3, 3), axis=(1, 2))
    expected = np.maximum(np.einsum("nhwcij,ijco->nhwo", patches, weight) + bias, 0)

    (maps,), (single,) = agent.feature_maps(images), agent.feature_maps(images[2])
    assert maps == pytest.approx(expected, abs=1e-5)
    assert (single == maps[2]).all()


def test_a_network_without_a_convolution_has_none():
    with pytest.raises(rollick.ConfigError, match="no convolution"):
        rollick.PPO("CartPole-v1").feature_maps(np.zeros(4))
