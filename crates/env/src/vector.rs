//! The interface between training and environments.

use rollick_state::State;

use crate::{Batch, Frame, Spaces, Values};

/// Whatever an environment raises. It reaches the caller of training unchanged.
pub type EnvError = Box<dyn std::error::Error + Send + Sync>;

/// Several copies of an environment, which step together and restart by themselves.
pub trait VectorEnv: Send {
    /// The spaces of one copy.
    fn spaces(&self) -> &Spaces;

    /// The number of copies.
    fn copies(&self) -> usize;

    /// Starts a new episode in every copy, each from its own seed.
    fn reset(&mut self, seeds: &[u64], observations: &mut Batch) -> Result<(), EnvError>;

    /// Steps every copy. `actions` is `[copy][number]`, in the environment's own units, with the
    /// leaves of an action one after another.
    fn step(&mut self, actions: &[f32], step: &mut Step) -> Result<(), EnvError>;

    /// All that [`VectorEnv::restore`] needs to continue from here.
    fn save(&self) -> Result<State<'_>, EnvError>;

    /// Returns to a saved moment, if it can.
    fn restore(&mut self, state: &State<'_>) -> Result<Restored, EnvError>;

    /// The running statistics by which wrappers rescale what the copies give. A policy keeps them.
    fn statistics(&self) -> Result<State<'static>, EnvError> {
        Ok(State::default())
    }

    /// Takes a policy's [`VectorEnv::statistics`], before a reset.
    fn adopt_statistics(&mut self, _statistics: &State<'_>) -> Result<(), EnvError> {
        Ok(())
    }

    /// What steps would have given, had they achieved these goals while those were desired. Both
    /// are leaves of one frame. Hindsight replay needs it.
    fn goal_outcomes(
        &mut self,
        _achieved: &Values,
        _desired: &Values,
    ) -> Result<Option<GoalOutcomes>, EnvError> {
        Ok(None)
    }

    /// A picture of the first copy, if it has one. After an ending, it shows that episode's last
    /// moment.
    fn render(&mut self) -> Result<Option<Frame>, EnvError> {
        Ok(None)
    }
}

/// An answer for each pair of goals in [`VectorEnv::goal_outcomes`].
#[derive(Clone, Debug, PartialEq)]
pub struct GoalOutcomes {
    /// The rewards.
    pub rewards: Vec<f32>,
    /// Whether each step ends its episode. Without this, each ends as it really did.
    pub terminated: Option<Vec<bool>>,
}

/// What one step of every copy produced. The caller owns and reuses it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// What each copy acts on next: after an ending, the first observation of a new episode.
    pub observations: Batch,
    /// Each copy's reward.
    pub rewards: Vec<f64>,
    /// What became of each copy's episode.
    pub outcomes: Vec<Outcome>,
    /// The true last observation of each episode that ended. Other copies' entries are stale.
    pub final_observations: Batch,
    /// What the environment says about the episodes that ended in this step.
    pub reports: Vec<Report>,
}

/// A number that describes a finished episode, such as whether it succeeded.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// The copy whose episode it was.
    pub copy: usize,
    /// The number's name.
    pub key: String,
    /// The number.
    pub value: f64,
}

impl Report {
    /// The key under which 1 is a success and 0 a failure.
    pub const SUCCESS: &str = "is_success";
    /// The key which says that an ending was only a lost life, in a game that goes on.
    pub const LOST_LIFE: &str = "rollick/lost_life";
}

/// What a step did to an episode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The episode goes on.
    Continued,
    /// The episode is over, and nothing would have followed.
    Terminated,
    /// The episode was cut short, so its last state still has a value.
    Truncated,
    /// There was no transition: the copy ignored its action and began a new episode. This follows
    /// each ending in environments that can only restart on the next step.
    Idle,
}

/// How well an environment returned to a saved moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Restored {
    /// It will continue as it would have.
    Exactly,
    /// It is back in its episodes, but later ones may differ, for the given reason.
    Partly(String),
    /// It could not, for the given reason, and needs a reset.
    No(String),
}

impl Step {
    /// Room for a step of `env`.
    pub fn new(env: &dyn VectorEnv) -> Self {
        Self::zeros(env.spaces(), env.copies())
    }

    pub(crate) fn zeros(spaces: &Spaces, copies: usize) -> Self {
        let observations = Batch::zeros(&spaces.observation, copies);
        Self {
            final_observations: observations.clone(),
            observations,
            reports: Vec::new(),
            rewards: vec![0.0; copies],
            outcomes: vec![Outcome::Continued; copies],
        }
    }

    /// Takes a step of the copies from `first` on, with its reports.
    pub(crate) fn put(&mut self, first: usize, part: &mut Self) {
        let copies = first..first + part.rewards.len();
        self.rewards[copies.clone()].copy_from_slice(&part.rewards);
        self.outcomes[copies].copy_from_slice(&part.outcomes);
        self.observations.put_all(first, &part.observations);

        for (copy, _) in part.outcomes.iter().enumerate().filter(|(_, own)| own.is_ending()) {
            self.final_observations.put(first + copy, part.final_observations.view(copy));
        }
        let renumber = |report: Report| Report { copy: first + report.copy, ..report };
        self.reports.extend(part.reports.drain(..).map(renumber));
    }
}

impl Restored {
    /// How well two parts were restored together: as well as the worse of them.
    pub fn and(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::No(_), _) | (_, Self::Exactly) | (Self::Partly(_), Self::Partly(_)) => self,
            _ => other,
        }
    }
}

impl Outcome {
    /// Whether the step was its episode's last.
    pub fn is_ending(self) -> bool {
        matches!(self, Self::Terminated | Self::Truncated)
    }
}
