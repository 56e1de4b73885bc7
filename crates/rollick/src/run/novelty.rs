//! Random network distillation on its own, for observations from anywhere.

use rollick_env::{Batch, Space, Spaces, View};
use rollick_graph::{Blueprint, Cpu};
use rollick_state::{Random, stream};

use crate::bonus::{Distillation, Setup, Tools, repeats};
use crate::config::Config;
use crate::experience::ObservationCheck;
use crate::log::Metrics;
use crate::machine::ensure_fits;
use crate::network::{Builder, ObservationKind};
use crate::{Error, Result};

/// A measure of how unlike an observation is to the ones that it was fitted on.
pub struct Novelty {
    space: Space,
    check: ObservationCheck,
    model: Distillation,
    executor: Cpu,
    random: Random,
}

impl Novelty {
    /// Takes the networks of `config.bonus.rnd`, with the config's `seed` and `threads`.
    pub fn new(space: Space, config: &Config) -> Result<Self> {
        space.validate("obs").map_err(Error::Input)?;
        let mut rnd = config.bonus.rnd.clone().unwrap_or_default();
        rnd.settle(ObservationKind::of(&space, &config.network), false);

        let spaces = &Spaces { observation: space.clone(), action: Space::discrete(1) };
        let (table, mut blueprint) = ("bonus.rnd", Blueprint::default());
        let builder = &mut Builder::new(&mut blueprint);
        let mut model = builder.scoped(table, |builder| {
            Distillation::declare(
                &rnd,
                &mut Setup { builder, table, context: config.context()?, spaces, joint_rows: None },
            )
        })?;

        let (initializers, threads) =
            (std::mem::take(&mut builder.initializers), config.thread_count());
        ensure_fits(Cpu::planned_bytes(&blueprint, threads), "the sizes of its networks")?;
        let mut executor = Cpu::new(&blueprint, threads);
        initializers.iter().for_each(|each| each.apply(&mut executor, config.seed));
        model.observe(&mut executor, &[]);

        let (check, random) = (ObservationCheck::new(spaces), stream(config.seed, table));
        Ok(Self { space, check, model, executor, random })
    }

    /// Trains on the observations for some passes, and returns the mean loss of the last one.
    pub fn fit(&mut self, observations: &Batch, epochs: usize) -> Result<f64> {
        repeats("epochs", epochs)?;
        let (views, mut notes) = (self.views(observations)?, Metrics::default());
        if views.is_empty() {
            return Err(Error::Input("fitting needs at least one observation".into()));
        }

        self.model.observe(&mut self.executor, &views);
        for _ in 0..epochs {
            let mut tools = Tools { executor: &mut self.executor, random: &mut self.random };
            self.model.fit(&mut tools, &views, 1)?;
            notes = Metrics::default();
            self.model.fitting.conclude(&mut self.executor, &mut notes);
        }
        Ok(notes.get("loss").unwrap_or(f64::NAN))
    }

    /// The predictor's error at each observation. Asking changes nothing.
    pub fn score(&mut self, observations: &Batch) -> Result<Vec<f32>> {
        let (views, mut errors) = (self.views(observations)?, vec![0.0; observations.copies()]);
        self.model.errors(&mut self.executor, &views, &mut errors);
        Ok(errors)
    }

    /// The space of its observations.
    pub fn space(&self) -> &Space {
        &self.space
    }

    fn views<'a>(&self, batch: &'a Batch) -> Result<Vec<View<'a>>> {
        if !self.check.fits(batch) {
            return Err(Error::Input(format!("this RND takes observations of {}", self.space)));
        }
        match self.check.first_fault(batch, 0..batch.copies()) {
            Some((row, fault)) => Err(Error::Input(format!("observation {row} has {fault}"))),
            None => Ok(batch.views().collect()),
        }
    }
}
