"""Teachers from Python."""

import numpy as np
import pytest
from gymnasium import spaces

import rollick
from probes import Bandit, bits, small
from rollick import DQN, ConfigError, TrainingError

OBSERVATIONS = spaces.Dict(z=spaces.Discrete(3, start=2), a=spaces.Box(0, 1, (2, 2)))


def student(teacher, **advice):
    env = Bandit(OBSERVATIONS, spaces.Discrete(3, start=-1), lambda seen, a: a == seen["z"] - 3)
    return small(DQN, env, advice={"teacher": teacher} | advice)


def test_a_function_gets_the_environments_observation_and_its_answer_is_taken():
    def teacher(observation):
        assert OBSERVATIONS.contains(observation)
        return observation["z"] - 3

    rows = []
    student(teacher, budget=100).learn(200, rows.append)
    assert [row["advice/count"] for row in rows] == [100, 100]
    assert rows[0]["rollout/ep_rew_mean"] == 1 > rows[1]["rollout/ep_rew_mean"]


def test_a_saved_policy_teaches_as_its_predict_does(tmp_path):
    teacher = rollick.PPO("CartPole-v1", n_steps=64, out=tmp_path).learn(500)
    by_path, by_function = (
        small(DQN, "CartPole-v1", advice={"teacher": given}).learn(300)
        for given in (tmp_path, lambda observation: teacher.predict(observation)[0])
    )
    assert bits(by_path) == bits(by_function) != bits(small(DQN, "CartPole-v1").learn(300))

    with pytest.raises(ConfigError, match=r"advice\.teacher is for"):
        small(DQN, "Acrobot-v1", advice={"teacher": tmp_path})


def test_a_loaded_student_needs_its_function_again_and_then_continues_exactly(tmp_path):
    advice = {"teacher": lambda observation: int(observation[2] > 0), "rule": "random"}
    whole = small(DQN, "CartPole-v1", advice=advice, exploration_fraction=0).learn(200)
    whole.save(tmp_path / "student")

    with pytest.raises(ConfigError, match="pass it again"):
        rollick.load(tmp_path / "student").learn(100)
    resumed = rollick.load(tmp_path / "student", advice={"teacher": advice["teacher"]})
    assert bits(resumed.learn(200)) == bits(whole.learn(200))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (2, "outside"),
        (0.5, "outside"),
        (np.nan, "outside"),
        (None, "not one action"),
        ([0, 1], "not one action"),
        ([0, [1]], "not one action"),
        ((0, None), "only the first"),
    ],
)
def test_an_answer_that_is_no_action_is_named(answer, cause):
    with pytest.raises(TrainingError, match=cause):
        student(lambda _: answer).learn(10)


def test_a_teachers_own_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        student(lambda _: 1 / 0).learn(10)
