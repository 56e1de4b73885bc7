//! [`Executor`] for a GPU: its buffers, and a plan for each job that it has run.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::block::Blocks;
use super::device::{Device, Handle};
use super::memory::{MemoryMap, RECORD_LEN, words_in_a_row};
use super::plan::{Launch, Plan, Step};
use super::work::{Id, Phase, Place};
use super::{Adapter, lowering};
use crate::profiler::Profiler;
use crate::{
    Blueprint, Column, Element, Executor, Fault, Group, Norm, Optimizer, Program, Rows, Values,
    Variable,
};

/// Runs programs on an [`Adapter`]. Calls queue their work and return; only reading waits.
pub struct Gpu {
    blueprint: Blueprint,
    map: MemoryMap,
    plans: HashMap<Job, Plan>,
    buffers: Buffers,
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

struct Buffers {
    device: Device,
    shared: Handle,
    tables: Vec<Handle>,
    /// The numbers from zero up, one in each.
    rounds: Vec<Handle>,
}

impl Gpu {
    /// Allocates the blueprint's variables and columns. Programs are compiled as they are first run.
    pub fn new(blueprint: &Blueprint, adapter: &Adapter) -> Result<Self, Fault> {
        let (device, map) = (adapter.open()?, MemoryMap::new(blueprint));
        let lens = blueprint.columns.iter().map(|&column| column.rows * words_in_a_row(column));
        lens.clone().chain([map.len]).try_for_each(|len| device.ensure_fits(len))?;

        device.release_unused_memory();
        let longest = blueprint.programs.iter().map(|program| program.steps).max().unwrap_or(1);
        let buffers = Buffers {
            shared: device.create(map.contents()),
            tables: lens.map(|len| device.create(vec![0; len.max(1)])).collect(),
            rounds: (0..longest as u32).map(|round| device.create(vec![round])).collect(),
            device,
        };
        buffers.device.wait();

        let (plans, norms) = (HashMap::new(), vec![None; blueprint.optimizers.len()]);
        let (blueprint, profiler) = (blueprint.clone(), Profiler::default());
        let gpu = Self { blueprint, map, plans, buffers, norms, profiler };
        gpu.fault().map_or(Ok(gpu), Err)
    }

    /// Queues a job, given the arguments of each block.
    fn execute(&mut self, job: Job, arguments: Vec<Vec<u32>>) {
        let Self { blueprint, map, plans, buffers, profiler, .. } = self;
        let plan = plans.entry(job).or_insert_with(|| {
            Plan::of(&match job {
                Job::Run(program, blocks) => {
                    lowering::program(&blueprint.programs[program.0], map, blocks)
                }
                Job::Descend(optimizer) => lowering::descent(blueprint, map, optimizer),
                Job::Blend(target, source) => lowering::blend(map, target, source),
            })
        });

        let blocks: Vec<_> = arguments.into_iter().map(|all| buffers.device.create(all)).collect();
        let mut temporaries = HashMap::new();
        for (phase, steps) in &plan.phases {
            for arguments in if *phase == Phase::Once { &blocks[..1] } else { &blocks } {
                for step in steps.iter().take_while(|_| buffers.device.fault().is_none()) {
                    profiler.time(step.label, || {
                        buffers.launch(step, arguments, &mut temporaries);
                        if profiler.is_on() {
                            buffers.device.wait();
                        }
                    });
                }
            }
        }
    }
}

impl Buffers {
    fn launch(&self, step: &Step, arguments: &Handle, temporaries: &mut HashMap<Id, Handle>) {
        if let Some((id, len)) = step.fills {
            temporaries.entry(id).or_insert_with(|| self.device.reserve(len));
        }
        let buffer = |place: Place, round: usize| match place {
            Place::Shared => self.shared.clone(),
            Place::Table(column) => self.tables[column.id].clone(),
            Place::Arguments => arguments.clone(),
            Place::Round => self.rounds[round].clone(),
            Place::Temporary(id) => temporaries[&id].clone(),
        };

        match &step.launch {
            Launch::Shader { shader, places, threads, rounds } => (0..*rounds).for_each(|round| {
                self.device.launch(shader, *threads, places.iter().map(|&at| buffer(at, round)));
            }),
            Launch::Product(product, arrays) => {
                self.device.multiply(*product, arrays.map(|(at, start)| (buffer(at, 0), start)));
            }
        }
        step.frees.iter().for_each(|id| drop(temporaries.remove(id)));
    }
}

impl Executor for Gpu {
    fn read(&self, variable: Variable, values: &mut [f32]) {
        let range = self.map.variables.range(variable);
        assert_eq!(values.len(), range.len(), "read a whole variable");
        self.buffers.device.read(&self.buffers.shared, range.start, values);
    }

    fn write(&mut self, variable: Variable, values: &[f32]) {
        let range = self.map.variables.range(variable);
        assert_eq!(values.len(), range.len(), "write a whole variable");
        let words = bytemuck::cast_slice(values).to_vec();
        self.buffers.device.write(&self.buffers.shared, range.start, words);
    }

    fn read_rows(&self, column: Column, first_row: usize, values: &mut [f32]) {
        let width = column.shape.size();
        assert_eq!(column.element, Element::F32, "this column holds bytes, not floats");
        assert!(values.len().is_multiple_of(width), "read whole rows");
        self.buffers.device.read(&self.buffers.tables[column.id], first_row * width, values);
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
        self.buffers.device.write(&self.buffers.tables[column.id], first_row * width, words);
    }

    fn run(&mut self, program: Program, rows: Rows<'_>) {
        let entry = &self.blueprint.programs[program.0];
        let (blocks, arguments) = Blocks::cut(entry, &rows, self.buffers.device.limit);
        self.execute(Job::Run(program, blocks), arguments);
    }

    fn descend(&mut self, optimizer: Optimizer, learning_rate: f64) -> Norm {
        self.execute(Job::Descend(optimizer), vec![vec![(learning_rate as f32).to_bits()]]);
        Norm::pending(self.norms[optimizer.0].get_or_insert_default().clone())
    }

    fn settle_norms(&mut self) -> bool {
        if self.norms.iter().all(Option::is_none) {
            return true;
        }
        let Buffers { device, shared, .. } = &self.buffers;
        let (start, mut records) =
            (self.map.record(Optimizer(0)), vec![[0.0; RECORD_LEN]; self.norms.len()]);
        device.read(shared, start, records.as_flattened_mut());
        device.write(shared, start, vec![0; RECORD_LEN * records.len()]);

        for (cell, &[norm, _]) in self.norms.iter_mut().zip(&records) {
            cell.take().map(|cell| cell.set(norm));
        }
        records.iter().all(|&[_, has_overflowed]| has_overflowed == 0.0)
    }

    fn fault(&self) -> Option<Fault> {
        self.buffers.device.fault().cloned()
    }

    fn blend(&mut self, target: Group, source: Group, rate: f32) {
        let same_shapes = self.map.variables.have_same_shapes(target, source);
        assert!(same_shapes, "the groups' variables have different shapes");
        self.execute(Job::Blend(target, source), vec![vec![rate.to_bits()]]);
    }

    fn time_operations(&mut self, on: bool) {
        self.profiler.set_enabled(on);
    }

    fn operation_times(&self) -> Vec<(&'static str, Duration)> {
        self.profiler.totals()
    }
}
