//! Random network distillation on its own, for observations from anywhere.

use rollick_env::{Batch, Space};

use super::runner::Runner;
use crate::Result;
use crate::bonus::Distillation;
use crate::config::Config;
use crate::log::Metrics;
use crate::network::ObservationKind;

/// A measure of how unlike an observation is to the ones that it was fitted on.
pub struct Novelty {
    runner: Runner,
    model: Distillation,
}

impl Novelty {
    /// Takes the networks of `config.bonus.rnd`, with the config's `seed` and `threads`.
    pub fn new(space: Space, config: &Config) -> Result<Self> {
        let (mut runner, mut model) = Runner::new(space, "bonus.rnd", config, |setup| {
            let mut rnd = config.bonus.rnd.clone().unwrap_or_default();
            rnd.settle(ObservationKind::of(&setup.spaces.observation, &config.network), false);
            Distillation::declare(&rnd, setup)
        })?;
        model.observe(&mut runner.executor, &[]);
        Ok(Self { runner, model })
    }

    /// Trains on the observations for some passes, and returns the mean loss of the last one.
    pub fn fit(&mut self, observations: &Batch, epochs: usize) -> Result<f64> {
        let (views, mut notes) =
            (self.runner.views_to_fit(observations, epochs)?, Metrics::default());
        self.model.observe(&mut self.runner.executor, &views);
        for _ in 0..epochs {
            self.model.fit(&mut self.runner.tools(), &views, 1)?;
            self.model.fitting.conclude(&mut self.runner.executor, &mut notes);
        }
        Ok(notes.get("loss").unwrap_or(f64::NAN))
    }

    /// The predictor's error at each observation. Asking changes nothing.
    pub fn score(&mut self, observations: &Batch) -> Result<Vec<f32>> {
        let (views, mut errors) =
            (self.runner.views(observations)?, vec![0.0; observations.copies()]);
        self.model.errors(&mut self.runner.executor, &views, &mut errors);
        Ok(errors)
    }
}
