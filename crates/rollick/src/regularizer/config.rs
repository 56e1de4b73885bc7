//! The `[regularizer]` table, with the list of regularisers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Method;
use super::bottleneck::Bottleneck;
use super::mirror::Mirror;
use super::mixreg::Mixreg;
use super::randomize::Randomize;
use crate::Result;
use crate::context::{Context, Family};
use crate::network::AddOns;
use crate::settings::{EnvConfig, check};

macro_rules! regularizers {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// Regularisers. Each is on when its table is present.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct RegularizerConfig {
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        impl RegularizerConfig {
            /// Each one that is on, in the order in which they apply.
            pub(super) fn methods(&self) -> impl Iterator<Item = (&'static str, &dyn Method)> {
                [$(self.$name.as_ref().map(|method| (stringify!($name), method as &dyn Method))),*]
                    .into_iter()
                    .flatten()
            }
        }
    };
}

regularizers! {
    /// Mirror symmetry: treat an observation and its mirror image alike.
    mirror: Mirror,
    /// Mixture regularisation: train on blends of two samples.
    mixreg: Mixreg,
    /// Network randomisation: see images through random filters.
    randomize: Randomize,
    /// The information bottleneck, with its dropout and weight-decay baselines.
    bottleneck: Bottleneck,
}

impl RegularizerConfig {
    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn validate(&self, context: Context<'_>) -> Result<()> {
        self.methods().try_for_each(|(name, method)| {
            let fitting = match method.families().contains(&Family::ContinuousOffPolicy) {
                true => "algorithms that learn from rewards",
                false => "on-policy algorithms and dqn",
            };
            check::that(
                method.families().contains(&context.family),
                &format!("regularizer.{name}"),
                format_args!("is for {fitting}, not for {}", context.algo),
            )?;
            method.validate(context)
        })
    }

    /// Makes the choices that were left to the environment.
    pub(crate) fn settle(&mut self, env: &EnvConfig) {
        self.mirror.iter_mut().for_each(|mirror| mirror.settle(env));
    }

    /// What they add to the policy itself.
    pub(crate) fn add_ons(&self) -> AddOns {
        AddOns {
            bottleneck: self.bottleneck.as_ref().and_then(Bottleneck::shape),
            filters: self.randomize.as_ref().map_or(0, |randomize| randomize.eval_draws),
            embedding: None,
        }
    }
}
