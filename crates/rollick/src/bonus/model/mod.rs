//! The pieces that the bonuses' models are made of.

mod actions;
mod columns;
mod fitting;
mod memories;
mod normalizer;

pub use actions::ActionCode;
pub use columns::{ObservationInput, TransitionColumns};
pub use fitting::{Fitting, in_passes};
pub use memories::{EpisodeMemories, Judgement, MemoryPlan, Replacement};
pub use normalizer::Normalizer;

use crate::network::{Encoder, Layer};

/// For each kind of observation, an encoder that ends in a ReLU. For vectors it is one layer of
/// `width`.
pub fn usual_encoders(width: usize) -> [Encoder; 3] {
    [
        Encoder::Layers(vec![Layer::Linear(width), Layer::Relu]),
        Encoder::SmallCnn,
        Encoder::NatureCnn,
    ]
}
