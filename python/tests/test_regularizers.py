"""Regularisers' losses against NumPy on the observations of a rollout, and their exports."""

import gymnasium
import numpy as np
import pytest

import rollick
from exported import assert_same_actions, run, session
from probes import last_metrics
from rollick import PPO

STEPS = 40
FROZEN = {"n_steps": STEPS, "batch_size": STEPS, "n_epochs": 1, "learning_rate": 0}


class Recorder(gymnasium.Wrapper):
    """Keeps each observation that was acted on, and whether it began an episode."""

    def __init__(self, env_id):
        super().__init__(rollick.make_env(env_id, max_episode_steps=9))
        self.rows = []

    def reset(self, **keywords):
        observation, info = self.env.reset(**keywords)
        self.latest = observation, True
        return observation, info

    def step(self, action):
        self.rows.append(self.latest)
        result = self.env.step(action)
        self.latest = result[0], False
        return result


@pytest.mark.parametrize("memory", [None, {"size": 6, "sequence_length": 4}], ids=["plain", "lstm"])
def test_mirror_losses_compare_two_streams_that_each_have_their_own_memory(memory):
    env, maps = Recorder("Catch-v0"), {"flip": "horizontal", "action_order": [2, 1, 0]}
    network = {"memory": memory, "critic": "copy", "output": {"gain": 3}}
    agent = PPO(env, frame_stack=2, network=network, regularizer={"mirror": maps}, **FROZEN)
    metrics = last_metrics(agent, 2 * STEPS)

    def stream(transform):
        state, answers = None, []
        for observation, is_start in env.rows:
            seen = transform(observation), state, is_start
            answers.append([*agent.probabilities(*seen), agent.value(*seen)])
            state = agent.predict(*seen)[1]
        return np.array(answers[STEPS:])

    squares = (stream(np.asarray) - stream(np.fliplr)[:, [2, 1, 0, 3]]) ** 2
    assert metrics["regularizer/mirror/policy_loss"] == pytest.approx(squares[:, :3].mean(), 1e-4)
    assert metrics["regularizer/mirror/value_loss"] == pytest.approx(squares[:, 3].mean(), 1e-4)


def test_the_bottlenecks_terms_join_the_loss_as_its_equations_say():
    def metrics_of(**table):
        env = Recorder("CartPole-v1")
        agent = PPO(env, regularizer={"bottleneck": {"size": 5} | table}, **FROZEN)
        return (
            last_metrics(agent, STEPS),
            agent.parameters(),
            np.array([row[0] for row in env.rows]),
        )

    metrics, weights, observations = metrics_of(beta=0.1, weight_decay=0.01)
    mean, raw = (
        observations @ weights[f"policy.actor.latent.{part}.weight"].T
        for part in ("mean", "deviation")
    )
    deviation = np.logaddexp(0, raw - 5)
    bits = (0.5 * (mean**2 + deviation**2 - 1) - np.log(deviation)).sum(1).mean() / np.log(2)
    squares = sum((array**2).sum() for name, array in weights.items() if name.endswith("weight"))

    assert metrics["regularizer/bottleneck/bits"] == pytest.approx(bits, 1e-5)
    added = metrics["train/loss"] - metrics_of(beta=0, weight_decay=0)[0]["train/loss"]
    assert added == pytest.approx(0.1 * bits + 0.005 * squares, 1e-5)


def test_a_policy_and_its_export_average_over_its_filters(tmp_path):
    images = np.stack([rollick.make_env("Levels-v0").reset(seed=seed)[0] for seed in range(20)])
    averaging, clean = (
        PPO(
            "Levels-v0",
            network={"output": {"gain": 3}},
            regularizer={"randomize": {"eval_draws": draws}, "bottleneck": {"size": 8}},
        )
        for draws in (3, 0)
    )

    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    kernels = [array for name, array in averaging.parameters().items() if "filter" in name]
    filtered = [np.einsum("nhwcij,ijco->nhwo", patches, kernel) for kernel in kernels]
    expected = np.mean([clean.probabilities(each) for each in filtered], axis=0)

    assert averaging.probabilities(images) == pytest.approx(expected, abs=1e-5)
    assert (averaging.predict(images)[0] == expected.argmax(1)).all()
    assert np.abs(expected - clean.probabilities(images)).max() > 0.01
    assert_same_actions(run(session(averaging, tmp_path), {"obs": images}), expected.argmax(1))
