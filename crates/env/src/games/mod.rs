//! Small games of Rollick's own, which call for memory, vision or exploration.

mod bricks;
mod catch;
mod cue;
mod rooms;
mod screen;

pub use bricks::Bricks;
pub use catch::Catch;
pub use cue::Cue;
pub use rooms::Rooms;
