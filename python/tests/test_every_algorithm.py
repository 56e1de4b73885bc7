"""Faults at the boundary with environments and files, tried on each algorithm that plays."""

import _thread
import math
import os
import signal
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Text, Tuple
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper

import rollick
from probes import OFF_POLICY, Aliasing, Bandit, Counter, Faulty, bits, small
from rollick import ConfigError, RollickWarning, TrainingError

ON_POLICY = [rollick.PPO, rollick.A2C, rollick.VPG, rollick.TRPO]
pytestmark = pytest.mark.parametrize("algorithm", ON_POLICY + OFF_POLICY)


class AsChoice(gymnasium.ActionWrapper):
    action_space = Discrete(2)

    def action(self, action):
        return np.float32([action])


def fitted(algorithm, make):
    """`make`, with actions that the algorithm takes."""
    return (lambda: AsChoice(make())) if algorithm is rollick.DQN else make


def agent_on(algorithm, env, **keywords):
    if algorithm in OFF_POLICY:
        return small(algorithm, env, **keywords)
    return algorithm(env, **{"n_steps": 16, "network": {"hidden": [8]}} | keywords)


def trained_bits(algorithm, env, **keywords):
    return bits(agent_on(algorithm, env, **keywords).learn(160))


def test_every_autoreset_mode_gives_the_same_run(algorithm):
    makers = [fitted(algorithm, partial(Counter, length)) for length in (3, 5)]
    expected = trained_bits(algorithm, makers, frame_stack=2)
    for mode in AutoresetMode:
        vector = SyncVectorEnv(makers, autoreset_mode=mode)
        assert trained_bits(algorithm, vector, frame_stack=2) == expected


def test_steps_that_only_reset_are_not_counted(algorithm):
    copies = [Counter(3), Counter(5)]
    makers = [fitted(algorithm, lambda copy=copy: copy) for copy in copies]
    agent = agent_on(algorithm, VectorWrapper(SyncVectorEnv(makers))).learn(160)

    assert agent.steps == sum(copy.steps_taken for copy in copies)
    episodes = sum(copy.steps_taken // copy.length for copy in copies)
    assert agent.metrics()["rollout/episodes"][-1] == episodes


def test_reused_arrays_change_nothing(algorithm):
    careful, careless = (
        trained_bits(algorithm, fitted(algorithm, kind), n_envs=2) for kind in (Counter, Aliasing)
    )
    assert careless == careful


def test_the_order_of_keys_has_no_effect_and_text_is_refused_by_its_path(algorithm):
    class Shuffled(gymnasium.ObservationWrapper):
        order = 1

        def observation(self, observation):
            self.order *= -1
            return dict(list(observation.items())[:: self.order])

    def make(leaf):
        space = Dict(z=Box(-1, 1, (2,)), a=Tuple((Discrete(3), Dict(m=leaf))))
        bandit = partial(Bandit, space, Box(-1, 1, (1,)), lambda seen, a: seen["z"][0] * a[0])
        return fitted(algorithm, bandit)()

    plain = trained_bits(algorithm, make(Box(0, 5, (2,))))
    assert trained_bits(algorithm, Shuffled(make(Box(0, 5, (2,))))) == plain
    with pytest.raises(ConfigError, match=r"obs\.a\.1\.m is Text"):
        agent_on(algorithm, make(Text(5)))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("fault", "field"),
    [
        (lambda seen, _, *rest: (seen, math.nan, *rest), "reward = NaN"),
        (lambda _, *rest: (np.array([1e300]), *rest), r"obs\[0\] = inf"),
    ],
)
def test_an_impossible_number_is_traced_and_the_checkpoint_stands(
    algorithm, fault, field, tmp_path
):
    makers = [fitted(algorithm, make) for make in (Counter, Counter, partial(Faulty, fault))]
    agent = agent_on(algorithm, makers, out=tmp_path, checkpoint={"every_steps": 48})
    with pytest.raises(TrainingError, match=f"copy 2 gave {field}.* step 50"):
        agent.learn(1_000)

    kept = rollick.load(tmp_path)
    assert 96 <= kept.steps < 150
    assert all(np.isfinite(values).all() for values in kept.parameters().values())


def test_a_policy_file_holds_the_normaliser_and_evaluation_changes_nothing(algorithm, tmp_path):
    def make():
        far = Box(4000, 6000, (2,))
        return Bandit(far, Box(-1, 1, (1,)), lambda seen, a: (seen[0] - 5000) * a[0] / 1000)

    make, settings = fitted(algorithm, make), {"normalize_obs": True}
    agent = agent_on(algorithm, make, eval={"every_steps": 40}, **settings).learn(160)
    agent.evaluate()
    assert bits(agent) == trained_bits(algorithm, make, **settings)

    agent.save_policy(tmp_path / "policy")
    observations = np.random.default_rng(0).uniform(4000, 6000, (50, 2))
    features = rollick.load(tmp_path / "policy").features(observations)
    assert (features == agent.features(observations)).all()
    # Without the normaliser, inputs of thousands would saturate or blow up every unit.
    assert 0.05 < features.std(axis=0).max() < 10


def test_an_endless_evaluation_is_capped_and_reported(algorithm):
    agent = agent_on(algorithm, fitted(algorithm, partial(Counter, math.inf)))
    with pytest.warns(RollickWarning, match="max_steps"):
        assert agent.evaluate(episodes=2, max_steps=30).lengths == [30, 30]


def test_a_workers_death_is_reported(algorithm):
    dying = partial(Faulty, lambda *_: os._exit(7))
    agent = agent_on(algorithm, fitted(algorithm, dying), workers=1)
    with pytest.raises(TrainingError, match=r"worker 0 .* exited with status 7"):
        agent.learn(1_000)


@pytest.fixture
def ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_saves_a_run_that_continues_exactly(algorithm, tmp_path):
    def interrupt(*result):
        _thread.interrupt_main()
        return result

    env = fitted(algorithm, partial(Faulty, interrupt))
    with pytest.raises(KeyboardInterrupt):
        agent_on(algorithm, env, steps=400, out=tmp_path).learn()

    healthy = fitted(algorithm, partial(Faulty, lambda *result: result))
    resumed = rollick.load(tmp_path, healthy)
    assert 50 <= resumed.steps < 400
    assert bits(resumed.learn()) == bits(agent_on(algorithm, healthy, steps=400).learn())
