//! Random network distillation (Burda et al. 2019): the error of a trained network in imitating a
//! frozen, random one. It is small only where the training has been.

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_env::View;
use rollick_graph::{Adam, Executor, Tensor, Variable};
use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model::{Fitting, Normalizer, ObservationInput, in_passes, usual_encoders};
use super::settings::{CommonSettings, repeats, settings, width};
use super::setup::{Method, Setup};
use super::{Bonus, Past, Tools, Transition};
use crate::Result;
use crate::learning::RowProgram;
use crate::log::Metrics;
use crate::network::Encoder;
use crate::settings::check;

const ADAM_EPSILON: f64 = 1.5e-4;

settings! {
    /// RND's settings.
    pub struct Rnd {
        /// Where the mean and the deviation of observations come from.
        pub statistics: Statistics = Statistics::Running,
        /// The mean to use instead: one number, or one for each quantity or channel.
        pub mean: Option<Vec<f64>> = None,
        /// The deviation that goes with it.
        pub deviation: Option<Vec<f64>> = None,
        /// Make the predictor's dense layers noisy ones. The noise is off while it scores.
        pub noisy: bool = false,
        /// Passes over each update's observations.
        pub n_epochs: usize = 1 => repeats,
    }
    sized {
        /// What reads observations in both networks: by default a layer of 128, `small_cnn` or
        /// `nature_cnn`.
        encoder: Encoder = usual_encoders(128),
        /// Their outputs: by default 6, or 128 for large images.
        features: usize = [6, 6, 128] => width,
        /// Adam's step size: by default 3e-4, or 1e-4 for large images.
        learning_rate: f64 = [3e-4, 3e-4, 1e-4] => check::non_negative,
        /// Observations in each gradient step: by default 128.
        batch_size: usize = [128; 3] => width,
    }
    common {
        weight: 1.0,
        normalize: Discounted,
        clip: f64::INFINITY,
        value_head: true,
        warm_up: 5_000,
        every_steps: 1_024,
    }
}

/// Where the mean and the deviation of observations come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Statistics {
    /// All observations so far.
    Running,
    /// The warm-up's.
    Fixed,
}

/// For each row, the mean squared difference.
fn error(prediction: Tensor, target: Tensor) -> Tensor {
    (prediction - target).square().mean()
}

/// The two networks.
pub struct Distillation {
    config: Rnd,
    normalizer: Normalizer,
    /// The observations that the normalizer has taken in.
    observed: u64,
    input: ObservationInput,
    /// The noise of any noisy layers, which is 0 between gradient steps.
    factors: Vec<Variable>,
    errors: RowProgram,
    pub fitting: Fitting,
}

impl Distillation {
    pub fn declare(config: &Rnd, setup: &mut Setup<'_, '_>) -> Result<Self> {
        let (normalizer, rows) = (Normalizer::declare_for_pixels(setup), config.batch_size());
        config.check_statistics(setup.table, normalizer.width())?;

        let mut network = |name| -> Result<_> {
            let weights = setup.builder.start_group();
            Ok((weights, normalizer.embedder(setup, name, &config.encoder(), config.features())?))
        };
        let ((_, target), (weights, mut predictor)) = (network("target")?, network("predictor")?);
        let factors = if config.noisy { predictor.add_noise(setup.builder) } else { Vec::new() };

        let input = ObservationInput::declare(setup, &normalizer, rows);
        let errors = || error(predictor.forward(&input.read()), target.forward(&input.read()));
        let rule = (Adam { epsilon: ADAM_EPSILON, ..Adam::default() }, config.learning_rate());
        Ok(Self {
            errors: RowProgram::declare(setup.blueprint(), rows, 1, errors),
            fitting: Fitting::declare(setup, "optimizer", &[weights], rule, rows, || {
                vec![("loss", errors().batch_mean())]
            }),
            config: config.clone(),
            observed: 0,
            normalizer,
            input,
            factors,
        })
    }

    /// Takes observations into the statistics, unless those are settled.
    pub fn observe(&mut self, executor: &mut dyn Executor, views: &[View<'_>]) {
        let Rnd { mean, deviation, statistics, warm_up, .. } = &self.config;
        if let (Some(mean), Some(deviation)) = (mean, deviation) {
            self.normalizer.set(executor, mean, deviation);
        } else if *statistics == Statistics::Running || self.observed < *warm_up.max(&1) {
            self.normalizer.adjust(executor, views.iter().copied());
            self.observed += views.len() as u64;
        }
    }

    pub fn errors(&mut self, executor: &mut dyn Executor, views: &[View<'_>], errors: &mut [f32]) {
        self.errors.map(executor, views, errors, |executor, views| {
            self.input.load(executor, views.iter().copied());
        });
    }

    /// Trains the predictor, for some passes over the observations.
    pub fn fit(&mut self, tools: &mut Tools<'_>, views: &[View<'_>], passes: usize) -> Result<()> {
        in_passes(tools, views, (passes, self.config.batch_size()), |tools, batch| {
            self.input.load(tools.executor, batch.iter().copied());
            self.set_noise(tools.executor, || tools.random.sample(StandardNormal));
            let outcome = self.fitting.step(tools.executor, batch.len());
            self.set_noise(tools.executor, || 0.0);
            outcome
        })
    }

    fn set_noise(&self, executor: &mut dyn Executor, mut draw: impl FnMut() -> f32) {
        for &factor in &self.factors {
            executor.write(factor, &(0..factor.shape().size()).map(|_| draw()).collect::<Vec<_>>());
        }
    }
}

impl Rnd {
    fn check_statistics(&self, table: &str, width: usize) -> Result<()> {
        let problem = "has no effect: these observations have no quantities to standardise";
        for (name, list) in [("mean", &self.mean), ("deviation", &self.deviation)] {
            let (key, Some(list)) = (format!("{table}.{name}"), list) else { continue };
            check::that(width > 0, &key, problem)?;
            let problem = format!("must have 1 or {width} numbers, not {}", list.len());
            check::that([1, width].contains(&list.len()), &key, problem)?;
            list.iter().try_for_each(|&value| check::finite(&key, value))?;
        }
        let key = format!("{table}.deviation");
        self.deviation.iter().flatten().try_for_each(|&value| check::positive(&key, value))
    }
}

impl Method for Rnd {
    fn validate(&self, table: &str) -> Result<()> {
        let key = format!("{table}.{}", if self.mean.is_some() { "mean" } else { "deviation" });
        let problem = "needs both `mean` and `deviation` to be given";
        check::that(self.mean.is_some() == self.deviation.is_some(), &key, problem)
    }

    fn common_settings(&self) -> CommonSettings {
        self.common().after_an_update()
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        let model = Distillation::declare(self, setup)?;
        let has_choice = model.normalizer.width() > 0 && self.mean.is_none();
        let changes = [("statistics", !has_choice && self.statistics != Statistics::Running)];
        check::unused_in(
            setup.table,
            &changes,
            "without quantities whose statistics are gathered",
        )?;
        Ok(Box::new(model))
    }
}

impl Bonus for Distillation {
    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        self.errors(tools.executor, &next_observations(transitions), scores);
    }

    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()> {
        let views = next_observations(past.fresh);
        self.observe(tools.executor, &views);
        self.fit(tools, &views, self.config.n_epochs)?;
        self.fitting.conclude(tools.executor, notes);
        Ok(())
    }

    fn save(&self) -> State<'_> {
        let mut state = self.normalizer.save();
        state.put_one("observed", self.observed);
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.observed = state.count("observed")?;
        self.normalizer.restore(state)
    }
}

fn next_observations<'a>(transitions: &[Transition<'a>]) -> Vec<View<'a>> {
    transitions.iter().map(|transition| transition.next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::evaluate;

    #[test]
    fn the_error_is_a_mean_over_the_outputs() {
        let [error] = evaluate(|| {
            error(Tensor::constant(&[1.0, 2.0]), Tensor::constant(&[0.0, 0.0])).flatten()
        });
        assert_eq!(error, 2.5);
    }
}
