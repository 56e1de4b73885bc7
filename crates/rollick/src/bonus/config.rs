//! The `[bonus]` table, with the list of bonuses.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::Bonus;
use super::drop_bottleneck::DropBottleneck;
use super::ensemble::Ensemble;
use super::episodic::Episodic;
use super::icm::Icm;
use super::module::ModuleBonus;
use super::noveld::NovelD;
use super::rnd::Rnd;
use super::settings::{CommonSettings, settings};
use super::setup::{Method, Setup};
use crate::Result;
use crate::network::ObservationKind;
use crate::settings::{Code, check};

macro_rules! bonuses {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// Exploration bonuses. Each is on when its table is present.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct BonusConfig {
            /// What the task's own reward is multiplied by; 0 learns from curiosity alone.
            pub task_weight: f64,
            $($(#[$doc])* pub $name: Option<$type>,)*
            /// By name, the bonuses that a Rust program supplies.
            #[serde(skip_serializing_if = "BTreeMap::is_empty")]
            pub own: BTreeMap<String, OwnBonus>,
            /// By name, the bonuses in PyTorch. In a file, each is a table beside the built-in ones.
            #[serde(flatten, skip_deserializing)]
            #[schemars(skip)]
            pub modules: BTreeMap<String, ModuleBonus>,
        }

        impl Default for BonusConfig {
            fn default() -> Self {
                Self { task_weight: 1.0, $($name: None,)* own: BTreeMap::new(), modules: BTreeMap::new() }
            }
        }

        impl BonusConfig {
            /// Each bonus that is on, with its table's key.
            pub(super) fn methods(&self) -> Vec<(String, &dyn Method)> {
                let built_in = [$(self.$name.as_ref().map(|method| {
                    (format!("bonus.{}", stringify!($name)), method as &dyn Method)
                })),*];
                let own = self.own.iter().map(|(name, own)| (own_table(name), own as &dyn Method));
                let modules = self.modules.iter().map(|(name, own)| (table(name), own as &dyn Method));
                built_in.into_iter().flatten().chain(own).chain(modules).collect()
            }

            /// Takes out of a `[bonus]` table the ones that have a `module`.
            /// Serde's own way to gather unknown keys would lose the errors for misspelt ones.
            pub(crate) fn take_modules(bonuses: Option<&mut Value>) -> Result<Table> {
                let Some(Value::Table(bonuses)) = bonuses else { return Ok(Table::new()) };
                let is_module = |(_, own): &(String, Value)| own.get("module").is_some();
                let modules: Table;
                (modules, *bonuses) = std::mem::take(bonuses).into_iter().partition(is_module);

                for name in ["task_weight", "own", $(stringify!($name)),*] {
                    let problem = "is a name that is taken; give your PyTorch bonus another";
                    check::that(!modules.contains_key(name), &table(name), problem)?;
                }
                Ok(modules)
            }

            pub(crate) fn settle(&mut self, observations: ObservationKind, is_on_policy: bool) {
                $(self.$name.iter_mut().for_each(|method| method.settle(observations, is_on_policy));)*
                self.own.values_mut().for_each(|own| own.settle(observations, is_on_policy));
                self.modules.values_mut().for_each(|own| own.settle(observations, is_on_policy));
            }

            /// These settings with every weight at 1.
            pub(crate) fn unweighted(&self) -> Self {
                let mut plain = Self { task_weight: 1.0, ..self.clone() };
                $(plain.$name.iter_mut().for_each(|method| method.weight = 1.0);)*
                plain.own.values_mut().for_each(|own| own.weight = 1.0);
                plain.modules.values_mut().for_each(|own| own.weight = 1.0);
                plain
            }

            fn check_ranges(&self) -> Result<()> {
                $(if let Some(method) = &self.$name {
                    method.check_ranges(concat!("bonus.", stringify!($name)))?;
                })*
                self.modules.iter().try_for_each(|(name, own)| own.check_ranges(&table(name)))?;
                self.own.iter().try_for_each(|(name, own)| own.check_ranges(&own_table(name)))
            }
        }
    };
}

bonuses! {
    /// NovelD: a rise in novelty, at an episode's first visit to an observation.
    noveld: NovelD,
    /// The intrinsic curiosity module: error in predicting what an action changes.
    icm: Icm,
    /// Random network distillation: error in imitating a random network.
    rnd: Rnd,
    /// Episodic curiosity: being many steps from all that the episode has seen.
    episodic: Episodic,
    /// Drop-Bottleneck: episodic novelty in the features that are predictable.
    drop_bottleneck: DropBottleneck,
    /// Surprise or disagreement in an ensemble of dynamics models.
    ensemble: Ensemble,
}

impl BonusConfig {
    /// Supplies the code of the bonus under `[bonus.own.NAME]`, and adds that table if it is missing.
    ///
    /// Code is never stored. To continue such a run, add it again to the config that goes to
    /// [`Agent::restore`](crate::Agent::restore).
    pub fn add<B: Bonus + 'static>(
        &mut self,
        name: &str,
        make: impl Fn(&mut Setup<'_, '_>) -> B + Send + Sync + 'static,
    ) -> &mut OwnBonus {
        let own = self.own.entry(name.to_owned()).or_default();
        own.make = Code::<Make>::new(Arc::new(move |setup| Box::new(make(setup))));
        own
    }

    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn validate(&self, is_on_policy: bool) -> Result<()> {
        let methods = self.methods();
        check::finite("bonus.task_weight", self.task_weight)?;
        let problem = "has no effect without a bonus, such as [bonus.noveld]";
        check::that(!methods.is_empty() || self.is_unset(), "bonus.task_weight", problem)?;

        check::plain_names("bonus.own", self.own.keys())?;
        check::plain_names("bonus", self.modules.keys())?;
        self.check_ranges()?;
        methods.iter().try_for_each(|(table, method)| {
            method.common_settings().validate(table, is_on_policy).and(method.validate(table))
        })
    }
}

fn table(name: &str) -> String {
    format!("bonus.{name}")
}

fn own_table(name: &str) -> String {
    format!("bonus.own.{name}")
}

settings! {
    /// The settings of a bonus that a program supplies, through [`BonusConfig::add`].
    pub struct OwnBonus {
        #[serde(skip)]
        make: Code<Make> = Code::default(),
    }
}

impl Method for OwnBonus {
    fn common_settings(&self) -> CommonSettings {
        self.common()
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        Ok(self.make.get(setup.table, "BonusConfig::add")?(setup))
    }
}

type Make = dyn Fn(&mut Setup<'_, '_>) -> Box<dyn Bonus> + Send + Sync;
