"""Demonstrations from arrays, NPZ files and Minari, and what a clone can be asked."""

import io
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from gymnasium import spaces

import rollick
from exported import assert_same_actions, run, session
from probes import Bandit, bits
from rollick import BC, ConfigError

RANDOM = np.random.default_rng(0)
OBSERVATIONS = RANDOM.normal(size=(30, 4)).astype(np.float32)
ACTIONS = (OBSERVATIONS[:, 2] > 0).astype(int)
STARTS = np.arange(30) % 3 == 0
ARRAYS = {"observations": OBSERVATIONS, "actions": ACTIONS, "episode_starts": STARTS}


def clone(dataset, env="CartPole-v1", **keywords):
    return BC(env, dataset=dataset, **keywords).learn(200)


def test_arrays_and_every_form_of_npz_give_the_same_policy(tmp_path):
    np.savez(tmp_path / "plain.npz", **ARRAYS, rewards=np.ones(30), note=np.array("by a script"))
    np.savez_compressed(
        tmp_path / "other.npz",
        Obs=np.asfortranarray(OBSERVATIONS, ">f8"),
        acts=ACTIONS[:, None].astype(np.int8),
        dones=np.roll(STARTS, -1).astype(float),
    )
    forms = [tmp_path / "plain.npz", str(tmp_path / "other.npz"), np.load(tmp_path / "plain.npz")]
    forms += [{key: array.tolist() for key, array in ARRAYS.items()}]
    assert {bits(clone(form)) for form in forms} == {bits(clone(ARRAYS))}
    assert bits(clone((OBSERVATIONS, ACTIONS))) != bits(clone(ARRAYS))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_dataset_gives_the_same_policy_as_its_arrays(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episodes = [
        minari.data_collector.EpisodeBuffer(
            observations=np.concatenate([OBSERVATIONS[start : start + 3], np.ones((1, 4), "f4")]),
            actions=ACTIONS[start : start + 3],
            rewards=[1.0] * 3,
            terminations=[False, False, True],
            truncations=[False] * 3,
        )
        for start in range(0, 30, 3)
    ]
    minari.create_dataset_from_buffers("tests/clone-v0", episodes, env="CartPole-v1")
    assert bits(clone(minari.load_dataset("tests/clone-v0"))) == bits(clone(ARRAYS))


def test_nested_spaces_and_a_start_survive_recording_cloning_and_export(tmp_path):
    seen = spaces.Dict(z=spaces.Discrete(3, start=2), a=spaces.Box(0, 255, (4, 5, 2), np.uint8))
    env = Bandit(seen, spaces.Tuple([spaces.Discrete(3, start=-1, dtype=np.int8)]))
    observations = {"a": RANDOM.integers(256, size=(90, 4, 5, 2)), "z": np.arange(90) % 3 + 2}
    agent = BC(env, dataset=(observations, (observations["z"] - 3,)), network={"keys": ["z"]})
    assert (agent.learn(5_000).predict(observations)[0][0] == observations["z"] - 3).all()
    exported = run(session(agent, tmp_path), {"obs.z": observations["z"]})
    assert_same_actions(exported, agent.predict(observations)[0])

    agent.evaluate(7, record_to=tmp_path / "again.npz")
    again = np.load(tmp_path / "again.npz")
    assert (again["actions.0"] == again["observations.z"] - 3).all()
    assert (again["observations.a"].shape, again["observations.a"].dtype) == ((7, 4, 5, 2), "u1")
    assert again["episode_starts"].all() and again["terminations"].all()


def test_the_command_records_episodes_that_replay_its_returns(tmp_path):
    agent = rollick.PPO("CartPole-v1", n_steps=64, out=tmp_path / "run").learn(64)
    command = [sys.executable, "-m", "rollick", "record", "run", "--episodes=70", "--out=demos.npz"]
    subprocess.run(command, cwd=tmp_path, check=True)

    demos = np.load(tmp_path / "demos.npz")
    returns = np.add.reduceat(demos["rewards"], np.flatnonzero(demos["episode_starts"]))
    assert returns.tolist() == agent.evaluate(70).returns
    assert (demos["actions"] == agent.predict(demos["observations"])[0]).all()


def test_temperature_changes_probabilities_and_sampling_alike():
    sharp, plain = (
        BC("CartPole-v1", dataset=ARRAYS, network={"output": {"gain": 1, "inverse_temperature": t}})
        for t in (3, 1)
    )
    cubes = plain.probabilities(OBSERVATIONS) ** 3
    assert sharp.probabilities(OBSERVATIONS) == pytest.approx(cubes / cubes.sum(1)[:, None], 1e-5)

    chance = sharp.probabilities(OBSERVATIONS[0])[1]
    samples = sharp.predict(np.tile(OBSERVATIONS[0], (10_000, 1)), deterministic=False)[0]
    assert (
        abs(samples.mean() - chance) < 0.02 < abs(chance - plain.probabilities(OBSERVATIONS[0])[1])
    )
    assert np.exp(sharp.log_prob(OBSERVATIONS[0], 1)) == pytest.approx(chance, 1e-5)


def test_the_gradient_of_log_pi_is_the_closed_form_of_a_linear_policy():
    agent = clone(ARRAYS, network={"hidden": [], "output": {"gain": 1}})
    observations, actions = np.tile(OBSERVATIONS, (20, 1)), np.tile(ACTIONS, 20)
    errors = np.eye(2)[actions] - agent.probabilities(observations)
    expected = np.concatenate([(errors.T @ observations).ravel(), errors.sum(0)])

    for _ in range(2):
        assert agent.log_prob_gradient(observations, actions) == pytest.approx(expected, abs=1e-3)
    head = [agent.parameters()[f"policy.actor.head.{part}"].ravel() for part in ("weight", "bias")]
    assert (agent.flat_parameters() == np.concatenate(head)).all()
    with pytest.raises(ConfigError, match="no value"):
        agent.value(OBSERVATIONS)


def test_a_loaded_clone_needs_its_arrays_again_and_then_continues_exactly(tmp_path):
    agent = clone(ARRAYS)
    agent.save(tmp_path / "clone")
    with pytest.raises(ConfigError, match="pass it again"):
        rollick.load(tmp_path / "clone").learn(100)
    assert bits(rollick.load(tmp_path / "clone", dataset=ARRAYS).learn(99)) == bits(agent.learn(99))


def changed(array, row, value):
    array = array.astype(float)
    array[row] = value
    return array


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"actions": ACTIONS[:-1]}, "30 rows of observations but 29 of actions, so row 29"),
        ({"observations": changed(OBSERVATIONS, 7, np.nan)}, r"row 7 .* observations\[0\] = NaN"),
        ({"actions": changed(ACTIONS, 11, 2)}, r"row 11 .* actions\[0\] = 2, which is outside"),
        ({"action_masks": np.eye(2)[changed(ACTIONS, 5, 1 - ACTIONS[5]).astype(int)]}, "row 5 "),
        ({"observations": OBSERVATIONS.reshape(30, 2, 2)}, "does not fit"),
        ({"observations": [[0, 1], [2]]}, "no array of numbers"),
        ({"observations": [{"a": 1}] * 30}, "Python objects"),
        ({"actions": np.array(["left"] * 30)}, "convert it"),
        ({"actions": 3}, "shape"),
        ({"obs": OBSERVATIONS}, "keep one"),
    ],
)
def test_a_fault_is_reported_with_its_row(arrays, cause):
    with pytest.raises(ConfigError, match=cause):
        BC("CartPole-v1", dataset=ARRAYS | arrays)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["observations", "infos"])
def test_an_npz_that_holds_pickled_objects_is_refused_unopened(name, tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")] * 30)
    np.savez(tmp_path / "demos.npz", **ARRAYS | {name: trap})
    with pytest.raises(ConfigError, match=f'"{name}" holds pickled objects'):
        BC("CartPole-v1", dataset=tmp_path / "demos.npz")
    assert not (tmp_path / "sprung").exists()


def with_header(text):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        header = b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()
        archive.writestr("observations.npy", header + bytes(64))
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps(ARRAYS), "not a whole NPZ"),
        (
            with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**60}, 4)}}\n"),
            "shape",
        ),
        (
            with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**62}, 64)}}\n"),
            "shape",
        ),
        (with_header("[" * 900 + "\n"), "not a plain array"),
        (with_header("{}\n")[:-9], "not a whole NPZ"),
    ],
)
def test_a_damaged_or_vast_archive_is_refused(content, cause, tmp_path):
    (tmp_path / "demos.npz").write_bytes(content)
    with pytest.raises(ConfigError, match=cause):
        BC("CartPole-v1", dataset=tmp_path / "demos.npz")


def test_large_episode_labels_stay_apart():
    labelled = {"obs": OBSERVATIONS, "acts": ACTIONS, "episode": 20240101001 + np.arange(30) // 3}
    assert bits(clone(labelled, frame_stack=2)) == bits(clone(ARRAYS, frame_stack=2))


def test_a_recipe_leaves_the_network_to_the_policy_that_it_starts_from(tmp_path):
    clone(ARRAYS).save_policy(tmp_path / "new/clone")
    agent = rollick.from_recipe("ppo", "CartPoleNoVel-v1", start_from=tmp_path / "new/clone")
    assert (agent.predict(OBSERVATIONS)[0] == clone(ARRAYS).predict(OBSERVATIONS)[0]).all()


def test_a_dict_may_have_text_labels_and_infos_but_rows_cannot_be_a_tuple():
    rows = {"observations": np.eye(4), "actions": [0, 1, 1, 0]}

    def cloned(dataset):
        return bits(
            rollick.BC("CartPole-v1", dataset=dataset, frame_stack=2, validation=0).learn(8)
        )

    numbered = cloned(rows | {"episode": [0, 0, 1, 1]})
    assert cloned(rows | {"episode": list("bbaa"), "infos": [{}] * 4}) == numbered
    with pytest.raises(ConfigError, match="as a list"):
        cloned((tuple(rows["observations"]), tuple(rows["actions"])))
