//! TD7 (Fujimoto et al. 2023): TD3 on learned embeddings of states and actions, with loss-adjusted
//! priorities, and with next values held within the range of earlier targets.

use rollick_graph::{Blueprint, Tensor};

use super::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, TargetSmoothing,
    Transitions, Update, huber, settings,
};
use super::td3::Td3;
use crate::network::{ActorAndCritics, Model, NetworkDefaults};
use crate::settings::{Schedule, check};
use crate::{Context, Result};

settings! {
    /// TD7's settings.
    pub struct Td7 {
        /// The critics. A target takes the smallest of their values.
        n_critics: usize = 2,
        /// The numbers in an embedding, and in each layer of the encoders.
        embedding_size: usize = 256,
        /// The critics' steps for each step of the actor.
        policy_delay: u64 = 2,
        /// The deviation of the noise on a target's action.
        target_policy_noise: f64 = 0.2,
        /// The limit of that noise.
        target_noise_clip: f64 = 0.5,
        /// Gradient steps between updates of the target networks and of the encoders in use.
        target_update_interval: u64 = 250,
    }
    common {
        learning_rate: Schedule::Constant(3e-4),
        tau: 1.0,
        prioritized: true,
        prioritized_beta: Schedule::Constant(0.0),
    }
}

impl OffPolicyAlgorithm for Td7 {
    fn network(&self) -> NetworkDefaults {
        let model = Model::Sale { n_critics: self.n_critics, embedding_size: self.embedding_size };
        NetworkDefaults { model, hidden: &[256, 256], ..Td3::default().network() }
    }

    /// The equations of sections 4.1 and 5.2.
    fn update<'a>(
        &'a self,
        networks: Networks<'a>,
        blueprint: &mut Blueprint,
    ) -> Result<Update<'a>> {
        let (online, target) = networks.get::<ActorAndCritics>()?;
        let encoders = online.trained_encoders();
        let [(seen_group, seen), (allowed_group, allowed)] = ["seen", "allowed"].map(|name| {
            let group = blueprint.group("td7");
            (group, blueprint.variable(group, name, &[2]))
        });

        let bellman_target = move |batch: Transitions<'_>| {
            let next_value = batch.next.value(|next| {
                target.min_q(next, self.smoothing().apply(target.action(next), batch.noise))
            });
            let [least, most] = [0, 1].map(|end| allowed.read().slice(end, 1).reshape(&[]));
            batch.reward + batch.discount * next_value.clamp(least, most)
        };
        let encoder = Step::new("encoder", encoders.weights, |batch| {
            let predicted = encoders.state_action(batch.now, batch.action);
            let error = predicted - encoders.state(batch.next).stop_gradient();
            let loss = error.square().sum().batch_mean() / self.embedding_size as f32;
            Loss::named("encoder_loss", loss)
        });
        let critics = Step::new("critic", online.critic_weights, move |batch| {
            let q = online.q_values(batch.now, batch.action);
            let loss = batch.td_loss(&q, huber);
            let errors = q.iter().map(|&q| (q - batch.target).abs());
            batch.prioritize_by(errors.fold(1.0.into(), Tensor::max));
            Loss::named("critic_loss", loss).with_statistic("q", q[0]).widening(seen, batch.target)
        });
        let actor = Step::new("actor", online.actor_weights, |batch| {
            let q = online.mean_q(batch.now, online.action(batch.now));
            Loss::named("actor_loss", -q.batch_mean())
        });

        // The targets keep the encoders that their networks were trained on.
        let interval = Every::GradientSteps(self.target_update_interval);
        Ok(Update::new(bellman_target)
            .step(encoder)
            .step(critics)
            .step(actor.every(self.policy_delay))
            .polyak(target.critic_weights, online.critic_weights, interval)
            .polyak(target.actor_weights, online.actor_weights, interval)
            .polyak(target.fixed_encoders().weights, online.fixed_encoders().weights, interval)
            .polyak(online.fixed_encoders().weights, encoders.weights, interval)
            .copy(allowed_group, seen_group, interval))
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn default_settings(&self) -> OffPolicySettings {
        Self::default().common()
    }

    fn validate(&self, context: Context<'_>) -> Result<()> {
        check::count("algo.policy_delay", self.policy_delay)?;
        check::count("algo.target_update_interval", self.target_update_interval)?;
        self.smoothing().validate()?;
        check::that(
            context.network.memory.is_none(),
            "network.memory",
            "cannot be used with td7, which embeds each observation as a state; use env.frame_stack",
        )
    }
}

impl Td7 {
    fn smoothing(&self) -> TargetSmoothing {
        TargetSmoothing { deviation: self.target_policy_noise, limit: self.target_noise_clip }
    }
}
