//! Orders a graph's nodes into passes over the batch.
//!
//! Rows are independent until something sums them, so a block of rows can run forward and
//! backward on its own. When rows need such a sum (centred advantages need their mean), it takes
//! an earlier pass. A later pass recomputes the row values that it needs, but for those that the
//! executor chooses to keep for the whole batch.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{Column, Graph, Node, NodeId, Op};

/// One pass over the batch, then the work on shared values that the pass makes possible.
#[derive(Debug)]
pub(crate) struct Stage {
    pub branches: Vec<Branch>,
    pub shared: Vec<NodeId>,
}

/// A part of a pass that has no matrix product in common with the others, such as a critic
/// beside its actor. Branches run side by side, each repeating the cheap nodes that they share.
#[derive(Debug, Default)]
pub(crate) struct Branch {
    pub nodes: BTreeSet<NodeId>,
    pub stores: Vec<(Column, NodeId)>,
    /// Those of its nodes that it reads from where an earlier pass has kept them.
    loads: BTreeMap<NodeId, Node>,
}

/// `keep` is asked about each node that a pass would compute again, and may give it a column.
pub(crate) fn stages(graph: &Graph, mut keep: impl FnMut(NodeId) -> Option<Column>) -> Vec<Stage> {
    let passes_after = passes_after(graph);
    let earliest = passes_after.iter().copied().max().unwrap_or(0);

    let (mut stages, mut kept) = (Vec::<Stage>::new(), HashMap::new());
    for remaining in (0..=earliest).rev() {
        let mut load = |id| {
            let mut earlier = stages.iter_mut().flat_map(|stage| &mut stage.branches);
            let first = earlier.find(|branch| branch.nodes.contains(&id))?;
            let keep = || keep(id).inspect(|&column| first.stores.push((column, id)));
            *kept.entry(id).or_insert_with(keep)
        };

        let due = || (0..graph.nodes.len()).filter(|&id| passes_after[id] == remaining);
        let sums = due().filter(|&id| graph.nodes[id].sums_rows()).map(|id| (id, None));
        let stores = if remaining == 0 { &graph.stores[..] } else { &[] };
        let results = sums.chain(stores.iter().map(|&(column, id)| (id, Some(column))));
        let parts = results.map(|(id, column)| Branch::leading_to(graph, id, column, &mut load));

        let branches = merge_overlapping(graph, parts);
        let shared = due().filter(|&id| !graph.nodes[id].visits_rows()).collect();
        stages.push(Stage { branches, shared });
    }
    stages
}

/// How many passes must follow each node. Running everything that late puts a loss's statistics
/// in the same pass as its gradient.
fn passes_after(graph: &Graph) -> Vec<usize> {
    let mut passes = vec![0; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        for &input in &node.inputs {
            let enters_pass = node.visits_rows() && !graph.nodes[input].shape.is_batched();
            passes[input] = passes[input].max(passes[id] + usize::from(enters_pass));
        }
    }
    passes
}

/// Joins the parts that share a product. Parts with no product at all join the first branch.
fn merge_overlapping(graph: &Graph, parts: impl Iterator<Item = Branch>) -> Vec<Branch> {
    let (costly, cheap): (Vec<_>, Vec<_>) =
        parts.partition(|part| part.products(graph).next().is_some());

    let mut branches: Vec<Branch> = Vec::new();
    for part in costly {
        let overlaps =
            |other: &mut Branch| part.products(graph).any(|id| other.nodes.contains(&id));
        let overlapping: Vec<_> = branches.extract_if(.., overlaps).collect();
        branches.push(overlapping.into_iter().fold(part, Branch::join));
    }

    let first = (!branches.is_empty()).then(|| branches.remove(0));
    first.into_iter().chain(cheap).reduce(Branch::join).into_iter().chain(branches).collect()
}

impl Branch {
    /// How this branch gets one of its nodes.
    pub fn node<'a>(&'a self, graph: &'a Graph, id: NodeId) -> &'a Node {
        self.loads.get(&id).unwrap_or(&graph.nodes[id])
    }

    fn leading_to(
        graph: &Graph,
        result: NodeId,
        column: Option<Column>,
        mut load: impl FnMut(NodeId) -> Option<Column>,
    ) -> Self {
        let stores = column.map(|column| (column, result)).into_iter().collect();
        let (mut branch, mut pending) = (Self { stores, ..Self::default() }, vec![result]);
        while let Some(id) = pending.pop() {
            if !branch.nodes.insert(id) {
                continue;
            }
            let Node { inputs, shape, .. } = &graph.nodes[id];
            if let Some(column) = load(id) {
                let read = Node { op: Op::Column(column), inputs: Vec::new(), shape: *shape };
                branch.loads.insert(id, read);
            } else {
                pending.extend(inputs.iter().filter(|&&own| graph.nodes[own].shape.is_batched()));
            }
        }
        branch
    }

    fn products(&self, graph: &Graph) -> impl Iterator<Item = NodeId> {
        self.nodes.iter().copied().filter(|&id| self.node(graph, id).is_product())
    }

    fn join(mut self, other: Self) -> Self {
        self.nodes.extend(other.nodes);
        self.stores.extend(other.stores);
        self.loads.extend(other.loads);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Adam, Blueprint, Element, Tensor};

    /// The number of branches with a product in each stage of a two-headed loss.
    fn product_branches(shared_torso: bool) -> (Vec<usize>, Graph) {
        let mut blueprint = Blueprint::default();
        let group = blueprint.group("net");
        let [a, b] = ["a", "b"].map(|name| blueprint.variable(group, name, &[3, 3]));
        let adam = blueprint.optimizer("adam", &[group], Adam::default());
        let x = blueprint.column(Element::F32, &[3], 8);
        let weight = blueprint.column(Element::F32, &[], 8);

        let program = blueprint.program(8, |outputs| {
            let first = x.read().linear(a.read(), None);
            let second = if shared_torso { first } else { x.read() }.linear(b.read(), None);
            let centred = weight.read() - weight.read().batch_mean();
            let loss = |y: Tensor| y.square().sum();
            outputs
                .gradients(adam, (loss(first) * centred).batch_mean() + loss(second).batch_mean());
        });

        let graph = blueprint.graph(program).clone();
        let has_product =
            |branch: &&Branch| branch.nodes.iter().any(|&id| graph.nodes[id].is_product());
        let count = |stage: &Stage| stage.branches.iter().filter(has_product).count();
        (stages(&graph, |_| None).iter().map(count).filter(|&count| count > 0).collect(), graph)
    }

    #[test]
    fn separate_networks_run_side_by_side_in_one_pass() {
        assert_eq!(product_branches(false).0, [2]);
    }

    #[test]
    fn a_shared_torso_is_computed_once() {
        assert_eq!(product_branches(true).0, [1]);
    }

    #[test]
    fn data_gets_no_gradient() {
        let (_, graph) = product_branches(false);
        assert!(graph.nodes.iter().all(|node| node.op != Op::LinearBack));
    }
}
