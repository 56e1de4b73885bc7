"""Users' own tasks, and acting or exporting for one of them."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import commands
import rollick
from exported import assert_same_actions, carried, exports_in, run, session, zero_state
from probes import QUICK, Bandit, bits
from rollick import PPO, ConfigError

PLACES = np.float32([[0, 0], [1, -2], [0.5, 3]])


def bandit(best):
    return Bandit(spaces.Discrete(1), spaces.Discrete(3), lambda _, action: action == best)


@pytest.mark.parametrize("way", [{"network": {"heads": 3}}, {"task_embedding": {}}], ids=str)
def test_each_of_a_list_of_environments_is_learned_and_scored_as_its_own_task(way):
    tasks = [partial(bandit, best) for best in (2, 0, 1)]
    agent = PPO(tasks=tasks, n_steps=64, learning_rate=3e-3, **way).learn(4_000)

    assert [agent.for_task(task).predict(0)[0] for task in range(3)] == [2, 0, 1]
    assert agent.evaluate(6).mean_return == 1
    assert [agent.evaluate(1, bandit(0), task=task).mean_return for task in (0, 1)] == [0, 1]
    with pytest.raises(ConfigError, match="choose one"):
        agent.predict(0)


def test_keywords_objects_and_workers_give_the_same_run_which_resumes(tmp_path):
    gravities, settings = (2.0, 15.0), QUICK | {"task_embedding": {}}

    def objects():
        return [gymnasium.make("Pendulum-v1", g=g) for g in gravities]

    tables = [{"g": g} for g in gravities]
    whole = bits(PPO("Pendulum-v1", tasks=tables, **settings).learn(256))
    with PPO("Pendulum-v1", tasks=tables, workers=2, **settings) as agent:
        assert bits(agent.learn(256)) == whole
    assert bits(PPO("Pendulum-v1", tasks=tables[::-1], **settings).learn(256)) != whole

    PPO(tasks=objects(), **settings).learn(128).save(tmp_path / "half")
    assert bits(rollick.load(tmp_path / "half", tasks=objects()).learn(128)) == whole


@pytest.mark.parametrize("way", [{"heads": 4}, {}], ids=["heads", "embedding"])
def test_an_export_is_the_chosen_policy(way, tmp_path):
    network = {"memory": {"size": 4}, "output": {"gain": 1}} | way
    agent = PPO("Goals-v0", network=network, task_embedding=None if way else {})
    choices = [agent.for_task(1), agent.for_task(3)] + ([] if way else [agent.for_latent([1, -1])])

    actions = []
    for chosen in choices:
        model, state = session(chosen, tmp_path), None
        feed = zero_state(model, len(PLACES))
        for _ in range(3):
            exported = run(model, feed | {"obs": PLACES})
            (action, state), feed = chosen.predict(PLACES, state), carried(exported)
            assert_same_actions(exported, action)
        actions.append(action.tobytes())
    assert len(set(actions)) == len(choices)


def test_the_command_exports_a_task_or_a_latent(tmp_path):
    agent = PPO("Goals-v0", task_embedding={}, out=tmp_path / "run")
    assert agent.task_latents().shape == (4, 2)
    for flag, chosen in [
        ("--task=2", agent.for_task(2)),
        ("--latent=-1,2", agent.for_latent([-1, 2])),
    ]:
        for file in ("--onnx=policy.onnx", "--c=policy.c"):
            commands.run(tmp_path, f"export run {file} {flag}")
        assert_same_actions(run(exports_in(tmp_path), {"obs": PLACES}), chosen.predict(PLACES)[0])


def test_evaluation_takes_keywords_of_its_own_in_gymnasium_too():
    def score(env, **own):
        rows = []
        PPO(env, eval={"episodes": 1, "env": own}, **QUICK).learn(32, rows.append)
        return rows[-1]["eval/mean_reward"]

    assert score("Pendulum-v1", kwargs={"g": 0.0}) != score("Pendulum-v1", kwargs={"g": 10.0})
    with pytest.raises(ConfigError, match=r"set eval\.env\.id"):
        score(gymnasium.make("Pendulum-v1"), kwargs={"g": 0.0})
    score(gymnasium.make("Pendulum-v1"), id="Pendulum-v1", kwargs={"g": 0.0})
    assert score("Pendulum-v1", max_episode_steps=3) > -50


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: PPO("Pendulum-v1", tasks=[bandit(0), bandit(1)]), "first argument"),
        (lambda: PPO(bandit(0), tasks=[{"best": 0}, {"best": 1}]), "build yourself"),
        (lambda: PPO(tasks=[{}, bandit(1)]), "all dicts"),
        (lambda: PPO(tasks=["Pendulum-v1", "CartPole-v1"]), "share their spaces"),
        (lambda: PPO("Goals-v0", tasks=4), "env.tasks"),
        (lambda: PPO("CartPole-v1").for_task(0), "neither"),
        (lambda: PPO("Goals-v0", task_embedding={}).for_task(-1), "whole number"),
        (lambda: rollick.make_env("Levels-v0", level=3), "did you mean"),
    ],
)
def test_a_misuse_is_named(make, cause):
    with pytest.raises(ConfigError, match=cause):
        make()


def test_a_head_is_exported_without_a_first_key_that_only_the_critic_reads(tmp_path):
    space = spaces.Dict(a=spaces.Discrete(2), z=spaces.Box(-1, 1, (2,)))
    network = {"keys": ["z"], "heads": 2, "output": {"gain": 1}}
    chosen = PPO(Bandit(space, spaces.Box(-1, 1, (1,))), network=network).for_task(1)
    exported = run(session(chosen, tmp_path), {"obs.z": PLACES})
    assert_same_actions(exported, chosen.predict({"z": PLACES})[0])
