"""Atari, MinAtar and MiniGrid, by their ids."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing

import rollick
from probes import QUICK, bits, last_metrics, small
from rollick import PPO, ConfigError
from rollick._envs import make_env

PONG = "ALE/Pong-v5"
FLAT = QUICK | {"network": {"encoder": "mlp", "hidden": []}}
MINATAR_GAMES = ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"]


def play(env, actions):
    """Every observation, reward and ending, with a reset after each ending."""
    trace = []
    for action in actions:
        observation, reward, terminated, truncated, _ = env.step(action)
        trace.append((observation.tobytes(), reward, terminated, truncated))
        if terminated or truncated:
            trace.append(env.reset()[0].tobytes())
    return trace


def random_actions(env, count):
    return np.random.default_rng(0).integers(env.action_space.n, size=count)


def implied(agent):
    return [agent.config["env"][key] for key in ("atari", "frame_stack", "sign_rewards")]


def test_atari_preprocessing_equals_gymnasiums():
    ours = make_env("ALE/Breakout-v5")
    theirs = AtariPreprocessing(gymnasium.make("ALE/Breakout-v5", frameskip=1))
    assert ours.observation_space == gymnasium.spaces.Box(0, 255, (84, 84, 1), np.uint8)
    assert ours.reset(seed=1)[0].tobytes() == theirs.reset(seed=1)[0].tobytes()
    assert play(ours, random_actions(ours, 400)) == play(theirs, random_actions(ours, 400))


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        # The first frame after a restore mostly sticks, and games end in the middle of a step.
        ("ALE/Breakout-v5", {"repeat_action_probability": 0.8, "max_num_frames_per_episode": 401}),
        ("ALE/Qbert-v5", {}),
        ("ALE/Backgammon-v5", {}),
        *[(f"MinAtar/{game}-v1", {}) for game in MINATAR_GAMES],
    ],
)
def test_a_game_continues_exactly_from_any_saved_moment(env_id, kwargs):
    original, twin = make_env(env_id, **kwargs), make_env(env_id, **kwargs)
    original.reset(seed=1)
    twin.reset(seed=2)

    for actions in random_actions(original, (20, 19)):
        twin.restore_state(original.save_state())
        twin.np_random.bit_generator.state = original.np_random.bit_generator.state
        assert play(twin, actions) == play(original, actions)
        play(twin, [1, 2, 1])


@pytest.mark.parametrize("game", MINATAR_GAMES)
def test_a_seed_alone_decides_a_minatar_episode(game):
    used, fresh = (make_env(f"MinAtar/{game}-v1", sticky_action_prob=0.9) for _ in range(2))
    used.reset(seed=9)
    play(used, [1] * 60)
    for env in (used, fresh):
        env.reset(seed=1)
    assert play(used, random_actions(used, 100)) == play(fresh, random_actions(used, 100))


@pytest.mark.parametrize("env_id", [PONG, "MinAtar/Breakout-v1", "MiniGrid-DoorKey-5x5-v0"])
def test_a_run_resumes_exactly_in_workers(env_id, tmp_path, capfd):
    agent = PPO(env_id, n_envs=2, max_episode_steps=50, **QUICK).learn(64)
    agent.save(tmp_path / "half")
    with rollick.load(tmp_path / "half", workers=2) as resumed:
        assert bits(resumed.learn(128)) == bits(agent.learn(128))
    assert capfd.readouterr() == ("", "")


def test_a_lost_life_ends_an_episode_for_learning_and_for_nothing_else(tmp_path):
    def endings(batch, policy):
        return 600 * batch.terminated + 0 * batch.features.sum(1)

    settings = {"n_steps": 600, "batch_size": 600, "n_epochs": 1, "learning_rate": 0}
    settings |= {"frame_stack": 1, "network": {"encoder": "mlp", "hidden": []}}
    settings |= {"losses": {"endings": endings}, "workers": 0}
    games, lives = (
        PPO("ALE/Breakout-v5", terminal_on_life_loss=flag, **settings) for flag in (False, True)
    )
    by_game, by_life = last_metrics(games, 600), last_metrics(lives, 600)

    # A game of Breakout has five lives, and the last game is still open.
    played = by_game["rollout/episodes"]
    assert round(by_game["train/endings_loss"]) == played > 1
    assert round(by_life["train/endings_loss"]) // 5 == played
    for key in "rollout/episodes", "rollout/ep_rew_mean", "rollout/ep_len_mean":
        assert by_life[key] == by_game[key]
    assert lives.evaluate(1, deterministic=False) == games.evaluate(1, deterministic=False)


def test_a_run_whose_episodes_are_lives_resumes_exactly(tmp_path):
    settings = {"terminal_on_life_loss": True, "network": {"encoder": "mlp", "hidden": []}}
    agent = small(rollick.DQN, "ALE/Breakout-v5", **settings, train_freq=16).learn(100)
    agent.save(tmp_path / "half")
    with rollick.load(tmp_path / "half", workers=1) as resumed:
        assert bits(resumed.learn(100)) == bits(agent.learn(100))


def test_an_ale_id_implies_only_what_the_user_left_open():
    assert implied(PPO(PONG, **FLAT)) == [True, 4, True]
    assert implied(PPO(PONG, frame_stack=1, sign_rewards=False, **FLAT)) == [True, 1, False]
    assert implied(PPO("PongNoFrameskip-v4", atari=True, **FLAT)) == [True, 4, True]
    assert implied(PPO(make_env(PONG), **FLAT)) == [True, 4, True]

    for raw in (PPO(PONG, atari=False, **FLAT), PPO("PongNoFrameskip-v4", **FLAT)):
        assert (implied(raw), raw.observation_space.shape) == ([False, 1, False], (210, 160, 3))


def test_a_saved_policy_is_scored_with_its_preprocessing(tmp_path):
    other, path, rows = "ALE/SpaceInvaders-v5", tmp_path / "policy", []
    table = {"every_steps": 32, "episodes": 1, "max_steps": 5}
    agent = PPO(
        "PongNoFrameskip-v4", atari=True, max_episode_steps=7, eval_env=other, eval=table, **QUICK
    )
    with pytest.warns(rollick.RollickWarning, match="cut short"):
        agent.learn(32, rows.append).save_policy(path)
    assert rows[0]["eval/mean_ep_length"] == 5
    assert rollick.load(path).evaluate(1).lengths == [7]

    with pytest.warns(rollick.RollickWarning, match="cut short"):
        rollick.load(path).evaluate(1, env="SpaceInvadersNoFrameskip-v4", max_steps=5)
    command = [
        sys.executable,
        "-m",
        "rollick",
        "eval",
        path,
        "--env",
        other,
        "--episodes=1",
        "--json",
    ]
    result = subprocess.run(command, capture_output=True, check=True)
    assert (json.loads(result.stdout)["lengths"], result.stderr) == ([7], b"")


def test_a_given_atari_object_is_never_preprocessed(tmp_path):
    make_env(PONG)
    env = gymnasium.make(PONG, max_episode_steps=5)
    PPO(env, **FLAT).save(tmp_path / "agent")
    agent = rollick.load(tmp_path / "agent", env).learn(32)
    assert (implied(agent), agent.observation_space.shape) == ([False, 1, False], (210, 160, 3))
    assert agent.evaluate(1).lengths == [5]


def test_minigrid_keeps_its_image_and_direction():
    env = make_env("MiniGrid-Empty-5x5-v0")
    assert set(env.reset(seed=0)[0]) == set(env.observation_space) == {"image", "direction"}


@pytest.mark.parametrize(
    ("env_id", "keywords", "cause"),
    [
        ("CartPole-v1", {"atari": True}, "env.atari applies to ALE"),
        (PONG, {"atari": False, "terminal_on_life_loss": True}, "unless env.atari is true"),
        (PONG, {"env_kwargs": {"obs_type": "ram"}}, "sets obs_type itself"),
        ("ALE/Pongg-v5", {}, "Did you mean"),
    ],
)
def test_what_the_preprocessing_cannot_do_is_refused(env_id, keywords, cause):
    with pytest.raises(ConfigError, match=cause):
        PPO(env_id, **keywords)


@pytest.mark.parametrize(
    ("env_id", "module", "extra"),
    [
        (PONG, "ale_py", "atari"),
        (PONG, "cv2", "atari"),
        ("MinAtar/Breakout-v1", "minatar.gym", "minatar"),
        ("MiniGrid-Empty-5x5-v0", "minigrid", "minigrid"),
    ],
)
def test_a_missing_package_names_its_extra(env_id, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(gymnasium.registry, env_id, raising=False)
    with pytest.raises(ConfigError, match=rf'pip install "rollick\[{extra}\]"'):
        PPO(env_id)
