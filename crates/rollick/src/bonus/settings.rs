//! The settings that every bonus has.

use super::scale::Normalization;
use crate::Result;
use crate::settings::check;

pub const DEFAULT_GAMMA: f64 = 0.99;

/// Defines a bonus's table. Its own keys come with a default and perhaps a check, and `sized` ones
/// with a default for each [`ObservationKind`](crate::network::ObservationKind). The common keys follow.
macro_rules! settings {
    // A user's bonus, whose scores are taken as they are.
    ($(#[$doc:meta])* pub struct $name:ident $own:tt) => {
        settings! {
            $(#[$doc])* pub struct $name $own
            sized {}
            common {
                weight: 1.0,
                normalize: Off,
                clip: f64::INFINITY,
                value_head: false,
                warm_up: 0,
                every_steps: 1_024,
            }
        }
    };
    (
        $(#[$doc:meta])*
        pub struct $name:ident {
            $($(#[$field_doc:meta])* $vis:vis $field:ident: $type:ty = $default:expr $(=> $check:path)?,)*
        }
        sized {
            $($(#[$sized_doc:meta])* $sized:ident: $sized_type:ty = $sizes:expr $(=> $sized_check:path)?,)*
        }
        common {
            weight: $weight:expr,
            normalize: $normalize:ident,
            clip: $clip:expr,
            value_head: $value_head:expr,
            warm_up: $warm_up:expr,
            every_steps: $every:expr,
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            /// What a scaled score is multiplied by, to join the reward.
            pub weight: f64,
            $($(#[$field_doc])* $vis $field: $type,)*
            $($(#[$sized_doc])* pub $sized: Option<$sized_type>,)*
            /// How scores are normalised.
            pub normalize: crate::bonus::scale::Normalization,
            /// The bound on a score after that; `inf` for none.
            pub clip: f64,
            /// On-policy, keep this reward separate, with a critic of its own that sees no end of
            /// episodes. By default RND, ICM, Drop-Bottleneck and the ensemble do.
            pub value_head: Option<bool>,
            /// The discount of that critic, and of the `discounted` normalisation.
            pub gamma: f64,
            /// The steps that it learns from before it pays anything.
            pub warm_up: u64,
            /// The steps, over all copies, between its updates. On-policy, an update waits for the
            /// rollout's end.
            pub every_steps: usize,
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    weight: $weight,
                    $($field: $default,)*
                    $($sized: None,)*
                    normalize: crate::bonus::scale::Normalization::$normalize,
                    clip: $clip,
                    value_head: None,
                    gamma: crate::bonus::settings::DEFAULT_GAMMA,
                    warm_up: $warm_up,
                    every_steps: $every,
                }
            }
        }

        impl $name {
            $(pub(crate) fn $sized(&self) -> $sized_type {
                let [for_vectors, ..] = $sizes;
                self.$sized.clone().unwrap_or(for_vectors)
            })*

            /// Makes the choices that were left open.
            #[allow(unused_variables)]
            pub(crate) fn settle(&mut self, observations: crate::network::ObservationKind, is_on_policy: bool) {
                $(self.$sized.get_or_insert_with(|| $sizes[observations as usize].clone());)*
                self.value_head.get_or_insert($value_head && is_on_policy);
            }

            /// Checks each of its own keys alone.
            #[allow(unused_variables)]
            pub(crate) fn check_ranges(&self, table: &str) -> crate::Result<()> {
                $($($check(&format!("{table}.{}", stringify!($field)), self.$field)?;)?)*
                $($($sized_check(&format!("{table}.{}", stringify!($sized)), self.$sized())?;)?)*
                Ok(())
            }

            pub(crate) fn common(&self) -> crate::bonus::settings::CommonSettings {
                crate::bonus::settings::CommonSettings {
                    weight: self.weight,
                    normalize: self.normalize,
                    clip: self.clip,
                    has_critic: self.value_head == Some(true),
                    prefers_critic: self.value_head.unwrap_or($value_head),
                    gamma: self.gamma,
                    warm_up: self.warm_up,
                    every_steps: self.every_steps,
                    buffer_size: 0,
                    learns_after_warm_up: true,
                }
            }
        }
    };
}
pub(super) use settings;

/// When a bonus learns, and how it is paid.
#[derive(Clone, Copy)]
pub struct CommonSettings {
    pub weight: f64,
    pub normalize: Normalization,
    pub clip: f64,
    pub has_critic: bool,
    /// Whether it will have one on-policy, once the defaults are settled.
    pub prefers_critic: bool,
    pub gamma: f64,
    pub warm_up: u64,
    pub every_steps: usize,
    /// The transitions that are kept for its updates.
    pub buffer_size: usize,
    pub learns_after_warm_up: bool,
}

impl CommonSettings {
    /// For a bonus whose scores mean nothing before its first update.
    pub fn after_an_update(self) -> Self {
        Self { warm_up: self.warm_up.max(1), ..self }
    }

    pub fn validate(&self, table: &str, is_on_policy: bool) -> Result<()> {
        let key = |name| format!("{table}.{name}");
        check::finite(&key("weight"), self.weight)?;
        check::positive(&key("clip"), self.clip)?;
        check::within(&key("gamma"), self.gamma, 0.0..=0.9999)?;
        check::within(&key("warm_up"), self.warm_up, 0..=check::MAX_COUNT)?;
        rows(&key("every_steps"), self.every_steps)?;

        let problem = "applies to policy gradients; elsewhere, one Q takes all rewards";
        check::that(is_on_policy || !self.has_critic, &key("value_head"), problem)?;
        let discounts =
            (is_on_policy && self.prefers_critic) || self.normalize == Normalization::Discounted;
        let problem = "has no effect unless value_head is true or normalize is \"discounted\"";
        check::that(discounts || self.gamma == DEFAULT_GAMMA, &key("gamma"), problem)
    }
}

pub fn width(key: &str, value: usize) -> Result<()> {
    check::within(key, value, 1..=65_536)
}

pub fn width_or_zero(key: &str, value: usize) -> Result<()> {
    check::within(key, value, 0..=65_536)
}

pub fn rows(key: &str, value: usize) -> Result<()> {
    check::within(key, value, 1..=1 << 30)
}

pub fn repeats(key: &str, value: usize) -> Result<()> {
    check::within(key, value, 1..=10_000)
}

pub fn share(key: &str, value: f64) -> Result<()> {
    check::within(key, value, 0.0..=1.0)
}
