//! All of a run's regularisers, as a training loop drives them. With none, nothing changes.

use rollick_graph::{Blueprint, Executor, NO_ROW, Tensor};
use rollick_state::{Random, State, StateError, stream};

use super::config::RegularizerConfig;
use super::{Loss, Predictions, Regularizer, Setup, Stage};
use crate::Result;
use crate::network::{Encoded, Inputs, NetworkOutput, Preprocessor};

/// A loop's network.
type Forward<'a> = &'a dyn Fn(&Encoded) -> NetworkOutput;

pub struct Regularizers {
    parts: Vec<Part>,
    preprocessor: Preprocessor,
    /// The network's own.
    state_widths: Vec<usize>,
    /// How many of those a twin derives from the network's, and so does not keep.
    shared_states: usize,
}

struct Part {
    name: String,
    regularizer: Box<dyn Regularizer>,
    random: Random,
}

/// The regularisers' terms of a loss.
pub struct Penalties(Vec<Loss>);

impl Regularizers {
    /// `state_widths` are the network's.
    pub fn declare(
        config: &RegularizerConfig,
        mut setup: Setup<'_>,
        state_widths: Vec<usize>,
        seed: u64,
    ) -> Result<Self> {
        let (preprocessor, shared_states) =
            (setup.preprocessor.clone(), setup.recalls_action.into());
        let mut all = Self { parts: Vec::new(), preprocessor, state_widths, shared_states };
        for (name, method) in config.methods() {
            all.push(&name, method.declare(&mut setup)?, seed);
        }
        Ok(all)
    }

    pub fn push(&mut self, name: &str, regularizer: Box<dyn Regularizer>, seed: u64) {
        let random = stream(seed, &format!("regularizer.{name}"));
        self.parts.push(Part { name: name.to_owned(), regularizer, random });
    }

    /// All that a loop must remember from step to step: the network's states, then each twin's.
    pub fn state_widths(&self) -> Vec<usize> {
        let twins = self.all().filter(|each| each.has_twin()).count();
        [self.state_widths.clone(), self.state_widths[self.shared_states..].repeat(twins)].concat()
    }

    /// Gives them the loop's stored inputs, and what its losses aim for.
    pub fn attach<const N: usize>(
        &mut self,
        blueprint: &mut Blueprint,
        inputs: &dyn Fn() -> Inputs,
        targets: &dyn Fn() -> [Tensor; N],
    ) {
        let encoded = || self.preprocessor.encode(&inputs());
        let targets: [_; N] = std::array::from_fn(|index| move || targets()[index]);
        let targets = targets.each_ref().map(|target| target as _);
        for part in &mut self.parts {
            part.regularizer.attach(blueprint, &encoded, &targets);
        }
    }

    pub fn encode(&self, inputs: &Inputs, stage: Stage) -> Encoded {
        let mut encoded = self.preprocessor.encode(inputs);
        encoded.0.states.truncate(self.state_widths.len());
        if stage != Stage::Clean {
            self.all().for_each(|each| each.alter(&mut encoded, stage));
        }
        encoded
    }

    /// Noisy versions of the training batch, and the share of the objective that they get.
    pub fn noisy_passes(&self, inputs: &Inputs) -> Option<(f32, Vec<Encoded>)> {
        self.all().find_map(|each| each.noisy_passes(&self.encode(inputs, Stage::Training)))
    }

    /// What the losses aim for, in place of the attached targets.
    pub fn targets<const N: usize>(&self, mut targets: [Tensor; N]) -> [Tensor; N] {
        self.all().for_each(|each| each.alter_targets(&mut targets));
        targets
    }

    /// The same for a column that the host has, at the rows of the latest batch.
    pub fn host_targets(&self, column: &[f32], rows: &[u32]) -> impl Iterator<Item = f32> + Clone {
        let rows = rows.iter().enumerate().filter(|(_, row)| **row != NO_ROW);
        rows.map(|(position, &row)| {
            self.all()
                .fold(column[row as usize], |value, each| each.host_target(column, position, value))
        })
    }

    pub fn penalties(&self, inputs: &Inputs, output: Forward<'_>) -> Penalties {
        if self.parts.is_empty() {
            return Penalties(Vec::new());
        }
        let [acted, trained] =
            &[Stage::Replaying, Stage::Training].map(|stage| output(&self.encode(inputs, stage)));
        let twins = self.twins(inputs, Stage::Replaying, output);
        let losses = self
            .all()
            .zip(twins)
            .flat_map(|(each, twin)| each.losses(&Predictions { acted, trained, twin }));
        Penalties(losses.collect())
    }

    /// What the twins remember after a step.
    pub fn twin_states(&self, inputs: &Inputs, stage: Stage, output: Forward<'_>) -> Vec<Tensor> {
        let twins = self.twins(inputs, stage, output).into_iter().flatten();
        twins.flat_map(|twin| twin.states).collect()
    }

    /// Starts a rollout, or off-policy a gradient step.
    pub fn begin_round(&mut self, executor: &mut dyn Executor) {
        for Part { regularizer, random, .. } in &mut self.parts {
            regularizer.begin_round(executor, random);
        }
    }

    pub fn before_acting(&mut self, executor: &mut dyn Executor, copies: usize) {
        for Part { regularizer, random, .. } in &mut self.parts {
            regularizer.before_acting(executor, random, copies);
        }
    }

    pub fn before_learning(&mut self, executor: &mut dyn Executor, rows: &[u32]) {
        for Part { regularizer, random, .. } in &mut self.parts {
            regularizer.before_learning(executor, random, rows);
        }
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        self.parts.iter().for_each(|part| state.put_stream(&part.name, &part.random));
        state
    }

    pub fn restore_streams(&mut self, state: &State<'_>) -> Result<(), StateError> {
        let restore = |part: &mut Part| state.fill_stream(&part.name, &mut part.random);
        self.parts.iter_mut().try_for_each(restore)
    }

    fn all(&self) -> impl Iterator<Item = &dyn Regularizer> + Clone {
        self.parts.iter().map(|part| &*part.regularizer)
    }

    /// For each regulariser, the output for its twin.
    fn twins(
        &self,
        inputs: &Inputs,
        stage: Stage,
        output: Forward<'_>,
    ) -> Vec<Option<NetworkOutput>> {
        let (own, mut rest) = inputs.states.split_at(self.state_widths.len());
        let twin = |regularizer: &dyn Regularizer| {
            regularizer.has_twin().then(|| {
                let kept =
                    rest.split_off(..own.len() - self.shared_states).expect("a twin's states");
                let mut inputs = Inputs {
                    states: [&own[..self.shared_states], kept].concat(),
                    ..inputs.clone()
                };
                let is_altered = regularizer.twin(&mut inputs);
                output(&self.encode(&inputs, if is_altered { stage } else { Stage::Clean }))
            })
        };
        self.all().map(twin).collect()
    }
}

impl Penalties {
    /// Every optimiser's loss gets them all, and follows what its own weights can change.
    pub fn added_to(&self, loss: Tensor) -> Tensor {
        let terms = self.0.iter().filter(|term| term.weight != 0.0);
        terms.fold(loss, |sum, term| sum + term.weight as f32 * term.value)
    }

    pub fn statistics(&self) -> impl Iterator<Item = (String, Tensor)> {
        self.0.iter().map(|term| (term.name.to_owned(), term.value))
    }
}

#[cfg(test)]
mod tests {
    use rollick_env::Space;
    use rollick_graph::gradients;

    use super::*;
    use crate::Settings;
    use crate::network::tests::Bench;

    #[test]
    fn the_penalties_have_the_gradient_of_their_finite_differences() {
        const STEP: f32 = 1e-3;
        for loss in ["squared", "kl"] {
            let table = format!(
                "regularizer={{bottleneck={{size=3, beta=0.1, weight_decay=0.1}}, \
                 mirror={{loss='{loss}', observation_signs=[-1, 1], action_order=[1, 0]}}}}"
            );
            let network =
                format!("network={{hidden=[3], critic='shared', output.gain=1}}; {table}");
            let mut bench = Bench::new(&[2], &[0.3, -0.8, 1.1, 0.4], Space::discrete(2), &network);

            let config = Settings::from_toml(&format!("env.id='bench'\n{table}"), "test")
                .unwrap()
                .resolve()
                .unwrap();
            let (blueprint, preprocessor) = (&mut bench.blueprint, &bench.network.preprocessor);
            let setup = Setup { blueprint, preprocessor, rows: 2, recalls_action: false };
            let all = Regularizers::declare(&config.regularizer, setup, Vec::new(), 0).unwrap();
            let penalty = |bench: &Bench, inputs: &Inputs| {
                all.penalties(inputs, &|encoded| bench.network.predict(encoded).output())
                    .added_to(0.0.into())
            };

            for name in [
                "policy.actor.latent.mean.weight",
                "policy.actor.latent.deviation.weight",
                "policy.actor.head.weight",
                "policy.critic.head.weight",
            ] {
                let (_, weight) =
                    bench.blueprint.named_variables().find(|(own, _)| own == name).unwrap();
                bench.weights.clear();
                let start = bench.compute(|_| weight.read());
                let slopes =
                    bench.compute(|inputs| gradients(penalty(&bench, inputs), &[weight.read()])[0]);

                let [below, above] = [-STEP, STEP].map(|step| {
                    let moved =
                        start.iter().zip(&slopes).map(|(x, slope)| x + step * slope.signum());
                    bench.weights = vec![(name, moved.collect())];
                    bench.compute(|inputs| penalty(&bench, inputs))[0]
                });
                let (measured, expected) = (
                    (above - below) / (2.0 * STEP),
                    slopes.iter().map(|slope| slope.abs()).sum::<f32>(),
                );
                assert!((measured / expected - 1.0).abs() < 0.01, "{name}: {measured} {expected}");
            }
        }
    }
}
