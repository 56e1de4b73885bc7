//! Mirror symmetry (after Yu et al. 2018): in the mirror image of a state, the policy should take the
//! mirror image of its action, and the value should be the same.

mod config;
mod maps;

use rollick_graph::Tensor;

pub use config::{Flip, Mirror, MirrorLoss};

use super::{Loss, Method, Predictions, Regularizer, Setup};
use crate::Result;
use crate::context::{Context, Family};
use crate::network::Inputs;
use crate::settings::check;
use maps::{ActionMap, ObservationMap};

fn mean_squared_difference(a: Tensor, b: Tensor) -> Tensor {
    (a - b).square().mean()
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

impl Method for Mirror {
    fn families(&self) -> &'static [Family] {
        &[Family::PolicyGradient, Family::QLearning, Family::ContinuousOffPolicy]
    }

    fn validate(&self, context: Context<'_>) -> Result<()> {
        let (key, family) = (|name| format!("regularizer.mirror.{name}"), context.family);
        check::non_negative(&key("policy_weight"), self.policy_weight)?;
        check::non_negative(&key("value_weight"), self.value_weight)?;

        let has_probabilities =
            family == Family::PolicyGradient || self.loss == MirrorLoss::Squared;
        check::that(
            has_probabilities,
            &key("loss"),
            "cannot be \"kl\" without a policy gradient; use \"squared\"",
        )?;
        let is_idle =
            family == Family::QLearning && self.value_weight != Self::default().value_weight;
        check::that(
            !is_idle,
            &key("value_weight"),
            "has no effect on dqn and pqn, whose Q goes by policy_weight",
        )
    }

    fn declare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Regularizer>> {
        Ok(Box::new(Reflection {
            observations: ObservationMap::new(self, setup.preprocessor)?,
            actions: ActionMap::new(self, &setup.preprocessor.as_listed.action)?,
            recalls_action: setup.recalls_action,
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

    fn losses(&self, Predictions { acted, twin, .. }: &Predictions<'_>) -> Vec<Loss> {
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
