"""A user's folder from release 0.1: runs with every add-on, loose files, a batch and a study.

Its `index.json` has some observations, and what each policy of that release made of them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
from gymnasium import spaces
from safetensors.numpy import load_file

import rollick
from commands import as_json, run
from probes import leaves
from rollick import sb3

RELEASED = Path(__file__).parent / "stored/release-0.1"
INDEX = json.loads((RELEASED / "index.json").read_text())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    copy = shutil.copytree(RELEASED, tmp_path / "copy")
    monkeypatch.chdir(copy)
    monkeypatch.syspath_prepend(copy)
    return copy


def from_json(space, value):
    match space:
        case spaces.Dict():
            return {key: from_json(space[key], own) for key, own in value.items()}
        case spaces.Tuple():
            return tuple(map(from_json, space, value))
    return np.array(value, space.dtype)


@pytest.mark.parametrize("stored", INDEX["policies"], ids=lambda stored: stored["path"])
def test_a_policy_answers_as_it_did(stored):
    policy, state = rollick.load(RELEASED / stored["path"]), None
    for kind, choice in (stored["choice"] or {}).items():
        policy = getattr(policy, f"for_{kind}")(choice)

    for step, look in enumerate(INDEX["looks"][stored["looks"]]):
        observation = from_json(policy.observation_space, look["obs"])
        masks = {"action_masks": look["mask"]}
        now = {
            name: getattr(policy, name)(observation, state, **({} if name == "features" else masks))
            for name in stored["answers"]
            if not name.startswith("action")
        }
        action, state = policy.predict(observation, state, **masks)
        now |= leaves(action, "action")
        for name, then in stored["answers"].items():
            assert np.ravel(now[name]) == pytest.approx(then[step], rel=1e-5, abs=1e-5), name


@pytest.mark.parametrize("name", INDEX["runs"])
def test_a_run_is_taken_up_whole_and_trains_to_its_end(name, folder):
    stored, path = INDEX["runs"][name], folder / "runs" / name
    with rollick.load(path, env=stored["env"], threads=1) as agent:
        agent.save("again.safetensors")
    before, again = load_file(path / "checkpoint.safetensors"), load_file("again.safetensors")
    assert [key for key in before if before[key].tobytes() != again[key].tobytes()] == []

    log = (path / "metrics.jsonl").read_text()
    env = stored["env"] if ":" in stored["env"] else None
    with rollick.load(path, env=env, out=path, threads=1) as agent:
        assert agent.learn().steps >= stored["steps"]
    assert (path / "metrics.jsonl").read_text().startswith(log)


def test_loose_checkpoints_train_on(folder):
    assert rollick.load("files/without-replay.safetensors", n_envs=1).learn(100).steps == 300

    objects = {"env": __import__("worlds").Depot, "learning_rate": lambda left: left / 100}
    assert rollick.load("files/given-objects.safetensors", **objects).learn(100).steps == 300

    model = sb3.DQN.load("files/sb3-dqn", env="CartPole-v1")
    model.load_replay_buffer("files/sb3-dqn")
    assert model.learn(100, reset_num_timesteps=False).num_timesteps == 300


def test_a_report_has_the_same_scores(folder):
    run(folder, "report runs batch --metric rollout/ep_rew_mean --out now.csv")
    now, then = (pandas.read_csv(name, index_col="folders") for name in ("now.csv", "report.csv"))
    pandas.testing.assert_series_equal(now["iqm"].sort_index(), then["iqm"].sort_index())


def test_a_batch_and_a_study_go_on(folder):
    assert {own["steps"] for own in as_json(folder, " ".join(INDEX["batch"]))["runs"]} == {200}

    study = " ".join(INDEX["study"])
    assert as_json(folder, f"{study} --trials 2")["settings"] == INDEX["best"]["settings"]
    as_json(folder, f"{study} --trials 3")
    assert len(list(folder.glob("study/trial-*"))) == 3
