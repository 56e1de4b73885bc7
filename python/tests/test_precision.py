"""Training in bfloat16."""

from pathlib import Path

import pytest

import rollick
from probes import bits
from rollick import PPO, ConfigError

CPU = Path("/proc/cpuinfo")
HAS_BFLOAT16 = CPU.exists() and "avx512_bf16" in CPU.read_text()
SETTINGS = {"n_envs": 8, "n_steps": 128, "batch_size": 256, "precision": "bfloat16"}

needs_bfloat16 = pytest.mark.skipif(not HAS_BFLOAT16, reason="the processor has no bfloat16")


@needs_bfloat16
@pytest.mark.parametrize("network", [{}, {"memory": {"kind": "lstm"}}])
def test_a_run_repeats_on_any_threads_and_resumes(network, tmp_path):
    def agent(**keywords):
        return PPO("CartPole-v1", network=network, **SETTINGS | keywords)

    whole = bits(agent(threads=1).learn(3_072))
    agent(threads=3).learn(1_024).save(tmp_path / "part")
    assert bits(rollick.load(tmp_path / "part").learn(2_048)) == whole
    assert bits(agent(precision="float32").learn(3_072)) != whole


@needs_bfloat16
def test_it_learns():
    agent = PPO("CartPole-v1", **SETTINGS)
    untrained = agent.evaluate(20, deterministic=False).mean_return
    assert untrained < 40 and agent.learn(100_000).evaluate(20).mean_return > 400


def test_it_is_refused_where_it_could_not_act():
    why = "no layer has multiples of 32" if HAS_BFLOAT16 else "lacks AVX-512 BF16"
    with pytest.raises(ConfigError, match=why):
        PPO("CartPole-v1", network={"hidden": [40, 40]}, **SETTINGS)
    with pytest.raises(ConfigError, match="only the CPU executor"):
        PPO("CartPole-v1", device="gpu", **SETTINGS)
