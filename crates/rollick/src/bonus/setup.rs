//! From a bonus's table to the bonus.

use rollick_env::Spaces;
use rollick_graph::Blueprint;

use super::Bonus;
use super::settings::CommonSettings;
use crate::context::Context;
use crate::network::Builder;
use crate::{Error, Result};

/// A bonus's table.
pub trait Method {
    /// Checks how its keys combine.
    fn validate(&self, _table: &str) -> Result<()> {
        Ok(())
    }

    fn common_settings(&self) -> CommonSettings;

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>>;
}

/// What a bonus is declared with.
pub struct Setup<'a, 'b> {
    pub(crate) builder: &'a mut Builder<'b>,
    /// The key of its table.
    pub(crate) table: &'a str,
    pub(crate) context: Context<'a>,
    pub(crate) spaces: &'a Spaces,
    /// The rows of a rollout, if the algorithm has a loss that a bonus can join.
    pub(crate) joint_rows: Option<usize>,
}

impl Setup<'_, '_> {
    /// Where its variables, columns and programs go. Declaring should allocate nothing large.
    pub(crate) fn blueprint(&mut self) -> &mut Blueprint {
        self.builder.blueprint
    }

    /// The run's seed, steps, environment and network.
    pub fn config(&self) -> Context<'_> {
        self.context
    }

    /// The spaces of transitions: the environment's, with frames stacked.
    pub fn spaces(&self) -> Spaces {
        let observation = self.spaces.observation.stacked(self.context.env.frame_stack);
        Spaces { observation, action: self.spaces.action.clone() }
    }

    /// The rows that columns need, for minibatches and for any joint loss.
    pub(crate) fn rows(&self, batch_size: usize, is_joint: bool) -> Result<usize> {
        if !is_joint {
            return Ok(batch_size);
        }
        self.joint_rows.map(|rows| rows.max(batch_size)).ok_or_else(|| {
            let (key, algo) = (format!("{}.joint", self.table), self.context.algo);
            let problem = format!("needs ppo, a2c or vpg: {algo} has no loss on a rollout to join");
            Error::setting(&key, problem)
        })
    }
}
