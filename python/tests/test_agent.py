"""Training, asking and saving from Python."""

import inspect
import json
import math
from functools import partial

import gymnasium
import numpy as np
import pytest

import rollick
from probes import OFF_POLICY, QUICK, Counter, bits
from rollick import PPO, ConfigError, RollickWarning
from rollick._keywords import OffPolicyKeywords, OnPolicyKeywords


def test_the_quick_start_learns_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agent = rollick.from_recipe("ppo", "CartPole-v1")
    before = agent.evaluate(episodes=20)

    assert agent.learn() is agent
    after = agent.evaluate(episodes=20)
    assert before.mean_return < 200 and after.mean_return >= 475
    assert len(after.returns) == 20 and before.std_return == pytest.approx(np.std(before.returns))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_every_answer_follows_from_the_parameters(activation):
    agent = PPO(
        "Pendulum-v1", n_steps=256, normalize_obs=True, network={"activation": activation}
    ).learn(512)
    p = {name: values.astype(float) for name, values in agent.parameters().items()}
    observations = np.random.default_rng(0).normal(size=(300, 3)) * 5

    def network(name):
        x = np.clip(
            (observations - p["normalizer.obs.mean"]) / p["normalizer.obs.deviation"], -10, 10
        )
        for layer in "01":
            x = x @ p[f"policy.{name}.{layer}.weight"].T + p[f"policy.{name}.{layer}.bias"]
            x = np.tanh(x) if activation == "tanh" else np.maximum(x, 0)
        return x, x @ p[f"policy.{name}.head.weight"].T + p[f"policy.{name}.head.bias"]

    features, mean = network("actor")
    std, actions = 2 * np.exp(p["policy.action.log_std"]), np.full((300, 1), 0.5)
    density = -0.5 * ((actions - 2 * mean) / std) ** 2 - np.log(std * math.sqrt(2 * math.pi))

    close = {"atol": 1e-4}
    np.testing.assert_allclose(agent.features(observations), features, **close)
    np.testing.assert_allclose(agent.predict(observations)[0], np.clip(2 * mean, -2, 2), **close)
    np.testing.assert_allclose(agent.value(observations), network("critic")[1][:, 0], **close)
    np.testing.assert_allclose(agent.log_prob(observations, actions), density[:, 0], **close)


def test_one_observation_gives_what_its_row_of_a_batch_does():
    agent = PPO("CartPole-v1", **QUICK).learn(64)
    batch = np.asfortranarray(np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32))
    action, state = agent.predict(batch[3].tolist())

    assert state is None and action == agent.predict(batch)[0][3] and np.shape(action) == ()
    assert agent.value(batch[3]) == agent.value(batch)[3]
    assert np.exp(agent.log_prob(batch[3], 0)) + np.exp(
        agent.log_prob(batch[3], 1)
    ) == pytest.approx(1)
    assert len(set(agent.predict(np.zeros((99, 4)), deterministic=False)[0])) == 2


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda agent: agent.predict(np.zeros(3)), r"shape \(3,\)"),
        (lambda agent: agent.predict((np.zeros(4), {})), "pass only the first"),
        (lambda agent: agent.predict([0, 0, math.nan, 0]), r"obs\[2\] = NaN"),
        (lambda agent: agent.predict(np.zeros((0, 4))), "empty"),
        (lambda agent: agent.predict("abcd"), "takes numbers"),
        (lambda agent: agent.predict(np.zeros(4), state=np.zeros(3)), "state"),
        (lambda agent: agent.log_prob(np.zeros(4), 2), "outside Discrete"),
        (lambda agent: agent.learn(-1), "whole number"),
        (lambda agent: agent.learn(64, callback=[print]), "callback"),
        (lambda agent: agent.evaluate(episodes=0), "eval.episodes"),
        (lambda agent: agent.evaluate(env="Pendulum-v1"), "the policy is for"),
    ],
)
def test_a_bad_argument_is_named(ask, cause):
    with pytest.raises(ConfigError, match=cause):
        ask(PPO("CartPole-v1", **QUICK))


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"n_step": 5}, 'did you mean "n_steps"'),
        ({"hidden": [8]}, r"belongs in \[network\]"),
        ({"gamma": 2}, "algo.gamma"),
        ({"gamma": lambda _: 0.9}, "algo.gamma cannot be"),
        ({"max_grad_norm": None}, "algo.max_grad_norm"),
        ({"n_envs": 1e12}, "memory"),
        ({"seed": 2**70}, "64 bits"),
        ({"device": "gpu"}, "features=gpu"),
        ({"workers": 1}, "Python environments only"),
        ({"env_kwargs": {"gravity": 3}}, "gravity"),
        ({"env": "Pendulum-v1"}, "given twice"),
    ],
)
def test_a_bad_keyword_is_named(keywords, cause):
    with pytest.raises(ConfigError, match=cause):
        PPO("CartPole-v1", **keywords)


@pytest.mark.parametrize("algorithm", [PPO, rollick.A2C, rollick.VPG, rollick.TRPO, *OFF_POLICY])
def test_every_setting_is_a_keyword_that_an_editor_can_complete(algorithm):
    algo = algorithm("CartPole-v1" if algorithm is rollick.DQN else "Pendulum-v1").config["algo"]
    common = OffPolicyKeywords if algorithm in OFF_POLICY else OnPolicyKeywords
    own = set(inspect.signature(algorithm).parameters) - {"environment", "common"}
    env = {key for table, key in rollick._core.config_keys() if table == "env"} - {"id", "kwargs"}
    assert {*algo, *env} - {"name"} <= own | set(common.__annotations__)
    assert algo["name"] == algorithm.__name__.lower()
    assert all(f"{key}:" in algorithm.__doc__ for key in own)


def test_keywords_a_dict_and_a_file_are_one_config(tmp_path):
    file = tmp_path / "ppo.toml"
    file.write_text(
        'steps = 128\nseed = 3\n[env]\nid = "Pendulum-v1"\nkwargs = {g = 2.0}\nn_envs = '
        "2\n[algo]\nn_steps = 32"
    )
    table = {
        "steps": 128,
        "seed": 3,
        "env": {"id": "Pendulum-v1", "kwargs": {"g": 2.0}, "n_envs": 2},
        "algo": {"n_steps": 32},
    }
    agents = [
        rollick.from_config(file).learn(),
        rollick.from_config(table).learn(),
        rollick.from_config(file, env=lambda: gymnasium.make("Pendulum-v1", g=2.0)).learn(),
        PPO("Pendulum-v1", seed=np.int64(3), n_envs=2, n_steps=32, env_kwargs={"g": 2.0}).learn(
            1.28e2
        ),
        PPO(
            "Pendulum-v1", seed=3, n_steps=32, env={"n_envs": 2, "kwargs": {"g": np.float32(2)}}
        ).learn("128"),
    ]
    assert len({bits(agent) for agent in agents}) == 1
    assert bits(rollick.from_config(file, env_kwargs={"g": 3.0}).learn()) != bits(agents[0])

    file.write_text("[env]\nid = 'CartPole-v1'\nn_env = 2")
    with pytest.raises(ConfigError, match=r"ppo\.toml:3"):
        rollick.from_config(file)


def test_a_second_learn_continues_and_a_finished_run_says_so():
    whole, parts = PPO(Counter, **QUICK).learn(256), PPO(Counter, **QUICK).learn(96).learn(160)
    assert parts.steps == 256 and bits(parts) == bits(whole)
    with pytest.warns(RollickWarning, match="nothing was trained"):
        parts.learn()


def test_a_function_is_a_schedule_and_must_be_given_again_after_loading(tmp_path):
    seen = []
    function = PPO(
        "CartPole-v1", learning_rate=lambda left: seen.append(left) or 1e-2 * left, **QUICK
    ).learn(128)
    assert seen == [1, 0.75, 0.5, 0.25]
    assert bits(function) == bits(
        PPO("CartPole-v1", learning_rate={"linear": (1e-2, 0)}, **QUICK).learn(128)
    )

    function.save(tmp_path / "agent")
    with pytest.raises(ConfigError, match=r"algo\.learning_rate is a function"):
        rollick.load(tmp_path / "agent").learn(32)
    with pytest.raises(ConfigError, match="negative"):
        rollick.load(tmp_path / "agent", learning_rate=lambda _: -1).learn(32)
    assert bits(rollick.load(tmp_path / "agent", learning_rate=lambda _: 0).learn(32)) == bits(
        function
    )


def test_a_callback_sees_each_update_may_use_the_agent_and_can_stop(tmp_path, capsys):
    agent, rows = PPO(Counter, **QUICK), []

    def callback(metrics):
        rows.append(metrics)
        agent.evaluate(episodes=1)
        agent.save(tmp_path / "agent")
        return np.bool_(metrics["step"] < 96)

    agent.learn(10_000, callback, progress_bar=True)
    assert [row["step"] for row in rows] == [32, 64, 96] and "train/approx_kl" in rows[0]
    assert "96/10,000 steps, return" in capsys.readouterr().err
    assert bits(agent) == bits(PPO(Counter(), **QUICK).learn(96))
    assert bits(rollick.load(tmp_path / "agent", Counter()).learn(32)) == bits(agent.learn(32))


def test_info_keys_success_and_a_separate_evaluation_environment_are_logged(tmp_path):
    copies = [Counter(3), Counter(6)]
    PPO(
        copies,
        eval_env=Counter(3),
        log={"info_keys": ["count"]},
        out=tmp_path,
        **QUICK | {"n_steps": 30},
    ).learn(60)
    row = json.loads((tmp_path / "metrics.jsonl").read_text())

    assert (row["info/count"], row["rollout/success_rate"]) == (4, pytest.approx(2 / 3))
    assert (row["eval/mean_ep_length"], row["eval/success_rate"]) == (3, 1)
    assert (tmp_path / "best.safetensors").exists()
    with pytest.warns(RollickWarning, match="absent"):
        PPO(Counter, log={"info_keys": ["absent"]}, **QUICK).learn(32)


def test_a_loaded_run_is_never_quietly_scored_on_another_environment(tmp_path):
    def brief():
        return gymnasium.make("CartPole-v1", max_episode_steps=3)

    def evaluated_length(agent):
        return agent.learn(32).metrics()["eval/mean_ep_length"][-1]

    assert evaluated_length(PPO("CartPole-v1", eval_env=brief(), out=tmp_path, **QUICK)) == 3
    with pytest.raises(ConfigError, match="pass eval_env= again"):
        rollick.load(tmp_path).learn(32)
    assert evaluated_length(rollick.load(tmp_path, eval_env=brief())) == 3
    assert evaluated_length(rollick.load(tmp_path, eval={"env": None})) > 3
    assert evaluated_length(rollick.load(tmp_path, eval={"env": {"id": "CartPole-v1"}})) > 3
    with pytest.raises(ConfigError, match="never stored"):
        rollick.load(tmp_path).evaluate(1)


def test_an_eval_env_that_is_an_id_is_stored(tmp_path):
    training = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda _: 0)
    PPO(training, eval_env="CartPole-v1", out=tmp_path, **QUICK)
    assert rollick.load(tmp_path, training).learn(32).metrics()["eval/mean_reward"][-1] > 7


@pytest.mark.parametrize(
    "training",
    [
        {"env_kwargs": {"g": 1.0}, "max_episode_steps": 20},
        {"tasks": [{"g": 1.0}, {"g": 2.0}], "network": {"heads": 2}},
    ],
)
def test_an_eval_env_with_trainings_id_takes_nothing_else_from_it(training):
    by_id, given = (
        PPO("Pendulum-v1", **QUICK | training | keywords)
        for keywords in (
            {"eval": {"env": {"id": "Pendulum-v1", "source": "gymnasium"}}},
            {"eval_env": partial(gymnasium.make, "Pendulum-v1")},
        )
    )
    assert by_id.evaluate(2).returns == given.evaluate(2).returns
    assert by_id.learn(1).metrics()["eval/mean_ep_length"] == [200]


def test_evaluate_plays_where_periodic_evaluation_does(tmp_path):
    agent = PPO("CartPole-v1", eval={"env": {"max_episode_steps": 3}}, out=tmp_path)
    assert agent.evaluate(1).lengths == rollick.load(tmp_path).evaluate(1).lengths == [3]
    assert agent.evaluate(1, "CartPole-v1").lengths > [3]
    table = {"env": {"kwargs": {"sutton_barto_reward": True}}}
    assert PPO("CartPole-v1", eval=table).evaluate(1).returns == [-1]
    assert rollick.load(tmp_path, eval=None).evaluate(1).lengths > [3]


def test_a_module_that_a_saved_run_is_scored_with_is_imported_only_when_named_again(tmp_path):
    table = {"env": {"id": "gymnasium.envs:CartPole-v1"}}
    assert PPO("CartPole-v1", eval=table, out=tmp_path).evaluate(1).lengths > [3]
    for changes in ({}, {"eval": {"env": {"max_episode_steps": 5}}}):
        for use in (rollick.Agent.evaluate, rollick.Agent.learn):
            with pytest.raises(ConfigError, match="would import a module"):
                use(rollick.load(tmp_path, **changes), 1)
    assert rollick.load(tmp_path, eval=table).learn(1).evaluate(1).lengths > [3]


def test_what_would_have_no_effect_is_not_passed_over(tmp_path):
    agent = PPO("CartPole-v1", **QUICK)
    with pytest.raises(AttributeError, match=r"rollick\.load\(path, learning_rate="):
        agent.learning_rate = 1e-5
    with pytest.raises(ConfigError, match="the class decides"):
        PPO("CartPole-v1", algo={"name": "a2c"})
    with pytest.warns(RollickWarning, match=r"log\.episodes .* pass out="):
        PPO("CartPole-v1", log={"episodes": True}, **QUICK).learn(1)

    agent.save(tmp_path / "agent")
    with pytest.raises(ConfigError, match="start_from"):
        rollick.load(tmp_path / "agent", bonus={"rnd": {}}).learn(1)


def test_stable_baselines3s_arguments_point_to_the_module_that_takes_them():
    for env, keywords in [("MlpPolicy", {"env": "CartPole-v1"}), ("CartPole-v1", {"verbose": 1})]:
        with pytest.raises(ConfigError, match=r"rollick\.sb3"):
            PPO(env, **keywords)


def test_periodic_evaluation_never_shares_the_training_object():
    shared = Counter()
    for environment in (shared, lambda: shared):
        with pytest.raises(ConfigError, match="eval_env"):
            PPO(environment, eval={})
    assert bits(PPO(Counter, eval={"every_steps": 32}, **QUICK).learn(96)) == bits(
        PPO(Counter, **QUICK).learn(96)
    )


def test_an_endless_evaluation_is_capped_and_reported():
    with pytest.warns(RollickWarning, match="cut short"):
        evaluation = PPO(Counter(math.inf)).evaluate(episodes=2, max_steps=40)
    assert (evaluation.lengths, evaluation.capped_episodes) == ([40, 40], 2)
    assert PPO(Counter(math.inf), max_episode_steps=7).evaluate(episodes=1).lengths == [7]


def test_frames_are_stacked_oldest_first_alike_in_training_and_predict():
    agent = PPO(Counter, frame_stack=3, network={"hidden": []})
    state, seen = None, []
    for observation, is_start in [(1, True), (2, False), (3, False), (4, False), (9, True)]:
        seen.append(agent.features([observation], state, is_start).tolist())
        state = agent.predict([observation], state, is_start)[1]
    assert seen == [[1, 1, 1], [1, 1, 2], [1, 2, 3], [2, 3, 4], [9, 9, 9]]

    ours = PPO(Counter, frame_stack=3, **QUICK).learn(128)
    theirs = PPO(lambda: gymnasium.wrappers.FrameStackObservation(Counter(), 3), **QUICK).learn(128)
    assert bits(ours) == bits(theirs)
