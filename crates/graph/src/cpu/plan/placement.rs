//! Gives each scheduled node its memory.

use std::collections::HashMap;

use super::arena::Arena;
use super::fusion::{self, Fused};
use super::packing::{Kernel, Packings};
use super::partition::{self, Cost, Partition};
use super::{Chain, Instruction, Place, Routine, Stage, Step};
use crate::blueprint::ProgramEntry;
use crate::cpu::kernels::recurrence;
use crate::cpu::memory::padded;
use crate::layout::Layout;
use crate::schedule::{self, Branch};
use crate::{Graph, Node, NodeId, Op, Shape, SimdLevel};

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

pub struct Planner<'a> {
    graph: &'a Graph,
    steps: usize,
    /// The elements in a slice of a [`Chain`].
    slice: usize,
    level: SimdLevel,
    starts: HashMap<NodeId, usize>,
    pub shared_len: usize,
}

impl<'a> Planner<'a> {
    pub fn new(program: &'a ProgramEntry, layout: &Layout, level: SimdLevel) -> Self {
        let (starts, shared_len) = place_shared_values(&program.graph, layout);
        let (steps, slice) = (program.steps, partition::chain_slice(program));
        Self { graph: &program.graph, steps, slice, level, starts, shared_len }
    }

    pub fn shared_place(&self, id: NodeId) -> Place {
        Place::new(self.starts[&self.graph.owner(id)], self.graph.nodes[id].shape)
    }

    pub fn stage(&self, stage: &schedule::Stage, packings: &mut Packings) -> Stage {
        let instruction = |&id: &NodeId| {
            let node = &self.graph.nodes[id];
            (!node.is_view() && !matches!(node.op, Op::Variable(_))).then(|| {
                let inputs = node.inputs.iter().map(|&input| self.shared_place(input));
                Instruction::new(node, inputs.collect(), self.shared_place(id))
            })
        };
        let is_alone = stage.branches.len() == 1;
        Stage {
            routines: stage
                .branches
                .iter()
                .map(|own| self.routine(own, is_alone, packings))
                .collect(),
            shared: stage.shared.iter().filter_map(instruction).collect(),
        }
    }

    fn routine(&self, branch: &Branch, is_alone: bool, packings: &mut Packings) -> Routine {
        let (graph, work) = (self.graph, fusion::fuse(self.graph, branch));
        let acts = self.steps == 1 && !graph.nodes.iter().any(Node::sums_rows);

        let mut last_use = HashMap::new();
        for own in &work {
            last_use.extend(own.operands().map(|input| (graph.owner(input), own.id)));
        }
        last_use.extend(branch.stores.iter().map(|&(_, id)| (graph.owner(id), NodeId::MAX)));
        let finished_by = |own: &Fused| -> Vec<_> {
            let owners = own.operands().map(|input| graph.owner(input));
            owners.filter(|owner| last_use[owner] == own.id).collect()
        };

        let mut arena = Arena::default();
        let (mut steps, mut totals, mut sums_len) = (Vec::new(), Vec::new(), 0);
        for group in work.chunk_by(Fused::chains_with) {
            let last @ &Fused { id, node, .. } = &group[group.len() - 1];
            if last.is_element_wise() {
                let (size, slice) = (node.shape.size(), self.slice.min(node.shape.size()));
                let instructions = group.iter().map(|own| {
                    let inputs = self.places(&arena, own);
                    // The result may overwrite an operand that nothing else needs.
                    arena.release(&finished_by(own));
                    arena.allocate(own.id, if last_use[&own.id] > id { size } else { slice });
                    Instruction::new(own.node, inputs, self.place(&arena, own.id))
                });
                steps.push(Step::Chain(Chain::new(instructions.collect(), size, slice)));
                continue;
            }

            let inputs = self.places(&arena, last);
            let epilogue = last.epilogue.map(|operand| self.place(&arena, operand));
            let start = if node.sums_rows() {
                let start = sums_len;
                sums_len += padded(node.shape.size());
                totals.push((start..sums_len, self.starts[&id]));
                start
            } else {
                arena.allocate(id, node.shape.size())
            };
            let kernel = packings.kernel(graph, node, &inputs, acts);
            let width = workspace_width(&node.op, &inputs) + paired_width(kernel, &inputs);
            let workspace =
                (width > 0).then(|| Place::new(arena.temporary(width), Shape::new(true, &[width])));
            arena.release(&finished_by(last));

            let plain = Instruction::new(node, inputs, Place::new(start, node.shape));
            steps.push(Step::Single(Instruction { workspace, kernel, epilogue, ..plain }));
        }

        let computed =
            branch.nodes.iter().map(|&id| branch.node(graph, id)).filter(|own| !own.is_view());
        let row_work = computed.map(|node| partition::row_work(graph, node)).sum();
        let cost = Cost { row_work, arena_width: arena.width, sums_len, is_alone };
        Routine {
            steps,
            stores: branch
                .stores
                .iter()
                .map(|&(column, id)| (column, self.place(&arena, id)))
                .collect(),
            totals,
            sums_len,
            arena_width: arena.width,
            partition: Partition::new(cost, self.steps, self.level.lanes()),
        }
    }

    fn place(&self, arena: &Arena, id: NodeId) -> Place {
        let shape = self.graph.nodes[id].shape;
        if !shape.is_batched() {
            return self.shared_place(id);
        }
        let slot = arena.slot_of(self.graph.owner(id));
        let is_whole = slot.len() == shape.size();
        Place::new(slot.start, if is_whole { shape } else { Shape::new(true, &[slot.len()]) })
    }

    fn places(&self, arena: &Arena, own: &Fused) -> Vec<Place> {
        own.inputs.iter().map(|&input| self.place(arena, input)).collect()
    }
}

/// The working memory that an operation's kernel needs, in floats for each row.
fn workspace_width(op: &Op, inputs: &[Place]) -> usize {
    match op {
        Op::SumOuter => inputs[1].shape.size(),
        Op::SumPatches(_) => inputs[0].shape.stride(0),
        Op::RecurBack(_) | Op::RecurTangent(_) => {
            recurrence::workspace_width(inputs[2].shape.width())
        }
        _ => 0,
    }
}

/// The room before that for operands in bfloat16. A lone tile has no other to share a vector with.
fn paired_width(kernel: Kernel, inputs: &[Place]) -> usize {
    match kernel {
        Kernel::Paired(_) => inputs[0].shape.size() / 2,
        Kernel::PairedTiles => inputs[0].shape.size() + inputs[1].shape.size(),
        Kernel::Usual | Kernel::MayHaveFewRows(_) => 0,
    }
}
