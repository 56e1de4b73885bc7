//! What runs a network that stands alone, and checks its inputs.

use rollick_env::{Batch, Space, Spaces, View};
use rollick_graph::{Blueprint, Cpu};
use rollick_state::{Random, stream};

use crate::bonus::{Setup, Tools, repeats};
use crate::config::Config;
use crate::experience::ObservationCheck;
use crate::machine::ensure_fits;
use crate::network::Builder;
use crate::{Error, Result};

pub struct Runner {
    pub executor: Cpu,
    space: Space,
    check: ObservationCheck,
    random: Random,
}

impl Runner {
    /// Declares a model under the name `table`, and starts its weights from the config's seed.
    pub fn new<M>(
        space: Space,
        table: &str,
        config: &Config,
        declare: impl FnOnce(&mut Setup<'_, '_>) -> Result<M>,
    ) -> Result<(Self, M)> {
        space.validate("obs").map_err(Error::Input)?;
        let spaces = &Spaces { observation: space.clone(), action: Space::discrete(1) };
        let (context, mut blueprint) = (config.context()?, Blueprint::default());
        let mut builder = Builder::new(&mut blueprint);
        let model = builder.scoped(table, |builder| {
            declare(&mut Setup { builder, table, context, spaces, joint_rows: None })
        })?;

        let (initializers, threads) = (builder.initializers, config.thread_count());
        ensure_fits(Cpu::planned_bytes(&blueprint, threads), "the sizes of its networks")?;
        let mut executor = Cpu::new(&blueprint, threads);
        initializers.iter().for_each(|each| each.apply(&mut executor, config.seed));

        let (check, random) = (ObservationCheck::new(spaces), stream(config.seed, table));
        Ok((Self { executor, space, check, random }, model))
    }

    pub fn tools(&mut self) -> Tools<'_> {
        Tools { executor: &mut self.executor, random: &mut self.random }
    }

    /// [`Runner::views`] that are to be fitted for `epochs` passes.
    pub fn views_to_fit<'a>(&self, batch: &'a Batch, epochs: usize) -> Result<Vec<View<'a>>> {
        repeats("epochs", epochs)?;
        let views = Some(self.views(batch)?).filter(|views| !views.is_empty());
        views.ok_or_else(|| Error::Input("fitting needs at least one observation".into()))
    }

    pub fn views<'a>(&self, batch: &'a Batch) -> Result<Vec<View<'a>>> {
        if !self.check.fits(batch) {
            return Err(Error::Input(format!("this network takes observations of {}", self.space)));
        }
        self.check.ensure_no_fault(batch)?;
        Ok(batch.views().collect())
    }
}
