//! CrossQ (Bhatt et al. 2024), with sb3-contrib's settings: SAC with batch renormalisation in place
//! of target networks. The present and the next pairs go through the critics as one batch.

use rollick_graph::{Blueprint, Tensor};

use super::off_policy::{
    Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, ReplayBatch, Step, Temperature,
    Transitions, Update, settings,
};
use super::sac::Sac;
use crate::network::{ActorAndCritics, Model, NetworkDefaults, TrainingPass};
use crate::settings::{Tuned, check};
use crate::{Context, Result};

const ADAM_BETAS: (f64, f64) = (0.5, 0.999);

settings! {
    /// CrossQ's settings.
    pub struct CrossQ {
        /// The critics. A target takes the smallest of their values.
        n_critics: usize = 2,
        /// The critics' steps for each step of the actor.
        policy_delay: u64 = 3,
        /// The weight of the entropy: a number, `"auto"` to learn it from 1, or such as `"auto_0.1"`.
        ent_coef: Tuned = Tuned::Auto(None),
        /// The entropy that a learned weight aims for; `"auto"` is minus the number of actions.
        target_entropy: Tuned = Tuned::Auto(None),
        /// How far each batch moves the running statistics to its own.
        batch_norm_momentum: f64 = 0.01,
        /// A network's steps before its batches are corrected towards the running statistics.
        renorm_warmup_steps: u64 = 100_000,
    }
    common {}
}

impl OffPolicyAlgorithm for CrossQ {
    fn network(&self) -> NetworkDefaults {
        let model = Model::Renormalized { n_critics: self.n_critics };
        NetworkDefaults { model, ..Sac::default().network() }
    }

    /// Figure 2.
    fn update<'a>(
        &'a self,
        networks: Networks<'a>,
        blueprint: &mut Blueprint,
    ) -> Result<Update<'a>> {
        let (online, _) = networks.get::<ActorAndCritics>()?;
        let temperature =
            Temperature::declare(blueprint, online, self.ent_coef, self.target_entropy);
        let training = || TrainingPass::new(self.batch_norm_momentum, self.renorm_warmup_steps);

        let bellman_target = move |batch: Transitions<'_>| {
            let next = batch.next.inputs;
            let (next_action, log_prob) = online.sample(next, batch.noise);
            let pairs = [(batch.now, batch.action), (next, next_action)];
            let [_, next_q] = online.q_values_in_training(pairs, &mut training());
            let least = next_q.into_iter().reduce(Tensor::min).expect("a critic");
            batch.reward + batch.discount * (least - temperature.alpha() * log_prob)
        };
        let critics = Step::new("critic", online.critic_weights, move |batch| {
            let (next_action, _) = online.sample(batch.next, batch.noise);
            let (pairs, mut pass) =
                ([(batch.now, batch.action), (batch.next, next_action)], training());
            let [q, _] = online.q_values_in_training(pairs, &mut pass);
            Loss::named("critic_loss", 0.5 * batch.td_loss(&q, Tensor::square))
                .with_statistic("q", q[0])
                .assigning(pass.updates)
        });

        let sample = |batch: &ReplayBatch<'_>, pass: &mut TrainingPass| {
            online.sample_in_training(batch.now, batch.noise, pass)
        };
        let actor = Step::new("actor", online.actor_weights, move |batch| {
            let mut pass = training();
            let (action, log_prob) = sample(batch, &mut pass);
            let loss = temperature.alpha() * log_prob - online.min_q(batch.now, action);
            Loss::named("actor_loss", loss.batch_mean()).assigning(pass.updates)
        });
        let alpha = temperature.step(move |batch| sample(batch, &mut training()).1);

        Ok(Update::new(bellman_target)
            .step(critics.adam_betas(ADAM_BETAS))
            .step(actor.adam_betas(ADAM_BETAS).together_with(alpha).every(self.policy_delay))
            .with_scalar("ent_coef", move || temperature.alpha()))
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, _: Context<'_>) -> Result<()> {
        check::count("algo.policy_delay", self.policy_delay)?;
        check::within("algo.batch_norm_momentum", self.batch_norm_momentum, 1e-6..=1.0)?;
        // A layer counts its batches in a float.
        check::within("algo.renorm_warmup_steps", self.renorm_warmup_steps, 0..=16_000_000)?;
        check::that(
            self.batch_size > 1,
            "algo.batch_size",
            "must be at least 2, to be normalised",
        )?;
        let changes = [("algo.tau", self.tau != Self::default().tau)];
        check::unused(&changes, "on crossq, which has no target network")?;
        Temperature::validate(self.ent_coef, self.target_entropy)
    }
}
