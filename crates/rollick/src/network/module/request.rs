//! What the translator is told of the place that a module is to fill.

use rollick_env::Space;
use serde::Serialize;

use crate::Error;

/// A place that a module is to fill.
#[derive(Clone, Debug, Serialize)]
pub struct ModuleRequest {
    /// What the names of its weights start with.
    pub name: String,
    /// The setting that names it.
    pub key: String,
    /// That setting's text, such as `file.py:Class`.
    pub source: String,
    /// What it is to be.
    pub role: Role,
    /// What it may read. A layer reads `obs`.
    pub fields: Vec<Field>,
    /// The shape of `obs`. A graph takes that flat.
    pub dims: Vec<usize>,
    /// What `obs` is made of, if it is observations.
    pub observed: Option<Observed>,
    /// The actions, unless it is a layer.
    pub actions: Option<Space>,
}

/// What a module is, which decides what its functions are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// One function, which gives features.
    Layer,
    /// One function, which gives each row's loss.
    Loss,
    /// The reward, and perhaps a loss.
    Bonus,
    /// The deterministic action, the exploring one, and each update's loss.
    Algorithm,
}

/// Some numbers for each row, which the engine computes for a module.
#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub name: &'static str,
    pub size: usize,
    /// The size of each tensor that the module passes for it.
    pub arguments: Vec<usize>,
}

/// Leaves of an observation, encoded and joined.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Observed {
    /// The whole observation, with its frames stacked.
    pub space: Space,
    /// The path of the part that holds the leaves.
    pub root: String,
    pub leaves: Vec<LeafInput>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LeafInput {
    pub path: String,
    pub scaling: Scaling,
    /// Its numbers lie as an array of `dims`. Transposed to `axes`, they are in the space's order.
    pub dims: Vec<usize>,
    pub axes: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scaling {
    Raw,
    Pixels,
    Standardized,
    OneHot,
}

impl ModuleRequest {
    /// For code that reads whole transitions. It still lacks its name, key and source.
    pub(crate) fn on_transitions(
        role: Role,
        observed: Observed,
        actions: &Space,
        more_fields: impl IntoIterator<Item = Field>,
    ) -> Self {
        let own = [Field::new("obs", observed.size()), Field::new("action", actions.size())];
        Self {
            name: String::new(),
            key: String::new(),
            source: String::new(),
            fields: own.into_iter().chain(more_fields).collect(),
            dims: vec![observed.size()],
            observed: Some(observed),
            actions: Some(actions.clone()),
            role,
        }
    }

    pub(crate) fn named(self, name: &str, key: &str, source: &str) -> Self {
        Self { name: name.into(), key: key.into(), source: source.into(), ..self }
    }

    /// Says that the place cannot be filled.
    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        let source = &self.source;
        Error::setting(&self.key, format_args!("is the PyTorch module {source:?}, {problem}"))
    }

    pub(crate) fn damaged(&self, reason: impl std::fmt::Display) -> Error {
        self.error(format_args!("whose stored graph is unusable: {reason}"))
    }
}

impl Field {
    pub(crate) fn new(name: &'static str, size: usize) -> Self {
        Self::of(name, size, &[])
    }

    pub(crate) fn of(name: &'static str, size: usize, arguments: &[usize]) -> Self {
        Self { name, size, arguments: arguments.into() }
    }
}

impl Observed {
    pub(crate) fn size(&self) -> usize {
        self.leaves.iter().map(|leaf| leaf.dims.iter().product::<usize>()).sum()
    }
}
