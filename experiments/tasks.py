"""What only the experiments use: environments, named as `tasks:<id>`, a teacher and datasets."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import TransformObservation

import rollick


class Fork(gymnasium.Env[int, int]):
    """One choice between two ways that both pay 1 at their end.

    Left (0) has five more steps, each with four equivalent actions. Right (1) ends at once.
    """

    def __init__(self) -> None:
        self.observation_space, self.action_space, self.depth = Discrete(7), Discrete(4), 0

    def action_masks(self) -> list[bool]:
        return [True, True, self.depth > 0, self.depth > 0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.depth = 0
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        has_ended = self.depth == 5 or (self.depth == 0 and action == 1)
        self.depth += 1
        return self.depth, float(has_ended), has_ended, False, {}


class Nearest(gymnasium.Env[Any, int]):
    """Eight objects in no order, each a distance and a side. The nearest one's side pays 1."""

    def __init__(self) -> None:
        self.observation_space, self.action_space = Box(-1, 1, (8, 2)), Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.objects = self.np_random.uniform(-1, 1, (8, 2)).astype(np.float32)
        return self.objects.copy(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        _, side = min(self.objects.tolist())
        return self.objects, float(action == (side > 0)), True, False, {}


def cart_pole(
    as_dict: bool = False, scales: tuple[float, float] = (1, 1)
) -> gymnasium.Env[Any, Any]:
    """CartPole's two positions and then its two velocities, each pair with its own scale."""

    def regroup(observation: Any) -> Any:
        positions, velocities = observation.reshape(2, 2).T * np.float32(scales)[:, None]
        parts = {"velocities": velocities, "positions": positions}
        return parts if as_dict else np.concatenate([positions, velocities])

    pair = Box(-np.inf, np.inf, (2,))
    space = Dict(velocities=pair, positions=pair) if as_dict else Box(-np.inf, np.inf, (4,))
    return TransformObservation(rollick.make_env("CartPole-v1"), regroup, space)


class Drift(gymnasium.Env[Any, Any]):
    """Eight inputs that drift slowly and eight of white noise, all of unit variance."""

    observation_space, action_space = Box(-np.inf, np.inf, (16,), np.float64), Discrete(2)
    PERSISTENCE = np.repeat([0.95, 0], 8)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.inputs = self.np_random.normal(size=16)
        return self.inputs, {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        news = np.sqrt(1 - self.PERSISTENCE**2) * self.np_random.normal(size=16)
        self.inputs = self.PERSISTENCE * self.inputs + news
        return self.inputs, 0.0, False, False, {}


def _best_move(row: int, column: int) -> int:
    """A move on a shortest way through Rooms: to the door that leads on, and through it."""
    up, right, down, left = range(4)
    exits = [[right, down, down], [down, left, left], [right, right, None]]
    exit_ = exits[row // 5][column // 5]
    if exit_ is None:
        return down if row < 14 else right
    if exit_ == down:
        return [right, right, down, left, left][column % 5]
    return [down, down, exit_, up, up][row % 5]


def rooms_teacher(file: Path) -> None:
    """Writes a policy that makes the best move in every cell."""
    cells = [(row, column) for row in range(15) for column in range(15)]
    observations = np.eye(15, dtype=np.float32)[np.array(cells)].reshape(-1, 30)
    moves = np.array([_best_move(*cell) for cell in cells])

    dataset = {"obs": observations, "actions": moves}
    teacher = rollick.BC("Rooms-v0", dataset=dataset, learning_rate=3e-3, validation=0)
    teacher.learn(300_000)
    if (teacher.predict(observations)[0] != moves).any():
        raise SystemExit("the teacher has not learned every cell of Rooms")
    teacher.save(file)


def _record(env_id: str, episodes: int, file: Path) -> None:
    """Writes the episodes of an expert that its recipe trained."""
    rollick.from_recipe("ppo", env_id).learn().evaluate(episodes, seed=1, record_to=file)


def cart_pole_episodes(file: Path) -> None:
    _record("CartPole-v1", 20, file)


def shuffled_cart_pole_episodes(file: Path) -> None:
    cart_pole_episodes(file)
    arrays = dict(np.load(file))
    np.savez(file, **arrays | {"actions": np.random.default_rng(0).permutation(arrays["actions"])})


def acrobot_episodes(file: Path) -> None:
    _record("Acrobot-v1", 40, file)


gymnasium.register("Drift-v0", Drift)
gymnasium.register("Fork-v0", Fork)
gymnasium.register("Nearest-v0", Nearest)
gymnasium.register("RegroupedCartPole-v0", cart_pole)
