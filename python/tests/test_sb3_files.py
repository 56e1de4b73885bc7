"""Stable-Baselines3's own models and settings come along, and `model.policy` is one of its own."""

import base64
import copy
import io
import json
import os
import pickle
import pickletools
import random
import subprocess
import sys
import zipfile

import gymnasium
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import rollick.sb3
from commands import as_json, run
from probes import Bandit, Counter, bits
from rollick import ConfigError
from rollick.sb3._command import import_file

VECTOR, ACTIONS = Box(-3, 3, (3,)), Box(np.float32([-1, 0]), np.float32([2, 5]))
PICTURE, SMALL_PICTURE = (Box(0, 255, shape, np.uint8) for shape in [(44, 36, 2), (4, 5, 3)])
PARTS = Dict([("z", VECTOR), ("eye", PICTURE), ("grid", Box(0, 9, (2, 3, 4))), ("a", Discrete(3))])
ON_POLICY = {"n_steps": 4}
OFF_POLICY = {"learning_starts": 2, "buffer_size": 20, "batch_size": 2, "train_freq": 1}


class Extractor(BaseFeaturesExtractor):
    def __init__(self, space, width):
        super().__init__(space, width)
        self.register_buffer("shift", torch.rand(3))
        self.layer = nn.Linear(3, width)

    def forward(self, x):
        return self.layer(x + self.shift).sin()


OWN = {"features_extractor_class": Extractor, "features_extractor_kwargs": {"width": 5}}
CASES = [
    ("PPO", "MlpPolicy", VECTOR, ACTIONS, {"net_arch": {"pi": [5], "vf": [6, 7]}}, {}),
    ("PPO", "MlpPolicy", SMALL_PICTURE, ACTIONS, {"net_arch": []}, {"use_sde": True}),
    ("PPO", "CnnPolicy", PICTURE, Discrete(3), {}, {}),
    ("PPO", "MultiInputPolicy", PARTS, MultiBinary(2), {"share_features_extractor": False}, {}),
    ("PPO", "MlpPolicy", VECTOR, ACTIONS, OWN | {"activation_fn": nn.PReLU}, {}),
    ("A2C", "MlpPolicy", MultiDiscrete([2, 3]), MultiDiscrete([3, 2]), {}, {}),
    ("A2C", "CnnPolicy", Box(0, 1, (2, 36, 40)), ACTIONS, {"normalize_images": False}, {}),
    ("TRPO", "CnnPolicy", PICTURE, ACTIONS, {"net_arch": [4]}, {"batch_size": 4}),
    ("DQN", "MlpPolicy", Box(0, 3, (2, 3, 4), np.uint8), Discrete(4), {}, {}),
    ("DQN", "MultiInputPolicy", PARTS, Discrete(4), {"activation_fn": nn.ELU}, {}),
    ("SAC", "MlpPolicy", VECTOR, ACTIONS, {"net_arch": [6], "n_critics": 3}, {}),
    ("SAC", "MlpPolicy", VECTOR, ACTIONS, OWN | {"net_arch": [6]}, {"use_sde": True}),
    ("TD3", "CnnPolicy", PICTURE, ACTIONS, {"net_arch": {"pi": [4], "qf": [5, 6]}}, {}),
    ("DDPG", "MlpPolicy", Discrete(5), ACTIONS, {"net_arch": [6]}, {}),
]


def theirs(name):
    return getattr(sb3_contrib if name == "TRPO" else stable_baselines3, name)


def samples(space):
    space.seed(0)
    rows = [space.sample() for _ in range(6)]
    if isinstance(space, Dict):
        return {key: np.array([row[key] for row in rows]) for key in space}
    return np.array(rows)


def assert_same_answers(model, other, space):
    """Compares the engine itself with `other`, in actions and in values."""
    observations = samples(space)
    expected, _ = other.predict(observations, deterministic=True)
    np.testing.assert_allclose(
        model.predict(observations, deterministic=True)[0], expected, 0, 1e-5
    )

    policy, (tensors, _) = other.policy, other.policy.obs_to_tensor(observations)
    if hasattr(policy, "value_net"):
        values = policy.predict_values(tensors)
    elif hasattr(policy, "q_net"):
        values = policy.q_net(tensors).amax(1)
    else:
        values = torch.cat(policy.critic(tensors, policy._predict(tensors, True)), 1).amin(1)
    ours = model.agent.value(model._in_order(observations))
    np.testing.assert_allclose(ours, values.detach().ravel(), 1e-5, 1e-5)


@pytest.mark.parametrize(("name", "policy", "space", "actions", "policy_kwargs", "more"), CASES)
def test_a_model_goes_both_ways(name, policy, space, actions, policy_kwargs, more, tmp_path):
    def env():
        return Bandit(copy.deepcopy(space), actions, lambda *_: random.random())

    settings = (ON_POLICY if name in ("PPO", "A2C", "TRPO") else OFF_POLICY) | more
    settings |= {"batch_size": 4, "n_epochs": 2} if name == "PPO" else {}
    settings |= {"policy_kwargs": copy.deepcopy(policy_kwargs), "seed": 0, "gamma": 0.5}
    original = theirs(name)(policy, env(), **copy.deepcopy(settings)).learn(8)
    original.save(tmp_path / "model")

    kind = getattr(rollick.sb3, name)
    model = kind.load(tmp_path / "model")
    assert_same_answers(model, original, space)
    assert (model.num_timesteps, model.gamma) == (8, 0.5)
    given, taken = original.get_parameters(), model.get_parameters()
    torch.testing.assert_close(taken.pop("policy"), given["policy"], rtol=0, atol=0)
    for optimizer, state_dict in taken.items():
        for number, state in given[optimizer]["state"].items():
            ours = state_dict["state"][number]
            averages = {key: own for key, own in state.items() if key != "step"}
            torch.testing.assert_close({key: ours[key] for key in averages}, averages)

    before = bits(model.agent)
    model.set_env(env())
    assert bits(model.learn(8, reset_num_timesteps=False).agent) != before

    # A model of ours, after its own file, in their class.
    kind(policy, env(), **copy.deepcopy(settings)).learn(8).save(tmp_path / "ours")
    model = kind.load(tmp_path / "ours")
    original.set_parameters(model.get_parameters(), exact_match=False)
    assert_same_answers(model, original, space)


def test_settings_schedules_and_noise_come_along(tmp_path):
    noise = OrnsteinUhlenbeckActionNoise(np.zeros(1), np.full(1, 0.3), theta=0.5)
    settings = {"train_freq": (2, "episode"), "learning_rate": LinearSchedule(0.02, 0.01, 1)}
    original = stable_baselines3.SAC("MlpPolicy", Counter(), action_noise=noise, **settings)
    original.log_ent_coef.data[:] = -2
    original.save(tmp_path / "theirs")

    model = rollick.sb3.SAC.load(tmp_path / "theirs")
    model.save(file := io.BytesIO())
    for own in (model, rollick.sb3.SAC.load(file)):
        assert (own.train_freq, own.lr_schedule(0.5)) == ([2, "episode"], pytest.approx(0.015))
        assert (own.action_noise.sigma, own.action_noise.theta) == ([0.3], 0.5)
        assert float(own.ent_coef.removeprefix("auto_")) == pytest.approx(np.exp(-2))


@pytest.mark.parametrize("library", [rollick.sb3, stable_baselines3])
def test_a_curved_schedule_must_be_passed_again_to_train(library, tmp_path):
    library.A2C("MlpPolicy", Counter(), lambda left: 0.01 * left**2).save(tmp_path / "model")
    with pytest.raises(ConfigError, match="pass it again"):
        rollick.sb3.A2C.load(tmp_path / "model", Counter()).learn(5)
    objects = {"learning_rate": 0.01, "clip_range": 0.1}
    rollick.sb3.A2C.load(tmp_path / "model", Counter(), custom_objects=objects).learn(5)


def test_saving_keeps_their_archive_and_loading_takes_the_newer(tmp_path):
    stable_baselines3.A2C("MlpPolicy", Counter()).save(tmp_path / "model")
    archive = (tmp_path / "model.zip").read_bytes()
    rollick.sb3.A2C.load(tmp_path / "model", Counter()).learn(10).save(tmp_path / "model")
    assert (tmp_path / "model.zip").read_bytes() == archive
    assert rollick.sb3.A2C.load(tmp_path / "model").num_timesteps == 10


def test_a_change_to_the_policy_reaches_the_model_and_training_reaches_the_policy():
    model = rollick.sb3.A2C("MlpPolicy", Counter(), seed=0)
    policy = model.policy
    policy.action_net.bias.data += 0.5
    assert model.predict([0.0], deterministic=True)[0] == pytest.approx(0.5)

    model.learn(20)
    action, _ = policy.predict([0.0], deterministic=True)
    assert action == pytest.approx(model.agent.predict([0.0])[0]) and action != 0.5

    policy.action_net.requires_grad_(False)
    with pytest.raises(ConfigError, match="replaced or frozen"):
        model.learn(5)


def test_parameters_must_fit_unless_told_otherwise(tmp_path):
    model, other = (rollick.sb3.A2C("MlpPolicy", Counter(), seed=seed) for seed in (0, 1))
    some = {"policy": {"log_std": torch.ones(1)}}
    with pytest.raises(ConfigError, match="exact_match=False"):
        model.set_parameters(some)
    with pytest.raises(ConfigError, match="has the shape"):
        model.set_parameters({"policy": {"log_std": torch.ones(2)}}, exact_match=False)
    model.set_parameters(some, exact_match=False)
    assert model.policy.log_std == 1

    other.save(tmp_path / "other")
    model.set_parameters(tmp_path / "other")
    assert bits(model.agent) == bits(other.agent)


def test_the_command_makes_a_run_with_the_statistics_and_needs_no_pytorch(tmp_path):
    env = VecNormalize(make_vec_env("Pendulum-v1", 2), clip_obs=2)
    original = stable_baselines3.PPO("MlpPolicy", env, 0.01, n_steps=32).learn(128)
    original.save(tmp_path / "model")
    env.save(tmp_path / "statistics.pkl")

    hidden = "import sys; sys.modules.update(torch=None, stable_baselines3=None)"
    command = [
        sys.executable,
        "-c",
        f"{hidden}; import rollick.__main__ as own; sys.exit(own.main())",
    ]
    arguments = "import model.zip --out run --vecnormalize statistics.pkl --env Pendulum-v1"
    subprocess.run([*command, *arguments.split()], cwd=tmp_path, check=True)

    raw = samples(gymnasium.make("Pendulum-v1").observation_space)
    expected, _ = original.predict(env.normalize_obs(raw), deterministic=True)
    np.testing.assert_allclose(rollick.load(tmp_path / "run").predict(raw)[0], expected, 0, 1e-5)
    assert as_json(tmp_path, "resume run --steps 64")["steps"] == 64


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.fixture
def archive(tmp_path):
    stable_baselines3.A2C("MlpPolicy", Counter(), policy_kwargs={"net_arch": [2]}).save(
        tmp_path / "a"
    )
    with zipfile.ZipFile(tmp_path / "a.zip") as file:
        return {name: file.read(name) for name in file.namelist()}


def write(path, members):
    with zipfile.ZipFile(path, "w") as file:
        for name, data in members.items():
            file.writestr(name, data)
    return path


def with_pickle(members, key, pickled):
    data = json.loads(members["data"]) | {key: {":serialized:": base64.b64encode(pickled).decode()}}
    return members | {"data": json.dumps(data)}


def test_no_part_of_a_file_is_run(archive, tmp_path):
    trap = Trap(tmp_path / "sprung")
    torch.save({"log_std": trap}, tensors := io.BytesIO())
    keys = ("observation_space", "policy_class", "policy_kwargs", "gamma")
    files = [with_pickle(archive, key, pickle.dumps(trap)) for key in keys]
    for members in [*files, archive | {"policy.pth": tensors.getvalue()}]:
        with pytest.raises(ConfigError, match="no code is run"):
            rollick.sb3.A2C.load(write(tmp_path / "b.zip", members))

    naming = {
        "features_extractor_class": os.mkdir,
        "features_extractor_kwargs": {"path": trap.path},
    }
    with pytest.raises(ConfigError, match="runs no code"):
        rollick.sb3.A2C.load(
            write(tmp_path / "b.zip", with_pickle(archive, "policy_kwargs", pickle.dumps(naming)))
        )

    rollick.sb3.A2C.load(
        write(tmp_path / "b.zip", with_pickle(archive, "lr_schedule", pickle.dumps(trap)))
    )
    (tmp_path / "trap.pkl").write_bytes(pickle.dumps(trap))
    with pytest.raises(ConfigError, match=r"trap\.pkl"):
        import_file(tmp_path / "a.zip", tmp_path / "run", tmp_path / "trap.pkl", None, None)
    assert not (tmp_path / "sprung").exists()


def test_a_pickle_that_would_blow_up_is_refused(archive, tmp_path):
    nested = []
    for _ in range(20):
        nested = [nested] * 9
    far = pickle.NONE + pickle.LONG_BINPUT + b"\xff" * 4 + pickle.STOP
    long = pickle.BINBYTES8 + (2**50).to_bytes(8, "little")
    for pickled in (pickle.dumps(nested), far, long):
        with pytest.raises(ConfigError, match="policy_kwargs"):
            rollick.sb3.A2C.load(
                write(tmp_path / "b.zip", with_pickle(archive, "policy_kwargs", pickled))
            )


def test_a_damaged_archive_loads_or_is_refused(archive, tmp_path):
    generator, refusals = random.Random(0), 0
    data = json.loads(archive["data"])
    keys = [key for key, own in data.items() if isinstance(own, dict) and ":serialized:" in own]
    keys = sorted({*keys} & {"observation_space", "action_space", "policy_kwargs", "policy_class"})
    for _ in range(300):
        key = generator.choice(keys)
        pickled = bytearray(base64.b64decode(data[key][":serialized:"]))
        place = generator.choice([own for _, _, own in pickletools.genops(bytes(pickled))])
        pickled[min(place + generator.randrange(2), len(pickled) - 1)] = generator.randrange(256)
        members = with_pickle(archive, key, pickled)
        if generator.random() < 0.3:
            damage = {
                generator.choice(sorted(data)): generator.choice([None, "x", -1, [], {}, 1e99])
            }
            members = archive | {"data": json.dumps(data | damage)}
        try:
            rollick.sb3.A2C.load(write(tmp_path / "b.zip", members))
        except ConfigError:
            refusals += 1
    assert 100 < refusals < 300


ZOO = """\
Pendulum-v1: &usual
  n_timesteps: !!float 2e3
  policy: 'MlpPolicy'
  normalize: "{'norm_obs': True, 'norm_reward': False}"
  learning_rate: lin_1e-3
  noise_type: 'ornstein-uhlenbeck'
  noise_std: 0.5
  train_freq: [1, "episode"]
  policy_kwargs: "dict(net_arch=dict(pi=[8], qf=[9]), activation_fn=nn.Tanh)"
MountainCarContinuous-v0:
  <<: *usual
  policy_kwargs: "dict(net_arch=__import__('os').mkdir('sprung'))"
LunarLanderContinuous-v3:
  <<: *usual
  env_wrapper: rl_zoo3.wrappers.HistoryWrapper
"""


def test_a_zoo_entry_becomes_a_config(tmp_path):
    (tmp_path / "TD3.YML").write_bytes(ZOO.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "td3.toml").write_text(run(tmp_path, "import TD3.YML --env Pendulum-v1")[0])
    config = rollick.from_config(tmp_path / "td3.toml").config

    env, algo, network = config["env"], config["algo"], config["network"]
    assert (config["steps"], env["normalize_obs"], env["normalize_reward"]) == (2000, True, False)
    assert (algo["name"], algo["learning_rate"]) == ("td3", {"linear": [1e-3, 0]})
    assert (network["hidden"], network["critic"]["hidden"], network["activation"]) == (
        [8],
        [9],
        "tanh",
    )
    assert (config["noise"]["sigma"], config["noise"]["theta"]) == pytest.approx((0.05, 0.0015))


def test_a_zoo_entry_with_the_atari_wrapper_ends_episodes_at_lost_lives(tmp_path):
    wrapper = "stable_baselines3.common.atari_wrappers.AtariWrapper"
    (file := tmp_path / "ppo.yml").write_text(f"atari: {{env_wrapper: [{wrapper}]}}")
    lines = import_file(file, None, None, "PongNoFrameskip-v4", None).splitlines()
    assert {"atari = true", "terminal_on_life_loss = true"} <= set(lines)


@pytest.mark.parametrize(
    ("text", "env", "advice"),
    [
        (ZOO, "MountainCarContinuous-v0", "is code"),
        (ZOO, "LunarLanderContinuous-v3", "HistoryWrapper"),
        (ZOO, "Acrobot-v1", "no entry for Acrobot-v1"),
        ("Pendulum-v1: !!python/object/apply:os.mkdir [sprung]", "Pendulum-v1", "cannot read"),
        ("Pendulum-v1: &a {gamma: [*a]}", "Pendulum-v1", "more than 1000 values"),
        ("Pendulum-v1: {gama: 0.9}", "Pendulum-v1", "gamma"),
    ],
)
def test_a_zoo_entry_that_is_no_config_is_refused(text, env, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "td3.yml").write_text(text)
    with pytest.raises(ConfigError, match=advice):
        import_file(file, None, None, env, None)
    assert list(tmp_path.iterdir()) == [file]
