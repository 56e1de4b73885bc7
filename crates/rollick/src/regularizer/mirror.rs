//! Mirror symmetry (after Yu et al. 2018): in the mirror image of a state, the policy should take the
//! mirror image of its action, and the value should be the same.

mod maps;

use rollick_env::Native;
use rollick_graph::{Blueprint, Tensor};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::Method;
use super::{Loss, Place, Regularizer, Trial};
use crate::Result;
use crate::config::{Config, EnvConfig, Family, Source, check};
use crate::network::Inputs;
use maps::{ActionMap, ObservationMap};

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
    pub action_signs: Option<Vec<i64>>,
    /// How the two policies are compared.
    pub loss: MirrorLoss,
    /// The weight of that comparison. DQN compares its Q.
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

fn mean_squared_difference(a: Tensor, b: Tensor) -> Tensor {
    (a - b).square().sum() / a.shape().size() as f32
}

impl MirrorLoss {
    /// Takes π(o) and S π(M o).
    fn of(self, own: Tensor, mirrored: Tensor) -> Tensor {
        let log = |probabilities: Tensor| probabilities.max(1e-30).log();
        match self {
            Self::Squared => mean_squared_difference(own, mirrored),
            Self::Kl => (own * (log(own) - log(mirrored))).sum(),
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

    pub(super) fn settle(&mut self, env: &EnvConfig) {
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

impl Method for Mirror {
    fn families(&self) -> &'static [Family] {
        &[Family::OnPolicy, Family::Dqn, Family::ContinuousOffPolicy]
    }

    fn validate(&self, config: &Config) -> Result<()> {
        let (key, family) = (|name| format!("regularizer.mirror.{name}"), config.algo.family());
        check::non_negative(&key("policy_weight"), self.policy_weight)?;
        check::non_negative(&key("value_weight"), self.value_weight)?;

        let has_probabilities = family == Family::OnPolicy || self.loss == MirrorLoss::Squared;
        check::that(
            has_probabilities,
            &key("loss"),
            "cannot be \"kl\" for an off-policy algorithm",
        )?;
        let is_idle = family == Family::Dqn && self.value_weight != Self::default().value_weight;
        check::that(
            !is_idle,
            &key("value_weight"),
            "has no effect on dqn, whose Q goes by policy_weight",
        )
    }

    fn declare(&self, _: &mut Blueprint, place: Place<'_>) -> Result<Box<dyn Regularizer>> {
        Ok(Box::new(Reflection {
            observations: ObservationMap::new(self, place.preprocessor)?,
            actions: ActionMap::new(self, &place.preprocessor.as_listed.action)?,
            recalls_action: place.recalls_action,
            config: self.clone(),
        }))
    }
}

struct Reflection {
    config: Mirror,
    observations: ObservationMap,
    actions: ActionMap,
    recalls_action: bool,
}

impl Regularizer for Reflection {
    fn has_twin(&self) -> bool {
        true
    }

    /// Raw leaves are mirrored, so both images are normalised by one set of statistics.
    fn twin(&self, inputs: &mut Inputs) -> bool {
        inputs.leaves = self.observations.apply(&inputs.leaves);
        inputs.legal = inputs.legal.map(|legal| self.actions.of_mask(legal));
        inputs.action = inputs.action.and_then(|action| self.actions.of_continuous(action));
        if self.recalls_action {
            inputs.states[0] = self.actions.apply(inputs.states[0]);
        }
        true
    }

    fn losses(&self, Trial { acted, twin, .. }: &Trial<'_>) -> Vec<Loss> {
        let (config, twin) = (&self.config, twin.as_ref().expect("a twin"));
        let of_policy = Loss {
            name: "regularizer/mirror/policy_loss",
            weight: config.policy_weight,
            value: config
                .loss
                .of(acted.preferences, self.actions.apply(twin.preferences))
                .batch_mean(),
        };
        let of_values = acted.values.zip(twin.values).map(|(own, mirrored)| Loss {
            name: "regularizer/mirror/value_loss",
            weight: config.value_weight,
            value: mean_squared_difference(own, mirrored).batch_mean(),
        });
        [of_policy].into_iter().chain(of_values).collect()
    }
}

#[cfg(test)]
mod tests {
    use rollick_env::Space;

    use super::*;
    use crate::network::tests::{assert_close, evaluate};

    #[test]
    fn the_mirrored_policy_is_compared_after_its_actions_are_swapped() {
        let swap = Mirror { action_order: Some(vec![1, 0]), ..Mirror::default() };
        let map = ActionMap::new(&swap, &Space::discrete(2)).unwrap();
        let losses: [f32; 2] = evaluate(|| {
            let [own, mirrored] = [[0.7, 0.3], [0.6, 0.4]].map(|policy| Tensor::constant(&policy));
            Tensor::concat(
                &[MirrorLoss::Squared, MirrorLoss::Kl]
                    .map(|loss| loss.of(own, map.apply(mirrored)).flatten()),
            )
        });
        assert_close(&losses, &[0.09, 0.183787]);
    }
}
