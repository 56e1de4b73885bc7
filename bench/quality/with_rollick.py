"""Trains a recipe with Rollick."""

from __future__ import annotations

from contest import Config, Trained, main


def train(config: Config, seed: int) -> Trained:
    import rollick

    if memory := config.get("network", {}).get("memory"):
        # In sb3-contrib, gradients flow back through the whole rollout.
        memory["sequence_length"] = config["algo"]["n_steps"]

    latest: dict[str, float] = {}
    agent = rollick.from_config(config, seed=seed, threads=1).learn(callback=latest.update)
    return Trained(agent.predict, latest["rollout/ep_rew_mean"])


if __name__ == "__main__":
    main(train)
