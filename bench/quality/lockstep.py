"""Repeats Rollick's first updates on a task with Stable-Baselines3, and compares the weights.

Both start from the same weights and meet the same transitions, so chance plays no part. Two things
are set alike: a minibatch is the whole rollout, because each library shuffles in its own way, and
normalising statistics change when Rollick's do. Run it with the peers' Python after scripts/test.
"""

from __future__ import annotations

import argparse
import copy
import sys
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
import with_sb3
from contest import ROOT, Config, config, make_env
from stable_baselines3.common.callbacks import BaseCallback

sys.path.append(str(ROOT / "python"))
import rollick

TASKS = ["ppo/Hopper-v5", "trpo/Hopper-v5", "ppo/MinAtar/Breakout-v1"]
UPDATES = 10
WARM_UP = 1_024
"""The steps that Rollick takes for its first observation statistics."""
LIMIT = 0.05

Weights = dict[str, Any]


@dataclass(frozen=True)
class Step:
    observation: Any
    action: Any
    result: tuple[Any, ...]


class Unbounded(gymnasium.ActionWrapper):
    """Clips continuous actions itself, so that a wrapper around it sees them as they were drawn."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.is_continuous = isinstance(env.action_space, gymnasium.spaces.Box)
        if self.is_continuous:
            self.action_space = gymnasium.spaces.Box(-1e6, 1e6, env.action_space.shape)

    def action(self, action: Any) -> Any:
        bounds = self.env.action_space
        return np.clip(action, bounds.low, bounds.high) if self.is_continuous else action


class Recorder(gymnasium.Wrapper):
    def __init__(self, env_id: str) -> None:
        super().__init__(Unbounded(make_env(env_id)))
        self.tape: list[Step] = []

    def reset(self, **keywords: Any) -> tuple[Any, dict[str, Any]]:
        self.observation, info = self.env.reset(**keywords)
        return self.observation, info

    def step(self, action: Any) -> tuple[Any, ...]:
        result = self.env.step(action)
        self.tape.append(Step(self.observation, np.copy(action), result))
        self.observation = result[0]
        return result


class Replayer(gymnasium.Env):
    """Goes through a recorder's tape, whatever it is told to do."""

    def __init__(self, recorder: Recorder, start: int) -> None:
        self.observation_space = recorder.observation_space
        self.action_space = recorder.action_space
        self.tape, self.position = [*recorder.tape, Step(recorder.observation, None, ())], start

    def upcoming(self, steps: int) -> list[Step]:
        return self.tape[self.position : self.position + steps]

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self.tape[self.position].observation, {}

    def step(self, _: Any) -> tuple[Any, ...]:
        self.position += 1
        return copy.deepcopy(self.tape[self.position - 1].result)


def as_torch(weights: Weights) -> Weights:
    """Rollick's weights, in the names and layouts of Stable-Baselines3."""
    layers = {
        "actor.0": "mlp_extractor.policy_net.0",
        "actor.1": "mlp_extractor.policy_net.2",
        "critic.0": "mlp_extractor.value_net.0",
        "critic.1": "mlp_extractor.value_net.2",
        "actor.obs.0": "features_extractor.layers.0",
        "actor.obs.1": "features_extractor.layers.3",
        "actor.head": "action_net",
        "critic.head": "value_net",
    }
    names = {"policy.action.log_std": "log_std"} | {
        f"policy.{ours}.{part}": f"{theirs}.{part}"
        for ours, theirs in layers.items()
        for part in ("weight", "bias")
    }
    converted = {}
    for name, values in weights.items():
        if name == "policy.actor.obs.0.weight":
            values = values.transpose(3, 2, 0, 1)
        if name == "policy.actor.obs.1.weight":
            channels = len(weights["policy.actor.obs.0.bias"])
            values = values.reshape(len(values), -1, channels).swapaxes(1, 2).reshape(values.shape)
        if name.startswith("policy."):
            converted[names[name]] = torch.tensor(values)
    return converted


class Statistics(BaseCallback):
    """Feeds `VecNormalize` a rollout at a time: observations after it, and rewards before it."""

    def __init__(self, copies: list[Replayer]) -> None:
        super().__init__()
        self.copies, self.sums = copies, np.zeros(len(copies))
        self.unseen = [step for each in copies for step in each.tape[: each.position]]

    def _on_rollout_start(self) -> None:
        normalizer = self.model.get_vec_normalize_env()
        if not normalizer:
            return
        normalizer.obs_rms.update(np.array([step.observation for step in self.unseen]))
        self.model._last_obs = normalizer.normalize_obs(normalizer.get_original_obs())

        rollout = [each.upcoming(self.model.n_steps) for each in self.copies]
        self.unseen = [step for steps in rollout for step in steps]
        for steps in zip(*rollout, strict=True):
            self.sums = self.model.gamma * self.sums + [step.result[1] for step in steps]
            normalizer.ret_rms.update(self.sums)
            self.sums[[any(step.result[2:4]) for step in steps]] = 0

    def _on_step(self) -> bool:
        return True


def repeat(settings: Config, recorders: list[Recorder], start: Weights) -> Weights:
    """Trains Stable-Baselines3 on the recorded steps."""
    skipped = WARM_UP // len(recorders) if settings["env"].get("normalize_obs") else 0
    copies = [Replayer(recorder, skipped) for recorder in recorders]
    unused = iter(copies)
    model = with_sb3.build(copy.deepcopy(settings), 0, lambda _: next(unused))
    policy = model.policy
    assert policy.load_state_dict(start, strict=False).unexpected_keys == []

    def act_as_recorded(observations: torch.Tensor) -> tuple[torch.Tensor, ...]:
        actions = torch.tensor(np.array([each.upcoming(1)[0].action for each in copies]))
        return actions, *policy.evaluate_actions(observations, actions)[:2]

    policy.forward = act_as_recorded
    if normalizer := model.get_vec_normalize_env():
        normalizer.training = False
        # The prior that it starts from would show in a quantity that hardly varies.
        normalizer.obs_rms.count = normalizer.ret_rms.count = 0
    model.learn(UPDATES * model.batch_size, Statistics(copies))
    return policy.state_dict()


def distance(first: Weights, second: Weights) -> float:
    return (
        float(sum((values - second[name]).square().sum() for name, values in first.items())) ** 0.5
    )


def compare(task: str) -> list[float]:
    """How far the peer ends from Rollick, as a share of the way that Rollick's weights went."""
    settings = config(task)
    algo, env = settings["algo"], settings["env"]
    algo["batch_size"] = rollout = algo["n_steps"] * env["n_envs"]
    # The libraries read a schedule at different moments.
    algo["learning_rate"] = 3e-4

    recorders = [Recorder(env["id"]) for _ in range(env["n_envs"])]
    agent = rollick.from_config(settings, env=recorders, seed=1000, threads=1)
    start = as_torch(agent.parameters())
    end = as_torch(agent.learn(UPDATES * rollout).parameters())

    control = settings | {"algo": algo | {"gae_lambda": 0.9}}
    ends = [repeat(each, recorders, start) for each in (settings, control)]
    return [distance(end, theirs) / distance(end, start) for theirs in ends]


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    print("| Recipe | Same settings | SB3 with `gae_lambda = 0.9` |\n|---|--:|--:|")
    gaps = {task: compare(task) for task in TASKS}
    for task, (same, control) in gaps.items():
        print(f"| `{task}` | {same:.2g} | {control:.2g} |")
    if apart := [task for task, (same, control) in gaps.items() if not same < LIMIT < control]:
        raise SystemExit("the libraries differ: " + ", ".join(apart))


if __name__ == "__main__":
    main()
