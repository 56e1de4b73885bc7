"""A penalty on the change of action from step to step (after Mysore et al. 2021).

It is squared here. A plain distance costs no more for one jump than for many small changes, and on
Pendulum it made some policies chatter.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor

import rollick


def smoothness(batch: Any, policy: Any) -> Tensor:
    change = policy(batch.next_obs).mode - policy(batch.obs).mode
    return 30 * change.square().sum(-1)


if __name__ == "__main__":
    agent = rollick.from_recipe("sac", "Pendulum-v1", losses={"smoothness": smoothness}).learn()
    print(agent.evaluate().mean_return)
