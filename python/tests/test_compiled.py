"""Compiled environments: from Python through Numba, and from C."""

import json
import pickle
import runpy
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from PIL import Image
from scipy import stats
from tasks import Inventory

import rollick
from commands import assert_same_run, run
from probes import QUICK, Counter, bits
from rollick import PPO, CompiledEnv, ConfigError, RollickWarning, TrainingError

ROOT = Path(__file__).parents[2]
LINE = {"observation_space": spaces.Box(-9, 9, (2,)), "action_space": spaces.Box(-1, 1, (1,))}
DRIFT = 0.1
WALK = """
import gymnasium, numpy, rollick

def step(state, action, rng, obs):
    obs[0] = state[0] = state[0] + rng.random()
    return -abs(action[0]), False

line = gymnasium.spaces.Box(-9, 9, (1,))
env = rollick.CompiledEnv(
    lambda *_: None, step, state=1, observation_space=line, action_space=line, max_episode_steps=7,
    render=lambda state: numpy.full((4, 6, 3), int(30 * state[0])), compile=False,
)
"""


def reset(state, rng, obs):
    state[0] = rng.uniform(-1, 1)
    show(state, obs)


def step(state, action, rng, obs):
    state[0] += action[0] + DRIFT * rng.normal()
    state[1] += 1
    show(state, obs)
    return -abs(state[0]), abs(state[0]) > 2


def show(state, obs):
    obs[0], obs[1] = state[0], state[1] / 8


def line(step=step, reset=reset, **keywords):
    return CompiledEnv(reset, step, **{"state": 2, "max_episode_steps": 9} | LINE | keywords)


@pytest.fixture(scope="module")
def inventory():
    return runpy.run_path(str(ROOT / "examples/inventory.py"))


def build_snake(library, *replacements):
    source = (ROOT / "examples/snake.c").read_text()
    for old, new in replacements:
        assert old in source
        source = source.replace(old, new)
    flags = [
        "-std=c11",
        "-Wall",
        "-Werror",
        "-O1",
        "-shared",
        "-fPIC",
        f"-I{ROOT}/crates/env/include",
    ]
    subprocess.run(["cc", *flags, "-xc", "-", "-o", library], input=source, text=True, check=True)
    return str(library)


def test_episodes_follow_the_functions_from_a_state_of_zeros(tmp_path):
    def count(state, action, rng, obs):
        state[0] += 1
        obs[0] += 1
        return state[0] + action, state[0] == 3 and action == 6

    def start(state, rng, obs):
        obs[1] += 7

    env = line(count, start, action_space=spaces.Discrete(2, start=5), max_episode_steps=4)
    PPO(env, **QUICK).evaluate(20, deterministic=False, record_to=tmp_path / "episodes.npz")
    steps = dict(np.load(tmp_path / "episodes.npz"))
    age = 0
    for obs, action, reward in zip(
        steps["observations"], steps["actions"], steps["rewards"], strict=True
    ):
        assert list(obs) == [age, 7] and reward == age + 1 + action
        age = 0 if (age, action) == (2, 6) or age == 3 else age + 1
    assert age == 0 and 60 < len(steps["rewards"]) < 80


def test_a_run_has_the_same_bits_uncompiled_on_any_threads_and_resumed(inventory, tmp_path):
    shop, settings = inventory["shop"], QUICK | {"n_envs": 48, "n_steps": 40, "batch_size": 640}
    whole = bits(PPO(shop, threads=1, **settings).learn(5_000))
    uncompiled = CompiledEnv(**shop._arguments | {"compile": False})
    assert bits(PPO(uncompiled, **settings).learn(5_000)) == whole

    PPO(shop, threads=4, **settings).learn(1).save(tmp_path / "part")
    assert bits(rollick.load(tmp_path / "part", shop, threads=3).learn(3_000)) == whole


def test_the_inventory_example_learns_to_beat_a_steady_order(inventory):
    def steady(cases, seed):
        env, total = inventory["shop"].another(), 0
        _, info = env.reset(seed=seed)
        for _ in range(inventory["DAYS"]):
            most = info["action_mask"].reshape(3, -1).sum(1) - 1
            _, reward, _, _, info = env.step(np.minimum(cases, most))
            total += reward
        return total

    agent = inventory["train"](steps=300_000)
    assert 0.7 < agent.metrics()["info/fill_rate"][-1] <= 1
    control = np.mean([steady([1, 1, 2], seed) for seed in range(30)])
    assert agent.evaluate(200).mean_return > control > 0


def test_the_benchmarks_twin_is_the_same_task(inventory):
    def returns(env):
        for seed in range(150):
            (_, info), total = env.reset(seed=seed), 0
            for day in range(91):
                most = info["action_mask"].reshape(3, -1).sum(1) - 1 if info else 4
                _, reward, _, truncated, info = env.step(np.minimum([day % 2, 1, 3], most))
                total += reward
            assert truncated
            yield total

    ours, twins = (np.array(list(returns(own))) for own in (inventory["shop"], Inventory()))
    assert abs(ours.mean() - twins.mean()) < 3 * np.hypot(stats.sem(ours), stats.sem(twins)) < 10


def test_random_numbers_have_their_distributions():
    def draw(state, action, rng, obs):
        obs[:3] = rng.random(), rng.uniform(2, 5), rng.normal()
        obs[3:] = rng.integers(3), rng.integers(4, 6)
        return rng.normal(10.0, 2.0), False

    env = line(draw, observation_space=spaces.Box(-9, 9, (5,)))
    env.reset(seed=0)
    draws = np.array([[*own[0], own[1]] for own in (env.step([0]) for _ in range(3_000))]).T
    laws = {0: stats.uniform(), 1: stats.uniform(2, 3), 2: stats.norm(), 5: stats.norm(10, 2)}
    assert all(stats.kstest(draws[row], law.cdf).pvalue > 0.001 for row, law in laws.items())
    assert set(draws[3]) == {0, 1, 2} and set(draws[4]) == {4, 5}


@pytest.mark.parametrize("compile", [True, False])
def test_nested_spaces_are_records(compile):
    def fill(state, action, rng, obs):
        obs["z"][0][1, 0], obs["z"][1] = 200, 1
        obs["a"]["k"], obs["a"]["flags"][2] = action[1, 0], True
        return 0, False

    pixels = spaces.Box(0, 255, (3, 1), np.uint8)
    inner = spaces.Dict(k=spaces.Discrete(4), flags=spaces.MultiBinary(3))
    nested = spaces.Dict([("z", spaces.Tuple([pixels, spaces.Discrete(2)])), ("a", inner)])
    choices = spaces.MultiDiscrete([[2], [4]])
    env = line(
        fill, lambda *_: None, observation_space=nested, action_space=choices, compile=compile
    )
    env.reset()
    seen = env.step([[0], [3]])[0]
    assert nested.contains(seen) and (seen["z"][0].tolist(), seen["z"][1]) == ([[0], [200], [0]], 1)
    assert (seen["a"]["k"], seen["a"]["flags"].tolist()) == (3, [0, 0, 1])


def test_any_tool_can_step_it_and_a_wrapper_has_its_effect(tmp_path):
    check_env(line(), skip_render_check=True)
    first, second = line(), pickle.loads(pickle.dumps(line()))
    assert np.array_equal(first.reset(seed=1)[0], second.reset(seed=1)[0])
    assert [first.step([0])[3] for _ in range(9)] == [False] * 8 + [True]

    def wrapped():
        return gymnasium.wrappers.TransformReward(line(), lambda _: 5.0)

    agent = PPO(wrapped, n_envs=2, **QUICK).learn(128)
    result = agent.evaluate(3)
    assert result.returns == [5 * length for length in result.lengths]

    agent.save(tmp_path / "wrapped")
    with pytest.warns(RollickWarning, match="not of the saved size"):
        rollick.load(tmp_path / "wrapped", line()).learn(64)


def test_a_changed_constant_is_compiled_anew_and_tells_runs_apart(monkeypatch):
    first = line()
    assert line().origin == first.origin
    before = PPO(first, **QUICK).learn(64)
    monkeypatch.setitem(globals(), "DRIFT", 0.5)
    after = PPO(line(), **QUICK).learn(64)
    assert (
        bits(before) != bits(after) and before.config["fingerprint"] != after.config["fingerprint"]
    )


def test_compiled_and_python_tasks_train_together():
    def still(state, action, rng, obs):
        return -1, False

    one = {"observation_space": Counter.observation_space}
    tasks = [line(still, lambda *_: None, **one), Counter]
    agent = PPO(tasks=tasks, n_envs=4, **QUICK).learn(256)
    assert agent.evaluate(1, task=0).returns == [-9] and agent.evaluate(1, task=1).lengths == [5]


def raising(state, action, rng, obs):
    state[1] += 1
    if state[1] == 7 and state[0] > 0.9:
        raise ValueError("too far")
    return 0.0, False


def overrunning(state, action, rng, obs):
    state[1] += 1
    poke(obs, int(state[1]))
    return 0.0, False


def poke(obs, index):
    obs[index] = 1


def dividing(state, action, rng, obs):
    return np.sqrt(-1.0 - state[1]), False


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (raising, ValueError, r"too far, in environment copy \d+, at step 7 of an episode"),
        (overrunning, IndexError, "out of bounds.*in environment copy 0, at step 2 of an episode"),
        (dividing, TrainingError, "copy 0 gave reward = NaN.* at its step 1"),
    ],
)
def test_a_failure_names_the_copy_and_the_step(function, kind, message, compile):
    with pytest.raises(kind, match=message):
        PPO(line(function, compile=compile), n_envs=64, **QUICK).learn(5_000)


def test_an_exception_on_another_thread_reaches_the_caller():
    def late(state, action, rng, obs):
        state[1] += 1
        for _ in range(2_000):
            state[0] += rng.random()
        if state[1] == 50:
            raise KeyError(state[1], "late")
        return 0.0, False

    with pytest.raises(TrainingError, match=r"KeyError\(50.0, 'late'\).* copy 0, at step 50"):
        PPO(line(late, max_episode_steps=None), n_envs=16, threads=4, **QUICK).learn(5_000)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"step": lambda *_: (np.random.rand(), False)}, "rand of a global random generator"),
        ({"step": lambda *_: (json.loads("1"), False)}, "Numba cannot compile.*compile=False"),
        ({"step": lambda state, action, rng, obs: 1.0}, "Numba cannot compile"),
        ({"step": print}, "takes plain functions"),
        ({"state": 0}, "state must count from 1"),
        ({"state": 1e12}, "state must count from 1"),
        ({"state": np.float32}, "record dtype"),
        ({"state": [("x", object)]}, "record dtype"),
        ({"state": [("walls", bool, 4)]}, "walls is an array of booleans"),
        ({"max_episode_steps": 0}, "max_episode_steps must be a count"),
        ({"action_masks": lambda state, mask: None}, "has no choices"),
    ],
)
def test_what_cannot_work_is_refused_when_it_is_made(keywords, message):
    with pytest.raises(ConfigError, match=message):
        line(**keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"workers": 2}, "env.workers applies to Python environments only"),
        ({"log": {"info_sums": ["x"]}}, "log.info_sums has no effect on a compiled"),
        ({"log": {"info_keys": ["x"]}}, 'has "x", which this compiled environment lacks'),
        ({"cluster": "tcp://127.0.0.1:1"}, "not native or compiled ones"),
    ],
)
def test_settings_for_python_environments_are_refused(keywords, message):
    with pytest.raises(ConfigError, match=message):
        PPO(line(), n_envs=2, **keywords)


@pytest.mark.parametrize("language", ["python", "c"])
def test_the_command_trains_resumes_and_plays_one_only_when_it_is_named(language, tmp_path):
    if language == "c":
        name = Path(build_snake(tmp_path / "snake.SO")).name
    else:
        name = "walk.py:env"
        (tmp_path / "walk.py").write_text(WALK)

    train = f"train --env {name} --set env.n_envs=4 --set algo.n_steps=32 --steps 512"
    run(tmp_path, f"{train} --out whole")
    run(tmp_path, f"{train} --out part --until 200")
    for command in ("resume part", "eval part"):
        assert "name the id yourself" in run(tmp_path, command, status=2)[1]
    run(tmp_path, f"resume part --env {name}")
    assert_same_run(tmp_path / "part", tmp_path / "whole")

    run(tmp_path, f"play whole --env {name} --gif episode.gif")
    assert Image.open(tmp_path / "episode.gif").n_frames > 1


def test_the_snake_in_c_learns_and_never_turns_back(tmp_path):
    library = build_snake(tmp_path / "snake.so")
    agent = PPO(library, n_envs=64, n_steps=32, batch_size=512, n_epochs=4, learning_rate=2e-3)
    untrained = agent.evaluate(100, deterministic=False).mean_return
    assert agent.learn(150_000).evaluate(100).mean_return > untrained + 2
    assert agent.metrics()["info/length"][-1] > 3

    env = rollick.make_env(library)
    env.reset(seed=3)
    _, _, terminated, _, info = env.step(1)
    assert not terminated and info["action_mask"].tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("= ROLLICK_INTERFACE", "= 2", "interface_version is 2"),
        ("rollick_env rollick_environment", "rollick_env other", "rollick_environment"),
        ("= sizeof(State)", "= 200", "obs has 432 bytes from offset 160, and the state only 200"),
        (".shape = {CELLS * CHANNELS}", ".shape = {1ul << 40, 1ul << 40}", "must have 1 to"),
        (".observation_count = 1", ".observation_count = 0", "must be one array, or named"),
        (".low = 0, .high = 3", ".low = 0", "must be below its high"),
        (
            "    int move =",
            '    if (snake->length) return "no way";\n    int move =',
            "no way, in environment copy 0, at step 1",
        ),
    ],
)
def test_a_faulty_library_is_named(old, new, message, tmp_path):
    with pytest.raises((ConfigError, TrainingError), match=message):
        PPO(build_snake(tmp_path / "faulty.so", (old, new)), **QUICK).learn(32)


def test_a_file_that_is_no_library_is_refused(tmp_path):
    (tmp_path / "text.so").write_text("no library")
    for name in ("text.so", "missing.so"):
        with pytest.raises(ConfigError, match=f"{name} is no environment as rollick.h"):
            PPO(str(tmp_path / name))
