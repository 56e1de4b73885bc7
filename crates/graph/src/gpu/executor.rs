//! [`Executor`] for a GPU: a plan for each job that it has run, and the queueing of those.

use std::collections::{HashMap, VecDeque};
use std::iter;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use wgpu::SubmissionIndex;

use super::block::Blocks;
use super::buffers::{BoundPlan, Buffers};
use super::device::Device;
use super::memory::{MemoryMap, RECORD_LEN, words_in_a_row};
use super::plan::Plan;
use super::work::Phase;
use super::{Adapter, lowering};
use crate::profiler::Profiler;
use crate::{
    Blueprint, Column, Element, Executor, Fault, Group, Norm, Optimizer, Program, Rows, Values,
    Variable,
};

/// How far the host may run ahead. Each submission holds memory until it is done.
const MAX_SUBMISSIONS: usize = 16;

/// Runs programs on an [`Adapter`]. Calls queue their work and return; only reading waits.
pub struct Gpu {
    blueprint: Blueprint,
    map: MemoryMap,
    device: Arc<Device>,
    buffers: Buffers,
    plans: HashMap<Job, BoundPlan>,
    submissions: VecDeque<SubmissionIndex>,
    /// For each optimiser that has stepped since the norms were settled, where its norm will go.
    norms: Vec<Option<Arc<OnceLock<f32>>>>,
    profiler: Profiler,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Job {
    Run(Program, Blocks),
    Descend(Optimizer),
    Blend(Group, Group),
}

impl Gpu {
    /// Allocates the blueprint's variables and columns. Programs are compiled as they are first run.
    pub fn new(blueprint: &Blueprint, adapter: &Adapter) -> Result<Self, Fault> {
        let (device, map) = (adapter.open()?, MemoryMap::new(blueprint));
        Ok(Self {
            blueprint: blueprint.clone(),
            buffers: Buffers::new(&device, blueprint, &map)?,
            map,
            device,
            plans: HashMap::new(),
            submissions: VecDeque::new(),
            norms: vec![None; blueprint.optimizers.len()],
            profiler: Profiler::default(),
        })
    }

    /// Queues a job, given the arguments of each block.
    fn execute(&mut self, job: Job, blocks: &[Vec<u32>]) {
        let Self { blueprint, map, device, buffers, plans, submissions, profiler, .. } = self;
        let plan = plans.entry(job).or_insert_with(|| {
            let work = match job {
                Job::Run(program, blocks) => {
                    lowering::program(&blueprint.programs[program.0], map, blocks)
                }
                Job::Descend(optimizer) => lowering::descent(blueprint, map, optimizer),
                Job::Blend(target, source) => lowering::blend(map, target, source),
            };
            buffers.bind(device, &Plan::of(&work), blocks[0].len())
        });

        for (phase, launches) in &plan.phases {
            for arguments in if *phase == Phase::Once { &blocks[..1] } else { blocks } {
                device.write(&plan.arguments, 0, arguments);
                if profiler.is_on() {
                    for (launch, label) in launches {
                        profiler.time(label, || {
                            device.wait_for(Some(device.submit(iter::once(launch))))
                        });
                    }
                } else {
                    submissions.push_back(device.submit(launches.iter().map(|(launch, _)| launch)));
                }
                if submissions.len() > MAX_SUBMISSIONS {
                    device.wait_for(submissions.pop_front());
                }
            }
        }
    }
}

impl Executor for Gpu {
    fn read(&self, variable: Variable, values: &mut [f32]) {
        let range = self.map.variables.range(variable);
        assert_eq!(values.len(), range.len(), "read a whole variable");
        self.device.read(&self.buffers.shared, range.start, values);
    }

    fn write(&mut self, variable: Variable, values: &[f32]) {
        let range = self.map.variables.range(variable);
        assert_eq!(values.len(), range.len(), "write a whole variable");
        self.device.write(&self.buffers.shared, range.start, bytemuck::cast_slice(values));
    }

    fn read_rows(&self, column: Column, first_row: usize, values: &mut [f32]) {
        let width = column.shape.size();
        assert_eq!(column.element, Element::F32, "this column holds bytes, not floats");
        assert!(values.len().is_multiple_of(width), "read whole rows");
        self.device.read(&self.buffers.tables[column.id], first_row * width, values);
    }

    fn write_rows(&mut self, column: Column, first_row: usize, values: Values<'_>) {
        let (bytes, row_bytes): (&[u8], _) = match (column.element, values) {
            (Element::U8, Values::U8(bytes)) => (bytes, column.shape.size()),
            (Element::F32, Values::F32(all)) => {
                (bytemuck::cast_slice(all), 4 * column.shape.size())
            }
            _ => panic!("the values' element type is not the column's"),
        };
        assert!(bytes.len().is_multiple_of(row_bytes), "write whole rows");

        let width = words_in_a_row(column);
        let mut words = vec![0; bytes.len() / row_bytes * width];
        for (padded, row) in words.chunks_mut(width).zip(bytes.chunks(row_bytes)) {
            bytemuck::cast_slice_mut(padded)[..row_bytes].copy_from_slice(row);
        }
        self.device.write(&self.buffers.tables[column.id], first_row * width, &words);
    }

    fn run(&mut self, program: Program, rows: Rows<'_>) {
        let entry = &self.blueprint.programs[program.0];
        let (blocks, arguments) = Blocks::cut(entry, &rows, self.device.limit);
        self.execute(Job::Run(program, blocks), &arguments);
    }

    fn descend(&mut self, optimizer: Optimizer, learning_rate: f64) -> Norm {
        self.execute(Job::Descend(optimizer), &[vec![(learning_rate as f32).to_bits()]]);
        Norm::pending(self.norms[optimizer.0].get_or_insert_default().clone())
    }

    fn settle_norms(&mut self) -> bool {
        if self.norms.iter().all(Option::is_none) {
            return true;
        }
        let (device, shared) = (&self.device, &self.buffers.shared);
        let (start, mut records) =
            (self.map.record(Optimizer(0)), vec![[0.0; RECORD_LEN]; self.norms.len()]);
        device.read(shared, start, records.as_flattened_mut());
        device.write(shared, start, &vec![0; RECORD_LEN * records.len()]);

        for (cell, &[norm, _]) in self.norms.iter_mut().zip(&records) {
            cell.take().map(|cell| cell.set(norm));
        }
        records.iter().all(|&[_, has_overflowed]| has_overflowed == 0.0)
    }

    fn fault(&self) -> Option<Fault> {
        self.device.fault().cloned()
    }

    fn blend(&mut self, target: Group, source: Group, rate: f32) {
        let same_shapes = self.map.variables.have_same_shapes(target, source);
        assert!(same_shapes, "the groups' variables have different shapes");
        self.execute(Job::Blend(target, source), &[vec![rate.to_bits()]]);
    }

    fn time_operations(&mut self, on: bool) {
        self.profiler.set_enabled(on);
    }

    fn operation_times(&self) -> Vec<(&'static str, Duration)> {
        self.profiler.totals()
    }
}
