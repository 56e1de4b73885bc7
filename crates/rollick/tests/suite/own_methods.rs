//! Algorithms and regularisers that are written outside the crate.

use rollick::algorithm::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, Transitions, Update,
};
use rollick::algorithm::on_policy::{
    Losses, OnPolicyAlgorithm, OnPolicySettings, Optimization, RolloutBatch, adam,
};
use rollick::config::{Algo, Schedule};
use rollick::graph::{Blueprint, Tensor};
use rollick::network::{Model, NetworkDefaults, QNetwork};
use rollick::regularizer::{self, Predictions, Regularizer};
use rollick::{Agent, Config, Memory, NativeEnvironments, Result, Saved, Settings};

use crate::probe::Probe;
use crate::{bits, config, metric, trained};

/// The policy gradient with the critic in its loss, as A2C with Adam has it.
struct ActorCritic;

impl OnPolicyAlgorithm for ActorCritic {
    fn settings(&self) -> OnPolicySettings {
        let mut settings = OnPolicySettings::default();
        settings.n_steps = 16;
        settings.ent_coef = Schedule::Constant(0.1);
        settings
    }

    fn optimization(&self) -> Optimization {
        Optimization::one_step(adam(0.5), &Schedule::Constant(1e-3))
    }

    fn losses(&self, batch: &RolloutBatch<'_>) -> Losses {
        let value_loss = (batch.value - batch.returns).square();
        Losses::new(-(batch.log_prob * batch.advantage), -batch.entropy, (0.5, value_loss))
            .with_statistic("two", 2.0 + 0.0 * batch.returns)
    }
}

/// Q-learning of the uniformly random policy, in which every step costs 0.25.
struct Taxed {
    model: Model,
    period: u64,
    prioritized: bool,
}

const TAXED: Taxed = Taxed {
    model: Model::Q { dueling: false, noisy: false, n_quantiles: None },
    period: 1,
    prioritized: false,
};

impl OffPolicyAlgorithm for Taxed {
    fn settings(&self) -> OffPolicySettings {
        let mut settings = OffPolicySettings::default();
        (settings.gamma, settings.tau, settings.batch_size) = (0.5, 0.1, 16);
        (settings.buffer_size, settings.prioritized) = (10_000, self.prioritized);
        settings
    }

    fn network(&self) -> NetworkDefaults {
        NetworkDefaults::of(self.model)
    }

    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        let (online, target) = networks.get::<QNetwork>()?;
        let bellman_target = |batch: Transitions<'_>| {
            let mean_q = batch.next.value(|next| target.q_values(next).sum() / 2.0);
            batch.reward - 0.25 + batch.discount * mean_q
        };
        let step = Step::new("q", online.weights, |batch| {
            let errors = online.q_values(batch.now) - batch.target;
            Loss::named("loss", errors.square().sum().batch_mean())
        });
        let every = Every::GradientSteps(self.period);
        Ok(Update::new(bellman_target).step(step).polyak(target.weights, online.weights, every))
    }
}

/// Pulls the network's first preference towards 0.9.
struct Pull(f64);

impl Regularizer for Pull {
    fn losses(&self, predictions: &Predictions<'_>) -> Vec<regularizer::Loss> {
        let distance: Tensor = predictions.trained.preferences.slice(0, 1) - 0.9;
        let value = distance.square().sum().batch_mean();
        vec![regularizer::Loss { name: "pull", weight: self.0, value }]
    }
}

fn with_algo(assignments: &str, algo: Algo) -> Config {
    let mut config = config(assignments);
    config.algo = algo;
    config
}

fn train(config: Config) -> Agent {
    let mut agent = Agent::new(config, &mut NativeEnvironments).unwrap();
    agent.train().unwrap();
    agent
}

#[test]
fn an_outside_algorithm_gets_the_same_bits_as_the_built_in_one_with_its_losses() {
    let run = "env.id=CartPole-v1; steps=1024; regularizer.bottleneck.size=8; bonus.rnd={}";
    let mut own = train(with_algo(run, Algo::on_policy("own", ActorCritic)));
    let mut built_in = trained(&format!(
        "{run}; algo={{name='a2c', n_steps=16, gae_lambda=0.95, normalize_advantage=true, \
         use_rms_prop=false, learning_rate=1e-3, ent_coef=0.1}}"
    ));

    assert_eq!(bits(&mut own), bits(&mut built_in));
    assert_eq!(metric(&own, "train/two"), 2.0);
}

#[test]
fn an_outside_bellman_target_is_what_q_converges_to() {
    let run = "env={id='probe', n_envs=1, max_episode_steps=10}; steps=2000";
    let config = with_algo(run, Algo::off_policy("taxed", TAXED));
    let mut agent = Agent::new(config, &mut Probe::default().environments()).unwrap();
    agent.train().unwrap();

    // (1 − 0.25) / (1 − γ), since truncation does not end the return.
    let value = agent.policy().value(&Probe::observation(1.0), &Memory::default()).unwrap()[0];
    assert!((value - 1.5).abs() < 0.01, "{value}");
}

#[test]
fn outside_code_resumes_exactly_once_it_is_supplied_again() {
    let supplied = || {
        let mut config =
            with_algo("env.id=CartPole-v1; steps=600", Algo::off_policy("taxed", TAXED));
        config.regularizer.add("pull", |_| Pull(0.1));
        config
    };
    let folder = tempfile::tempdir().unwrap();
    let mut first = Agent::new(supplied(), &mut NativeEnvironments).unwrap();
    first.record_to(&folder).unwrap();
    (0..3).for_each(|_| first.update().map(drop).unwrap());
    first.checkpoint().unwrap();
    drop(first);

    let saved = Saved::checkpoint_at(&folder).unwrap();
    let mut second = Agent::restore(&saved, supplied(), &mut NativeEnvironments).unwrap();
    second.train().unwrap();
    assert_eq!(bits(&mut second), bits(&mut train(supplied())));
    assert_eq!(saved.policy().unwrap().algo(), "own");

    let refusal = |config| Agent::restore(&saved, config, &mut NativeEnvironments).unwrap_err();
    let without_code = Agent::resume(&folder, Settings::default(), &mut NativeEnvironments);
    assert!(without_code.unwrap_err().to_string().contains("supply it with Algo::on_policy"));

    let mut config = saved.config().unwrap();
    config.algo = Algo::off_policy("taxed", TAXED);
    assert!(refusal(config.clone()).to_string().contains("supply it with RegularizerConfig::add"));
    config.algo = Algo::off_policy("another", TAXED);
    assert!(refusal(config).to_string().starts_with("algo.label cannot change"));
}

#[test]
fn an_outside_algorithm_that_cannot_work_is_refused() {
    let cases = [
        (Taxed { period: 0, ..TAXED }, "CartPole-v1", "declares a period of 0"),
        (Taxed { prioritized: true, ..TAXED }, "CartPole-v1", "algo.prioritized has no effect"),
        (
            Taxed { model: Model::Deterministic { n_critics: 2 }, ..TAXED },
            "Pendulum-v1",
            "QNetwork",
        ),
        (
            Taxed { model: Model::ActorCritic { use_sde: false }, ..TAXED },
            "CartPole-v1",
            "on-policy",
        ),
    ];
    for (algorithm, env, expected) in cases {
        let config = with_algo(&format!("env.id={env}"), Algo::off_policy("taxed", algorithm));
        let error = Agent::new(config, &mut NativeEnvironments).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn an_outside_regulariser_moves_every_kind_of_learner_by_its_weight() {
    let runs = [
        "env.id=CartPole-v1; steps=2048; algo.n_steps=32",
        "env.id=CartPole-v1; steps=2048; algo={name='dqn', learning_rate=1e-3, train_freq=1}",
        "env.id=Pendulum-v1; steps=2048; algo={name='td3', batch_size=16}; network.hidden=[16]",
    ];
    for run in runs {
        let [mut measured, pulled] = [0.0, 100.0].map(|weight| {
            let mut config = config(run);
            config.regularizer.add("pull", move |_| Pull(weight));
            train(config)
        });

        assert_eq!(bits(&mut measured), bits(&mut trained(run)), "{run}");
        let [before, after] = [&measured, &pulled].map(|agent| metric(agent, "pull"));
        assert!(after < 0.1 * before, "{run}: {before} {after}");
    }
}
