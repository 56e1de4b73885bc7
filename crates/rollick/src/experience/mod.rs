//! Acting in environments, and keeping what happened.

mod checked;
mod collector;
mod conditions;
mod discounted;
mod episodes;
mod memories;
mod moments;
mod normalizer;
mod replay;
mod scale;
mod shaping;

pub use checked::{CheckedEnv, ObservationCheck};
pub use collector::Collector;
pub use conditions::Conditions;
pub use discounted::DiscountedSums;
pub use episodes::Episode;
pub use memories::Memories;
pub use moments::Moments;
pub use normalizer::ObservationStatistics;
pub use replay::{
    GoalSelection, Minibatch, REPLAY, Relabelling, Replay, ReplayShape, Stretch, Unrolled,
};
pub use scale::ScaleProbe;
pub use shaping::RewardShaping;
