//! Truncated quantile critics (Kuznetsov et al. 2020), with sb3-contrib's settings: SAC whose
//! critics give quantiles of the return, and whose targets leave out the largest of those.

use rollick_graph::{Blueprint, Tensor};

use super::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, Temperature, Transitions,
    Update, settings,
};
use super::sac::Sac;
use crate::network::{ActorAndCritics, Model, NetworkDefaults};
use crate::settings::{Schedule, Tuned, check};
use crate::{Context, Result};

settings! {
    /// TQC's settings.
    pub struct Tqc {
        /// The critics. A target pools their quantiles.
        n_critics: usize = 2,
        /// The quantiles of the return that each critic gives.
        n_quantiles: usize = 25,
        /// How many of the pooled quantiles a target leaves out, for each critic.
        top_quantiles_to_drop_per_net: usize = 2,
        /// The weight of the entropy: a number, `"auto"` to learn it from 1, or such as `"auto_0.1"`.
        ent_coef: Tuned = Tuned::Auto(None),
        /// The entropy that a learned weight aims for; `"auto"` is minus the number of actions.
        target_entropy: Tuned = Tuned::Auto(None),
        /// Gradient steps between updates of the target critics.
        target_update_interval: u64 = 1,
    }
    common {
        learning_rate: Schedule::Constant(3e-4),
    }
}

impl OffPolicyAlgorithm for Tqc {
    fn network(&self) -> NetworkDefaults {
        let model = Model::Quantiles { n_critics: self.n_critics, n_quantiles: self.n_quantiles };
        NetworkDefaults { model, ..Sac::default().network() }
    }

    /// Algorithm 1.
    fn update<'a>(
        &'a self,
        networks: Networks<'a>,
        blueprint: &mut Blueprint,
    ) -> Result<Update<'a>> {
        let (online, target) = networks.get::<ActorAndCritics>()?;
        let temperature =
            Temperature::declare(blueprint, online, self.ent_coef, self.target_entropy);
        let dropped = self.top_quantiles_to_drop_per_net * self.n_critics;

        let bellman_target = move |batch: Transitions<'_>| {
            let atoms = batch.next.value(|next| {
                let (action, log_prob) = online.sample(next, batch.noise);
                let pooled = Tensor::concat(&target.quantiles(next, action));
                let truncated = (0..dropped).fold(pooled, |atoms, _| without_largest(atoms));
                truncated - (temperature.alpha() * log_prob).with_last_axis()
            });
            batch.reward.with_last_axis() + batch.discount.with_last_axis() * atoms
        };
        let critics = Step::new("critic", online.critic_weights, |batch| {
            let loss = batch.quantile_loss(&online.quantiles(batch.now, batch.action));
            Loss::named("critic_loss", loss / (self.n_critics * self.n_quantiles) as f32)
                .with_statistic("q", online.q_values(batch.now, batch.action)[0])
        });
        let actor = Step::new("actor", online.actor_weights, move |batch| {
            let (action, log_prob) = online.sample(batch.now, batch.noise);
            let loss = temperature.alpha() * log_prob - online.mean_q(batch.now, action);
            Loss::named("actor_loss", loss.batch_mean())
        });
        let alpha = temperature.step(|batch| online.sample(batch.now, batch.noise).1);

        let interval = Every::GradientSteps(self.target_update_interval);
        Ok(Update::new(bellman_target)
            .step(critics)
            .step(actor.together_with(alpha))
            .polyak(target.critic_weights, online.critic_weights, interval)
            .with_scalar("ent_coef", move || temperature.alpha()))
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
        check::count("algo.target_update_interval", self.target_update_interval)?;
        check::that(
            self.top_quantiles_to_drop_per_net < self.n_quantiles,
            "algo.top_quantiles_to_drop_per_net",
            "must be less than algo.n_quantiles",
        )?;
        Temperature::validate(self.ent_coef, self.target_entropy)
    }
}

/// The loss needs no order, so the last atom takes the place of the largest.
fn without_largest(atoms: Tensor) -> Tensor {
    let rest = atoms.shape().size() - 1;
    atoms.argmax().one_hot(rest).select(atoms.slice(rest, 1), atoms.slice(0, rest))
}
