"""The off-policy algorithms, which learn from a replay buffer. A constructor applies no recipe.

The first argument is an id, a `gymnasium.Env`, a function that makes one, a list of either, or a
`gymnasium.vector.VectorEnv`. The keywords that all share are `OffPolicyKeywords`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from rollick._agent import Agent
from rollick._envs import EnvLike
from rollick._keywords import Noise, OffPolicyKeywords, Schedule
from rollick._modules import Factory
from rollick._request import DEFAULT

if TYPE_CHECKING:
    from typing_extensions import Unpack


class DQN(Agent, algo="dqn"):
    """Deep Q-learning, with Stable-Baselines3's settings and defaults, but double by default.

    Args:
        environment: An id, an environment, or a function that makes one.
        target_update_interval: Steps, over all copies, between updates of the target network.
        exploration_fraction: The share of the run over which the chance of a random action falls.
        exploration_initial_eps: That chance at the start.
        exploration_final_eps: That chance at the end.
        double: Let the trained network choose the action that the target network values.
        dueling: Split Q into a value and each action's advantage.
        noisy: Explore by learned noise in the dense layers, in place of random actions.
        n_quantiles: Learn this many quantiles of each return, and act on their mean.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        target_update_interval: int = DEFAULT,
        exploration_fraction: float = DEFAULT,
        exploration_initial_eps: float = DEFAULT,
        exploration_final_eps: float = DEFAULT,
        double: bool = DEFAULT,
        dueling: bool = DEFAULT,
        noisy: bool = DEFAULT,
        n_quantiles: int | None = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class DDPG(Agent, algo="ddpg"):
    """The deep deterministic policy gradient, with Stable-Baselines3's settings and defaults.

    Args:
        environment: An id, an environment, or a function that makes one.
        actor_learning_rate: The actor's step size, in place of `learning_rate`.
        critic_learning_rate: The critic's step size, in place of `learning_rate`.
        n_critics: The critics. A target takes the smallest of their values.
        noise: How it explores; by default with Gaussian noise on its actions.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        actor_learning_rate: Schedule | None = DEFAULT,
        critic_learning_rate: Schedule | None = DEFAULT,
        n_critics: int = DEFAULT,
        noise: Noise = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class TD3(Agent, algo="td3"):
    """Twin delayed DDPG, with Stable-Baselines3's settings and defaults.

    Args:
        environment: An id, an environment, or a function that makes one.
        actor_learning_rate: The actor's step size, in place of `learning_rate`.
        critic_learning_rate: The critics' step size, in place of `learning_rate`.
        policy_delay: The critics' steps for each step of the actor and the targets.
        target_policy_noise: The deviation of the noise on a target's action.
        target_noise_clip: The limit of that noise.
        n_critics: The critics. A target takes the smallest of their values.
        noise: How it explores; by default with Gaussian noise on its actions.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        actor_learning_rate: Schedule | None = DEFAULT,
        critic_learning_rate: Schedule | None = DEFAULT,
        policy_delay: int = DEFAULT,
        target_policy_noise: float = DEFAULT,
        target_noise_clip: float = DEFAULT,
        n_critics: int = DEFAULT,
        noise: Noise = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class SAC(Agent, algo="sac"):
    """The soft actor-critic, with Stable-Baselines3's settings and defaults.

    Args:
        environment: An id, an environment, or a function that makes one.
        actor_learning_rate: The actor's step size, in place of `learning_rate`.
        critic_learning_rate: The critics' step size, in place of `learning_rate`.
        ent_coef: The entropy's weight: a number, "auto" to learn it from 1, or such as "auto_0.1".
        target_entropy: What a learned weight aims for; "auto" is minus the number of actions.
        target_update_interval: Gradient steps between updates of the target critics.
        use_sde: Explore with smooth, state-dependent noise.
        sde_sample_freq: Steps between draws of that noise; -1 draws it as an episode starts.
        sde_follows_rollouts: Count those steps from each time that learning is due.
        use_sde_at_warmup: Explore with that noise in the warm-up too.
        n_critics: The critics. A target takes the smallest of their values.
        noise: Noise beside the policy's own; by default none.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        actor_learning_rate: Schedule | None = DEFAULT,
        critic_learning_rate: Schedule | None = DEFAULT,
        ent_coef: float | str = DEFAULT,
        target_entropy: float | Literal["auto"] = DEFAULT,
        target_update_interval: int = DEFAULT,
        use_sde: bool = DEFAULT,
        sde_sample_freq: int = DEFAULT,
        sde_follows_rollouts: bool = DEFAULT,
        use_sde_at_warmup: bool = DEFAULT,
        n_critics: int = DEFAULT,
        noise: Noise = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class TQC(Agent, algo="tqc"):
    """SAC with truncated quantile critics, with sb3-contrib's settings and defaults.

    Args:
        environment: An id, an environment, or a function that makes one.
        n_critics: The critics. A target pools their quantiles.
        n_quantiles: The quantiles of the return that each critic gives.
        top_quantiles_to_drop_per_net: How many of those a target leaves out, for each critic.
        ent_coef: The entropy's weight: a number, "auto" to learn it from 1, or such as "auto_0.1".
        target_entropy: What a learned weight aims for; "auto" is minus the number of actions.
        target_update_interval: Gradient steps between updates of the target critics.
        noise: Noise beside the policy's own; by default none.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        n_critics: int = DEFAULT,
        n_quantiles: int = DEFAULT,
        top_quantiles_to_drop_per_net: int = DEFAULT,
        ent_coef: float | str = DEFAULT,
        target_entropy: float | Literal["auto"] = DEFAULT,
        target_update_interval: int = DEFAULT,
        noise: Noise = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class CrossQ(Agent, algo="crossq"):
    """SAC with batch renormalisation and no target networks, with sb3-contrib's settings.

    Args:
        environment: An id, an environment, or a function that makes one.
        n_critics: The critics. A target takes the smallest of their values.
        policy_delay: The critics' steps for each step of the actor.
        ent_coef: The entropy's weight: a number, "auto" to learn it from 1, or such as "auto_0.1".
        target_entropy: What a learned weight aims for; "auto" is minus the number of actions.
        batch_norm_momentum: How far each batch moves the running statistics to its own.
        renorm_warmup_steps: A network's steps before its batches are corrected towards those.
        noise: Noise beside the policy's own; by default none.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        n_critics: int = DEFAULT,
        policy_delay: int = DEFAULT,
        ent_coef: float | str = DEFAULT,
        target_entropy: float | Literal["auto"] = DEFAULT,
        batch_norm_momentum: float = DEFAULT,
        renorm_warmup_steps: int = DEFAULT,
        noise: Noise = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class TD7(Agent, algo="td7"):
    """TD3 on learned embeddings of states and actions, with loss-adjusted priorities.

    Args:
        environment: An id, an environment, or a function that makes one.
        n_critics: The critics. A target takes the smallest of their values.
        embedding_size: The numbers in an embedding, and in each layer of the encoders.
        policy_delay: The critics' steps for each step of the actor.
        target_policy_noise: The deviation of the noise on a target's action.
        target_noise_clip: The limit of that noise.
        target_update_interval: Gradient steps between updates of the targets and the encoders.
        noise: How it explores; by default with Gaussian noise on its actions.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        n_critics: int = DEFAULT,
        embedding_size: int = DEFAULT,
        policy_delay: int = DEFAULT,
        target_policy_noise: float = DEFAULT,
        target_noise_clip: float = DEFAULT,
        target_update_interval: int = DEFAULT,
        noise: Noise = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class NAF(Agent, algo="naf"):
    """Q-learning for continuous actions, with normalised advantage functions.

    Args:
        environment: An id, an environment, or a function that makes one.
        policy: How it acts while it explores.
        temperature: What scales the covariance of the Boltzmann policy.
        q_learning: Learn Q from replay.
        actor_critic: Follow the policy gradient of finished episodes. Needs a stochastic `policy`.
        actor_critic_episodes: The episodes in each such update.
        actor_critic_steps: The gradient steps in each such update.
        baseline: What that update subtracts from each return.
        noise: By default an Ornstein–Uhlenbeck process for the deterministic policy, else none.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        policy: Literal["deterministic", "boltzmann", "gaussian"] = DEFAULT,
        temperature: float = DEFAULT,
        q_learning: bool = DEFAULT,
        actor_critic: bool = DEFAULT,
        actor_critic_episodes: int = DEFAULT,
        actor_critic_steps: int = DEFAULT,
        baseline: Literal["head", "target", "zero"] = DEFAULT,
        noise: Noise = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class RDPG(Agent, algo="rdpg"):
    """DDPG with memory, trained on whole episodes. Its `batch_size` counts episodes.

    Args:
        environment: An id, an environment, or a function that makes one.
        actor_learning_rate: The actor's step size, in place of `learning_rate`.
        critic_learning_rate: The critic's step size, in place of `learning_rate`.
        noise: How it explores; by default with an Ornstein–Uhlenbeck process that decays.
        common: `learning_rate`, `buffer_size`, `network` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        environment: EnvLike | None = None,
        /,
        *,
        actor_learning_rate: Schedule | None = DEFAULT,
        critic_learning_rate: Schedule | None = DEFAULT,
        noise: Noise = DEFAULT,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())


class OffPolicy(Agent, algo="module"):
    """Your own off-policy algorithm, written in PyTorch.

    Args:
        module: A subclass of `rollick.torch.Algorithm`, or anything that makes one from the
            observation space and the action space.
        environment: An id, an environment, or a function that makes one.
        common: `batch_size`, `buffer_size` and the rest of `OffPolicyKeywords`.
    """

    def __init__(
        self,
        module: Factory | str,
        environment: EnvLike | None = None,
        /,
        **common: Unpack[OffPolicyKeywords],
    ) -> None:
        self._construct(locals())
