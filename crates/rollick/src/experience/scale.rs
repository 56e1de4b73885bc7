//! Choosing `env.normalize_obs`, when it is left out: a network learns from numbers near 1.

use rollick_env::{Batch, Leaf, Space, Values};

use crate::network::{NetworkConfig, is_unscaled};

/// Root mean squares of a number that saturate a first layer, and that it cannot see.
const TOO_LARGE: f64 = 20.0;
const TOO_SMALL: f64 = 1e-3;
/// Fewer samples than this count as if the rest were zeros, so that a brief peak decides nothing.
const MIN_SAMPLES: usize = 100;
/// Bounds between these tell of large values to come. Larger ones may stand for "no bound".
const LARGE_BOUNDS: [f64; 2] = [1e3, 1e9];

/// Measures the observations that the network reads unscaled.
pub struct ScaleProbe {
    leaves: Vec<Probed>,
    samples: usize,
}

struct Probed {
    index: usize,
    path: String,
    leaf: Leaf,
    /// For each number of the leaf, the sum of its squares.
    squares: Vec<f64>,
}

impl ScaleProbe {
    /// A probe, if any leaf is unscaled. A PyTorch module may test a value, or count on its unit,
    /// so nothing is normalised for one unasked.
    pub fn new(observation: &Space, config: &NetworkConfig) -> Option<Self> {
        if observation.leaves("obs").iter().any(|(path, _)| config.has_module_on(path)) {
            return None;
        }
        let leaves = observation.leaves("obs").into_iter().enumerate();
        let leaves: Vec<_> = (leaves.filter(|(_, (_, leaf))| is_unscaled(leaf, config)))
            .map(|(index, (path, leaf))| Probed {
                index,
                path,
                leaf: leaf.clone(),
                squares: Vec::new(),
            })
            .collect();
        (!leaves.is_empty()).then_some(Self { leaves, samples: 0 })
    }

    /// Why the bounds alone call for normalising, if they do. A wide range that is symmetric is
    /// often a guess, so the observations decide there.
    pub fn judge_bounds(&self) -> Option<String> {
        self.leaves.iter().find_map(|Probed { path, leaf, .. }| {
            (0..leaf.size()).find_map(|index| {
                let (low, high) = leaf.bounds(index);
                let size = low.abs().max(high.abs());
                let is_large = low != -high && LARGE_BOUNDS[0] < size && size < LARGE_BOUNDS[1];
                (is_large || low < high && size < TOO_SMALL)
                    .then(|| format!("{path}[{index}] runs from {} to {}", low as f32, high as f32))
            })
        })
    }

    /// Takes observations, whose frames may be stacked.
    pub fn observe(&mut self, batch: &Batch) {
        self.samples += batch.copies();
        for Probed { index, leaf, squares, .. } in &mut self.leaves {
            squares.resize(leaf.size(), 0.0);
            for copy in 0..batch.copies() {
                let newest = batch.span(*index, copy..copy + 1).end - squares.len();
                for (at, square) in (newest..).zip(squares.iter_mut()) {
                    *square += match &batch.leaves()[*index] {
                        Values::Bytes(bytes) => f64::from(bytes[at]).powi(2),
                        Values::Floats(floats) => f64::from(floats[at]).powi(2),
                    };
                }
            }
        }
    }

    /// Why what was observed calls for normalising, if it does. Observations may come to rest near
    /// zero, so only a run's first ones count as too small.
    pub fn judge_observations(&self, are_first: bool) -> Option<String> {
        let numbers = self.leaves.iter().flat_map(|Probed { path, squares, .. }| {
            squares.iter().enumerate().map(move |(index, &square)| (path, index, square))
        });
        let (path, index, square) = numbers.max_by(|a, b| a.2.total_cmp(&b.2))?;

        let size = |samples: usize| (square / samples as f64).sqrt();
        let is_large = size(self.samples.max(MIN_SAMPLES)) > TOO_LARGE;
        let is_small = are_first && square > 0.0 && size(self.samples) < TOO_SMALL;
        (is_large || is_small)
            .then(|| format!("{path}[{index}] is about {:.1e}", size(self.samples)))
    }
}
