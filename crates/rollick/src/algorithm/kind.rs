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
    /// Checks its own settings, and those that its loop reads.
    pub fn validate(self, context: Context<'_>) -> Result<()> {
        match self {
            Self::OnPolicy(algorithm) => {
                algorithm.validate(context)?;
                let settings = algorithm.settings();
                settings.validate(context)?;
                algorithm.optimization().validate(&settings, context)
            }
            Self::OffPolicy(algorithm) => {
                algorithm.settings().validate(&algorithm.default_settings())?;
                algorithm.validate(context)
            }
            Self::Cloning(bc) => bc.validate(context),
        }
    }

    pub fn network(self) -> NetworkDefaults {
        match self {
            Self::OnPolicy(algorithm) => algorithm.network(),
            Self::OffPolicy(algorithm) => algorithm.network(),
            Self::Cloning(_) => NetworkDefaults {
                may_share_weights: true,
                ..NetworkDefaults::of(Model::ActorCritic { use_sde: false })
            },
        }
    }

    pub fn family(self) -> Family {
        match (self, self.network().model) {
            (_, model) if model.values_choices() => Family::QLearning,
            (Self::OnPolicy(_), _) => Family::PolicyGradient,
            (Self::OffPolicy(_), _) => Family::ContinuousOffPolicy,
            (Self::Cloning(_), _) => Family::Imitation,
        }
    }
}
