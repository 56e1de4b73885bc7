"""Stable-Baselines3's off-policy scripts, with only their imports changed."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import rollick
from probes import Bandit, Counter, bits
from rollick import ConfigError
from rollick.sb3 import (
    DDPG,
    DQN,
    SAC,
    TD3,
    NormalActionNoise,
    OrnsteinUhlenbeckActionNoise,
    evaluate_policy,
    make_vec_env,
)

BRIEF = {"buffer_size": 500, "learning_starts": 30, "batch_size": 4, "train_freq": 10, "seed": 3}
NARROW = {"policy_kwargs": {"net_arch": [8]}}
PICTURE = Box(0, 255, (3, 36, 36), np.uint8)


class Tanh:
    """Stands in for `torch.nn.Tanh`, of which only the name is read."""


@pytest.mark.parametrize(
    ("model_class", "arguments", "keywords"),
    [
        (DQN, {"optimize_memory_usage": True, "replay_buffer_class": None}, {"double": False}),
        (DQN, {"double": True}, {}),
        (DDPG, {"policy_kwargs": {"n_critics": 1}}, {"noise": "off"}),
        (DDPG, {"noise": "adaptive"}, {"noise": "adaptive"}),
        (
            TD3,
            {"policy_kwargs": {"net_arch": {"pi": [8], "qf": [9, 7]}, "activation_fn": Tanh}},
            {
                "noise": "off",
                "network": {"hidden": [8], "critic": {"hidden": [9, 7]}, "activation": "tanh"},
            },
        ),
        (SAC, {"ent_coef": "auto", "train_freq": (10, "step")}, {}),
        (
            SAC,
            {"use_sde": True, "policy_kwargs": {"log_std_init": -2, "net_arch": [8]}},
            {
                "use_sde": True,
                "sde_follows_rollouts": True,
                "network": {"log_std_init": -2, "hidden": [8]},
            },
        ),
    ],
)
def test_arguments_become_the_same_run_as_rollicks_own(model_class, arguments, keywords):
    env = "CartPole-v1" if model_class is DQN else "Pendulum-v1"
    model = model_class("MlpPolicy", env, **BRIEF | arguments).learn(total_timesteps=80)
    keywords = keywords | {"network": keywords.get("network", {}) | {"orthogonal": False}}
    ours = getattr(rollick, model_class.__name__)(
        env, action_masks=False, normalize_leaves=[], **BRIEF | keywords
    ).learn(80)
    assert model.agent.config == ours.config and bits(model.agent) == bits(ours)


def test_the_noises_draw_what_stable_baselines3s_do():
    from stable_baselines3.common import noise

    def drawn(kind, *more):
        np.random.seed(0)
        own = kind(np.float32([1, 0]), np.float32([0.5, 2]), *more)
        return [own(), own(), own.reset() or own()]

    ou = (OrnsteinUhlenbeckActionNoise, 2, 0.25, np.float32([3, 4]))
    for kind, *more in [(NormalActionNoise,), ou]:
        np.testing.assert_allclose(drawn(kind, *more), drawn(getattr(noise, kind.__name__), *more))


@pytest.mark.parametrize(
    ("model_class", "actions", "hidden"),
    [(DQN, Discrete(2), []), (TD3, Box(-1, 1), [256, 256]), (SAC, Box(-1, 1), [256, 256])],
)
def test_a_cnn_policy_has_sb3s_layers_after_it(model_class, actions, hidden):
    network = model_class("CnnPolicy", Bandit(PICTURE, actions), **BRIEF).agent.config["network"]
    assert (network["encoder"], network["hidden"]) == ("nature_cnn", hidden)


def test_an_ordinary_script_runs_and_logs_every_few_episodes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    env, noise = make_vec_env("Pendulum-v1", n_envs=2), NormalActionNoise([0], [0.5])
    model = TD3("MlpPolicy", env, action_noise=noise, verbose=1, **BRIEF | NARROW)
    model.learn(total_timesteps=1600).save("td3")
    assert capsys.readouterr().out.count("ep_rew_mean") == 2

    loaded, observations = TD3.load("td3"), env.reset()
    assert (loaded.predict(observations)[0] == model.agent.predict(observations)[0]).all()
    assert evaluate_policy(loaded, env, n_eval_episodes=2)[0] < 0


def test_a_model_is_saved_without_its_buffer_which_can_be_added_again(tmp_path):
    model = SAC("MlpPolicy", Counter(), **BRIEF | NARROW).learn(100)
    model.save(tmp_path / "sac")
    model.save_replay_buffer(tmp_path / "sac")

    rows = []
    SAC.load(tmp_path / "sac", Counter()).learn(10, rows.append)
    assert rows[0]["rollout/replay_size"] <= 10

    loaded = SAC.load(tmp_path / "sac", gamma=0.5)
    loaded.load_replay_buffer(tmp_path / "sac")
    loaded.set_env(Counter())
    whole = SAC.load(tmp_path / "sac.replay.safetensors", Counter(), gamma=0.5)
    assert loaded.replay_buffer.size() == whole.replay_buffer.size() > 90
    assert bits(loaded.learn(50).agent) == bits(whole.learn(50).agent) != bits(model.agent)

    with pytest.raises(ConfigError, match="holds no replay buffer"):
        model.load_replay_buffer(tmp_path / "sac.zip")
    with pytest.raises(ConfigError, match="buffer_size"):
        SAC.load(tmp_path / "sac", buffer_size=99).load_replay_buffer(tmp_path / "sac")


@pytest.mark.parametrize(
    ("model_class", "arguments", "advice"),
    [
        (DQN, {"policy_kwargs": {"net_arch": {"pi": [8], "qf": [8]}}}, "is a list"),
        (DQN, {"replay_buffer_class": Tanh}, "only replay_buffer_class=None"),
        (TD3, {"policy_kwargs": {"net_arch": {"pi": [8], "vf": [8]}}}, "qf="),
        (TD3, {"policy_kwargs": {"optimizer_class": Tanh}}, "use Adam"),
        (TD3, {"action_noise": Tanh()}, "such as a NormalActionNoise"),
        (TD3, {"action_noise": NormalActionNoise(0, 1), "noise": "ou"}, "one of them"),
        (SAC, {"policy_kwargs": {"log_std_init": -3}}, "without use_sde"),
    ],
)
def test_what_cannot_be_translated_is_refused_with_rollicks_way(model_class, arguments, advice):
    with pytest.raises(ConfigError, match=advice):
        model_class(
            "MlpPolicy", "CartPole-v1" if model_class is DQN else "Pendulum-v1", **arguments
        )


def test_assigning_none_as_env_keeps_the_environment():
    model = SAC("MlpPolicy", env := make_vec_env(Counter, 2), **BRIEF)
    model.env = None
    assert model.get_env() is env


def test_set_env_refuses_another_number_of_copies():
    with pytest.raises(ConfigError, match=r"is for 2 copies.*SAC\.load"):
        SAC("MlpPolicy", make_vec_env(Counter, 2), **BRIEF).set_env(Counter())


def test_sharing_a_cnn_is_refused():
    sharing = {"share_features_extractor": True}
    with pytest.raises(ConfigError, match="encoder of their own"):
        SAC("CnnPolicy", Bandit(PICTURE, Box(-1, 1)), policy_kwargs=sharing)
