"""Our models among Stable-Baselines3's own vector environments, callbacks and loggers.

Most tests run one script with its class and with ours, and compare.
"""

import copy

import gymnasium
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common import callbacks, noise, vec_env
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.logger import KVWriter, Logger
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

import rollick.sb3
from exported import run, session
from probes import Counter, bits
from rollick import ConfigError, TrainingError

LIBRARIES = (rollick.sb3, stable_baselines3)
NARROW = {"policy_kwargs": {"net_arch": [8]}}
SMALL = {
    "PPO": {"n_steps": 8, "batch_size": 8, "n_epochs": 2},
    "A2C": {},
    "DQN": {"learning_starts": 12, "train_freq": 3, "batch_size": 4},
    "SAC": {"learning_starts": 12, "train_freq": 3, "batch_size": 4},
    "TD3": {"learning_starts": 12, "train_freq": (2, "episode"), "batch_size": 4},
}


class Steps(Counter):
    """Its episodes do not depend on the actions."""

    def __init__(self, is_discrete=False):
        super().__init__(3)
        self.action_space = Discrete(2) if is_discrete else Box(-2, 6, (1,))

    def step(self, action):
        return super().step([0.0])


class Each(callbacks.BaseCallback):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def _on_step(self):
        return self.function(self) is not False


class Diary(callbacks.BaseCallback, KVWriter):
    """Notes each call of a callback, and each row that is logged."""

    def __init__(self, last_call=None):
        super().__init__()
        self.events, self.last_call = [], last_call

    def note(self, what, *more):
        self.events.append((what, self.model.num_timesteps, len(self.model.ep_info_buffer), *more))

    def _on_training_start(self):
        self.note("start", self.locals["total_timesteps"])

    def _on_rollout_start(self):
        self.note("rollout")

    def _on_step(self):
        seen = (self.locals[key].tolist() for key in ("new_obs", "rewards", "dones"))
        self.note("step", *seen, sorted(self.locals["infos"][0]), self.model._last_obs.tolist())
        return self.n_calls != self.last_call

    def _on_rollout_end(self):
        self.note("rollout's end")

    def _on_training_end(self):
        self.events.append(("end", self.model.num_timesteps))

    def write(self, row, _, step):
        exact = ("rollout/", "time/total", "time/iter", "time/episodes", "train/n_up", "train/lea")
        values = {key: round(float(own), 6) for key, own in row.items() if key.startswith(exact)}
        # Ours is a mean over a whole update, so a delayed actor's is there at every step.
        self.events.append(("log", step, sorted(row.keys() - {"train/actor_loss"}), values))


def small(library, name, env, **more):
    return getattr(library, name)("MlpPolicy", env, **copy.deepcopy(NARROW) | SMALL[name] | more)


@pytest.mark.parametrize("last_call", [None, 13])
@pytest.mark.parametrize("name", SMALL)
def test_callbacks_and_logs_see_what_they_would_there(name, last_call):
    def diary(library):
        def shifted(env):
            return gymnasium.wrappers.TransformReward(env, lambda reward: reward + 10)

        count = 1 if name == "TD3" else 2
        env = make_vec_env(lambda: Steps(name == "DQN"), count, wrapper_class=shifted)
        model, diary = small(library, name, env, learning_rate=1e-3), Diary(last_call)
        model.set_logger(Logger(None, [diary]))
        model.learn(40, diary, log_interval=2).learn(30, diary, log_interval=2)
        model.learn(20, diary, log_interval=2, reset_num_timesteps=False)
        return diary.events

    assert diary(rollick.sb3) == diary(stable_baselines3)


@pytest.mark.parametrize("name", SMALL)
def test_a_callback_or_a_wrapper_that_does_nothing_changes_no_bit(name):
    def trained(wrap, callback):
        env = make_vec_env("CartPole-v1" if name == "DQN" else "Pendulum-v1", 2)
        model = small(rollick.sb3, name, wrap(env), seed=1).learn(900, callback)
        return bits(model.agent), [own["r"] for own in model.ep_info_buffer]

    direct = trained(lambda env: env, None)
    assert direct == trained(lambda env: env, Each(lambda _: None))
    assert direct == trained(vec_env.VecCheckNan, None) and direct[1]


@pytest.mark.parametrize(
    ("name", "rule", "keywords"),
    [
        ("PPO", None, None),
        ("PPO", torch.optim.Adam, {"eps": 0.01, "weight_decay": 0.3, "betas": (0.5, 0.9)}),
        ("PPO", torch.optim.AdamW, {"eps": 0.01, "weight_decay": 2}),
        ("A2C", None, None),
        ("A2C", torch.optim.RMSprop, {"eps": 0.01, "alpha": 0.9, "weight_decay": 0.3}),
        ("A2C", RMSpropTFLike, {"eps": 0.3, "alpha": 0.5}),
    ],
)
def test_on_policy_updates_behind_vec_normalize_are_theirs(name, rule, keywords):
    def make(library):
        env = vec_env.VecNormalize(make_vec_env("Pendulum-v1", 2, env_kwargs=limit))
        optimizer = {"optimizer_class": rule, "optimizer_kwargs": keywords} if rule else {}
        settings = {"n_steps": 4, "normalize_advantage": True, "policy_kwargs": optimizer}
        return small(library, name, env, learning_rate=lambda left: 0.01 * left, seed=0, **settings)

    class Lockstep(Each):
        def _on_rollout_end(self):
            theirs.rollout_buffer = copy.deepcopy(self.locals["rollout_buffer"])
            theirs._update_current_progress_remaining(self.num_timesteps, 32)
            theirs.train()

    limit = {"max_episode_steps": 3}
    ours, theirs = map(make, LIBRARIES)
    theirs.set_logger(Logger(None, []))
    theirs.policy.load_state_dict(before := copy.deepcopy(ours.policy.state_dict()))
    ours.learn(32, Lockstep(lambda _: None))

    after = theirs.policy.state_dict()
    torch.testing.assert_close(ours.policy.state_dict(), after, rtol=0, atol=2e-5)
    assert max((after[key] - before[key]).abs().max() for key in after) > 1e-3
    states = [own.get_parameters()["policy.optimizer"]["state"] for own in (ours, theirs)]
    key = "exp_avg_sq" if name == "PPO" else "square_avg"
    for number, state in states[1].items():
        torch.testing.assert_close(states[0][number][key], state[key], rtol=1e-2, atol=1e-8)


class OneTransition(gymnasium.Env):
    """Every sample of its replay is the same."""

    observation_space, action_space = Box(-99, 99, (2,)), Discrete(1)

    def reset(self, **_):
        return np.float32([3, 50]), {}

    def step(self, _):
        return np.float32([4, -7]), 20.0, False, True, {}


def test_replay_is_normalised_by_the_statistics_of_the_moment():
    def make(library):
        env = vec_env.VecNormalize(make_vec_env(OneTransition), clip_obs=5, clip_reward=8)
        return small(library, "DQN", env, learning_rate=0.01, target_update_interval=5)

    def drift(callback):
        """Old samples would have been normalised by quite other numbers."""
        env, steps = callback.training_env, callback.num_timesteps
        env.obs_rms.mean[:], env.obs_rms.var[:], env.ret_rms.var = steps, 99 - steps, steps / 2

    ours, theirs = map(make, LIBRARIES)
    theirs.set_parameters(ours.get_parameters())
    for model in (ours, theirs):
        model.learn(45, Each(drift))
    torch.testing.assert_close(
        ours.policy.state_dict(), theirs.policy.state_dict(), rtol=0, atol=1e-4
    )


@pytest.mark.parametrize("name", ["PPO", "SAC"])
def test_an_export_takes_raw_observations_and_predict_normalised_ones(name, tmp_path):
    env = vec_env.VecNormalize(make_vec_env("Pendulum-v1", 2), clip_obs=1.5)
    model = small(rollick.sb3, name, env, learning_rate=0.01).learn(200)
    raw = np.float32([[1, 0, 0.5], [-0.3, 0.9, 7]])
    expected, _ = model.policy.predict(env.normalize_obs(raw), deterministic=True)

    model.save(tmp_path / "model")
    loaded = getattr(rollick.sb3, name).load(tmp_path / "model")
    answers = [
        *(own.predict(env.normalize_obs(raw), deterministic=True)[0] for own in (model, loaded)),
        rollick.load(tmp_path / "model.zip").predict(raw)[0],
        run(session(model.agent, tmp_path), {"obs": raw})["action"],
    ]
    np.testing.assert_allclose(answers, [expected] * 4, atol=1e-5)
    assert not np.allclose(model.predict(raw, deterministic=True)[0], expected, atol=1e-3)


def test_frames_may_be_stacked_after_normalising_but_not_for_replay():
    def stacked():
        return vec_env.VecFrameStack(vec_env.VecNormalize(make_vec_env("Pendulum-v1")), 2)

    model = small(rollick.sb3, "PPO", stacked()).learn(64)
    raw = np.float32([[1, 0, 0.5], [-0.3, 0.9, 7]])
    normalised = model.get_vec_normalize_env().normalize_obs(raw).ravel()
    expected, _ = model.predict(normalised, deterministic=True)
    np.testing.assert_allclose(model.agent.predict(raw.ravel())[0], expected, atol=1e-6)

    with pytest.raises(TrainingError, match="put VecNormalize outside"):
        small(rollick.sb3, "SAC", stacked()).learn(8)


def test_atari_trains_through_its_wrappers():
    gymnasium.register_envs(__import__("ale_py"))
    env = vec_env.VecFrameStack(make_atari_env("PongNoFrameskip-v4", 2, seed=0), 4)
    model = rollick.sb3.A2C("CnnPolicy", env, seed=0).learn(20)
    assert isinstance(model.get_env(), vec_env.VecTransposeImage)

    last, first = env.reset(), model.get_env().reset()
    assert (last.shape[1:], first.shape[1:]) == ((84, 84, 4), model.observation_space.shape)
    for observations in (last, first):
        actions, _ = model.predict(observations, deterministic=True)
        assert (actions == model.policy.predict(observations, deterministic=True)[0]).all()


def test_masks_come_through_wrappers_and_workers():
    class Parity(Steps):
        def __init__(self):
            super().__init__(is_discrete=True)

        def action_masks(self):
            return [self.count % 2 == action for action in (0, 1)]

        def step(self, action):
            assert self.action_masks()[action]
            return super().step(action)

    env = vec_env.SubprocVecEnv([Parity] * 2, "fork")
    model = rollick.sb3.MaskablePPO("MlpPolicy", vec_env.VecMonitor(env), **SMALL["PPO"])
    assert len(model.learn(64).ep_info_buffer) == 20
    assert isinstance(model.policy, sb3_contrib.ppo_mask.MlpPolicy)
    assert rollick.sb3.evaluate_policy(model, env, 4, deterministic=False, warn=False)[0] > 0
    env.close()


def test_any_action_noise_is_added_from_the_first_step_and_restarts_with_its_episode():
    class Growing(noise.ActionNoise):
        size = 0

        def reset(self):
            self.size = -15

        def __call__(self):
            self.size += 10
            return np.float32([self.size])

    taken = []
    env, watch = make_vec_env(Steps, 2), Each(lambda own: taken.append(own.locals["actions"]))
    model = small(rollick.sb3, "SAC", env, action_noise=Growing()).learn(24, watch)
    assert np.ravel(taken).tolist() == [-2, -2, 6, 6, 6, 6] * 4
    assert -2 < model.predict([0.0])[0] < 6


def test_a_callback_may_predict_and_save_the_weights_of_the_moment(tmp_path):
    def check(callback):
        model = callback.model
        model.save(tmp_path / "now")
        loaded = rollick.sb3.SAC.load(tmp_path / "now")
        assert (loaded.num_timesteps, bits(loaded.agent)) == (
            model.num_timesteps,
            bits(model.agent),
        )
        actions.append(float(model.predict([1.0], deterministic=True)[0][0]))

    actions = []
    watched = small(rollick.sb3, "SAC", Steps(), seed=0).learn(24, Each(check))
    assert len(set(actions)) == 4
    assert bits(watched.agent) == bits(small(rollick.sb3, "SAC", Steps(), seed=0).learn(24).agent)


def test_the_usual_callbacks_write_the_usual_files(tmp_path):
    def normalized():
        return vec_env.VecNormalize(make_vec_env("CartPole-v1"))

    score = callbacks.EvalCallback(normalized(), eval_freq=20, best_model_save_path=tmp_path)
    keep = callbacks.CheckpointCallback(30, tmp_path, "m", True, True)
    small(rollick.sb3, "DQN", normalized()).learn(40, [score, keep])
    names = ["best_model.zip", "m_30_steps.zip", "m_replay_buffer_30_steps.pkl"]
    assert sorted(own.name for own in tmp_path.iterdir()) == [*names, "m_vecnormalize_30_steps.pkl"]

    model = rollick.sb3.DQN.load(tmp_path / "best_model", normalized())
    assert model.replay_buffer.size() == 0
    model.load_replay_buffer(tmp_path / names[2])
    assert model.replay_buffer.size() == 29


def test_a_changed_reward_is_the_one_that_is_learned():
    def flip(callback):
        callback.locals["rewards"] *= -1

    class Flipped(Steps):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, -reward, *rest

    changed = small(rollick.sb3, "PPO", Steps(), seed=0).learn(16, Each(flip))
    assert bits(changed.agent) == bits(small(rollick.sb3, "PPO", Flipped(), seed=0).learn(16).agent)


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("PPO", "learning_rate", 0.01),
        ("PPO", "clip_range", lambda _: 1e-6),
        ("PPO", "ent_coef", 0.5),
        ("PPO", "n_epochs", 3),
        ("SAC", "gamma", 0.1),
    ],
)
def test_an_assigned_setting_is_as_if_it_had_been_given(name, key, value):
    class Assign(Each):
        def _on_training_start(self):
            setattr(self.model, key, value)

    def trained(callback=None, **given):
        return bits(small(rollick.sb3, name, Steps(), seed=0, **given).learn(48, callback).agent)

    assert trained(Assign(lambda _: None)) == trained(**{key: value}) != trained()


def test_a_learning_rate_that_is_assigned_in_a_rollout_counts_for_its_update():
    model = small(rollick.sb3, "PPO", Steps())
    before = bits(model.agent)
    model.learn(8, Each(lambda own: setattr(own.model, "learning_rate", 0.0)))
    assert bits(model.agent) == before and model.lr_schedule(0.5) == 0


def test_a_second_learn_warms_up_and_explores_again_unless_told_not_to():
    model = small(rollick.sb3, "DQN", "CartPole-v1", exploration_fraction=1).learn(60)
    updates, rates = model._n_updates, []
    model.learn(12, Each(lambda own: rates.append(own.model.exploration_rate)))
    assert model._n_updates == updates and rates[0] == 1
    assert model.learn(12, reset_num_timesteps=False)._n_updates == updates + 4


def test_state_dependent_noise_lasts_for_a_rollout_whatever_the_episodes_do():
    taken = []
    watch = Each(lambda own: taken.append(own.locals["actions"].item()))
    sde = {"use_sde": True, "use_sde_at_warmup": True, "train_freq": 6, "learning_starts": 99}
    small(rollick.sb3, "SAC", Steps(), seed=0, **sde).learn(12, watch)
    assert taken[:3] == taken[3:6] != taken[6:9] == taken[9:]


def test_an_id_stays_native_until_something_needs_its_copies():
    model = small(rollick.sb3, "PPO", "CartPole-v1", verbose=1).learn(200)
    assert model.agent.config["env"]["source"] == "auto" and len(model.ep_info_buffer) > 2

    model.get_env().env_method("set_wrapper_attr", "_max_episode_steps", 2)
    assert {own["l"] for own in model.learn(16).ep_info_buffer} == {2}


def test_tensorboard_has_one_folder_for_a_run_with_ones_own_numbers(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    model = small(rollick.sb3, "PPO", Steps(), tensorboard_log=tmp_path)
    model.learn(16, Each(lambda own: own.logger.record("mine", own.num_timesteps)))
    model.learn(8, reset_num_timesteps=False).learn(8)
    assert sorted(own.name for own in tmp_path.iterdir()) == ["PPO_1", "PPO_2"]

    events = EventAccumulator(str(tmp_path / "PPO_1")).Reload()
    assert [own.value for own in events.Scalars("mine")] == [8, 16]
    assert [own.step for own in events.Scalars("rollout/ep_len_mean")] == [8, 16, 24]
    assert rollick.load(tmp_path / "PPO_1").steps == 24


def test_learn_cannot_be_called_from_a_callback_and_the_model_lives_on():
    model = small(rollick.sb3, "PPO", Steps())
    with pytest.raises(ConfigError, match="from a callback"):
        model.learn(8, Each(lambda own: own.model.learn(8)))
    assert model.learn(8).num_timesteps == 8
