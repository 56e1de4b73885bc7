//! One executor's buffers, and the binding of a plan to them.

use std::collections::HashMap;

use wgpu::{Buffer, BufferBinding};

use super::device::{Device, Launch, bytes};
use super::memory::{MemoryMap, words_in_a_row};
use super::plan::{Plan, Step, Temporary};
use super::work::{Id, Phase, Place};
use crate::{Blueprint, Fault};

/// In words. Devices let a binding start at any multiple of 256 bytes.
const ROUND_STRIDE: usize = 64;

pub struct Buffers {
    pub shared: Buffer,
    pub tables: Vec<Buffer>,
    /// The numbers from zero up.
    rounds: Buffer,
    /// Plans run one at a time, so all of them use these.
    temporaries: Vec<Buffer>,
}

/// A plan that is ready to be queued. Each launch has the name under which it is timed.
pub struct BoundPlan {
    pub arguments: Buffer,
    pub phases: Vec<(Phase, Vec<(Launch, &'static str)>)>,
}

impl Buffers {
    pub fn new(device: &Device, blueprint: &Blueprint, map: &MemoryMap) -> Result<Self, Fault> {
        let lens = blueprint.columns.iter().map(|&column| column.rows * words_in_a_row(column));
        lens.clone().chain([map.len]).try_for_each(|len| device.ensure_fits(len))?;

        let longest = blueprint.programs.iter().map(|program| program.steps).max().unwrap_or(1);
        let rounds: Vec<_> = (0..longest as u32).flat_map(|round| [round; ROUND_STRIDE]).collect();
        let buffers = Self {
            shared: device.zeros(map.len),
            tables: lens.map(|len| device.zeros(len)).collect(),
            rounds: device.zeros(rounds.len()),
            temporaries: Vec::new(),
        };
        device.write(&buffers.rounds, 0, &rounds);
        map.constants().for_each(|(start, bits)| device.write(&buffers.shared, start, bits));
        device.fault().cloned().map_or(Ok(buffers), Err)
    }

    pub fn bind(&mut self, device: &Device, plan: &Plan, argument_words: usize) -> BoundPlan {
        let temporaries = self.assign(device, &plan.temporaries);
        let arguments = device.zeros(argument_words);
        let binding = |place: Place, round: usize| {
            let (buffer, start) = match place {
                Place::Shared => (&self.shared, 0),
                Place::Table(column) => (&self.tables[column.id], 0),
                Place::Arguments => (&arguments, 0),
                Place::Round => (&self.rounds, round * ROUND_STRIDE),
                Place::Temporary(id) => (&temporaries[&id], 0),
            };
            BufferBinding { buffer, offset: bytes(start), size: None }
        };

        let launch = |Step { shader, label, .. }: &Step, round| {
            let buffers = shader.places.iter().map(|&place| binding(place, round));
            (device.prepare(&shader.text, shader.workgroups, buffers), *label)
        };
        let phases = plan.phases.iter().map(|(phase, steps)| {
            let rounds =
                steps.iter().flat_map(|step| (0..step.rounds).map(|round| launch(step, round)));
            (*phase, rounds.collect())
        });
        BoundPlan { phases: phases.collect(), arguments }
    }

    /// Gives each temporary a buffer that is idle for its lifetime, and at most twice its size.
    fn assign(&mut self, device: &Device, temporaries: &[Temporary]) -> HashMap<Id, Buffer> {
        let mut busy_until = HashMap::new();
        let assign = |&Temporary { id, len, lifetime: [first, last] }: &Temporary| {
            let suits = |&index: &usize| {
                (bytes(len)..=bytes(2 * len)).contains(&self.temporaries[index].size())
                    && busy_until.get(&index).is_none_or(|&until| until < first)
            };
            let index = (0..self.temporaries.len()).find(suits).unwrap_or_else(|| {
                self.temporaries.push(device.zeros(len));
                self.temporaries.len() - 1
            });
            busy_until.insert(index, last);
            (id, self.temporaries[index].clone())
        };
        temporaries.iter().map(assign).collect()
    }
}
