//! The named arrays in a file of demonstrations, whatever its format.

use std::collections::BTreeMap;

use rollick_env::Values;

/// What a file holds, before it is checked against any spaces. Problems are plain sentences here,
/// and the dataset says which file they are about.
#[derive(Default)]
pub struct Table {
    pub arrays: BTreeMap<Field, Array>,
    /// What the file calls its arrays, be they of use or not.
    pub names: Vec<String>,
    /// In a text file, the line of each row.
    pub lines: Option<Vec<u64>>,
}

/// Numbers with a first axis of rows, row-major.
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Values,
}

/// What an array or a column means. A leaf is named by its path, such as `.arm.0`, or `""` for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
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
    pub fn named(name: &str) -> Option<Self> {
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

    pub fn name(&self) -> String {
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
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The numbers in a row.
    pub fn width(&self) -> usize {
        self.shape[1..].iter().product()
    }

    pub fn at(&self, row: usize, column: usize) -> f32 {
        let index = row * self.width() + column;
        match &self.values {
            Values::Bytes(bytes) => bytes[index].into(),
            Values::Floats(floats) => floats[index],
        }
    }
}

impl Table {
    /// Where a row is, in the user's terms.
    pub fn place(&self, row: usize) -> String {
        match &self.lines {
            Some(lines) => format!("line {}", lines[row]),
            None => format!("row {row} (counting from 0)"),
        }
    }
}
