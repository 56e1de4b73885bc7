//! What is asked of every algorithm, whichever loop runs it.

use super::bc::Bc;
use super::off_policy::OffPolicyAlgorithm;
use super::on_policy::OnPolicyAlgorithm;
use crate::Result;
use crate::context::{Context, Family};
use crate::network::{Model, NetworkDefaults};

/// An algorithm, by the loop that runs it.
#[derive(Clone, Copy)]
pub enum Algorithm<'a> {
    OnPolicy(&'a dyn OnPolicyAlgorithm),
    OffPolicy(&'a dyn OffPolicyAlgorithm),
    Cloning(&'a Bc),
}

impl Algorithm<'_> {
    /// Checks the settings that its loop reads, and then its own.
    pub fn validate(self, context: Context<'_>) -> Result<()> {
        match self {
            Self::OnPolicy(algorithm) => {
                let settings = algorithm.settings();
                settings.validate(context)?;
                algorithm.optimization().validate(&settings, context)?;
                algorithm.validate(context)
            }
            Self::OffPolicy(algorithm) => {
                algorithm.settings().validate()?;
                algorithm.validate(context)
            }
            Self::Cloning(bc) => bc.validate(context),
        }
    }

    pub fn network(self) -> NetworkDefaults {
        let actor_critic = |use_sde, may_share_weights| NetworkDefaults {
            may_share_weights,
            ..NetworkDefaults::of(Model::ActorCritic { use_sde })
        };
        match self {
            Self::OnPolicy(algorithm) => actor_critic(
                algorithm.settings().use_sde,
                algorithm.optimization().critic.is_none(),
            ),
            Self::OffPolicy(algorithm) => algorithm.network(),
            Self::Cloning(_) => actor_critic(false, true),
        }
    }

    pub fn family(self) -> Family {
        match (self, self.network().model) {
            (Self::OnPolicy(_), _) => Family::OnPolicy,
            (Self::OffPolicy(_), Model::Q { .. }) => Family::DiscreteOffPolicy,
            (Self::OffPolicy(_), _) => Family::ContinuousOffPolicy,
            (Self::Cloning(_), _) => Family::Imitation,
        }
    }
}
