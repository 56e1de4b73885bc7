//! From raw observations to one vector of features, inside the graph.
//!
//! Each leaf is encoded by its own space, and the results are joined in the leaves' order.

use std::ops::Range;

use rollick_env::{Batch, DType, Kind, Leaf, Space, Values};
use rollick_graph::{Blueprint, Column, Element, Executor, Group, Tensor, Variable};

use super::layers::{Builder, Start};
use crate::Result;
use crate::config::{EnvConfig, check};

/// Smaller grids of bytes may well be category codes.
const MIN_PICTURE_SIDE: usize = 32;

/// Where raw observations are stored: a column for each leaf.
#[derive(Clone)]
pub struct ObservationColumns(Vec<Column>);

impl ObservationColumns {
    pub fn declare(blueprint: &mut Blueprint, space: &Space, rows: usize) -> Self {
        let columns = space.leaves("").into_iter().map(|(_, leaf)| {
            let element = if leaf.dtype.is_byte() { Element::U8 } else { Element::F32 };
            blueprint.column(element, &[leaf.size()], rows)
        });
        Self(columns.collect())
    }

    /// Copies some of a batch's observations into the rows from `first_row` on.
    pub fn write(
        &self,
        executor: &mut dyn Executor,
        first_row: usize,
        batch: &Batch,
        copies: Range<usize>,
    ) {
        for (leaf, (&column, values)) in self.0.iter().zip(batch.leaves()).enumerate() {
            let span = batch.span(leaf, copies.clone());
            let values = match values {
                Values::Bytes(bytes) => rollick_graph::Values::U8(&bytes[span]),
                Values::Floats(floats) => rollick_graph::Values::F32(&floats[span]),
            };
            executor.write_rows(column, first_row, values);
        }
    }

    pub fn columns(&self) -> &[Column] {
        &self.0
    }

    /// A `[batch, numbers]` tensor for each leaf.
    pub fn read(&self) -> Vec<Tensor> {
        self.0.iter().map(|column| column.read()).collect()
    }
}

/// The statistics by which one leaf is normalised.
#[derive(Clone, Copy)]
pub struct Standardizer {
    pub leaf: usize,
    pub mean: Variable,
    pub deviation: Variable,
    clip: f32,
}

#[derive(Clone)]
enum Encoding {
    Raw,
    Pixels,
    Standardized(Standardizer),
    OneHot { counts: Vec<usize>, starts: Vec<i64> },
}

/// The encodings of an observation's leaves.
#[derive(Clone)]
pub struct Encoder {
    encodings: Vec<Encoding>,
}

impl Encoder {
    /// `stacked` is `space` with its frames stacked. The encoding is as wide as [`Space::width`].
    pub fn declare(
        builder: &mut Builder<'_>,
        statistics: Group,
        space: &Space,
        stacked: &Space,
        env: &EnvConfig,
    ) -> Result<Self> {
        let mut encoder = Self { encodings: Vec::new() };
        let frames = space.leaves("");
        for (index, (path, leaf)) in stacked.leaves("obs").into_iter().enumerate() {
            let mut statistic = |name: &str, start: f32| {
                builder.variable(
                    statistics,
                    &format!("{path}.{name}"),
                    &[leaf.size()],
                    Start::Constant(start),
                )
            };

            let encoding = match &leaf.kind {
                Kind::Choice { counts, starts } => {
                    Encoding::OneHot { counts: counts.clone(), starts: starts.clone() }
                }
                Kind::Box { .. } if is_picture(leaf) || is_picture(frames[index].1) => {
                    Encoding::Pixels
                }
                Kind::Box { .. } if env.normalize_obs && leaf.dtype != DType::Bool => {
                    let (mean, deviation) = (statistic("mean", 0.0), statistic("deviation", 1.0));
                    Encoding::Standardized(Standardizer {
                        leaf: index,
                        mean,
                        deviation,
                        clip: env.clip_obs as f32,
                    })
                }
                Kind::Box { .. } | Kind::Binary => Encoding::Raw,
            };
            encoder.encodings.push(encoding);
        }

        check::that(
            !env.normalize_obs || encoder.standardizers().next().is_some(),
            "env.normalize_obs",
            format_args!(
                "has no effect on {space}: categories, bits and pixels are not normalised"
            ),
        )?;
        Ok(encoder)
    }

    pub fn standardizers(&self) -> impl Iterator<Item = Standardizer> {
        self.encodings.iter().filter_map(|encoding| match encoding {
            Encoding::Standardized(standardizer) => Some(*standardizer),
            _ => None,
        })
    }

    pub fn forward(&self, leaves: &[Tensor]) -> Tensor {
        let encoded: Vec<_> =
            self.encodings.iter().zip(leaves).map(|(encoding, &x)| encoding.forward(x)).collect();
        Tensor::concat(&encoded)
    }
}

impl Encoding {
    fn forward(&self, x: Tensor) -> Tensor {
        match self {
            Self::Raw => x,
            Self::Pixels => x / 255.0,
            Self::Standardized(Standardizer { mean, deviation, clip, .. }) => {
                ((x - mean.read()) / deviation.read()).clamp(-clip, *clip)
            }
            Self::OneHot { counts, starts } => {
                let one_hot =
                    |i: usize| (x.slice(i, 1) - starts[i] as f32).one_hot(counts[i]).flatten();
                Tensor::concat(&(0..counts.len()).map(one_hot).collect::<Vec<_>>())
            }
        }
    }
}

fn is_picture(leaf: &Leaf) -> bool {
    let [first, middle, last] = leaf.shape[..] else { return false };
    leaf.dtype == DType::Uint8 && middle.min(first.max(last)) >= MIN_PICTURE_SIDE
}
