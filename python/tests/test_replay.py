"""Saving an off-policy run with its replay buffer, and without."""

import pytest

import rollick
from probes import OFF_POLICY, Counter, bits, last_metrics, small
from rollick import DDPG, DQN, NAF, RDPG, SAC, TD3, ConfigError

VARIANTS = {
    DQN: {"prioritized": True, "n_steps": 3, "target_update_interval": 30},
    DDPG: {"noise": "ou_weights"},
    TD3: {"noise": {"kind": "ou", "decay": 0.9}, "normalize_reward": True},
    SAC: {"use_sde": True, "normalize_obs": True},
    NAF: {"policy": "gaussian", "actor_critic": True, "buffer_size": 3000},
    RDPG: {"train_freq": (1, "episode"), "learning_starts": (2, "episode")},
}


def gymnasium_agent(algorithm, **keywords):
    env_id = "CartPole-v1" if algorithm is DQN else "Pendulum-v1"
    return small(algorithm, env_id, source="gymnasium", max_episode_steps=23, **keywords)


@pytest.mark.parametrize("algorithm", OFF_POLICY)
def test_a_run_resumed_in_its_warm_up_or_after_is_byte_identical(algorithm, tmp_path):
    # But for NAF's, which must hold a long episode, the buffer wraps before the second stop.
    settings = {"steps": 400, "learning_starts": 130, "buffer_size": 250} | VARIANTS[algorithm]
    gymnasium_agent(algorithm, **settings).learn().save(tmp_path / "whole")

    for stop in (100, 300):
        agent = gymnasium_agent(algorithm, **settings)
        agent.learn(callback=lambda metrics, stop=stop: metrics["step"] < stop)
        agent.save(tmp_path / "part")
        assert agent.steps == stop

        rollick.load(tmp_path / "part").learn().save(tmp_path / "resumed")
        assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.parametrize("algorithm", OFF_POLICY)
def test_without_its_replay_a_run_keeps_its_weights_and_refills_first(algorithm, tmp_path):
    agent = gymnasium_agent(algorithm, learning_starts=50)
    updates = last_metrics(agent, 500)["train/n_updates"]
    agent.save(tmp_path / "full")
    agent.save(tmp_path / "light", replay=False)
    rollick.load(tmp_path / "full").save(tmp_path / "copy", replay=False)

    full, light, copy = ((tmp_path / name).read_bytes() for name in ("full", "light", "copy"))
    assert light == copy and len(full) - len(light) > 500 * 3 * 4

    loaded = rollick.load(tmp_path / "light")
    assert (loaded.steps, bits(loaded)) == (500, bits(agent))
    refilling = last_metrics(loaded, 40)
    assert refilling["train/n_updates"] == updates and refilling["rollout/replay_size"] <= 40
    assert last_metrics(loaded, 40)["train/n_updates"] > updates


@pytest.mark.parametrize(
    "changes",
    [
        {"learning_rate": 0.01},
        {"batch_size": 16},
        {"gamma": 0.5},
        {"n_steps": 3},
        {"prioritized": True},
        {"noise": {"sigma": 0.5}},
        {"seed": 1},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_setting_changed_on_loading_has_its_effect_and_keeps_the_replay(changes, tmp_path):
    small(TD3, Counter).learn(200).save(tmp_path / "agent")
    changed = rollick.load(tmp_path / "agent", Counter, **changes)

    assert last_metrics(changed, 50)["rollout/replay_size"] > 200
    assert bits(changed) != bits(rollick.load(tmp_path / "agent", Counter).learn(50))


@pytest.mark.parametrize("changes", [{"n_envs": 2}, {"buffer_size": 100}], ids=["copies", "size"])
def test_only_a_checkpoint_without_replay_trains_on_with_another_buffer(changes, tmp_path):
    agent = small(SAC, Counter).learn(200)
    agent.save(tmp_path / "agent")
    with pytest.raises(ConfigError, match=f"{next(iter(changes))} cannot change .* replay buffer"):
        rollick.load(tmp_path / "agent", Counter, **changes)

    agent.save(tmp_path / "agent", replay=False)
    assert bits(rollick.load(tmp_path / "agent", Counter, **changes).learn(100)) != bits(agent)


def test_a_change_to_what_a_checkpoint_holds_is_refused(tmp_path):
    small(DQN, "CartPole-v1").save(tmp_path / "agent")
    with pytest.raises(ConfigError, match=r"algo\.dueling cannot change"):
        rollick.load(tmp_path / "agent", dueling=True).learn(1)


@pytest.mark.parametrize(
    ("env_id", "frame_bytes"), [("ALE/Pong-v5", 84 * 84), ("MinAtar/Breakout-v1", 10 * 10 * 4)]
)
def test_dqn_stores_each_stacked_frame_once_and_resumes_exactly(env_id, frame_bytes, tmp_path):
    agent = small(DQN, env_id, frame_stack=4, train_freq=50, exploration_fraction=0).learn(200)
    agent.save(tmp_path / "full")
    agent.save(tmp_path / "light", replay=False)

    replay_bytes = (tmp_path / "full").stat().st_size - (tmp_path / "light").stat().st_size
    assert 200 * frame_bytes < replay_bytes < 1.5 * 200 * frame_bytes
    assert bits(rollick.load(tmp_path / "full").learn(50)) == bits(agent.learn(50))
