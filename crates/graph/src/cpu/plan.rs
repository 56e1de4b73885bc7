//! Gives each scheduled node its memory, and each branch its blocks and lanes.

use std::collections::HashMap;
use std::ops::Range;

use super::memory::{Layout, MAX_LANES, padded};
use crate::schedule::{self, Branch};
use crate::{Blueprint, Column, Graph, Node, NodeId, Op, Shape};

/// Enough rows to fill the product kernel's registers, and few enough to stay in cache.
const BLOCK_ROWS: usize = 64;
/// The multiply-adds that make a lane worth its extra sum.
const LANE_WORK: usize = 400_000;
/// The multiply-adds of a pass that repay moving weights and gradients between cores. Two 64-64
/// networks on 64 rows have 2.3 million, and run no faster on two threads.
const SHARED_WORK: usize = 3_000_000;
const MAX_LANES_IN_BRANCH: usize = 8;

pub struct Plan {
    pub max_rows: usize,
    pub stages: Vec<Stage>,
    /// Copies within the shared buffer, made last: a source and where it goes.
    pub assignments: Vec<(Range<usize>, usize)>,
    shared_len: usize,
}

pub struct Stage {
    pub routines: Vec<Routine>,
    pub shared: Vec<Instruction>,
}

/// What one branch does to each block.
pub struct Routine {
    pub instructions: Vec<Instruction>,
    pub stores: Vec<(Column, Place)>,
    /// A stretch of each lane, and the place in the shared buffer that gets its total.
    pub totals: Vec<(Range<usize>, usize)>,
    pub lane_len: usize,
    /// The arena's floats for each row.
    arena_width: usize,
    /// Roughly the multiply-adds for each row.
    row_work: usize,
}

pub struct Instruction {
    pub op: Op,
    pub inputs: Vec<Place>,
    /// For a sum over rows, a place in the lane.
    pub output: Place,
    /// Where [`Op::SumOuter`] may put a transposed copy of its second operand.
    pub spare: Option<Place>,
}

/// A value's memory: floats into the shared buffer or, if batched, floats a row into the arena.
#[derive(Clone, Copy)]
pub struct Place {
    pub start: usize,
    pub shape: Shape,
}

impl Place {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.shape.size()
    }
}

impl Plan {
    pub fn all(blueprint: &Blueprint, layout: &Layout) -> Vec<Self> {
        let plan = |graph, max_rows| {
            let (starts, shared_len) = place_shared_values(graph, layout);
            let planner = Planner { graph, starts };

            let copies = graph.assignments.iter().map(|&(variable, id)| {
                (planner.shared_place(id).range(), layout.range(variable).start)
            });
            Self {
                max_rows,
                stages: schedule::stages(graph).iter().map(|stage| planner.stage(stage)).collect(),
                assignments: copies.filter(|(source, target)| source.start != *target).collect(),
                shared_len,
            }
        };
        blueprint.programs.iter().map(|program| plan(&program.graph, program.max_rows)).collect()
    }
}

impl Stage {
    pub fn tasks(&self, rows: usize) -> usize {
        self.routines.iter().map(|routine| routine.lanes(rows)).sum()
    }

    /// Whether a pass is long enough to share between threads.
    pub fn is_worth_sharing(&self, rows: usize) -> bool {
        self.routines.iter().map(|routine| routine.row_work * rows).sum::<usize>() >= SHARED_WORK
    }
}

impl Routine {
    pub fn lanes(&self, rows: usize) -> usize {
        let affordable = (rows * self.row_work / LANE_WORK).min(rows / (2 * BLOCK_ROWS));
        1 << affordable.clamp(1, MAX_LANES_IN_BRANCH).ilog2()
    }

    /// The blocks of a lane, as positions in the batch.
    pub fn blocks(&self, lane: usize, rows: usize) -> impl Iterator<Item = Range<usize>> {
        let (blocks, lanes) = (rows.div_ceil(BLOCK_ROWS), self.lanes(rows));
        let mine = lane * blocks / lanes..(lane + 1) * blocks / lanes;
        mine.map(move |block| block * BLOCK_ROWS..rows.min((block + 1) * BLOCK_ROWS))
    }
}

/// The sizes, in floats, of buffers that suit every plan.
pub struct Needs {
    pub shared: usize,
    pub lane: usize,
    pub arena: usize,
    pub tasks: usize,
    pub threads: usize,
}

impl Needs {
    pub fn of(plans: &[Plan], layout: &Layout, threads: usize) -> Self {
        let mut needs = Self { shared: layout.len, lane: 0, arena: 0, tasks: 1, threads: 1 };
        for plan in plans {
            needs.shared = needs.shared.max(plan.shared_len);
            let block_rows = plan.max_rows.min(BLOCK_ROWS).next_multiple_of(MAX_LANES);

            for stage in &plan.stages {
                needs.tasks = needs.tasks.max(stage.tasks(plan.max_rows));
                for routine in &stage.routines {
                    needs.lane = needs.lane.max(routine.lane_len);
                    needs.arena = needs.arena.max(routine.arena_width * block_rows);
                }
            }
        }
        Self { threads: threads.clamp(1, needs.tasks), ..needs }
    }
}

/// Where each shared node starts in the shared buffer, and how long the buffer must be.
fn place_shared_values(graph: &Graph, layout: &Layout) -> (HashMap<NodeId, usize>, usize) {
    let mut starts = HashMap::new();

    // A gradient is summed straight into its variable, when nothing reads the old value.
    for &(variable, id) in &graph.assignments {
        let is_read = graph.nodes.iter().any(|node| node.op == Op::Variable(variable));
        if graph.nodes[id].sums_rows() && !is_read {
            starts.insert(id, layout.range(variable).start);
        }
    }

    let mut len = layout.len;
    for (id, node) in graph.nodes.iter().enumerate() {
        if let Op::Variable(variable) = node.op {
            starts.insert(id, layout.range(variable).start);
        } else if !node.shape.is_batched() && !node.is_view() && !starts.contains_key(&id) {
            starts.insert(id, len);
            len += padded(node.shape.size());
        }
    }
    (starts, len)
}

struct Planner<'a> {
    graph: &'a Graph,
    starts: HashMap<NodeId, usize>,
}

impl Planner<'_> {
    fn shared_place(&self, id: NodeId) -> Place {
        Place { start: self.starts[&self.graph.owner(id)], shape: self.graph.nodes[id].shape }
    }

    fn stage(&self, stage: &schedule::Stage) -> Stage {
        let instruction = |&id: &NodeId| {
            let node = &self.graph.nodes[id];
            (!node.is_view() && !matches!(node.op, Op::Variable(_))).then(|| Instruction {
                op: node.op.clone(),
                inputs: node.inputs.iter().map(|&input| self.shared_place(input)).collect(),
                output: self.shared_place(id),
                spare: None,
            })
        };
        Stage {
            routines: stage.branches.iter().map(|branch| self.routine(branch)).collect(),
            shared: stage.shared.iter().filter_map(instruction).collect(),
        }
    }

    fn routine(&self, branch: &Branch) -> Routine {
        let graph = self.graph;
        let computed =
            || branch.nodes.iter().map(|&id| (id, &graph.nodes[id])).filter(|(_, n)| !n.is_view());

        let mut last_use = HashMap::new();
        for (id, node) in computed() {
            last_use.extend(node.inputs.iter().map(|&input| (graph.owner(input), id)));
        }
        last_use.extend(branch.stores.iter().map(|&(_, id)| (graph.owner(id), NodeId::MAX)));

        let mut arena = Arena::default();
        let (mut instructions, mut totals, mut lane_len) = (Vec::new(), Vec::new(), 0);
        for (id, node) in computed() {
            let inputs: Vec<_> =
                node.inputs.iter().map(|&input| self.place(&arena, input)).collect();
            let finished = node.inputs.iter().map(|&input| graph.owner(input));
            let finished: Vec<_> = finished.filter(|owner| last_use[owner] == id).collect();

            // An element-wise result may overwrite an operand that nothing else needs.
            if matches!(node.op, Op::Unary(_) | Op::Binary(_) | Op::Select) {
                arena.release(&finished);
            }

            let mut spare = None;
            let start = if node.sums_rows() {
                if node.op == Op::SumOuter {
                    spare =
                        Some(Place { start: arena.claim(id, inputs[1].shape.size()), ..inputs[1] });
                    arena.release(&[id]);
                }
                let start = lane_len;
                lane_len += padded(node.shape.size());
                totals.push((start..lane_len, self.starts[&id]));
                start
            } else {
                arena.claim(id, node.shape.size())
            };
            arena.release(&finished);

            let output = Place { start, shape: node.shape };
            instructions.push(Instruction { op: node.op.clone(), inputs, output, spare });
        }

        Routine {
            instructions,
            stores: branch
                .stores
                .iter()
                .map(|&(column, id)| (column, self.place(&arena, id)))
                .collect(),
            totals,
            lane_len,
            arena_width: arena.width,
            row_work: computed().map(|(_, node)| self.row_work(node)).sum(),
        }
    }

    fn place(&self, arena: &Arena, id: NodeId) -> Place {
        let shape = self.graph.nodes[id].shape;
        if shape.is_batched() {
            Place { start: arena.taken[&self.graph.owner(id)].start, shape }
        } else {
            self.shared_place(id)
        }
    }

    fn row_work(&self, node: &Node) -> usize {
        const ELEMENTWISE_COST: usize = 4;
        let input = |which: usize| self.graph.nodes[node.inputs[which]].shape;
        match node.op {
            Op::Linear | Op::LinearBack => node.shape.size() * input(0).width(),
            Op::SumOuter => input(0).size() * input(1).width(),
            _ => ELEMENTWISE_COST * node.shape.size(),
        }
    }
}

/// Hands out a block's memory, reusing first what was freed last and is still in cache.
#[derive(Default)]
struct Arena {
    width: usize,
    taken: HashMap<NodeId, Range<usize>>,
    free: Vec<Range<usize>>,
}

impl Arena {
    fn claim(&mut self, id: NodeId, len: usize) -> usize {
        let slot = match self.free.iter().rposition(|slot| slot.len() == len) {
            Some(index) => self.free.remove(index),
            None => {
                self.width += len;
                self.width - len..self.width
            }
        };
        self.taken.entry(id).or_insert(slot).start
    }

    fn release(&mut self, ids: &[NodeId]) {
        self.free.extend(ids.iter().filter_map(|id| self.taken.remove(id)));
    }
}
