"""The on-policy algorithms. A constructor applies no recipe.

The first argument is an id, a `gymnasium.Env`, a function that makes one, a list of either, or a
`gymnasium.vector.VectorEnv`. The keywords that the policy gradients share are `OnPolicyKeywords`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from rollick._agent import Agent
from rollick._envs import EnvLike
from rollick._keywords import OnPolicyKeywords, RunKeywords, Schedule
from rollick._request import DEFAULT

if TYPE_CHECKING:
    from typing_extensions import Unpack


class PPO(Agent, algo="ppo"):
    """Proximal policy optimisation, with Stable-Baselines3's settings and defaults.

    Args:
        environment: An id, an environment, or a function that makes one.
        batch_size: Samples in each gradient step.
        n_epochs: Passes over each rollout.
        objective: What the policy maximises.
        clip_range: How far the probability ratio may move and be rewarded.
        clip_range_vf: The same for values, or None.
        advantage_scope: The samples over which advantages are normalised.
        vf_coef: The weight of the value loss.
        max_grad_norm: The limit on the gradient's norm.
        target_kl: End an update once the approximate KL passes 1.5 times this.
        n_critic_updates: Passes in which the critic is fitted by an optimiser of its own.
        critic_learning_rate: That optimiser's step size.
        common: `learning_rate`, `n_steps`, `n_envs`, `network` and the rest of `OnPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        batch_size: int = DEFAULT,
        n_epochs: int = DEFAULT,
        objective: Literal["clip", "surrogate", "vanilla"] = DEFAULT,
        clip_range: Schedule = DEFAULT,
        clip_range_vf: Schedule | None = DEFAULT,
        advantage_scope: Literal["minibatch", "rollout"] = DEFAULT,
        vf_coef: float = DEFAULT,
        max_grad_norm: float = DEFAULT,
        target_kl: float | None = DEFAULT,
        n_critic_updates: int = DEFAULT,
        critic_learning_rate: Schedule = DEFAULT,
        **common: Unpack[OnPolicyKeywords],
    ) -> None:
        self._construct(locals())


class A2C(Agent, algo="a2c"):
    """The advantage actor-critic, with Stable-Baselines3's settings and defaults.

    Args:
        environment: An id, an environment, or a function that makes one.
        vf_coef: The weight of the value loss.
        max_grad_norm: The limit on the gradient's norm.
        use_rms_prop: Use RMSProp, rather than Adam.
        rms_prop_eps: What RMSProp adds to the root of its mean square.
        common: `learning_rate`, `n_steps`, `n_envs`, `network` and the rest of `OnPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        vf_coef: float = DEFAULT,
        max_grad_norm: float = DEFAULT,
        use_rms_prop: bool = DEFAULT,
        rms_prop_eps: float = DEFAULT,
        **common: Unpack[OnPolicyKeywords],
    ) -> None:
        self._construct(locals())


class VPG(Agent, algo="vpg"):
    """The vanilla policy gradient, with a critic that is trained separately.

    Args:
        environment: An id, an environment, or a function that makes one.
        max_grad_norm: The limit on the norm of the policy's gradient.
        critic_learning_rate: The critic's step size.
        n_critic_updates: The critic's passes over each rollout.
        batch_size: Samples in each of the critic's steps.
        common: `learning_rate`, `n_steps`, `n_envs`, `network` and the rest of `OnPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        max_grad_norm: float = DEFAULT,
        critic_learning_rate: Schedule = DEFAULT,
        n_critic_updates: int = DEFAULT,
        batch_size: int = DEFAULT,
        **common: Unpack[OnPolicyKeywords],
    ) -> None:
        self._construct(locals())


class TRPO(Agent, algo="trpo"):
    """Trust region policy optimisation, with sb3-contrib's settings and defaults.

    Args:
        environment: An id, an environment, or a function that makes one.
        target_kl: The limit on each update's mean KL.
        cg_max_steps: Iterations of conjugate gradients.
        cg_damping: What is added to the diagonal of the Fisher matrix.
        line_search_shrinking_factor: What a step that fails is multiplied by.
        line_search_max_iter: The steps tried before an update is rejected.
        sub_sampling_factor: Improve the policy on only every n-th sample.
        n_critic_updates: The critic's passes over each rollout.
        batch_size: Samples in each of the critic's steps.
        common: The rest of `OnPolicyKeywords`. Its `learning_rate` is the critic's.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        target_kl: float = DEFAULT,
        cg_max_steps: int = DEFAULT,
        cg_damping: float = DEFAULT,
        line_search_shrinking_factor: float = DEFAULT,
        line_search_max_iter: int = DEFAULT,
        sub_sampling_factor: int = DEFAULT,
        n_critic_updates: int = DEFAULT,
        batch_size: int = DEFAULT,
        **common: Unpack[OnPolicyKeywords],
    ) -> None:
        self._construct(locals())


class PQN(Agent, algo="pqn"):
    """Q-learning on fresh rollouts, with layer normalisation and no replay or target network.

    Args:
        environment: An id, an environment, or a function that makes one.
        learning_rate: Adam's step size.
        n_steps: Steps that each copy takes between updates.
        batch_size: Samples in each gradient step.
        n_epochs: Passes over each rollout.
        gamma: The discount.
        q_lambda: How far targets trust sampled returns (1) over the next state's best Q (0).
        max_grad_norm: The limit on the gradient's norm.
        exploration_fraction: The share of the run over which the chance of a random action falls.
        exploration_initial_eps: That chance at the start.
        exploration_final_eps: That chance at the end.
        common: `n_envs`, `network` and the rest of `RunKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        learning_rate: Schedule = DEFAULT,
        n_steps: int = DEFAULT,
        batch_size: int = DEFAULT,
        n_epochs: int = DEFAULT,
        gamma: float = DEFAULT,
        q_lambda: float = DEFAULT,
        max_grad_norm: float = DEFAULT,
        exploration_fraction: float = DEFAULT,
        exploration_initial_eps: float = DEFAULT,
        exploration_final_eps: float = DEFAULT,
        **common: Unpack[RunKeywords],
    ) -> None:
        self._construct(locals())
