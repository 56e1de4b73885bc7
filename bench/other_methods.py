#!/usr/bin/env python3
"""Races hindsight replay, quantile DQN and a PettingZoo team against Stable-Baselines3.

It is the only one of the race's peers that has them. Both step the same Python environments.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sb3_contrib
import stable_baselines3 as sb3
from harness import on_torch_threads, rates
from mpe2.simple_spread_v4 import parallel_env
from stable_baselines3.common.vec_env import VecEnv

import rollick

sys.path.append(str(Path(__file__).resolve().parent.parent / "examples"))
from bit_flipping import BitFlipping

LEAST_RATIO = 2
REPLAY: dict[str, Any] = {"batch_size": 128, "learning_starts": 100, "train_freq": 4}
TEAM: dict[str, Any] = {"n_steps": 100, "batch_size": 240, "n_epochs": 10}
GAMES, AGENTS = 8, 3


class Teams(VecEnv):
    """Each agent of each game as one copy. In simple_spread, all agents end together."""

    def __init__(self) -> None:
        self.games = [parallel_env() for _ in range(GAMES)]
        game, self.agents = self.games[0], self.games[0].possible_agents
        spaces = game.observation_space(self.agents[0]), game.action_space(self.agents[0])
        super().__init__(GAMES * AGENTS, *spaces)

    def reset(self) -> Any:
        return np.array([own for game in self.games for own in game.reset()[0].values()])

    def step_async(self, actions: Any) -> None:
        self.actions = actions.reshape(GAMES, AGENTS)

    def step_wait(self) -> Any:
        rows = []
        for game, actions in zip(self.games, self.actions, strict=True):
            last, rewards, *_ = game.step(dict(zip(self.agents, actions, strict=True)))
            is_over = not game.agents
            seen = game.reset()[0] if is_over else last
            for agent in self.agents:
                info = {"terminal_observation": last[agent], "TimeLimit.truncated": is_over}
                rows.append((seen[agent], rewards[agent], is_over, info))
        *arrays, infos = zip(*rows, strict=True)
        return *map(np.array, arrays), list(infos)

    def get_attr(self, *_: Any, **__: Any) -> list[None]:
        return [None] * self.num_envs

    set_attr = env_method = env_is_wrapped = close = get_attr


def hindsight() -> tuple[Any, Any]:
    ours = rollick.DQN(BitFlipping, her={}, double=False, network={"hidden": [256]}, **REPLAY)
    options = {"replay_buffer_class": sb3.HerReplayBuffer, "policy_kwargs": {"net_arch": [256]}}
    return ours, sb3.DQN("MultiInputPolicy", BitFlipping(), **options, **REPLAY)


def quantiles() -> tuple[Any, Any]:
    ours = rollick.DQN("CartPole-v1", source="gymnasium", n_quantiles=50, double=False, **REPLAY)
    options = {"policy_kwargs": {"n_quantiles": 50}}
    return ours, sb3_contrib.QRDQN("MlpPolicy", "CartPole-v1", **options, **REPLAY)


def team() -> tuple[Any, Any]:
    return rollick.PPO(parallel_env, n_envs=GAMES, **TEAM), sb3.PPO("MlpPolicy", Teams(), **TEAM)


WORKLOADS: dict[Callable[[], tuple[Any, Any]], int] = {
    hindsight: 400,
    quantiles: 400,
    team: GAMES * AGENTS * TEAM["n_steps"],
}
"""Each with the steps that its turns are multiples of."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    print("| Workload | Rollick, steps/s | Stable-Baselines3 | Ratio |\n|---|--:|--:|--:|")
    missed = []
    for make, unit in WORKLOADS.items():
        agent, model = make()
        arms = [agent.learn, *on_torch_threads(partial(model.learn, reset_num_timesteps=False))]
        ours, *theirs = rates(arms, unit, args.seconds, args.rounds)
        ratio = ours / max(theirs)
        print(f"| `{make.__name__}` | {ours:,.0f} | {max(theirs):,.0f} | {ratio:.1f} |", flush=True)
        missed += [make.__name__] * (ratio < LEAST_RATIO)
    raise SystemExit("missed: " + ", ".join(missed) if missed else None)


if __name__ == "__main__":
    main()
