//! Methods that have a say in how an off-policy learner acts.

use rollick_env::{Batch, Outcome};
use rollick_graph::Executor;
use rollick_state::{State, StateError};

use super::acting::Acting;
use crate::Result;
use crate::experience::Minibatch;
use crate::log::Metrics;
use crate::train::Teacher;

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
