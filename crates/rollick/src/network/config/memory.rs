//! The `[network.memory]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::settings::check;

/// A recurrent layer between the encoder and the hidden layers. Each episode starts it at zero.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MemoryConfig {
    /// The kind of cell.
    pub kind: MemoryKind,
    /// The number of units.
    pub size: usize,
    /// The steps that a gradient flows back through: 16 by default, and 200 for RDPG. The state
    /// itself lasts for the whole episode.
    pub sequence_length: Option<usize>,
}

/// The kind of cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryKind {
    /// Long short-term memory.
    Lstm,
    /// Gated recurrent units.
    Gru,
}

impl Default for MemoryConfig {
    fn default() -> Self {
        Self { kind: MemoryKind::Lstm, size: 256, sequence_length: None }
    }
}

impl MemoryConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        check::within("network.memory.size", self.size, 1..=16_384)?;
        check::within(
            "network.memory.sequence_length",
            self.sequence_length.unwrap_or(1),
            1..=65_536,
        )
    }
}
