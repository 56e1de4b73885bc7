//! Moves one group towards another, as a target network follows its source.

use pulp::{Simd, WithSimd};

use super::Cpu;
use super::kernels::descent;
use super::memory::chunk_len;
use crate::Group;

pub struct Blend<'a> {
    pub cpu: &'a mut Cpu,
    pub target: Group,
    pub source: Group,
    pub rate: f32,
}

impl WithSimd for Blend<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let Self { cpu: Cpu { layout, shared, pool, profiler, .. }, target, source, rate } = self;
        let same_shapes = layout.have_same_shapes(target, source);
        assert!(same_shapes, "the groups' variables have different shapes");
        let ranges = [target, source].map(|group| layout.group(group));
        let [target, source] = shared.get_disjoint_mut(ranges).expect("the groups are distinct");

        let len = chunk_len(target.len());
        pool.for_each(target.chunks_mut(len).zip(source.chunks(len)), |(target, source)| {
            profiler.time("blend", || descent::blend(simd, target, source, rate));
        });
    }
}
