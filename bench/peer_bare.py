"""A simulator alone, on prepared actions. No learner can be faster."""

from __future__ import annotations

import os

from harness import FOREVER, Meter, Workload, main


def gymnasium_loop(w: Workload, meter: Meter) -> None:
    """Episodes last as long as a trained policy's, so resets cost no more here than in training."""
    import gymnasium
    import numpy as np

    env, actions = gymnasium.make(w.env), []
    observation, is_over = env.reset(seed=0)[0], False
    while not is_over:
        actions.append(np.int64(observation @ [0.1, 0.5, 5, 1] > 0))
        observation, _, terminated, truncated, _ = env.step(actions[-1])
        is_over = terminated or truncated

    for steps in range(0, FOREVER, len(actions)):
        meter.tick(steps)
        env.reset(seed=0)
        for action in actions:
            env.step(action)


def mujoco_batch(w: Workload, meter: Meter) -> None:
    """`mj_step` on MuJoCo's own threads, with the actions of an untrained policy."""
    import gymnasium
    import numpy as np
    from mujoco.batch import Batch

    env = gymnasium.make(w.env).unwrapped
    batch = Batch(env.model, w.envs, len(os.sched_getaffinity(0)))
    actions = np.random.default_rng(0).normal(size=(1_000, w.envs, env.model.nu)).clip(-1, 1)
    for step in range(FOREVER):
        if step % len(actions) == 0:
            batch.reset()
        batch.ctrl = actions[step % len(actions)]
        batch.step(nstep=env.frame_skip)
        meter.tick(step * w.envs)


def run(w: Workload, meter: Meter, variant: str) -> None:
    (gymnasium_loop if w.source == "gymnasium" else mujoco_batch)(w, meter)


if __name__ == "__main__":
    main("gymnasium", ["gymnasium-small", "mujoco-wide"], run)
