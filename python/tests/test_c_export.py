"""The C file as a program uses it. Each test of an ONNX export checks its numbers too."""

import subprocess

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

import rollick
from commands import run
from exported import STRICT_C, assert_same_actions, session
from exported import run as run_exports
from probes import QUICK, Bandit

MAIN = """
#include <stdio.h>
#define ARM_DECLARATIONS_ONLY
#include "arm.c"
#include "2 legs.c"

int main(void) {
    float obs[ARM_OBS_SIZE] = {1, 0, 0.5f}, state[ARM_STATE_SIZE] = {0}, action[ARM_ACTION_SIZE];
    for (int step = 0; step < 3; step++) {
        arm_act(obs, state, action);
        printf("%.9f\\n", action[0]);
    }
    policy_2_legs_act(obs, (float[POLICY_2_LEGS_STATE_SIZE]){0}, action);
    printf("%.9f\\n", action[0]);
    return 0;
}
"""


def test_two_policies_link_into_one_program_and_use_no_heap(tmp_path):
    run(tmp_path, "train --env PendulumNoVel-v1 --steps 1 --set network.memory.size=8 --out run")
    run(tmp_path, "export run --c arm.c")
    agent = rollick.load(tmp_path / "run")
    agent.export_c(tmp_path / "2 legs.c")

    (tmp_path / "main.c").write_text(MAIN)
    subprocess.run([*STRICT_C, "-c", "arm.c"], cwd=tmp_path, check=True)
    subprocess.run([*STRICT_C, "main.c", "arm.o", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"]).split()

    state, actions = None, []
    for _ in range(3):
        action, state = agent.predict(np.float32([1, 0, 0.5]), state)
        actions.append(action[0])
    np.testing.assert_allclose([float(each) for each in printed], actions + actions[:1], atol=1e-6)
    assert np.ptp(actions) > 1e-5

    symbols = subprocess.check_output(["nm", "-u", "arm.o"], cwd=tmp_path, text=True)
    assert "tanhf" in symbols and "alloc" not in symbols


def test_keys_that_look_like_code_stay_names(tmp_path):
    keys = ["a b", "A-B", "x*/ #error $ @ {x}\n", "é??/"]
    space = Dict({key: Box(-1, 1, (2,)) for key in keys})
    agent = rollick.PPO(Bandit(space, Discrete(5)), **QUICK)

    observations = {key: np.random.default_rng(len(key)).normal(size=(9, 2)) for key in keys}
    feed = {f"obs.{key}": np.float32(value) for key, value in observations.items()}
    assert_same_actions(run_exports(session(agent, tmp_path), feed), agent.predict(observations)[0])
    assert "#error" not in (tmp_path / "policy.c").read_text()
