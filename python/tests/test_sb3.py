"""Stable-Baselines3 scripts, with only their imports changed."""

import random
import zipfile

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, MultiBinary, MultiDiscrete

import rollick
from probes import Bandit, Counter, bits
from rollick import ConfigError
from rollick.sb3 import PPO, DummyVecEnv, SubprocVecEnv, evaluate_policy, make_vec_env


class ReLU:
    """Stands in for `torch.nn.ReLU`, of which only the name is read."""


class SameStart(gymnasium.Wrapper):
    """A `VecEnv` gives its copies other seeds than Rollick does."""

    def __init__(self):
        super().__init__(gymnasium.make("Pendulum-v1"))

    def reset(self, **_):
        return super().reset(seed=0)


def test_an_ordinary_script_runs_and_learns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    vec_env = make_vec_env("CartPole-v1", n_envs=8, seed=0)
    policy_kwargs = {"net_arch": {"pi": [64, 64], "vf": [64, 64]}}
    model = PPO(
        "MlpPolicy",
        vec_env,
        lambda left: 2e-3 * left,
        n_steps=128,
        batch_size=256,
        gamma=0.98,
        policy_kwargs=policy_kwargs,
        verbose=1,
        tensorboard_log="logs",
        seed=0,
    )
    assert evaluate_policy(model, vec_env)[0] < 200
    model.learn(total_timesteps=5e4)
    model.save("models/ppo_cartpole")
    assert "ep_rew_mean" in capsys.readouterr().out and list(tmp_path.glob("logs/PPO_1/*tfevents*"))

    observations = model.get_env().reset()
    model = PPO.load("models/ppo_cartpole")
    observations, rewards, dones, infos = vec_env.step(model.predict(observations)[0])
    assert (observations.shape, rewards.shape, dones.shape, len(infos)) == ((8, 4), (8,), (8,), 8)
    assert evaluate_policy(model, gymnasium.make("CartPole-v1"), n_eval_episodes=20)[0] >= 400


def test_arguments_become_the_same_run_as_rollicks_own():
    network = {"hidden": [8], "activation": "relu", "log_std_init": -1, "scale_actions": False}
    settings = {"n_envs": 2, "n_steps": 32, "seed": 5, "bessel_correction": True}
    ours = rollick.PPO(SameStart, network=network, **settings).learn(128)

    for kind in (DummyVecEnv, SubprocVecEnv):
        policy_kwargs = {
            "net_arch": [8],
            "activation_fn": ReLU,
            "log_std_init": -1,
            "ortho_init": True,
        }
        vec_env = make_vec_env(SameStart, 2, vec_env_cls=kind)
        model = PPO(
            "MlpPolicy",
            vec_env,
            n_steps=32,
            seed=5,
            use_sde=False,
            device="cpu",
            policy_kwargs=policy_kwargs,
        )
        assert bits(model.learn(128).agent) == bits(ours)
        model.agent.close()


def pictures():
    return Bandit(Box(0, 255, (3, 36, 36), "uint8"), gymnasium.spaces.Discrete(2))


LSTM = {"kind": "lstm", "size": 8}


@pytest.mark.parametrize(
    ("name", "policy", "env", "policy_kwargs", "ours", "network"),
    [
        (
            "A2C",
            "MlpPolicy",
            "CartPole-v1",
            {"net_arch": {"pi": [8], "vf": [9]}},
            rollick.A2C,
            {"hidden": [8], "critic": {"hidden": [9]}},
        ),
        ("PPO", "CnnPolicy", pictures, {"activation_fn": ReLU}, rollick.PPO, {}),
        ("PPO", "MlpPolicy", pictures, {}, rollick.PPO, {"encoder": "mlp"}),
        ("TRPO", "CnnPolicy", pictures, {}, rollick.TRPO, {"critic": {"share_encoder": True}}),
        (
            "RecurrentPPO",
            "MlpLstmPolicy",
            "Cue-v0",
            {"lstm_hidden_size": 8},
            rollick.PPO,
            {"memory": LSTM | {"sequence_length": 8}},
        ),
    ],
)
def test_each_class_and_policy_becomes_rollicks_own(
    name, policy, env, policy_kwargs, ours, network
):
    model = getattr(rollick.sb3, name)(policy, env, n_steps=8, seed=0, policy_kwargs=policy_kwargs)
    settings = {} if name == "A2C" else {"bessel_correction": True}
    agent = ours(env, n_steps=8, network=network, **settings)
    assert bits(model.learn(8).agent) == bits(agent.learn(8))


@pytest.mark.parametrize(
    ("actions", "terms"), [(Box(-1, 1, (3,)), 3), (MultiBinary(2), 2), (MultiDiscrete([2, 3]), 1)]
)
def test_trpos_trust_region_is_for_each_of_an_actions_numbers(actions, terms, tmp_path):
    def region(model):
        return [model.agent.config["algo"][key] / terms for key in ("target_kl", "cg_damping")]

    env = Bandit(Box(-1, 1, (2,)), actions, lambda *_: 0.0)
    model = rollick.sb3.TRPO("MlpPolicy", env, cg_damping=0.2)
    assert region(model) == pytest.approx([0.01, 0.2])

    model.save(tmp_path / "model")
    loaded = rollick.sb3.TRPO.load(tmp_path / "model", target_kl=0.05)
    assert region(loaded) == pytest.approx([0.05, 0.2])
    loaded.set_env(env)
    assert region(loaded) == pytest.approx([0.05, 0.2])


def test_learning_again_restarts_the_count_and_the_schedule_unless_told_not_to(tmp_path):
    seen = []
    model = PPO(
        "MlpPolicy", Counter(), learning_rate=lambda left: seen.append(left) or 0, n_steps=32
    )
    model.learn(64).learn(64).learn(64, reset_num_timesteps=False)
    assert (seen, model.num_timesteps) == ([0.5, 0, 0.5, 0, 0.25, 0], 128)

    other = Counter(3)
    model.set_env(other)
    model.learn(32)
    assert other.steps_taken >= 32 and seen[6:] == [0]


def test_evaluate_policy_gives_each_copy_a_fixed_quota():
    vec_env = DummyVecEnv([lambda: Counter(2), lambda: Counter(9)])
    _, lengths = evaluate_policy(
        rollick.PPO(Counter), vec_env, n_eval_episodes=5, return_episode_rewards=True
    )
    assert lengths == [2, 2, 9, 9, 9]


@pytest.mark.parametrize(
    ("attempt", "advice"),
    [
        (lambda: PPO("CnnPolicy", "CartPole-v1"), "needs an image"),
        (lambda: PPO("MlpLstmPolicy", "CartPole-v1"), "MlpPolicy"),
        (lambda: PPO("MlpPolicy", "CartPole-v1", use_sde=True), "use_sde"),
        (lambda: PPO("MlpPolicy", "CartPole-v1", device="cuda"), "no GPU executor"),
        (lambda: PPO("MlpPolicy", "CartPole-v1", device="cuda:1"), "gpu:NAME"),
        (
            lambda: PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"optimizer_class": ReLU}),
            "use Adam",
        ),
        (
            lambda: PPO("MlpPolicy", "CartPole-v1").learn(1, callback=object()),
            "function that takes the metrics",
        ),
        (lambda: PPO("MlpPolicy", "CartPole-v1", tensorboard_log="a", out="b"), "one of them"),
        (lambda: PPO("MlpPolicy", gymnasium.make_vec("CartPole-v1")).get_env(), "agent.evaluate"),
        (lambda: SubprocVecEnv([Counter], start_method="fork"), "leave it out"),
        (lambda: evaluate_policy(rollick.PPO(Counter), None), "gymnasium.Env"),
        (lambda: make_vec_env("CartPole-v1", monitor_dir="logs"), "'episodes': True"),
    ],
)
def test_what_cannot_be_translated_is_refused_with_rollicks_way(attempt, advice):
    with pytest.raises(ConfigError, match=advice):
        attempt()


def test_missing_classes_and_empty_archives_are_explained(tmp_path):
    with pytest.raises(ImportError, match=r"stable_baselines3\.common\.vec_env"):
        from rollick.sb3 import VecNormalize  # noqa: F401

    zipfile.ZipFile(tmp_path / "model.zip", "w").close()
    with pytest.raises(ConfigError, match=r"cannot read .*model\.zip"):
        PPO.load(tmp_path / "model")


def test_a_policy_file_loads(tmp_path):
    agent = rollick.PPO("CartPole-v1")
    agent.save_policy(tmp_path / "policy.safetensors")
    assert bits(PPO.load(tmp_path / "policy.safetensors").agent) == bits(agent)


def test_a_class_loads_only_its_own_algorithm_with_the_usual_arguments(tmp_path):
    PPO("MlpPolicy", "CartPole-v1").save(tmp_path / "ppo")
    objects = {"learning_rate": 0.0, "lr_schedule": lambda _: 0.0}
    assert PPO.load(tmp_path / "ppo", custom_objects=objects, force_reset=True).learning_rate == 0
    with pytest.raises(ConfigError, match="trained with PPO"):
        rollick.sb3.A2C.load(tmp_path / "ppo")


def test_an_attribute_that_would_have_no_effect_is_refused():
    model = PPO("MlpPolicy", "CartPole-v1", gamma=0.9)
    assert (model.gamma, model.n_envs) == (0.9, 1)
    with pytest.raises(AttributeError, match=r"PPO\.load\(path, n_envs="):
        model.n_envs = 2
    with pytest.raises(AttributeError, match=r"model\.agent"):
        _ = model.optimizer


def test_get_env_is_the_environment_that_was_trained_on():
    settings = {"env_kwargs": {"g": 2.0}, "n_envs": 2, "max_episode_steps": 7}
    model = PPO("MlpPolicy", "Pendulum-v1", **settings)
    assert [env.unwrapped.g for env in model.get_env().envs] == [2, 2]
    assert evaluate_policy(model, model.env, 2, return_episode_rewards=True)[1] == [7, 7]


@pytest.mark.parametrize("has_masks", [True, False])
def test_evaluate_policy_follows_masks_in_the_info_as_training_does(has_masks):
    class Parity(gymnasium.Env):
        """Pays for the one legal action, which cannot be seen."""

        observation_space, action_space = Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)
        age = 0

        def reset(self, **_):
            self.age += 1
            return [0], {"action_mask": [self.age % 2 == action for action in (0, 1)]}

        def step(self, action):
            reward, (observation, info) = float(action == self.age % 2), self.reset()
            return observation, reward, self.age % 3 == 0, False, info

    model = PPO("MlpPolicy", Parity(), action_masks=has_masks)
    returns, lengths = evaluate_policy(model, Parity(), return_episode_rewards=True)
    assert (returns == lengths) == has_masks


def test_a_dot_in_a_name_does_not_make_a_model_and_its_buffer_one_file(tmp_path):
    model, name = rollick.sb3.DQN("MlpPolicy", "CartPole-v1").learn(8), tmp_path / "lr0.001"
    model.save_replay_buffer(name)
    model.save(name)
    rollick.sb3.DQN.load(name).load_replay_buffer(name)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_checkpoint_that_holds_an_archive_is_not_taken_for_a_zip_file(tmp_path):
    model = PPO("CnnPolicy", "ALE/Pong-v5", n_steps=2, batch_size=2, n_epochs=1).learn(2)
    model.save(tmp_path / "pong")
    assert PPO.load(tmp_path / "pong").num_timesteps == 2


def test_set_env_keeps_the_eval_env():
    model = PPO("MlpPolicy", Counter(), eval_env=Counter(3), n_steps=8)
    model.set_env(Counter(4))
    assert model.learn(8).agent.metrics()["eval/mean_ep_length"] == [3]


def test_only_maskable_ppo_masks_and_it_insists_on_masks():
    taxi = next(env_id for env_id in gymnasium.registry if env_id.startswith("Taxi-"))
    model = rollick.sb3.DQN("MlpPolicy", taxi, seed=0).learn(200)
    unmasked = rollick.DQN(
        taxi, action_masks=False, double=False, network={"orthogonal": False}
    ).learn(200)
    assert bits(model.agent) == bits(unmasked)
    assert model.predict(0, deterministic=True)[0] == unmasked.predict(0)[0]

    with pytest.raises(ConfigError, match="gave none"):
        rollick.sb3.MaskablePPO("MlpPolicy", gymnasium.make("CartPole-v1")).learn(1)


@pytest.mark.parametrize("kind", [DummyVecEnv, SubprocVecEnv])
def test_a_seed_repeats_an_environment_that_draws_from_global_generators(kind):
    class Global(Counter):
        def observe(self):
            return np.float32([random.random() + np.random.rand()])

    def trained(seed):
        env = kind([Global])
        agent = PPO("MlpPolicy", env, n_steps=32, seed=seed).learn(32).agent
        first = env.reset()
        env.close()
        return bits(agent), first.tolist()

    assert trained(1) == trained(1) != trained(2)


@pytest.mark.parametrize("kind", [DummyVecEnv, SubprocVecEnv])
def test_a_change_to_a_vec_envs_copies_reaches_training(kind):
    env = make_vec_env(Counter, 2, vec_env_cls=kind)
    model = PPO("MlpPolicy", env, n_steps=32)
    model.get_env().set_attr("length", 2)
    assert model.learn(64).agent.metrics()["rollout/ep_len_mean"] == [2]
    assert env.get_attr("steps_taken") == [32, 32]
    env.close()


def test_returns_are_summed_inside_the_wrapper_class():
    def muted(env):
        return gymnasium.wrappers.TransformReward(env, lambda _: 0.0)

    env = make_vec_env("CartPole-v1", wrapper_class=muted)
    returns, lengths = evaluate_policy(PPO("MlpPolicy", env), env, 3, return_episode_rewards=True)
    assert returns == lengths


def test_a_name_means_the_latest_save_with_or_without_zip(tmp_path):
    model = PPO("MlpPolicy", "CartPole-v1", n_steps=32)
    model.save(tmp_path / "model")
    model.learn(32).save(tmp_path / "model.zip")
    for name in ("model", "model.zip"):
        assert PPO.load(tmp_path / name).num_timesteps == 32
