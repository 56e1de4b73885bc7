//! The `[regularizer.mirror]` table.

use rollick_env::Native;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::{EnvConfig, Source};

/// The settings of mirror symmetry. With no maps, a native environment supplies its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Mirror {
    /// How images are flipped.
    pub flip: Option<Flip>,
    /// For each other number of an observation, the position whose number takes its place.
    pub observation_order: Option<Vec<usize>>,
    /// For each of those numbers, 1 or −1.
    pub observation_signs: Option<Vec<i64>>,
    /// For each value of a discrete action, each bit and each continuous action, the one that takes
    /// its place, counting from 0.
    pub action_order: Option<Vec<usize>>,
    /// For each of those, 1, or −1 to reflect a continuous action about the middle of its range.
    /// An action that is not scaled is reflected about 0.
    pub action_signs: Option<Vec<i64>>,
    /// How the two policies are compared.
    pub loss: MirrorLoss,
    /// The weight of that comparison. DQN and PQN compare their Q.
    pub policy_weight: f64,
    /// The weight of the squared difference in value.
    pub value_weight: f64,
}

/// How images are flipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Flip {
    /// Left for right.
    Horizontal,
    /// Top for bottom.
    Vertical,
}

/// How the two policies are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MirrorLoss {
    /// The mean squared difference of the probabilities, or of continuous actions' means.
    Squared,
    /// KL(π(o) ‖ S π(M o)), for choices.
    Kl,
}

impl Default for Mirror {
    fn default() -> Self {
        Self {
            flip: None,
            observation_order: None,
            observation_signs: None,
            action_order: None,
            action_signs: None,
            loss: MirrorLoss::Squared,
            policy_weight: 1.0,
            value_weight: 0.5,
        }
    }
}

impl Mirror {
    fn has_maps(&self) -> bool {
        let (orders, signs) = (
            [&self.observation_order, &self.action_order],
            [&self.observation_signs, &self.action_signs],
        );
        self.flip.is_some() || orders != [&None; 2] || signs != [&None; 2]
    }

    pub(crate) fn settle(&mut self, env: &EnvConfig) {
        fn listed<T: Clone>(list: &[T]) -> Option<Vec<T>> {
            (!list.is_empty()).then(|| list.into())
        }
        // Under an id that only Rollick has, Gymnasium's environment is the user's own.
        let is_ours = |native: &Native| match env.source {
            Source::Gymnasium => native.is_in_gymnasium,
            source => source != Source::Given,
        };
        let native = Native::find(&env.id).filter(|native| is_ours(native) && !self.has_maps());
        if let Some(symmetry) = native.and_then(|native| native.symmetry) {
            self.flip = symmetry.flips_images.then_some(Flip::Horizontal);
            self.observation_signs = listed(symmetry.observation_signs);
            self.action_order = listed(symmetry.action_order);
            self.action_signs = listed(symmetry.action_signs);
        }
    }
}
