//! The off-policy loop: act with noise, keep what happened, and learn from samples of it.

mod acting;
mod add_on;
mod advice;
mod ddpg;
mod dqn;
mod exploration;
mod input_columns;
mod learner;
mod lesson;
mod naf;
mod progress;
mod rdpg;
mod rewards;
mod sac;
mod settings;
mod target;
mod td3;

use rollick_graph::Executor;
use rollick_state::{State, StateError};

pub use advice::{AdviceConfig, AskRule, Teacher};
pub use ddpg::Ddpg;
pub use dqn::Dqn;
pub use naf::{Naf, NafBaseline};
pub use rdpg::Rdpg;
pub use sac::Sac;
pub use td3::Td3;

use crate::Result;
use crate::experience::{Replay, Stretch};
use crate::log::Metrics;
use crate::settings::Clock;
use lesson::Lesson;

/// An episode that goes on for this many steps counts as one more, so that a wait for episodes ends.
const LONGEST_EPISODE: usize = 1_000;

/// The part that makes the loop one algorithm or another.
trait Update: Send {
    /// Takes one gradient step on the minibatch that the lesson holds.
    fn learn(
        &mut self,
        executor: &mut dyn Executor,
        lesson: &mut Lesson,
        clock: &Clock,
    ) -> Result<()>;

    /// Follows each step of the copies, with the run's steps before it and after it.
    fn stepped(&mut self, _executor: &mut dyn Executor, _steps: [u64; 2], _clock: &Clock) {}

    /// Whether to call [`Update::episode_ended`].
    fn learns_from_episodes(&self) -> bool {
        false
    }

    /// Follows an episode, with as much of it as was played after the warm-up.
    fn episode_ended(
        &mut self,
        _executor: &mut dyn Executor,
        _episode: Stretch,
        _replay: &Replay,
        _clock: &Clock,
    ) -> Result<()> {
        Ok(())
    }

    /// Forgets the statistics gathered so far.
    fn clear(&mut self, executor: &mut dyn Executor);

    fn report(&self, executor: &dyn Executor, metrics: &mut Metrics);

    /// What it keeps outside the executor.
    fn save(&self) -> State<'_> {
        State::default()
    }

    fn restore(&mut self, _state: &State<'_>) -> Result<(), StateError> {
        Ok(())
    }
}
