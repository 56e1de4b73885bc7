//! Small games of Rollick's own, which call for memory, vision, exploration or generalisation.

mod bricks;
mod catch;
mod cue;
mod goals;
mod levels;
mod rooms;
mod screen;

pub use bricks::Bricks;
pub use catch::{Catch, CatchPixels};
pub use cue::Cue;
pub use goals::Goals;
pub use levels::{Levels, Look};
pub use rooms::Rooms;
