//! What observations and actions look like: trees of numeric leaves, as in Gymnasium.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// The greatest width of a space, and the largest category in one: all are exact as `f32`.
const MAX_SIZE: usize = 1 << 24;
/// The most separate choices in a leaf, each of which becomes its own piece of graph.
pub(crate) const MAX_CHOICES: usize = 4_096;

/// An environment's two spaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spaces {
    /// What the agent sees.
    pub observation: Space,
    /// What the agent does.
    pub action: Space,
}

/// A tree of leaves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    /// One array.
    Leaf(Leaf),
    /// Named parts, in the environment's order. [`Space::leaves`] goes by their sorted names.
    Dict(IndexMap<String, Space>),
    /// Numbered parts.
    Tuple(Vec<Space>),
}

/// An array of numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    /// The type in which the environment gives or takes the numbers.
    pub dtype: DType,
    /// The array's shape; empty for a single number.
    pub shape: Vec<usize>,
    /// Which values the numbers take.
    pub kind: Kind,
}

/// The values that a leaf's numbers take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Quantities. Each list has a bound for every number, or one for all of them.
    Box {
        /// The lower bounds, possibly infinite.
        low: Vec<f64>,
        /// The upper bounds, possibly infinite.
        high: Vec<f64>,
    },
    /// Categories: Gymnasium's `Discrete` and `MultiDiscrete`. Each list covers every number.
    Choice {
        /// How many values each number takes.
        counts: Vec<usize>,
        /// The first value of each.
        starts: Vec<i64>,
    },
    /// Zeros and ones: Gymnasium's `MultiBinary`.
    Binary,
}

/// NumPy's numeric types, under their NumPy names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum DType {
    Bool,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int8,
    Int16,
    Int32,
    Int64,
    Float16,
    Float32,
    Float64,
}

impl DType {
    /// Whether values may have a fraction.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }

    /// Whether a [`Batch`](crate::Batch) holds these values as bytes rather than floats.
    pub fn is_byte(self) -> bool {
        matches!(self, Self::Bool | Self::Uint8)
    }
}

impl Spaces {
    /// Whether a policy made for these spaces works in the `other` ones. Only the bounds of
    /// observations and the widths of number types may differ.
    #[doc(hidden)]
    pub fn suit(&self, other: &Self) -> bool {
        let same_bounds = |a: &Leaf, b: &Leaf| {
            let narrowed =
                |leaf: &Leaf, index| (leaf.bounds(index).0 as f32, leaf.bounds(index).1 as f32);
            (0..a.size()).all(|index| narrowed(a, index) == narrowed(b, index))
        };
        self.observation.matches(&other.observation, |a, b| a.dtype.is_byte() == b.dtype.is_byte())
            && self.action.matches(&other.action, |a, b| {
                a.dtype.is_float() == b.dtype.is_float() && same_bounds(a, b)
            })
    }
}

impl Space {
    /// Whether the leaves have equal paths, shapes and kinds, and each pair passes `also`.
    fn matches(&self, other: &Self, also: impl Fn(&Leaf, &Leaf) -> bool) -> bool {
        let (ours, theirs) = (self.leaves(""), other.leaves(""));
        ours.len() == theirs.len()
            && ours.iter().zip(&theirs).all(|((our_path, a), (their_path, b))| {
                let both_boxes = matches!((&a.kind, &b.kind), (Kind::Box { .. }, Kind::Box { .. }));
                our_path == their_path
                    && a.shape == b.shape
                    && (both_boxes || a.kind == b.kind)
                    && also(a, b)
            })
    }

    /// A vector of floats between two bounds.
    pub fn floats(low: &[f32], high: &[f32]) -> Self {
        let widen = |bounds: &[f32]| bounds.iter().map(|&bound| bound.into()).collect();
        let kind = Kind::Box { low: widen(low), high: widen(high) };
        Self::Leaf(Leaf { dtype: DType::Float32, shape: vec![low.len()], kind })
    }

    /// Named parts. Their leaves lie in the order of the sorted keys.
    pub fn dict<'a>(parts: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let sorted = BTreeMap::from_iter(parts);
        Self::Dict(sorted.into_iter().map(|(key, part)| (key.to_owned(), part)).collect())
    }

    /// One of `0..count`.
    pub fn discrete(count: usize) -> Self {
        let kind = Kind::Choice { counts: vec![count], starts: vec![0] };
        Self::Leaf(Leaf { dtype: DType::Int64, shape: Vec::new(), kind })
    }

    /// An array of booleans.
    pub fn booleans(shape: &[usize]) -> Self {
        let kind = Kind::Box { low: vec![0.0], high: vec![1.0] };
        Self::Leaf(Leaf { dtype: DType::Bool, shape: shape.to_vec(), kind })
    }

    /// The leaves in order, each with its path from a root called `root`, such as `obs.arm.0`.
    pub fn leaves(&self, root: &str) -> Vec<(String, &Leaf)> {
        fn below<'a>(
            root: &str,
            (key, space): (impl fmt::Display, &'a Space),
        ) -> Vec<(String, &'a Leaf)> {
            space.leaves(&format!("{root}.{key}"))
        }

        match self {
            Self::Leaf(leaf) => vec![(root.to_owned(), leaf)],
            Self::Dict(parts) => {
                let sorted: BTreeMap<_, _> = parts.iter().collect();
                sorted.into_iter().flat_map(|part| below(root, part)).collect()
            }
            Self::Tuple(parts) => {
                parts.iter().enumerate().flat_map(|part| below(root, part)).collect()
            }
        }
    }

    /// The numbers in all the leaves.
    pub fn size(&self) -> usize {
        self.leaves("").iter().map(|(_, leaf)| leaf.size()).sum()
    }

    /// The [`Leaf::width`] of all the leaves.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        self.leaves("").iter().map(|(_, leaf)| leaf.width()).fold(0, usize::saturating_add)
    }

    /// The flags in a mask of this action space: each leaf's [`Leaf::mask_groups`] in turn.
    pub fn mask_width(&self) -> usize {
        self.leaves("").iter().flat_map(|(_, leaf)| leaf.mask_groups()).sum()
    }

    /// Whether a network can take these numbers as members of the space, one after another.
    #[doc(hidden)]
    pub fn admits(&self, numbers: &[f32]) -> bool {
        let leaves = self.leaves("");
        let places =
            leaves.iter().flat_map(|(_, leaf)| (0..leaf.size()).map(move |index| (leaf, index)));
        places
            .cycle()
            .zip(numbers)
            .all(|((leaf, index), &number)| leaf.admits(index, number.into()))
    }

    /// Checks that the space is consistent and within the limits; the error names the leaf.
    #[doc(hidden)]
    pub fn validate(&self, root: &str) -> Result<(), String> {
        let leaves = self.leaves(root);
        if leaves.is_empty() || leaves.len() > MAX_CHOICES {
            return Err(format!(
                "{root} must have 1 to {MAX_CHOICES} leaves, not {}",
                leaves.len()
            ));
        }

        for (index, (path, leaf)) in leaves.iter().enumerate() {
            leaf.validate().map_err(|problem| format!("{path} {problem}"))?;
            if leaves[..index].iter().any(|(earlier, _)| earlier == path) {
                return Err(format!(
                    "two leaves have the path {path}; rename the key that has a dot"
                ));
            }
        }
        match self.width() {
            ..=MAX_SIZE => Ok(()),
            width => Err(format!(
                "{root} has {width} numbers and categories, and the limit is {MAX_SIZE}"
            )),
        }
    }
}

impl Leaf {
    /// The numbers in the array.
    pub fn size(&self) -> usize {
        self.shape.iter().fold(1, |size, &len| size.saturating_mul(len))
    }

    /// Like [`Leaf::size`], counting each category as a network does: once for each of its values.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        match &self.kind {
            Kind::Choice { counts, .. } => counts.iter().copied().fold(0, usize::saturating_add),
            _ => self.size(),
        }
    }

    /// The smallest and largest value of the number at `index`.
    pub fn bounds(&self, index: usize) -> (f64, f64) {
        match &self.kind {
            Kind::Box { low, high } => (low[index % low.len()], high[index % high.len()]),
            Kind::Choice { counts, starts } => {
                (starts[index] as f64, starts[index] as f64 + counts[index] as f64 - 1.0)
            }
            Kind::Binary => (0.0, 1.0),
        }
    }

    /// How many flags each number of an action has in a mask. A category has one for each of its
    /// values. A bit has two, which allow 0 and 1. A leaf of quantities has no groups.
    #[doc(hidden)]
    pub fn mask_groups(&self) -> Vec<usize> {
        match &self.kind {
            Kind::Choice { counts, .. } => counts.clone(),
            Kind::Box { .. } if self.dtype != DType::Bool => Vec::new(),
            Kind::Box { .. } | Kind::Binary => vec![2; self.size()],
        }
    }

    /// Whether a network can take `number` at `index`. A quantity need only be finite.
    #[doc(hidden)]
    pub fn admits(&self, index: usize, number: f64) -> bool {
        let (low, high) = self.bounds(index);
        match self.kind {
            Kind::Box { .. } => number.is_finite(),
            _ => (low..=high).contains(&number) && number.fract() == 0.0,
        }
    }

    fn validate(&self) -> Result<(), String> {
        let size = self.size();
        if !(1..=MAX_SIZE).contains(&size) {
            return Err(format!(
                "must have 1 to {MAX_SIZE} numbers, but its shape is {:?}",
                self.shape
            ));
        }

        match &self.kind {
            Kind::Box { low, high } => {
                let fits = |bounds: &[f64]| bounds.len() == 1 || bounds.len() == size;
                let ordered = |index| matches!(self.bounds(index), (low, high) if low <= high);
                if !(fits(low) && fits(high) && (0..low.len().max(high.len())).all(ordered)) {
                    return Err(
                        "needs a low bound no greater than its high bound for each number".into()
                    );
                }
            }
            Kind::Choice { counts, starts } => {
                if counts.len() != size || starts.len() != size || counts.contains(&0) {
                    return Err("needs a start and at least one value for each number".into());
                }
                let is_exact =
                    |(low, high): (f64, f64)| low.abs().max(high.abs()) <= MAX_SIZE as f64;
                if size > MAX_CHOICES || !(0..size).all(|i| is_exact(self.bounds(i))) {
                    return Err(format!(
                        "is too large: a discrete leaf has at most {MAX_CHOICES} numbers, none beyond ±{MAX_SIZE}"
                    ));
                }
            }
            Kind::Binary => {}
        }
        Ok(())
    }
}

impl fmt::Display for Spaces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "observations {} and actions {}", self.observation, self.action)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaf(leaf) => leaf.fmt(f),
            Self::Dict(parts) => {
                let parts: Vec<_> =
                    parts.iter().map(|(key, part)| format!("{key:?}: {part}")).collect();
                write!(f, "Dict({})", parts.join(", "))
            }
            Self::Tuple(parts) => {
                write!(
                    f,
                    "Tuple({})",
                    parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

impl fmt::Display for Leaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.kind, self.shape.is_empty()) {
            (Kind::Box { low, high }, _) => match (&low[..], &high[..]) {
                ([low], [high]) => write!(f, "Box({:?}, {low} to {high})", self.shape),
                _ => write!(f, "Box({:?})", self.shape),
            },
            (Kind::Choice { counts, starts }, true) if starts[0] == 0 => {
                write!(f, "Discrete({})", counts[0])
            }
            (Kind::Choice { counts, starts }, true) => {
                write!(f, "Discrete({}, start={})", counts[0], starts[0])
            }
            (Kind::Choice { counts, .. }, false) => write!(f, "MultiDiscrete({counts:?})"),
            (Kind::Binary, _) => write!(f, "MultiBinary({:?})", self.shape),
        }
    }
}
