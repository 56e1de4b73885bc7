"""Inventory control as a compiled environment. Needs `rollick[numba]`.

A shop orders three perishable products each day for a quarter. Orders arrive after three days,
demand is random and peaks at weekends, and a customer who finds no stock is lost.

    rollick train --env examples/inventory.py:shop --set env.n_envs=64 --set algo.n_steps=32
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from gymnasium import spaces

import rollick

PRODUCTS, LEAD_DAYS, DAYS = 3, 3, 91
CASE, MOST_CASES, SHELF = 4, 4, 40
"""The units in a case, the cases in one order, and the units that a product may have in all."""
MEAN_DEMAND = (3.0, 5.0, 8.0)
PRICE, COST, DELIVERY, HOLDING, SPOILAGE = 1.0, 0.5, 1.0, 0.01, 0.03

STATE = np.dtype(
    [
        ("day", np.int64),
        ("stock", np.int64, (PRODUCTS,)),
        ("on_order", np.int64, (PRODUCTS, LEAD_DAYS)),
        ("demanded", np.int64),
        ("sold", np.int64),
    ]
)
OBSERVATION_SPACE = spaces.Dict(
    on_order=spaces.Box(0, 1, (PRODUCTS, LEAD_DAYS)),
    stock=spaces.Box(0, 1, (PRODUCTS,)),
    weekday=spaces.Discrete(7),
)
ACTION_SPACE = spaces.MultiDiscrete([MOST_CASES + 1] * PRODUCTS)


def reset(state: Any, rng: Any, obs: Any) -> None:
    for product in range(PRODUCTS):
        state["stock"][product] = rng.integers(SHELF // 2)
    observe(state, obs)


def step(state: Any, cases: Any, rng: Any, obs: Any) -> tuple[float, bool]:
    profit = -DELIVERY if cases.any() else 0.0
    rush = 1.5 if state["day"] % 7 >= 5 else 1.0
    for product in range(PRODUCTS):
        on_order = state["on_order"][product]
        stock = state["stock"][product] + on_order[0]
        for day in range(LEAD_DAYS - 1):
            on_order[day] = on_order[day + 1]
        on_order[-1] = CASE * cases[product]

        demand = poisson(rng, rush * MEAN_DEMAND[product])
        sold = min(stock, demand)
        spoiled = min(stock - sold, poisson(rng, SPOILAGE * (stock - sold)))
        state["stock"][product] = stock - sold - spoiled
        state["demanded"] += demand
        state["sold"] += sold
        profit += PRICE * sold - COST * on_order[-1] - HOLDING * state["stock"][product]

    state["day"] += 1
    observe(state, obs)
    return profit, False


def observe(state: Any, obs: Any) -> None:
    obs["weekday"] = state["day"] % 7
    for product in range(PRODUCTS):
        obs["stock"][product] = state["stock"][product] / SHELF
        for day in range(LEAD_DAYS):
            obs["on_order"][product, day] = state["on_order"][product, day] / (CASE * MOST_CASES)


def poisson(rng: Any, mean: float) -> int:
    """By inverting the distribution function."""
    count, chance = 0, math.exp(-mean)
    rest = rng.random() - chance
    while rest > 0 and chance > 0:
        count += 1
        chance *= mean / count
        rest -= chance
    return count


def orders_that_fit(state: Any, mask: Any) -> None:
    for product in range(PRODUCTS):
        room = SHELF - state["stock"][product] - state["on_order"][product].sum()
        for cases in range(1, MOST_CASES + 1):
            mask[product * (MOST_CASES + 1) + cases] = CASE * cases <= room


def shelves(state: Any) -> Any:
    """A bar for each product, with its stock in blue and what is on order in grey."""
    picture = np.full((SHELF, PRODUCTS, 3), 255, np.uint8)
    for product, stock in enumerate(state["stock"]):
        picture[: stock + state["on_order"][product].sum(), product] = 176, 184, 196
        picture[:stock, product] = 0, 114, 178
    return picture[::-1].repeat(5, 0).repeat(60, 1)


shop = rollick.CompiledEnv(
    reset,
    step,
    state=STATE,
    observation_space=OBSERVATION_SPACE,
    action_space=ACTION_SPACE,
    max_episode_steps=DAYS,
    action_masks=orders_that_fit,
    info={"fill_rate": lambda state: state["sold"] / max(state["demanded"], 1)},
    render=shelves,
    render_fps=5,
)


def train(seed: int = 0, steps: int = 500_000) -> rollick.Agent:
    settings = {"n_steps": 32, "batch_size": 512, "n_epochs": 4, "learning_rate": 2e-3}
    agent = rollick.PPO(shop, n_envs=64, gamma=0.9, normalize_reward=True, seed=seed, **settings)
    return agent.learn(steps)


if __name__ == "__main__":
    print(f"Profit a quarter: {train().evaluate(100).mean_return:.0f}")
