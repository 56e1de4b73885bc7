//! Acting in environments, and keeping what happened.

mod checked;
mod collector;
mod conditions;
mod discounted;
mod episodes;
mod memories;
mod moments;
mod native;
mod normalizer;
mod replay;
mod rollout;
mod scale;
mod shaping;
mod source;

pub use checked::{CheckedEnv, ObservationCheck};
pub use collector::Collector;
pub use discounted::DiscountedSums;
pub use episodes::Episode;
pub use memories::Memories;
pub use moments::Moments;
pub use native::{NativeEnvironments, Simulated};
pub use normalizer::ObservationStatistics;
pub use replay::{Minibatch, Replay, ReplayShape, Stretch, Unrolled};
pub use rollout::{ExtraColumn, Rollout, RolloutPlan, RolloutShape};
pub use scale::ScaleProbe;
pub use shaping::RewardShaping;
pub use source::{Environments, Purpose};

pub(crate) use source::{spaces_of_tasks, training_copies};
