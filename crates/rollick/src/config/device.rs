//! Where a run computes, and how precisely.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use toml::Value;

use crate::settings::from_value;

/// `"cpu"`, `"gpu"` or `"gpu:NAME"`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(into = "String")]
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

/// The numbers in which training multiplies matrices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
#[non_exhaustive]
pub enum Precision {
    /// Single precision throughout, which is the default.
    #[default]
    Float32,
    /// Wide layers round their inputs and weights to bfloat16. All else stays in single precision.
    BFloat16,
}

impl Precision {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl Device {
    fn parse(value: &Value) -> Option<Self> {
        let text = value.as_str()?;
        let (kind, name) = text.split_once(':').map_or((text, None), |(a, b)| (a, Some(b.trim())));
        match (&*kind.trim().to_ascii_lowercase(), name) {
            ("cpu", None) => Some(Self::Cpu),
            ("gpu", None) => Some(Self::Gpu),
            ("gpu", Some(name)) if !name.is_empty() => Some(Self::NamedGpu(name.to_owned())),
            _ => None,
        }
    }
}

impl<'de> Deserialize<'de> for Device {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_value(deserializer, "cpu, gpu or gpu:NAME", Self::parse)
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
