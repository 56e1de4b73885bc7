"""PyTorch modules as the networks of agents."""

import subprocess
import sys
from functools import partial

import encoders
import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from gymnasium.vector.utils import batch_space
from torch import nn
from torch.utils._pytree import tree_map

import commands
import rollick
import rollick.sb3
from exported import assert_same_actions, carried, exports_in, run, session, zero_state
from probes import Bandit, bits, leaves, small
from rollick import BC, DQN, PPO, SAC, ConfigError

NUMBERS, ACTIONS = Box(-1, 1, (4,)), Box(-1, 1, (2,))


def samples(space, rows=5):
    batches = batch_space(space, rows)
    batches.seed(0)
    return batches.sample()


def as_tensors(observations):
    return tree_map(lambda x: torch.tensor(x, dtype=torch.float32), observations)


class Task(Bandit):
    """It draws from `np_random`, so that a resume is exact."""

    def __init__(self, space, actions=ACTIONS):
        super().__init__(space, actions, lambda _, action: float(np.ravel(action)[0]))

    def reset(self, *, seed=None, options=None):
        gymnasium.Env.reset(self, seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1 << 30)))
        return super().reset()


def agent_on(space, network, algorithm=PPO, **keywords):
    actions = Discrete(3) if algorithm is DQN else ACTIONS
    env = Task(space, actions)
    if algorithm is BC:
        shown = {"observations": samples(space, 40), "actions": samples(actions, 40)}
        shown = leaves(shown["observations"], "observations") | {"actions": shown["actions"]}
        return BC(env, dataset=shown | {"episode": np.arange(40) // 4}, network=network, **keywords)
    if algorithm is PPO:
        return PPO(env, n_steps=32, batch_size=16, n_epochs=2, network=network, **keywords)
    return small(algorithm, env, network, **keywords)


def assert_features_are_the_modules(agent, observations, read=None):
    expected = agent.modules()["encoder"](as_tensors(observations if read is None else read))
    np.testing.assert_allclose(agent.features(observations), expected.detach(), 1e-4, 1e-5)


@pytest.mark.parametrize("has_memory", [False, True])
@pytest.mark.parametrize("algorithm", [PPO, DQN, SAC, BC])
@pytest.mark.parametrize("encoder", encoders.ALL)
def test_training_moves_every_weight_of_every_copy(encoder, algorithm, has_memory):
    memory = {"memory": {"size": 4, "sequence_length": 4}} if has_memory else {}
    agent = agent_on(encoder.space, {"encoder": encoder} | memory, algorithm)
    before, after = agent.modules(), agent.learn(64).modules()

    if algorithm is BC:
        del after["critic.encoder"]  # It waits for a run that starts from the clone.
    assert len(after) == {PPO: 2, SAC: 3}.get(algorithm, 1)
    for place, module in after.items():
        assert isinstance(module, encoder)
        for (name, new), old in zip(
            module.named_parameters(), before[place].parameters(), strict=True
        ):
            assert new.isfinite().all() and not torch.equal(new, old), (place, name)


@pytest.mark.parametrize("encoder", encoders.ALL)
def test_features_and_both_exports_are_the_trained_modules(encoder, tmp_path):
    agent = agent_on(encoder.space, {"encoder": encoder, "hidden": []}).learn(64)
    observations = samples(encoder.space)
    assert_features_are_the_modules(agent, observations)

    exported = run(session(agent, tmp_path), leaves(observations, "obs"))
    assert_same_actions(exported, agent.predict(observations)[0])


@pytest.mark.parametrize("encoder", encoders.ALL)
def test_a_run_repeats_and_resumes_on_any_threads(encoder, tmp_path):
    make = partial(agent_on, encoder.space, {"encoder": encoder})
    whole = make(threads=1).learn(128)
    torch.manual_seed(99)
    half = make(threads=2).learn(64)
    half.save(tmp_path / "half")

    env = Task(encoder.space)
    assert bits(rollick.load(tmp_path / "half", env=env).learn(64)) == bits(whole)
    assert bits(make(seed=1)) != bits(make(seed=2))


class Reader(nn.Module):
    """Gives all that it gets, in order."""

    def __init__(self, space):
        super().__init__()

    def forward(self, x):
        parts = [x[key] for key in sorted(x)] if isinstance(x, dict) else [x]
        return torch.cat([part.flatten(1) for part in parts], 1)


@pytest.mark.parametrize(
    ("space", "read"),
    [
        (Box(0, 255, (3, 32, 34), np.uint8), lambda x: x / 255),
        (Box(0, 255, (32, 34, 3), np.uint8), lambda x: x / 255),
        (Box(0, 9, (4, 5, 3), np.uint8), lambda x: x),
        (Box(-500, 500, (2, 3), np.int64), lambda x: x),
        (Box(-500, 500, (2, 4, 5)), lambda x: x),
        (Discrete(3, start=2), lambda x: np.eye(3)[x - 2]),
        (MultiDiscrete([2, 3]), lambda x: np.hstack([np.eye(2)[x[:, 0]], np.eye(3)[x[:, 1]]])),
        (Dict([("z", NUMBERS), ("a", Discrete(2))]), lambda x: x | {"a": np.eye(2)[x["a"]]}),
    ],
)
def test_a_module_reads_each_leaf_in_the_spaces_order(space, read):
    agent, observations = (
        agent_on(space, {"encoder": Reader, "hidden": []}).learn(32),
        samples(space),
    )
    assert_features_are_the_modules(agent, observations, read(observations))


class Tuned(nn.Module):
    def __init__(self, space, pretrained):
        super().__init__()
        self.frozen = pretrained
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight

    def forward(self, x):
        return self.second(self.first(self.frozen(x)).tanh())


@pytest.mark.parametrize("algorithm", [PPO, DQN, SAC])
def test_frozen_weights_stay_as_given_and_shared_ones_stay_one(algorithm):
    pretrained = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).requires_grad_(False).eval()
    pretrained[1].running_var.fill_(2)
    network = {"encoder": partial(Tuned, pretrained=pretrained), "hidden": []}
    agent = agent_on(NUMBERS, network, algorithm)
    before, after = agent.modules()["encoder"], agent.learn(64).modules()["encoder"]

    torch.testing.assert_close(after.frozen.state_dict(), pretrained.state_dict(), rtol=0, atol=0)
    assert after.first.weight is after.second.weight
    assert not torch.equal(after.first.weight, before.first.weight)
    assert_features_are_the_modules(agent, samples(NUMBERS))


def test_modules_go_to_keys_critics_and_layers():
    space = Dict(cars=encoders.SetAttention.space, place=encoders.Fourier.space)
    network = {
        "encoders": {"cars": encoders.SetAttention},
        "layers": [{"linear": 6}, {"module": nn.PReLU}],
        "critic": {"keys": ["place"], "encoder": Reader, "hidden": [4]},
    }
    kinds = {key: type(own) for key, own in agent_on(space, network).learn(32).modules().items()}
    assert kinds == {
        "encoders.cars": encoders.SetAttention,
        "layers.1": nn.PReLU,
        "critic.encoder": Reader,
    }


class Straight(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.sign())
    backward = staticmethod(lambda _, slope: slope)


class Faulty(nn.Module):
    def __init__(self, space, function):
        super().__init__()
        self.function, self.dense, self.calls = function, nn.Linear(4, 4), iter(range(1, 999))
        self.norm, self.dropout = nn.BatchNorm1d(4), nn.Dropout()
        self.register_buffer("seen", torch.zeros(4))

    def forward(self, x):
        return self.function(self, self.dense(x))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda self, x: self.norm(x), "batch_norm in BatchNorm1d .* LayerNorm"),
        (lambda self, x: x - x.mean(0), "mean .* other rows"),
        (lambda self, x: x / x.abs().max(), "max .* other rows"),
        (lambda self, x: x.softmax(0), "softmax .* other rows"),
        (lambda self, x: x * len(x), "mul .* their number"),
        (lambda self, x: x * (x[:, 0] - x[:, :1]).mean(1, True), r"sub .* \[batch, 1\]"),
        (lambda self, x: x if x.sum() > -99 else -x, "bool .* torch.where"),
        (lambda self, x: x * x[0, 0].item(), "item .* torch.where"),
        (lambda self, x: torch.tensor(x.detach().numpy()), "numpy .* torch.where"),
        (lambda self, x: x[x > 0][None], "getitem .* masked_fill"),
        (lambda self, x: x + self.seen.add_(1), "add changes .* seen"),
        (lambda self, x: x * next(self.calls), "mul .* from call to call"),
        (lambda self, x: self.dropout(x), r"dropout in Dropout .* \.eval\(\)"),
        (lambda self, x: torch.fft.rfft(x).abs(), "rfft .* sines"),
        (lambda self, x: x.view(torch.int8).float(), "view .* bits"),
        (lambda self, x: x.tanh().erfinv(), "erfinv .* docs/pytorch.md"),
        (lambda self, x: x.view(len(x), 2, 2), r"\[batch, features\]"),
        (lambda self, x: x @ torch.ones(3, 3), "raised RuntimeError"),
    ],
)
def test_what_cannot_work_is_refused_with_its_line_and_a_way_out(function, words):
    with pytest.raises(ConfigError, match=words.replace(" .* ", ".*")) as refusal:
        agent_on(NUMBERS, {"encoder": partial(Faulty, function=function)})
    assert f"{__file__}:{function.__code__.co_firstlineno}: " in str(refusal.value)


def test_a_custom_gradient_is_refused():
    with pytest.raises(ConfigError, match=r"sign is inside an autograd\.Function.*detach"):
        agent_on(NUMBERS, {"encoder": partial(Faulty, function=lambda _, x: Straight.apply(x))})


USERS_FILE = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, space):
        super().__init__(nn.Unflatten(1, (1, 4)), nn.Conv1d(1, 3, 2), nn.GELU(), nn.Flatten())
"""


def test_a_run_goes_on_without_pytorch_or_the_users_file(tmp_path):
    (tmp_path / "mine.py").write_text(USERS_FILE)
    train = "train --env CartPole-v1 --steps 4096 --set network.encoder=mine.py:Net"
    train += " --set network.memory.size=4 --set algo.n_steps=64"
    commands.run(tmp_path, f"{train} --out whole")
    commands.run(tmp_path, f"{train} --out half --until 2048")

    # The command looks for modules in its own folder first.
    for name in ("mine", "torch"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    commands.run(tmp_path, "resume half")
    commands.assert_same_run(tmp_path / "half", tmp_path / "whole")
    commands.run(tmp_path, "eval half")
    commands.run(tmp_path, "export half --onnx policy.onnx --c policy.c")

    agent, model, observations = (
        rollick.load(tmp_path / "half"),
        exports_in(tmp_path),
        samples(NUMBERS),
    )
    exported = run(model, {"obs": observations} | zero_state(model, 5))
    assert_same_actions(exported, agent.predict(observations)[0])
    assert carried(exported)
    with pytest.raises(ConfigError, match="holds no code"):
        agent.modules()
    exec(USERS_FILE, scope := {})
    assert isinstance(
        agent.modules({"encoder": scope["Net"]})["encoder"],
        scope["Net"],
    )


def test_nothing_but_a_module_imports_pytorch():
    code = "import sys, rollick, rollick.sb3; rollick.sb3.PPO('MlpPolicy', 'CartPole-v1')"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules"], check=True)


class Extractor(nn.Module):
    def __init__(self, space, features_dim):
        super().__init__()
        self.filters = nn.Conv2d(space.shape[0], features_dim, space.shape[1:])

    def forward(self, image):
        return self.filters(image).flatten(1)


@pytest.mark.parametrize("side", [8, 32])
@pytest.mark.parametrize("name", ["PPO", "DQN", "SAC"])
def test_sb3s_extractor_gets_scaled_images_with_channels_first(name, side):
    space = Box(0, 255, (side, side + 1, 3), np.uint8)
    policy_kwargs = {
        "features_extractor_class": Extractor,
        "features_extractor_kwargs": {"features_dim": 5},
        "activation_fn": partial(nn.LeakyReLU, 0.3),
        "net_arch": [6],
    }
    env = Bandit(space, ACTIONS if name == "SAC" else Discrete(2))
    small_replay = {} if name == "PPO" else {"buffer_size": 100}
    model = getattr(rollick.sb3, name)(
        "CnnPolicy", env, policy_kwargs=policy_kwargs, **small_replay
    )
    agent, images = model.agent, samples(space)

    filters, weights = agent.modules()["encoder"].filters, agent.parameters()
    dense = (torch.tensor(weights[f"policy.actor.0.{part}"]) for part in ("weight", "bias"))
    hidden = nn.functional.linear(
        filters(as_tensors(images).permute(0, 3, 1, 2) / 255).flatten(1), *dense
    )
    expected = nn.functional.leaky_relu(hidden, 0.3).detach()
    np.testing.assert_allclose(agent.features(images), expected, 1e-4, 1e-5)
    assert (filters.bias == 0).all() == (name == "PPO")


@pytest.mark.parametrize("output", ["all", "first", "mean"])
def test_declared_attention_is_pytorchs(output, tmp_path):
    space, layer = Box(-1, 1, (5, 3)), {"attention": {"width": 8, "heads": 2, "output": output}}
    agent, objects = agent_on(space, {"encoder": [layer], "hidden": []}).learn(64), samples(space)

    def dense(name, x):
        parts = (
            agent.parameters()[f"policy.actor.encoder.0.{name}.{part}"]
            for part in ("weight", "bias")
        )
        return nn.functional.linear(x, *map(torch.tensor, parts))

    rows = dense("embed", as_tensors(objects)).relu()
    heads = (
        dense(name, rows).view(5, 5, 2, 4).transpose(1, 2) for name in ("query", "key", "value")
    )
    seen = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
    rows = rows + dense("output", seen)
    expected = {"all": rows.flatten(1), "first": rows[:, 0], "mean": rows.mean(1)}[output]
    np.testing.assert_allclose(agent.features(objects), expected, 1e-4, 1e-5)
    assert_same_actions(run(session(agent, tmp_path), {"obs": objects}), agent.predict(objects)[0])
