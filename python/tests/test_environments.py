"""The ways to give an environment, and what happens when one misbehaves."""

import math
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import rollick
from probes import QUICK, Aliasing, Counter, Faulty, Opaque, bits
from rollick import PPO, ConfigError, TrainingError
from rollick._envs import make_env

NATIVE_IDS = [env_id for env_id, _ in rollick._core.native_envs()]
OWN_IDS = [env_id for env_id in NATIVE_IDS if env_id not in gymnasium.registry]
MAKERS = [partial(Counter, 3), partial(Counter, 5)]


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("env_id", [env_id for env_id in NATIVE_IDS if env_id not in OWN_IDS])
def test_a_native_environment_passes_check_env_and_is_shaped_like_gymnasiums(env_id):
    ours, theirs = gymnasium.make(f"rollick/{env_id}"), gymnasium.make(env_id)
    check_env(ours.unwrapped)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert ours.spec.max_episode_steps == theirs.spec.max_episode_steps

    starts = [np.array([env.reset(seed=seed)[0] for seed in range(500)]) for env in (ours, theirs)]
    spread = starts[1].std(0)
    assert (abs(starts[0].mean(0) - starts[1].mean(0)) <= 0.25 * spread).all()
    assert (abs(starts[0].std(0) - spread) <= 0.15 * spread).all()


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0"])
def test_a_natively_trained_policy_scores_as_well_in_gymnasium(env_id):
    agent = rollick.from_recipe("ppo", env_id).learn()
    ours, theirs = (
        agent.evaluate(episodes=100),
        agent.evaluate(episodes=100, env=gymnasium.make(env_id)),
    )
    standard_error = math.hypot(ours.std_return, theirs.std_return) / 10
    assert abs(ours.mean_return - theirs.mean_return) <= 3 * standard_error


@pytest.mark.filterwarnings("ignore:.*WARN")
@pytest.mark.parametrize("env_id", OWN_IDS)
def test_an_id_that_only_rollick_has_works_wherever_an_id_does(env_id):
    check_env(make_env(env_id).unwrapped)
    rows, table = [], {"every_steps": 32, "episodes": 1}
    agent = PPO(env_id, eval_env=env_id, eval=table, **QUICK).learn(32, rows.append)
    assert "eval/mean_reward" in rows[0]
    assert len(agent.evaluate(episodes=2, env=env_id.lower()).returns) == 2


def test_make_env_chooses_between_two_versions_as_training_does():
    assert make_env("CartPole-v1", max_episode_steps=7).spec.id == "rollick/CartPole-v1"
    assert make_env("CartPole-v1", sutton_barto_reward=True).spec.id == "CartPole-v1"


def test_an_id_an_object_and_a_function_train_alike():
    by_id = PPO("CartPole-v1", env={"source": "gymnasium"}, **QUICK).learn(128)
    for given in (gymnasium.make("CartPole-v1"), lambda: gymnasium.make("CartPole-v1")):
        assert bits(PPO(env=given, **QUICK).learn(128)) == bits(by_id)
    assert bits(PPO("CartPole-v1", **QUICK).learn(128)) != bits(by_id)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_every_autoreset_mode_gives_the_same_transitions(kind, mode):
    rows, settings = [], QUICK | {"log": {"info_keys": ["count"]}, "frame_stack": 2}
    expected = PPO(MAKERS, **settings).learn(192, rows.append)

    vector = kind(MAKERS, autoreset_mode=mode)
    for given in [vector] if mode == AutoresetMode.NEXT_STEP else [vector, Opaque(vector)]:
        assert bits(PPO(given, **settings).learn(192, rows.append)) == bits(expected)
        assert rows[-1]["info/count"] == rows[2]["info/count"]
    vector.close()


def test_steps_that_only_reset_count_for_nothing():
    # With episodes that end at the rollout's end, the real transitions are the same either way.
    settings = {"batch_size": 64, "n_epochs": 3, "normalize_reward": True, "frame_stack": 2}

    class Actionless(Counter):
        def step(self, action):
            return super().step([0])

    rows, makers = [], [partial(Actionless, 3)] * 2
    ours = PPO(makers, n_steps=9, **settings).learn(1, rows.append)
    lazy = PPO(Opaque(SyncVectorEnv(makers)), n_steps=12, **settings).learn(1, rows.append)

    for key in (
        "step",
        "rollout/episodes",
        "rollout/ep_rew_mean",
        "rollout/ep_len_mean",
        "train/explained_variance",
    ):
        assert rows[0][key] == pytest.approx(rows[1][key], abs=1e-5)
    assert lazy.steps == ours.steps == 18


def test_a_vector_environment_of_its_own_kind_learns():
    vector = gymnasium.make_vec("CartPole-v1", 8, vectorization_mode="vector_entry_point")
    agent = rollick.from_recipe("ppo", "CartPole-v1", env=vector).learn()
    assert agent.evaluate().mean_return >= 475


@pytest.mark.parametrize("form", [float, lambda own: np.array([own], object)])
def test_a_scalar_or_an_array_of_objects_serves_as_an_observation(form):
    class Loose(Counter):
        def observe(self):
            return form(self.count)

    assert bits(PPO(Loose, **QUICK).learn(64)) == bits(PPO(Counter, **QUICK).learn(64))


@pytest.mark.parametrize("last", [None, np.float32([np.nan]), np.zeros(7)])
def test_any_observation_may_follow_a_termination(last):
    class Ending(Counter):
        def step(self, action):
            observation, reward, _, has_ended, info = super().step(action)
            return (
                self.last(observation) if has_ended else observation,
                reward,
                has_ended,
                False,
                info,
            )

        def last(self, observation):
            return observation

    class Wrecked(Ending):
        def last(self, observation):
            return last

    assert bits(PPO(Wrecked, **QUICK).learn(64)) == bits(PPO(Ending, **QUICK).learn(64))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_an_async_vector_environment_without_shared_memory_takes_no_false_step(mode):
    vector = AsyncVectorEnv([Counter] * 2, shared_memory=False, autoreset_mode=mode)
    agent = PPO(vector, **QUICK).learn(128)
    assert agent.steps == sum(vector.get_attr("steps_taken"))
    assert set(agent.metrics()["rollout/ep_len_mean"]) == {5}
    vector.close()


@pytest.mark.filterwarnings("ignore:.*max_steps")
def test_an_episode_that_says_nothing_of_success_is_a_failure():
    class Lucky(Counter):
        """Succeeds at its first step, or goes on in silence."""

        def step(self, action):
            self.count += 1
            wins = self.count == 1 and self.np_random.random() < 0.5
            return self.observe(), float(wins), wins, False, {"is_success": True} if wins else {}

    scored = PPO(Lucky).evaluate(20, max_steps=3)
    assert 0 < scored.success_rate == scored.mean_return < 1
    log = PPO(Lucky, max_episode_steps=3, **QUICK).learn(32).metrics()
    assert 0 < log["rollout/success_rate"] == log["rollout/ep_rew_mean"] < 1


def test_a_vector_environment_may_reuse_its_copies_arrays():
    careless = SyncVectorEnv([Aliasing] * 2, autoreset_mode="SameStep")
    careful = PPO(Counter, n_envs=2, **QUICK).learn(192)
    assert bits(PPO(careless, **QUICK).learn(192)) == bits(careful)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda o, r, *rest: (o, None, *rest), "copy 1 gave None as its reward"),
        (
            lambda o, *rest: (np.zeros((1, 1)), *rest),
            r"copy 1 gave the shape \(1, 1\) for obs, not \(1,\)",
        ),
        (
            lambda o, r, terminated, truncated, info: (o, r, truncated, info),
            "4 values from step, as in the old Gym API",
        ),
    ],
)
def test_a_broken_contract_is_reported_where_it_breaks(fault, cause):
    with pytest.raises(TrainingError, match=cause):
        PPO([Counter(), gymnasium.wrappers.TimeLimit(Faulty(fault), 9)], **QUICK).learn(256)


def test_the_old_gym_api_is_recognised():
    class Old:
        def step(self, action): ...

    class NoSeed(Counter):
        def reset(self):
            return self.observe()

    class NoInfo(Counter):
        def reset(self, **keywords):
            return self.observe()

    with pytest.raises(ConfigError, match="old Gym API"):
        PPO(Old())
    for env in (NoSeed, NoInfo):
        with pytest.raises(TrainingError, match="old Gym API"):
            PPO(env, **QUICK).learn(1)


def test_an_environments_own_exception_arrives_with_its_traceback_and_training_can_go_on():
    def explode(*_):
        raise ZeroDivisionError("boom")

    agent = PPO(Faulty(explode), **QUICK)
    with pytest.raises(ZeroDivisionError, match="boom") as caught:
        agent.learn(256)
    assert caught.traceback[-1].name == "explode"
    assert agent.learn(64).steps == 49 + 64


SHARED = Counter()


@pytest.mark.parametrize(
    ("given", "keywords", "cause"),
    [
        (Counter(), {"n_envs": 2}, "pass a function"),
        (lambda: SHARED, {"n_envs": 2}, "same object"),
        (Counter(), {"workers": 1}, "needs an id, or a function"),
        (Counter, {"env_kwargs": {"length": 2}}, "no effect"),
        ([Counter(), gymnasium.make("CartPole-v1")], {}, "copy 1 has other spaces"),
        (gymnasium.make("CartPole-v1"), {"max_episode_steps": 900}, "shorter TimeLimit"),
        ("Cue-v0", {"env_kwargs": {"delay": 3}}, "not taken by Cue-v0"),
        ("Cue-v0", {"env": {"source": "gymnasium"}}, "only Rollick has Cue-v0"),
        ("LunarLandr-v3", {}, "LunarLander"),
        ("My-v0", {}, "gymnasium.register"),
        (42, {}, "is not a gymnasium.Env"),
        (None, {}, "env.id"),
    ],
)
def test_what_cannot_work_is_refused_at_set_up(given, keywords, cause):
    with pytest.raises(ConfigError, match=cause):
        PPO(given, **keywords)
