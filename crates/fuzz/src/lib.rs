//! Whatever its input, a reader may refuse it, but must not panic, hang or exhaust memory.

mod checkpoint;
mod config;
mod graph;

pub use checkpoint::checkpoint;
pub use config::config;
pub use graph::graph;

use rollick::{Config, Design, NativeEnvironments};

/// A larger run is legitimate, but too slow to set up for each input.
const MAX_PLANNED_BYTES: u128 = 8 << 20;

/// Whether the run is sound and small. One that names a file is never set up.
fn is_worth_starting(config: &Config) -> bool {
    let settings = rollick::Settings::from(config);
    let names_a_file = ["start_from", "algo.dataset", "advice.teacher"].into_iter().any(|key| {
        let path = settings.get(key).and_then(|value| value.as_str());
        path.is_some_and(|path| !path.starts_with("tests/stored/") || path.contains(".."))
    });
    !names_a_file
        && Design::new(config.clone(), &mut NativeEnvironments)
            .is_ok_and(|design| design.planned_bytes() < MAX_PLANNED_BYTES)
}
