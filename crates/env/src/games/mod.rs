//! Small games of Rollick's own, which call for memory or for vision.

mod bricks;
mod catch;
mod cue;
mod screen;

pub use bricks::Bricks;
pub use catch::Catch;
pub use cue::Cue;
