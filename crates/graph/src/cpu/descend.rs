//! Takes an optimiser's step. Threads share a large one in chunks that its size alone decides.

use pulp::{Simd, WithSimd};

use super::Cpu;
use super::kernels::descent::{AdamStep, RmsPropStep, sum_of_squares};
use super::memory::{MAX_CHUNKS, chunk_len};
use crate::optimizer::{OptimizerEntry, RuleState};
use crate::{Group, Optimizer, Variable};

const OPTIMIZER: &str = "optimizer";

pub struct Descend<'a> {
    pub cpu: &'a mut Cpu,
    pub optimizer: Optimizer,
    pub learning_rate: f64,
}

impl WithSimd for Descend<'_> {
    type Output = f32;

    fn with_simd<S: Simd>(self, simd: S) -> f32 {
        let Self { cpu, optimizer, learning_rate } = self;
        let OptimizerEntry { gradients, state, .. } = cpu.optimizers[optimizer.0];

        let norm = norm(simd, cpu, gradients);
        if !norm.is_finite() {
            return norm;
        }

        match state {
            RuleState::Adam { rule, moments: [first, second], steps } => {
                let step = AdamStep::new(rule, learning_rate, count_step(cpu, steps), norm);
                let slots = [gradients, first, second];
                for_each_chunk(cpu, optimizer, slots, |weights, rest| {
                    step.apply(simd, weights, rest)
                });
            }
            RuleState::RmsProp { rule, mean_squares, steps } => {
                let count = steps.map(|steps| count_step(cpu, steps));
                let step = RmsPropStep::new(rule, learning_rate, count, norm);
                let slots = [gradients, mean_squares];
                for_each_chunk(cpu, optimizer, slots, |weights, rest| {
                    step.apply(simd, weights, rest)
                });
            }
        }
        norm
    }
}

fn count_step(cpu: &mut Cpu, steps: Variable) -> f32 {
    let count = &mut cpu.shared[cpu.layout.range(steps).start];
    *count += 1.0;
    *count
}

fn norm<S: Simd>(simd: S, cpu: &mut Cpu, group: Group) -> f32 {
    let Cpu { layout, shared, pool, profiler, .. } = cpu;
    let values = &shared[layout.group(group)];

    let mut sums = [0.0; MAX_CHUNKS];
    pool.for_each(values.chunks(chunk_len(values.len())).zip(&mut sums), |(chunk, sum)| {
        profiler.time(OPTIMIZER, || *sum = sum_of_squares(simd, chunk));
    });
    sums.iter().sum::<f32>().sqrt()
}

/// Gives `update` each chunk of the parameters, with the matching chunk of each slot.
fn for_each_chunk<const N: usize>(
    cpu: &mut Cpu,
    optimizer: Optimizer,
    slots: [Group; N],
    update: impl Fn(&mut [f32], [&mut [f32]; N]) + Sync,
) {
    let Cpu { optimizers, layout, shared, pool, profiler, .. } = cpu;
    let entry = &optimizers[optimizer.0];

    // Parameters are declared before their optimiser, whose first group is the gradients.
    let boundary = layout.group(entry.gradients).start;
    let (parameters, later) = shared.split_at_mut(boundary);
    let ranges = slots.map(|group| layout.group(group));
    let ranges = ranges.map(|range| range.start - boundary..range.end - boundary);
    let mut slots = later.get_disjoint_mut(ranges).expect("groups never overlap");

    for &group in &entry.parameters {
        let weights = &mut parameters[layout.group(group)];
        let chunks = weights.chunks_mut(chunk_len(weights.len())).map(|weights| {
            let next = slots.each_mut().map(|rest| rest.split_off_mut(..weights.len()));
            (weights, next.map(|chunk| chunk.expect("a slot is as long as its groups")))
        });
        pool.for_each(chunks, |(weights, rest)| profiler.time(OPTIMIZER, || update(weights, rest)));
    }
}
