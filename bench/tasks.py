"""The race's own Gymnasium environments."""

from __future__ import annotations

import time
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from harness import NAP_SECONDS


class Inventory(gymnasium.Env[Any, Any]):
    """The twin of examples/inventory.py. It has no masks, and cuts an order to what fits, so that
    Stable-Baselines3 can use its plain PPO, which is faster than the masked one."""

    observation_space = spaces.Box(0, 1, (19,))
    action_space = spaces.MultiDiscrete([5, 5, 5])

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.day, self.stock = 0, self.np_random.integers(20, size=3).tolist()
        self.on_order = [[0, 0, 0] for _ in range(3)]
        return self.observe(), {}

    def step(self, action: Any) -> Any:
        rush, poisson = 1.5 if self.day % 7 >= 5 else 1.0, self.np_random.poisson
        profit, has_ordered = 0.0, False
        for product, (cases, mean) in enumerate(zip(action.tolist(), (3, 5, 8), strict=True)):
            stock, on_order = self.stock[product], self.on_order[product]
            on_order.append(4 * min(cases, (40 - stock - sum(on_order)) // 4))
            stock += on_order.pop(0)
            stock -= (sold := min(stock, poisson(rush * mean)))
            self.stock[product] = stock = stock - min(stock, poisson(0.03 * stock))
            profit += sold - 0.5 * on_order[-1] - 0.01 * stock
            has_ordered |= on_order[-1] > 0

        self.day += 1
        return self.observe(), profit - has_ordered, False, self.day == 91, {}

    def observe(self) -> Any:
        on_order = [units / 16 for own in self.on_order for units in own]
        weekday = [day == self.day % 7 for day in range(7)]
        return np.array(on_order + [units / 40 for units in self.stock] + weekday, np.float32)


def sleepy() -> gymnasium.Env[Any, Any]:
    """CartPole, as if each step waited for a simulator."""

    def nap(reward: Any) -> Any:
        time.sleep(NAP_SECONDS)
        return reward

    return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), nap)
