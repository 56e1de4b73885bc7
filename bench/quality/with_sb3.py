"""Trains a Rollick recipe with Stable-Baselines3 or sb3-contrib."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from statistics import mean
from typing import Any

from contest import ROOT, Config, Trained, main, make_env

sys.path.append(str(ROOT / "bench"))
from peer_sb3 import minatar_policy

Maker = Callable[[str], Any]
"""From an id to one copy of the environment."""


def schedule(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    start, end = value["linear"]
    return lambda remaining: end + remaining * (start - end)


def vector_env(make: Maker, settings: Config, gamma: float, seed: int) -> Any:
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    env = make_vec_env(partial(make, settings.pop("id")), settings.pop("n_envs", 1), seed=seed)
    observations = settings.pop("normalize_obs", False)
    rewards = settings.pop("normalize_reward", False)
    if observations or rewards:
        return VecNormalize(env, norm_obs=observations, norm_reward=rewards, gamma=gamma)
    return env


def build(config: Config, seed: int, make: Maker = make_env) -> Any:
    """Takes each setting out of `config` as it translates it."""
    import numpy as np
    import sb3_contrib
    import stable_baselines3
    from stable_baselines3.common.noise import NormalActionNoise

    algo, network = config.pop("algo"), config.get("network", {})
    name, policy, design = algo.pop("name").upper(), "MlpPolicy", {}
    if config["env"]["id"].startswith("MinAtar/"):
        design = minatar_policy(128)
    if "hidden" in network:
        design["net_arch"] = network.pop("hidden")
    if "log_std_init" in network:
        design["log_std_init"] = network.pop("log_std_init")
    if memory := network.pop("memory", None):
        assert memory["kind"] == "lstm"
        name, policy, design["lstm_hidden_size"] = "RecurrentPPO", "MlpLstmPolicy", memory["size"]
    if name == "DQN":
        assert algo.pop("double") is False, "Stable-Baselines3 has only plain targets"

    # Giving any option drops those that an algorithm has by default: on-policy ε, CrossQ's betas.
    epsilon = 1e-5 if name.endswith("PO") else 1e-8
    design["optimizer_kwargs"] = {"fused": True, "eps": epsilon}
    if name == "CROSSQ":
        name, design["optimizer_kwargs"]["betas"] = "CrossQ", (0.5, 0.999)
        # Its own critics are four times as wide as Rollick's.
        design.setdefault("net_arch", [256, 256])

    env = vector_env(make, config["env"], algo.get("gamma", 0.99), seed)
    if name == "TRPO":
        # sb3-contrib averages a Gaussian's KL over the action's numbers, where Rollick sums it.
        algo |= {key: algo[key] / env.action_space.shape[0] for key in ("target_kl", "cg_damping")}
    if "noise" in config:
        ones = np.ones(env.action_space.shape)
        algo["action_noise"] = NormalActionNoise(0 * ones, config["noise"].pop("sigma") * ones)

    algorithm = getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)
    keywords = {key: schedule(value) for key, value in algo.items()}
    return algorithm(policy, env, policy_kwargs=design, seed=seed, device="cpu", **keywords)


def train(config: Config, seed: int) -> Trained:
    import torch

    # These and the fused optimiser save time, and leave the method as it is.
    torch.distributions.Distribution.set_default_validate_args(False)
    torch.set_flush_denormal(True)

    steps = config.pop("steps")
    model = build(config, seed)
    assert not any(config.values()), f"not translated: {config}"
    model.learn(steps)
    normalizer = model.get_vec_normalize_env()

    def predict(observation: Any, state: Any) -> tuple[Any, Any]:
        seen = normalizer.normalize_obs(observation) if normalizer else observation
        return model.predict(seen, state, deterministic=True)

    return Trained(predict, mean(float(episode["r"]) for episode in model.ep_info_buffer))


if __name__ == "__main__":
    main(train)
