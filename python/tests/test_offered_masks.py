"""The masks that environments offer, on their way into the buffers and the core."""

from functools import partial
from itertools import chain

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import rollick
from probes import QUICK, Bandit, Counter, Opaque, bits
from rollick import PPO, ConfigError, TrainingError, _spaces
from rollick._envs import EnvFactory, Environments
from rollick._envs.buffers import IDLE, TRUNCATED
from rollick._layout import Layout, MismatchError
from rollick._masks import flatten_mask

ALL = [1] * 4


class Clock(gymnasium.Env):
    """Shows its step count, forbids the action of that number, and reuses its mask."""

    observation_space = spaces.Box(0, 3, (1,))
    action_space = spaces.Discrete(4)

    def __init__(self, length=3):
        self.length, self.mask = length, np.ones(4, np.int8)

    def info(self):
        return {"action_mask": self.mask}

    def observe(self, count):
        self.count, self.mask[:] = count, forbidding(count)
        return np.array([count], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(0), self.info()

    def step(self, action):
        return (
            self.observe(self.count + 1),
            float(action),
            False,
            self.count == self.length,
            self.info(),
        )


class AskedClock(Clock):
    """Its method is right, and its info is not."""

    def info(self):
        return {"action_mask": np.zeros(4, bool)}

    def action_masks(self):
        return self.mask


class QuietClock(Clock):
    """Offers a mask at step 1 only."""

    def info(self):
        return super().info() if self.count == 1 else {}


def forbidding(count):
    return [int(action != count) for action in range(4)]


class CarefulClock(Clock):
    """Gives new masks, since Gymnasium's workers reset before they copy a final info."""

    def info(self):
        return {"action_mask": self.mask.copy()}


def wrapped(kind, length):
    return gymnasium.wrappers.RecordEpisodeStatistics(kind(length))


def transitions(given, **settings):
    """For each copy at each step: its outcome, its count and mask, and its final mask."""
    factory, config = EnvFactory.of(given), rollick._core.Settings()
    config.set("env", {"id": "given", "source": "given", "n_envs": factory.count} | settings)
    copies = Environments(factory).for_training(config.resolve() | {"threads": 1}, False, None)
    buffers, rows = copies.buffers, []

    copies.reset(list(range(buffers.count)))
    for _ in range(9):
        masks, finals = (a.reshape(-1, 4).tolist() for a in (buffers.masks, buffers.final_masks))
        counts = buffers.observations[0].tolist()
        rows.append(list(zip(buffers.outcomes.tolist(), counts, masks, finals, strict=True)))
        copies.step()
    copies.close()
    return rows


def assert_masks_follow_the_count(rows, has_finals=True):
    for before, now, after in zip([rows[0], *rows], rows, rows[1:], strict=False):
        for copy, (outcome, count, mask, final) in enumerate(now):
            assert mask == (ALL if after[copy][0] == IDLE else forbidding(count))
            if outcome == TRUNCATED:
                assert final == (forbidding(before[copy][1] + 1) if has_finals else ALL)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", [Clock, AskedClock])
def test_each_observation_gets_its_own_mask(kind, workers):
    makers = [partial(wrapped, kind, 2), partial(wrapped, kind, 3)]
    assert_masks_follow_the_count(transitions(makers, workers=workers))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("kind", [CarefulClock, AskedClock])
def test_a_ready_vector_environment_gives_masks_in_every_mode(kind, is_async, mode):
    makers = [partial(wrapped, kind, 2), partial(wrapped, kind, 3)]
    vector = (AsyncVectorEnv if is_async else SyncVectorEnv)(makers, autoreset_mode=mode)
    # Gymnasium restarts these copies before their method can be asked.
    has_finals = not (kind is AskedClock and mode == AutoresetMode.SAME_STEP)
    assert_masks_follow_the_count(transitions(vector if is_async else Opaque(vector)), has_finals)


def test_a_step_without_a_mask_allows_everything():
    makers = [partial(QuietClock, 2), partial(QuietClock, 3)]
    for given in (makers, Opaque(SyncVectorEnv(makers))):
        for _, count, mask, _ in chain(*transitions(given)):
            assert mask == (forbidding(1) if count == 1 else ALL)


class Offering(gymnasium.Wrapper):
    def __init__(self, env, mask):
        super().__init__(env)
        self.mask = mask

    def action_masks(self):
        return self.mask


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        ([1, 1, 1], r"copy 1 gave an action mask with the shape \(3,\).* \(4,\)"),
        ([0, 1, 256, 1], "copy 1 gave an action mask that holds 256"),
        ([0, 0, 0, 0], "copy 1 gave an action mask with no legal value for action, on reset"),
    ],
)
def test_a_bad_mask_is_an_error_unless_masks_are_ignored(mask, cause):
    makers = [lambda: Offering(Clock(), ALL), lambda: Offering(Clock(), mask)]
    for given in (makers, Opaque(SyncVectorEnv(makers))):
        with pytest.raises(TrainingError, match=cause):
            PPO(given, **QUICK).learn(1)
        PPO(given, action_masks=False, **QUICK).learn(1).evaluate(1, env=makers[1])


def test_a_final_observation_needs_no_legal_action():
    class Cornered(Clock):
        def info(self):
            return {"action_mask": self.mask * (self.count < self.length)}

    assert PPO(Cornered, **QUICK).learn(32).steps == 32


def test_continuous_actions_ignore_masks():
    expected = PPO(Counter, **QUICK).learn(64)
    assert bits(PPO(Offering(Counter(), [0, 0, 0]), **QUICK).learn(64)) == bits(expected)


def test_a_masked_run_resumes_exactly(tmp_path):
    taxi = next(env_id for env_id in gymnasium.registry if env_id.startswith("Taxi-"))
    agent = PPO(taxi, n_envs=2, frame_stack=2, **QUICK).learn(64)
    agent.save(tmp_path / "half")
    agent.learn(64).save(tmp_path / "whole")
    rollick.load(tmp_path / "half").learn(64).save(tmp_path / "resumed")

    assert b"observations.masks" in (tmp_path / "half").read_bytes()
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


NESTED = spaces.Dict(
    [
        ("z", spaces.MultiDiscrete([2, 3])),
        ("arm", spaces.Box(-1, 1, (2,))),
        ("b", spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(2)])),
    ]
)
FLAT = [1, 0, 0, 1, 1, 1, 0, 1, 1, 0, 1]
BY_SORTED_KEYS = FLAT[5:] + FLAT[:5]


def flatten(space, mask, batch=()):
    return flatten_mask(Layout("action", _spaces.describe(space, "action")), mask, batch).tolist()


@pytest.mark.parametrize(
    "mask",
    [
        FLAT,
        np.array(FLAT, bool),
        np.array(FLAT, float),
        {"z": ([1, 0], [0, 1, 1]), "arm": None, "b": ([[1, 0], [1, 1]], np.array([0, 1]))},
        {"z": [1, 0, 0, 1, 1], "b": [[1, 0, 1, 1], (False, True)]},
    ],
)
def test_every_form_of_a_mask_gives_the_flags_in_leaf_order(mask):
    assert flatten(NESTED, mask) == BY_SORTED_KEYS


def test_a_flat_mask_and_the_probabilities_are_in_gymnasiums_order():
    actions = spaces.Dict([("z", spaces.Discrete(2)), ("a", spaces.Discrete(3))])
    only = {"z": 1, "a": 0}
    mask = spaces.flatten(actions, only)
    env = Bandit(spaces.Discrete(1), actions, lambda _, action: float(action == only))

    agent = PPO(Offering(env, mask), **QUICK).learn(32)
    assert agent.metrics()["rollout/ep_rew_mean"] == [1]
    assert agent.predict(0, action_masks=mask)[0] == only
    assert agent.probabilities(0, action_masks=mask).tolist() == mask.tolist()


@pytest.mark.parametrize("source", ["method", "info", "demonstrations"])
def test_a_policy_that_trained_with_masks_needs_them_unless_told(source, tmp_path):
    if source == "demonstrations":
        data = {"obs": np.zeros((9, 1)), "acts": [1] * 9, "action_masks": [forbidding(0)] * 9}
        agent = rollick.BC(Clock, dataset=data).learn(9)
    else:
        agent = PPO(AskedClock if source == "method" else Clock, **QUICK).learn(32)
    agent.save_policy(tmp_path / "policy")
    policy = rollick.load(tmp_path / "policy")

    with pytest.raises(ConfigError, match="trained with action masks"):
        policy.predict([0])
    assert policy.probabilities([0], action_masks=False).all()
    policy.export_c(tmp_path / "policy.c")
    assert "action_mask" in (tmp_path / "policy.c").read_text()

    unmasked = Bandit(Clock.observation_space, Clock.action_space)
    with pytest.raises(ConfigError, match="gave none"):
        policy.evaluate(1, unmasked)
    assert policy.evaluate(1, unmasked, action_masks=False).lengths == [1]


def test_a_batch_of_masks_has_its_rows_first_except_inside_a_tuple():
    space, rows = spaces.MultiDiscrete([2, 2]), [[1, 0, 0, 1], [1, 1, 1, 0]]
    assert flatten(space, rows, (2,)) == rows
    assert flatten(space, np.reshape(rows, (2, 2, 2)), (2,)) == rows
    assert flatten(space, tuple(np.split(np.array(rows), 2, axis=1)), (2,)) == rows


@pytest.mark.parametrize(
    ("space", "mask", "cause"),
    [
        (NESTED, FLAT[1:], r"the shape \(10,\).* \(11,\)"),
        (NESTED, {"b": (None, None)}, "nothing for action.z"),
        (NESTED, {"z": ([1, 1, 0], [1, 1]), "b": None}, "for action.z"),
        (spaces.MultiBinary(3), [1, 0, 1], "two for each bit"),
        (spaces.Discrete(2), "ab", "the value 'ab'"),
        (spaces.Discrete(2), [0.5, 1], "holds 0.5"),
    ],
)
def test_a_mask_that_could_be_misread_is_refused(space, mask, cause):
    with pytest.raises(MismatchError, match=cause):
        flatten(space, mask)
