//! The `[regularizer]` table, with the list of regularisers.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bottleneck::Bottleneck;
use super::mirror::Mirror;
use super::mixreg::Mixreg;
use super::randomize::Randomize;
use super::{Method, Regularizer, Setup};
use crate::Result;
use crate::context::{Context, Family};
use crate::network::{AddOns, ObservationKind};
use crate::settings::{Code, EnvConfig, check};

macro_rules! regularizers {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// Regularisers. Each is on when its table is present.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct RegularizerConfig {
            $($(#[$doc])* pub $name: Option<$type>,)*
            /// By name, the regularisers that a Rust program supplies.
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub own: BTreeMap<String, OwnRegularizer>,
        }

        impl RegularizerConfig {
            /// Each one that is on, in the order in which they apply, with its key in the table.
            pub(super) fn methods(&self) -> impl Iterator<Item = (String, &dyn Method)> {
                let built_in = [$(self.$name.as_ref().map(|method| {
                    (stringify!($name).to_owned(), method as &dyn Method)
                })),*];
                let own = self.own.iter().map(|(name, own)| (format!("own.{name}"), own as _));
                built_in.into_iter().flatten().chain(own)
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

/// A regulariser that a program supplies, through [`RegularizerConfig::add`]. It has no settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnRegularizer {
    #[serde(skip)]
    make: Code<Make>,
}

type Make = dyn Fn(&mut Setup<'_>) -> Box<dyn Regularizer> + Send + Sync;

impl Method for OwnRegularizer {
    fn families(&self) -> &'static [Family] {
        &[Family::PolicyGradient, Family::QLearning, Family::ContinuousOffPolicy]
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
        Ok(())
    }

    fn declare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Regularizer>> {
        Ok(self.make.get("regularizer.own", "RegularizerConfig::add")?(setup))
    }
}

impl RegularizerConfig {
    /// Supplies the code of the regulariser `[regularizer.own.NAME]`. It follows the built-in ones.
    ///
    /// Code is never stored. To continue such a run, add it again to the config that goes to
    /// [`Agent::restore`](crate::Agent::restore).
    pub fn add<R: Regularizer + 'static>(
        &mut self,
        name: &str,
        make: impl Fn(&mut Setup<'_>) -> R + Send + Sync + 'static,
    ) {
        let make = Code::<Make>::new(Arc::new(move |setup| Box::new(make(setup))));
        self.own.insert(name.to_owned(), OwnRegularizer { make });
    }

    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn validate(&self, context: Context<'_>) -> Result<()> {
        check::plain_names("regularizer.own", self.own.keys())?;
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
    pub(crate) fn settle(
        &mut self,
        env: &EnvConfig,
        observations: ObservationKind,
        can_average: bool,
    ) {
        self.mirror.iter_mut().for_each(|mirror| mirror.settle(env));
        self.randomize.iter_mut().for_each(|randomize| randomize.settle(can_average));
        self.bottleneck.iter_mut().for_each(|bottleneck| bottleneck.settle(observations));
    }

    /// What they add to the policy itself.
    pub(crate) fn add_ons(&self) -> AddOns {
        AddOns {
            bottleneck: self.bottleneck.as_ref().and_then(Bottleneck::shape),
            filters: self.randomize.as_ref().and_then(|own| own.eval_draws).unwrap_or(0),
            embedding: None,
        }
    }
}
