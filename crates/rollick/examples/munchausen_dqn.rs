//! Munchausen DQN (Vieillard et al. 2020), added from outside the crate:
//! `cargo run --release -p rollick --example munchausen_dqn`

use rollick::algorithm::EpsilonGreedy;
use rollick::algorithm::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, Transitions, Update,
};
use rollick::config::{Algo, Dqn, Interval, Schedule};
use rollick::graph::{Blueprint, Tensor};
use rollick::network::{NetworkDefaults, QNetwork};
use rollick::{Agent, NativeEnvironments, Result, Settings};

/// Soft Q-learning that adds the scaled log-policy to each reward.
struct Munchausen {
    /// τ, the temperature of the softmax policy.
    temperature: f32,
    /// α, the weight of the log-policy.
    scaling: f32,
}

impl OffPolicyAlgorithm for Munchausen {
    fn settings(&self) -> OffPolicySettings {
        let mut settings = OffPolicySettings::default();
        settings.learning_rate = Schedule::Linear { linear: [1e-3, 0.0] };
        settings.train_freq = Interval::Steps(2);
        settings.batch_size = 64;
        settings.tau = 1.0;
        settings
    }

    fn network(&self) -> NetworkDefaults {
        Dqn::default().network()
    }

    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        let (online, target) = networks.get::<QNetwork>()?;
        let tau = self.temperature;
        let log_policy = move |q: Tensor| (q / tau).log_softmax();

        // Equation 2.
        let bellman_target = move |batch: Transitions<'_>| {
            let log_prob = log_policy(target.q_values(batch.now)).gather(batch.action.reshape(&[]));
            let bonus = self.scaling * (tau * log_prob).clamp(-1.0, 0.0);
            let soft_value = batch.next.value(|next| {
                let q = target.q_values(next);
                (log_policy(q).exp() * (q - tau * log_policy(q))).sum()
            });
            batch.reward + bonus + batch.discount * soft_value
        };
        let q_learning = Step::new("q", online.weights, |batch| {
            let q = online.q_values(batch.now).gather(batch.action.reshape(&[]));
            Loss::named("loss", batch.td_loss(&[q], Tensor::square))
        });

        Ok(Update::new(bellman_target)
            .step(q_learning)
            .polyak(target.weights, online.weights, Every::EnvSteps(200))
            .epsilon_greedy(EpsilonGreedy { initial: 1.0, last: 0.02, fraction: 0.2 }))
    }
}

fn main() -> Result<()> {
    let text = "steps = '100k'\nenv = { id = 'CartPole-v1', n_envs = 1 }";
    let mut config = Settings::from_toml(text, "example")?.resolve()?;
    config.algo = Algo::off_policy("munchausen", Munchausen { temperature: 0.03, scaling: 0.9 });

    let mut agent = Agent::new(config, &mut NativeEnvironments)?;
    while agent.finished().is_none() {
        agent.update()?;
        if agent.steps().is_multiple_of(10_000) {
            let score = agent.mean_return().unwrap_or(f64::NAN);
            println!("{:>6} steps: return {score:.0}", agent.steps());
        }
    }
    Ok(())
}
