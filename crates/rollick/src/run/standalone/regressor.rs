//! A network from an observation to one number, fitted to a user's own targets.

use rollick_env::{Batch, Space};
use rollick_graph::{Adam, Column, Element, Values};
use serde::Deserialize;

use super::runner::Runner;
use crate::bonus::{Fitting, Normalizer, ObservationInput, Setup, in_passes, width};
use crate::config::Config;
use crate::experience::Moments;
use crate::learning::RowProgram;
use crate::log::Metrics;
use crate::network::{Activation, Encoder, ObservationKind};
use crate::settings::check;
use crate::{Error, Result};

const TABLE: &str = "regressor";

/// The settings of a [`Regressor`].
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegressorConfig {
    encoder: Option<Encoder>,
    learning_rate: f64,
    batch_size: usize,
    seed: u64,
    threads: Option<usize>,
}

/// It minimises the squared error. Inputs are standardised by all so far, and targets by the first fit's.
pub struct Regressor {
    runner: Runner,
    model: Model,
    /// The mean and the deviation of the targets, once it has seen any.
    target_scale: Option<(f64, f64)>,
}

struct Model {
    normalizer: Normalizer,
    input: ObservationInput,
    targets: Column,
    predictions: RowProgram,
    fitting: Fitting,
}

impl Model {
    fn declare(config: &RegressorConfig, setup: &mut Setup<'_, '_>) -> Result<Self> {
        let usual = match ObservationKind::of(&setup.spaces.observation, setup.context.network) {
            ObservationKind::Vector => Encoder::Layers(Activation::Relu.after_each(&[64, 64])),
            ObservationKind::SmallImage => Encoder::SmallCnn,
            ObservationKind::LargeImage => Encoder::NatureCnn,
        };
        let (normalizer, weights) = (Normalizer::declare(setup), setup.builder.start_group());
        let network =
            normalizer.embedder(setup, "network", config.encoder.as_ref().unwrap_or(&usual), 1)?;

        let (rows, rule) = (config.batch_size, (Adam::default(), config.learning_rate));
        let input = ObservationInput::declare(setup, &normalizer, rows);
        let targets = setup.blueprint().column(Element::F32, &[1], rows);
        let predict = || network.forward(&input.read());
        let loss = || vec![("loss", (predict() - targets.read()).square().sum().batch_mean())];
        Ok(Self {
            predictions: RowProgram::declare(setup.blueprint(), rows, 1, predict),
            fitting: Fitting::declare(setup, "optimizer", &[weights], rule, rows, loss),
            normalizer,
            input,
            targets,
        })
    }
}

impl Regressor {
    /// An untrained network for observations of `space`.
    pub fn new(space: Space, config: &RegressorConfig) -> Result<Self> {
        check::non_negative("learning_rate", config.learning_rate)?;
        width("batch_size", config.batch_size)?;
        config.threads.map_or(Ok(()), |threads| check::within("threads", threads, 1..=1_024))?;

        let run = Config { seed: config.seed, threads: config.threads, ..Config::default() };
        let (runner, model) =
            Runner::new(space, TABLE, &run, |setup| Model::declare(config, setup))?;
        Ok(Self { runner, model, target_scale: None })
    }

    /// Trains for some passes, and returns the last one's mean squared error in the targets' units.
    pub fn fit(&mut self, observations: &Batch, targets: &[f32], epochs: usize) -> Result<f64> {
        let (views, model) = (self.runner.views_to_fit(observations, epochs)?, &mut self.model);
        if targets.len() != views.len() || !targets.iter().all(|target| target.is_finite()) {
            return Err(Error::Input(
                "fitting needs one finite target for each observation".into(),
            ));
        }

        model.normalizer.adjust(&mut self.runner.executor, views.iter().copied());
        let (mean, deviation) = *self.target_scale.get_or_insert_with(|| scale_of(targets));
        let targets = targets.iter().map(|&target| ((f64::from(target) - mean) / deviation) as f32);
        let samples: Vec<_> = views.into_iter().zip(targets).collect();

        let mut notes = Metrics::default();
        for _ in 0..epochs {
            in_passes(
                &mut self.runner.tools(),
                &samples,
                (1, model.predictions.rows),
                |tools, batch| {
                    let (views, targets): (Vec<_>, Vec<_>) = batch.iter().copied().unzip();
                    model.input.load(tools.executor, views.into_iter());
                    tools.executor.write_rows(model.targets, 0, Values::F32(&targets));
                    model.fitting.step(tools.executor, batch.len())
                },
            )?;
            model.fitting.conclude(&mut self.runner.executor, &mut notes);
        }
        Ok(notes.get("loss").unwrap_or(f64::NAN) * deviation.powi(2))
    }

    /// Its number for each observation. Asking changes nothing.
    pub fn predict(&mut self, observations: &Batch) -> Result<Vec<f32>> {
        let (views, Model { predictions, input, .. }) =
            (self.runner.views(observations)?, &mut self.model);
        let mut outputs = vec![0.0; views.len()];
        predictions.map(&mut self.runner.executor, &views, &mut outputs, |executor, views| {
            input.load(executor, views.iter().copied());
        });

        let (mean, deviation) = self.target_scale.unwrap_or((0.0, 1.0));
        Ok(outputs
            .into_iter()
            .map(|output| (mean + deviation * f64::from(output)) as f32)
            .collect())
    }
}

/// Targets that are all alike say nothing of the scale of later ones, which is then taken as 1.
fn scale_of(targets: &[f32]) -> (f64, f64) {
    let mut moments = Moments::new(1);
    moments.add(targets);
    let varies = targets.iter().any(|&target| target != targets[0]);
    (moments.means()[0], moments.deviations().next().filter(|_| varies).unwrap_or(1.0))
}
