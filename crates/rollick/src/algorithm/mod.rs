//! The learning algorithms, and the traits with which a program adds its own.
//!
//! An algorithm declares its settings, its network and its losses. A training loop does the rest:
//! it gathers experience, applies bonuses and regularisers, runs the optimisers, logs and saves.
//!
//! Implement [`OnPolicyAlgorithm`](on_policy::OnPolicyAlgorithm) or
//! [`OffPolicyAlgorithm`](off_policy::OffPolicyAlgorithm), and hand it to a config with
//! [`Algo::on_policy`] or [`Algo::off_policy`]. `examples/munchausen_dqn.rs` is a whole one.

mod epsilon_greedy;
mod kind;
mod list;
pub mod off_policy;
pub mod on_policy;
mod own;
mod table;

pub use epsilon_greedy::EpsilonGreedy;
pub use own::OwnAlgorithm;

pub(crate) use kind::Algorithm;

// Each line declares a file's module, and makes its name a value of `algo.name`.
list::algorithms! {
    ppo::Ppo is OnPolicy: "Proximal policy optimisation: on-policy, for any action space",
    a2c::A2c is OnPolicy: "Advantage actor-critic: one step on each short rollout",
    vpg::Vpg is OnPolicy: "Vanilla policy gradient: the simplest, with a baseline trained separately",
    trpo::Trpo is OnPolicy: "Trust region policy optimisation: natural-gradient steps of bounded KL",
    pqn::Pqn is OnPolicy: "Parallelised Q network: Q-learning on fresh rollouts, for one discrete action",
    dqn::Dqn is OffPolicy: "Deep Q-learning: off-policy, for one discrete action",
    sac::Sac is OffPolicy: "Soft actor-critic: off-policy, for continuous actions",
    tqc::Tqc is OffPolicy: "Truncated quantile critics: SAC with distributional critics",
    #[serde(rename = "crossq")]
    crossq::CrossQ is OffPolicy: "CrossQ: SAC with batch renormalisation and no target networks",
    td7::Td7 is OffPolicy: "TD7: TD3 on learned embeddings of states and actions",
    td3::Td3 is OffPolicy: "Twin delayed DDPG: off-policy and deterministic, for continuous actions",
    ddpg::Ddpg is OffPolicy: "Deep deterministic policy gradient: TD3's simpler forerunner",
    rdpg::Rdpg is OffPolicy: "Recurrent DDPG, trained on whole episodes",
    naf::Naf is OffPolicy: "Normalised advantage functions: Q-learning for continuous actions",
    #[serde(rename = "module")]
    module::ModuleAlgorithm is OffPolicy: "Your own off-policy algorithm, written in PyTorch",
    bc::Bc is Cloning: "Behaviour cloning: imitation of recorded demonstrations",
}

impl Algo {
    /// A program's own on-policy algorithm. `label` stands for it in stored configs.
    pub fn on_policy(label: &str, algorithm: impl on_policy::OnPolicyAlgorithm + 'static) -> Self {
        Self::Own(OwnAlgorithm::new(label, own::Supplied::OnPolicy(Box::new(algorithm))))
    }

    /// A program's own off-policy algorithm. `label` stands for it in stored configs.
    pub fn off_policy(
        label: &str,
        algorithm: impl off_policy::OffPolicyAlgorithm + 'static,
    ) -> Self {
        Self::Own(OwnAlgorithm::new(label, own::Supplied::OffPolicy(Box::new(algorithm))))
    }
}

impl Default for Algo {
    fn default() -> Self {
        Self::Ppo(ppo::Ppo::default())
    }
}
