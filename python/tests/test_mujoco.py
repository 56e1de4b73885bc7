"""MuJoCo's copies as a batch, against Gymnasium's own steps."""

import gymnasium
import numpy as np
import pytest

from probes import QUICK, bits
from rollick import PPO, TrainingError, _spaces
from rollick._envs import mujoco_copies
from rollick._envs.buffers import CONTINUED, TERMINATED, TRUNCATED, Buffers
from rollick._envs.copy import Options
from rollick._envs.mujoco_copies import MujocoCopies
from rollick._envs.mujoco_tasks import TASKS

WEIGHTS = {"ctrl_cost_weight": 0.37, "reset_noise_scale": 0.03}
WALKING = WEIGHTS | {
    "forward_reward_weight": 1.7,
    "exclude_current_positions_from_observation": False,
}
FALLING = WALKING | {"healthy_reward": 0.3, "healthy_z_range": (0.6, 1.3)}
SENSES = {
    f"include_{own}_in_observation": False
    for own in ("cinert", "cvel", "qfrc_actuator", "cfrc_ext")
}
REACHING = {"reward_dist_weight": 0.7, "reward_control_weight": 0.3}
KEYWORDS = {
    "HalfCheetah-v5": WALKING,
    "Swimmer-v5": WALKING,
    "Walker2d-v5": FALLING | {"healthy_angle_range": (-0.3, 0.4), "xml_file": "walker2d.xml"},
    "Hopper-v5": FALLING | {"healthy_angle_range": (-1, 1), "healthy_state_range": (-7, 6)},
    "Ant-v5": FALLING
    | {"contact_cost_weight": 0.01, "contact_force_range": (-3, 2), "main_body": "front_left_leg"}
    | {"include_cfrc_ext_in_observation": False},
    "Humanoid-v5": FALLING | SENSES | {"contact_cost_weight": 1e-4, "contact_cost_range": (0.1, 3)},
    "HumanoidStandup-v5": WEIGHTS
    | SENSES
    | {"uph_cost_weight": 2, "impact_cost_weight": 1e-5, "impact_cost_range": (0.1, 3)}
    | {"exclude_current_positions_from_observation": False},
    "InvertedPendulum-v5": {"reset_noise_scale": 0.1},
    "InvertedDoublePendulum-v5": {"reset_noise_scale": 0.03, "healthy_reward": 3},
    "Reacher-v5": REACHING,
    "Pusher-v5": REACHING | {"reward_near_weight": 0.2},
}


def is_batched(agent):
    [copies] = agent._request.environments.training_copies
    return isinstance(copies, MujocoCopies)


def hopper():
    return gymnasium.make("Hopper-v5")


def test_every_task_is_compared():
    modules = {gymnasium.spec(own).entry_point.partition(":")[0] for own in KEYWORDS}
    assert modules == TASKS.keys()


@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [(env_id, {}) for env_id in KEYWORDS]
    + [(env_id, own | {"frame_skip": 3}) for env_id, own in KEYWORDS.items()]
    + [
        (env_id, {"terminate_when_unhealthy": False})
        for env_id in ("Hopper-v5", "Ant-v5", "Humanoid-v5")
    ],
)
def test_a_batch_gives_gymnasiums_numbers_to_the_bit(env_id, keywords):
    ours, theirs = (
        [gymnasium.make(env_id, max_episode_steps=40, **keywords) for _ in range(3)] for _ in "ab"
    )
    space = theirs[0].action_space
    buffers = Buffers(_spaces.describe_pair(theirs[0].observation_space, space), 3)
    assert MujocoCopies.suit(ours, Options())
    copies = MujocoCopies(ours, buffers, Options(), threads=2)
    copies.reset([0, 1, 2])
    for seed, env in enumerate(theirs):
        env.reset(seed=seed)

    random = np.random.default_rng(0)
    [seen], [finals] = map(buffers.shaped, (buffers.observations, buffers.final_observations))
    for _ in range(100):
        actions = random.uniform(space.low, space.high, (3, *space.shape)).astype(np.float32)
        buffers.actions[:] = actions.ravel()
        copies.step()
        for copy, env in enumerate(theirs):
            observation, reward, terminated, truncated, _ = env.step(actions[copy])
            outcome = TERMINATED if terminated else TRUNCATED if truncated else CONTINUED
            assert (buffers.rewards[copy], buffers.outcomes[copy]) == (reward, outcome)
            if outcome != CONTINUED:
                assert np.array_equal(finals[copy], np.float32(observation))
                observation, _ = env.reset()
            assert np.array_equal(seen[copy], np.float32(observation))
    assert all(env.get_wrapper_attr("_elapsed_steps") == 0 for env in ours), "they were stepped"


def test_a_run_is_that_of_the_ordinary_path_also_after_the_user_changes_copies(
    monkeypatch, tmp_path
):
    def train(name):
        agent = PPO("Hopper-v5", n_envs=3, max_episode_steps=25, **QUICK).learn(200)
        agent.get_attr("model")[1].body_mass[1] *= 2
        agent.learn(200).set_attr("_ctrl_cost_weight", 0.5, indices=2)
        agent.learn(200).set_attr("_ctrl_cost_weight", 0.5)
        agent.learn(200).save(tmp_path / name)
        return (tmp_path / name).read_bytes()

    batched = train("batched")
    monkeypatch.setattr(MujocoCopies, "suit", lambda *_: False)
    assert train("ordinary") == batched


def test_a_wrapper_an_info_key_or_one_copy_takes_the_ordinary_path():
    assert is_batched(PPO(hopper, n_envs=2, **QUICK))
    doubled = lambda: gymnasium.wrappers.TransformReward(hopper(), lambda r: 2 * r)  # noqa: E731
    assert not is_batched(PPO(doubled, n_envs=2, **QUICK))
    assert not is_batched(PPO(hopper, n_envs=2, log={"info_keys": ["x_position"]}, **QUICK))
    assert not is_batched(PPO(hopper, **QUICK))


def test_a_gymnasium_with_other_rules_takes_the_ordinary_path(monkeypatch):
    usual = bits(PPO(hopper, n_envs=2, **QUICK).learn(64))
    monkeypatch.setattr(mujoco_copies, "_agreeing", {})
    monkeypatch.setattr(type(hopper().unwrapped), "control_cost", lambda self, action: 1.0)
    assert bits(PPO(hopper, n_envs=2, **QUICK).learn(64)) != usual


def test_an_error_in_mujoco_is_an_exception():
    agent = PPO(hopper, n_envs=2, **QUICK).learn(64)
    agent.get_attr("model")[1].opt.integrator = 77
    with pytest.raises(TrainingError, match=r"MuJoCo failed in environment copy 1: .*integrator"):
        agent.learn(64)
