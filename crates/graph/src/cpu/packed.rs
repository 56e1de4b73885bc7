//! Copies of weights in other layouts. Each is made when it is needed, and again after a change.

use std::ops::Range;

use pulp::Simd;

use super::kernels::bfloat16::Paired;
use super::kernels::linear::Matrix;
use super::kernels::pack;
use super::memory::Buffer;
use super::plan::{Form, Packing};

pub struct PackedWeights {
    entries: Vec<Entry>,
}

struct Entry {
    packing: Packing,
    values: Buffer,
    is_stale: bool,
}

impl PackedWeights {
    pub fn new(packings: Vec<Packing>) -> Self {
        let entry = |packing: Packing| Entry {
            values: Buffer::zeros(packing.len()),
            packing,
            is_stale: true,
        };
        Self { entries: packings.into_iter().map(entry).collect() }
    }

    pub fn get(&self, index: usize) -> &[f32] {
        &self.entries[index].values
    }

    /// Notes that these floats of the shared buffer have changed.
    pub fn invalidate(&mut self, changed: Range<usize>) {
        for entry in &mut self.entries {
            entry.is_stale |= changed.contains(&entry.packing.weight.start);
        }
    }

    pub fn refresh<S: Simd>(&mut self, simd: S, index: usize, shared: &[f32]) {
        let Entry { packing: Packing { weight, form }, values: out, is_stale } =
            &mut self.entries[index];
        if std::mem::take(is_stale) {
            let weight = Matrix { values: &shared[weight.range()], width: weight.shape.width() };
            match form {
                Form::ByColumns => pack::by_columns(simd, weight, out),
                Form::TransposedByColumns => pack::transposed_by_columns(simd, weight, out),
                Form::PairedElements => pack::pair_elements(Paired::new(simd), weight, out),
                Form::PairedRows => pack::pair_rows(Paired::new(simd), weight, out),
            }
        }
    }
}
