//! The `[regularizer]` table, with the list of regularisers.

use rollick_graph::Blueprint;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bottleneck::Bottleneck;
use super::mirror::Mirror;
use super::mixreg::Mixreg;
use super::randomize::Randomize;
use super::{Place, Regularizer};
use crate::Result;
use crate::config::{Config, EnvConfig, Family, check};
use crate::network::AddOns;

/// A regulariser's table.
pub trait Method {
    /// The algorithms that it makes sense for.
    fn families(&self) -> &'static [Family] {
        &[Family::OnPolicy, Family::Dqn]
    }

    fn validate(&self, config: &Config) -> Result<()>;

    fn declare(&self, blueprint: &mut Blueprint, place: Place<'_>) -> Result<Box<dyn Regularizer>>;
}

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
            fn methods(&self) -> impl Iterator<Item = (&'static str, &dyn Method)> {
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

/// By name, all that `config` adds to a policy's loss.
pub(super) fn declare_all(
    config: &Config,
    blueprint: &mut Blueprint,
    place: Place<'_>,
) -> Result<Vec<(&'static str, Box<dyn Regularizer>)>> {
    let mut all = Vec::new();
    for (name, method) in config.regularizer.methods() {
        all.push((name, method.declare(blueprint, place)?));
    }
    if let Some(embedding) = &config.task_embedding {
        all.push(("task_embedding", Box::new(embedding.clone())));
    }
    Ok(all)
}

impl RegularizerConfig {
    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn validate(&self, config: &Config) -> Result<()> {
        self.methods().try_for_each(|(name, method)| {
            let fitting = match method.families().contains(&Family::ContinuousOffPolicy) {
                true => "algorithms that learn from rewards",
                false => "on-policy algorithms and dqn",
            };
            check::that(
                method.families().contains(&config.algo.family()),
                &format!("regularizer.{name}"),
                format_args!("is for {fitting}, not for {}", config.algo.name()),
            )?;
            method.validate(config)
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
