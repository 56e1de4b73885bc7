//! What every export takes and gives, so that the formats cannot disagree.

use rollick_env::Leaf;
use rollick_graph::{Column, Graph};

use crate::policy::Policy;

/// The acting graph, with the columns that it reads and the nodes that hold its results.
pub struct Signature<'a> {
    pub graph: &'a Graph,
    /// Each leaf that the actor reads, with its path.
    pub leaves: Vec<(String, &'a Leaf, Column)>,
    /// Present if training has met masks.
    pub mask: Option<Column>,
    /// The state before a step, and the node with the state after it.
    pub memory: Option<(Column, usize)>,
    /// The action's leaves, one after another.
    pub action: usize,
}

impl<'a> Signature<'a> {
    pub fn of(policy: &'a Policy) -> Self {
        let design = &policy.design;
        let query = design.exports[usize::from(design.spec.has_met_masks)];
        let graph = design.blueprint.graph(query.program);
        let stored = |column| {
            graph.stores.iter().find(|store| store.0 == column).expect("acting stores it").1
        };

        let leaves = policy.spaces().observation.leaves("obs").into_iter();
        let leaves = leaves.zip(&design.observations.leaves).zip(policy.leaves_read());
        let read = leaves.filter(|&(_, is_read)| is_read);
        Self {
            graph,
            leaves: read.map(|(((path, leaf), &column), _)| (path, leaf, column)).collect(),
            mask: design.observations.masks.filter(|_| design.spec.has_met_masks),
            memory: query.memory.map(|(before, after)| (before, stored(after))),
            action: stored(query.answer),
        }
    }
}
