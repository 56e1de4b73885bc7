//! Methods that have a say in how an off-policy learner acts, and their list.

use rollick_env::{Batch, Outcome};
use rollick_graph::Executor;
use rollick_state::{State, StateError};

use super::acting::Acting;
use super::advice::{Advice, Teacher};
use crate::Result;
use crate::config::Config;
use crate::experience::Minibatch;
use crate::log::Metrics;
use crate::network::{Builder, OffPolicyNetwork};

pub trait AddOn: Send {
    /// Where its state is in the loop's.
    fn name(&self) -> &'static str;

    /// Every copy has left its episode unfinished.
    fn forget_episodes(&mut self);

    /// Sees the actions before they are taken, and may replace them. `steps` are the run's so far.
    fn before_step(
        &mut self,
        executor: &mut dyn Executor,
        observations: &Batch,
        acting: &mut Acting,
        steps: u64,
    ) -> Result<()>;

    fn after_step(&mut self, outcomes: &[Outcome]);

    /// Sees each minibatch before the algorithm learns from it.
    fn after_sampling(&mut self, executor: &mut dyn Executor, batch: &Minibatch) -> Result<()>;

    /// Whom it asks, if anyone.
    fn teacher(&mut self) -> Option<&mut Teacher>;

    fn report(&self, metrics: &mut Metrics);

    fn save(&self) -> State<'_>;

    /// Restores all but its random stream.
    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError>;

    fn restore_stream(&mut self, state: &State<'_>) -> Result<(), StateError>;
}

/// Each one that `config` switches on.
pub fn declare(
    builder: &mut Builder<'_>,
    config: &Config,
    network: &dyn OffPolicyNetwork,
    acting: &Acting,
    minibatch_rows: usize,
) -> Result<Vec<Box<dyn AddOn>>> {
    let mut add_ons = Vec::<Box<dyn AddOn>>::new();
    if let Some(advice) = &config.advice {
        let student = Advice::declare(advice, builder, config, network, acting, minibatch_rows);
        add_ons.push(Box::new(student?));
    }
    Ok(add_ons)
}
