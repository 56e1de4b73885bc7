//! Where a run computes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `"cpu"`, `"gpu"` or `"gpu:NAME"`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, with = "String")]
#[non_exhaustive]
pub enum Device {
    /// The machine's cores.
    #[default]
    Cpu,
    /// The best real GPU.
    Gpu,
    /// The first adapter whose name holds this text, in any letter case. It may be software.
    NamedGpu(String),
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (kind, name) =
            text.split_once(':').map_or((&*text, None), |(a, b)| (a, Some(b.trim())));
        match (&*kind.trim().to_ascii_lowercase(), name) {
            ("cpu", None) => Ok(Self::Cpu),
            ("gpu", None) => Ok(Self::Gpu),
            ("gpu", Some(name)) if !name.is_empty() => Ok(Self::NamedGpu(name.to_owned())),
            _ => Err(format!("cannot be {text:?}; choose from cpu, gpu and gpu:NAME")),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Gpu => f.write_str("gpu"),
            Self::NamedGpu(name) => write!(f, "gpu:{name}"),
        }
    }
}

impl From<Device> for String {
    fn from(device: Device) -> Self {
        device.to_string()
    }
}
