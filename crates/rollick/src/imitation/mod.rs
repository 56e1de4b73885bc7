//! Learning from demonstrations: recording them, reading them, and cloning them.

mod bc;
mod cloner;
mod csv;
mod dataset;
mod demonstrations;
mod desk;
mod npz;
mod record;

use std::collections::BTreeMap;

use rollick_env::Values;

pub use bc::Bc;
pub use dataset::Dataset;
pub use record::record;

/// The most bytes that a file, or one array once it is unpacked, may have.
const MAX_BYTES: u64 = 8 << 30;

/// What a file holds, before it is checked against any spaces. Problems are plain sentences here,
/// and [`Dataset`] says which file they are about.
#[derive(Default)]
struct Table {
    arrays: BTreeMap<Field, Array>,
    /// In a text file, the line of each row.
    lines: Option<Vec<u64>>,
}

/// Numbers with a first axis of rows, row-major.
struct Array {
    shape: Vec<usize>,
    values: Values,
}

/// What an array or a column means. A leaf is named by its path, such as `.arm.0`, or `""` for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Field {
    Observations(String),
    Actions(String),
    Masks,
    /// A number that changes from one episode to the next.
    Episodes,
    Starts,
    Terminations,
    Truncations,
    Endings,
}

impl Field {
    /// By the names that tools and people give it, in any letter case.
    fn named(name: &str) -> Option<Self> {
        let (root, path) = name.split_at(name.find('.').unwrap_or(name.len()));
        let root = root.trim().to_lowercase().replace([' ', '-'], "_");
        Some(match (root.strip_suffix('s').unwrap_or(&root), path) {
            ("ob" | "observation", _) => Self::Observations(path.into()),
            ("act" | "action", _) => Self::Actions(path.into()),
            ("action_mask", "") => Self::Masks,
            ("episode" | "episode_id", "") => Self::Episodes,
            ("episode_start", "") => Self::Starts,
            ("termination" | "terminated" | "terminal", "") => Self::Terminations,
            ("truncation" | "truncated" | "timeout", "") => Self::Truncations,
            ("done", "") => Self::Endings,
            _ => return None,
        })
    }

    fn name(&self) -> String {
        match self {
            Self::Observations(path) => format!("observations{path}"),
            Self::Actions(path) => format!("actions{path}"),
            Self::Masks => "action_masks".into(),
            Self::Episodes => "episodes".into(),
            Self::Starts => "episode_starts".into(),
            Self::Terminations => "terminations".into(),
            Self::Truncations => "truncations".into(),
            Self::Endings => "dones".into(),
        }
    }
}

impl Array {
    fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The numbers in a row.
    fn width(&self) -> usize {
        self.shape[1..].iter().product()
    }

    fn at(&self, row: usize, column: usize) -> f32 {
        let index = row * self.width() + column;
        match &self.values {
            Values::Bytes(bytes) => bytes[index].into(),
            Values::Floats(floats) => floats[index],
        }
    }
}

impl Table {
    /// Where a row is, in the user's terms.
    fn place(&self, row: usize) -> String {
        match &self.lines {
            Some(lines) => format!("line {}", lines[row]),
            None => format!("row {row} (counting from 0)"),
        }
    }
}
