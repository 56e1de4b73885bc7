//! The closed-form checks of networks, and the means for other modules' checks.

use rollick_env::{DType, Kind, Leaf, Space, Spaces};
use rollick_graph::{Blueprint, Column, Cpu, Element, Executor, Rows, Tensor, Values, gradients};

use super::actor_critic::{ActorCritic, Prediction};
use super::builder::{Builder, Initializer};
use super::inputs::Inputs;
use super::preprocessor::Preprocessor;
use super::spec::PolicySpec;
use super::variables;
use crate::settings::Settings;

/// The value of a computation with no batch.
pub fn evaluate<const N: usize>(compute: impl FnOnce() -> Tensor) -> [f32; N] {
    let mut blueprint = Blueprint::default();
    let result = blueprint.scratch(&[N]);
    let program = blueprint.program(1, |outputs| outputs.assign(result, compute()));

    let (mut cpu, mut values) = (Cpu::new(&blueprint, 1), [0.0; N]);
    cpu.run(program, Rows::Range(0..1));
    cpu.read(result, &mut values);
    values
}

/// A network without memory, to be asked about some observations of one leaf.
pub struct Bench<N = ActorCritic> {
    pub blueprint: Blueprint,
    pub network: N,
    /// Weights by name, in place of their usual start.
    pub weights: Vec<(&'static str, Vec<f32>)>,
    observations: (Column, Vec<f32>),
    initializers: Vec<Initializer>,
}

impl<N> Bench<N> {
    pub fn of(
        declare: fn(&mut Builder<'_>, &PolicySpec, Preprocessor) -> crate::Result<N>,
        (shape, observations): (&[usize], &[f32]),
        action: Space,
        assignments: &str,
    ) -> Self {
        let mut settings = Settings::default();
        for assignment in format!("env.id=bench; {assignments}").split(';') {
            settings.assign(assignment).unwrap();
        }
        let kind = Kind::Box { low: vec![-9.0], high: vec![9.0] };
        let observation = Space::Leaf(Leaf { dtype: DType::Float32, shape: shape.into(), kind });
        let mut config = settings.resolve().unwrap();
        let defaults = config.algo.algorithm().unwrap().network();
        config.network.settle(&observation, &defaults).unwrap();
        config.noise.settle(defaults.noise, "bench").unwrap();

        let (mut blueprint, size) = (Blueprint::default(), observation.size());
        let spec = config.policy_spec(Spaces { observation, action }).unwrap();
        let mut builder = Builder::new(&mut blueprint);
        let preprocessor = Preprocessor::declare(&mut builder, &spec).unwrap();
        let network = declare(&mut builder, &spec, preprocessor).unwrap();
        let initializers = builder.initializers;
        let column = blueprint.column(Element::F32, &[size], observations.len() / size);
        Self {
            blueprint,
            network,
            weights: Vec::new(),
            observations: (column, observations.into()),
            initializers,
        }
    }

    /// A value that is computed from all the observations.
    pub fn compute(&self, compute: impl Fn(&Inputs) -> Tensor) -> Vec<f32> {
        let (mut blueprint, (column, observations)) = (self.blueprint.clone(), &self.observations);
        let rows = observations.len() / column.shape().size();
        let answer = || {
            let inputs = Inputs::new(vec![column.read()], None, Vec::new(), 0.0.into());
            compute(&inputs).flatten()
        };

        let mut len = 0;
        blueprint.program(rows, |_| len = answer().shape().size());
        let result = blueprint.scratch(&[len]);
        let program = blueprint.program(rows, |outputs| outputs.assign(result, answer()));

        let mut cpu = Cpu::new(&blueprint, 1);
        self.initializers.iter().for_each(|initializer| initializer.apply(&mut cpu, 0));
        for (name, values) in &self.weights {
            let (_, variable) = blueprint.named_variables().find(|(own, _)| own == name).unwrap();
            cpu.write(variable, values);
        }
        cpu.write_rows(*column, 0, Values::F32(observations));
        cpu.run(program, Rows::Range(0..rows));
        cpu.to_vec(result)
    }
}

impl Bench {
    pub fn new(shape: &[usize], observations: &[f32], action: Space, assignments: &str) -> Self {
        Self::of(ActorCritic::declare, (shape, observations), action, assignments)
    }

    pub fn ask(&self, compute: impl Fn(Prediction<'_>) -> Tensor) -> Vec<f32> {
        self.compute(|inputs| compute(self.network.forward(inputs)))
    }

    pub fn actor_weights(&self) -> Vec<Tensor> {
        self.blueprint
            .members(self.network.actor_weights)
            .map(|(_, weight)| weight.read())
            .collect()
    }
}

pub fn join(parts: Vec<Tensor>) -> Tensor {
    Tensor::concat(&parts.into_iter().map(Tensor::flatten).collect::<Vec<_>>())
}

#[track_caller]
pub fn assert_close(values: &[f32], expected: &[f32]) {
    let agree = values.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(agree && values.len() == expected.len(), "{values:?} but {expected:?}");
}

fn one_number() -> Space {
    Space::floats(&[-1.0], &[1.0])
}

#[test]
fn the_nature_cnn_has_its_published_size() {
    let bench = Bench::new(&[84, 84, 4], &[], Space::discrete(6), "network.encoder=nature_cnn");
    let weights = variables::weights(&bench.blueprint);
    let of_encoder =
        || weights.iter().filter(|(name, _)| !name.contains("head")).map(|(_, w)| w.shape());
    assert_eq!(of_encoder().map(|shape| shape.size()).sum::<usize>(), 1_684_128);
    assert!(of_encoder().any(|shape| shape.dims() == [512, 3_136]));
}

#[test]
fn a_value_loss_reaches_the_actor_only_through_shared_weights() {
    let reaches_actor = |critic: &str| {
        let bench =
            Bench::new(&[2], &[1.0, -2.0], one_number(), &format!("network.critic={critic}"));
        let slopes = |now: Prediction<'_>| {
            gradients(now.value.square().batch_mean(), &bench.actor_weights())
        };
        bench.ask(|now| join(slopes(now))).iter().any(|&slope| slope != 0.0)
    };
    assert_eq!(["copy", "{hidden=[3]}", "shared"].map(reaches_actor), [false, false, true]);
}

#[test]
fn the_gap_critic_reads_the_mean_of_the_last_feature_map() {
    let settings = "network.critic=gap; network.encoder=[{conv={channels=1, kernel=1}}]";
    let mut bench = Bench::new(&[2, 2, 1], &[1.0, 2.0, 3.0, 4.0], one_number(), settings);
    bench.weights =
        vec![("policy.actor.obs.0.weight", vec![1.0]), ("policy.critic.head.weight", vec![1.0])];
    assert_close(&bench.ask(|now| now.value.batch_sum()), &[2.5]);
}

#[test]
fn a_q_heads_value_is_the_policys_mean_of_it() {
    let mut bench = Bench::new(&[1], &[0.0], Space::discrete(2), "network.q_head=true");
    bench.weights = vec![
        ("policy.actor.head.bias", vec![0.0, 3f32.ln()]),
        ("policy.critic.head.bias", vec![4.0, 0.0]),
    ];
    assert_close(&bench.ask(|now| now.value.batch_sum()), &[1.0]);
    assert_close(&bench.ask(|now| now.estimate(Tensor::constant(&[0.0])).batch_sum()), &[4.0]);
}

#[test]
fn a_unit_gaussian_has_the_known_entropy() {
    let bench = Bench::new(&[1], &[0.3], one_number(), "seed=0");
    assert_close(&bench.ask(|now| now.policy.entropy().batch_sum()), &[1.418_939]);
}

#[test]
fn state_dependent_noise_is_a_random_matrix_times_the_features() {
    let mut bench =
        Bench::new(&[2], &[1.0, 2.0], one_number(), "algo.use_sde=true; network.hidden=[]");
    bench.weights = vec![
        ("policy.action.log_std", vec![0.5f32.ln(); 2]),
        ("policy.actor.head.weight", vec![0.0; 2]),
    ];
    assert_close(&bench.ask(|now| now.policy.parameters().exp().batch_sum()), &[1.0, 1.118_034]);
    assert_close(&bench.ask(|now| now.sample(Tensor::constant(&[3.0, -1.0])).batch_sum()), &[0.5]);
}
