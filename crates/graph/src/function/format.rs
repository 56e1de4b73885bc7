//! A function as it is stored, in JSON.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Signature, limits};
use crate::graph::without_dead_nodes;
use crate::{Node, NodeId, Op};

const VERSION: u32 = 1;

/// Values are numbered from zero: the inputs, the parameters, and then the nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    version: u32,
    pub signature: Signature,
    pub nodes: Vec<StoredNode>,
    pub outputs: Vec<NodeId>,
}

/// A [`Node`], except that a function has no histories, whose layout is the executors' own.
/// [`Op::Recur`] and [`Op::Unroll`] both take `x`, `W`, `state`, `restart` and any bias. The first
/// gives `h`, and the second the next state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredNode {
    pub op: Op,
    pub inputs: Vec<NodeId>,
    pub dims: Vec<usize>,
}

/// What is checked before anything is allocated.
#[derive(Deserialize)]
struct Header {
    version: u32,
    #[serde(default)]
    nodes: Vec<IgnoredAny>,
}

impl Definition {
    /// What `outputs` need of a tape that starts with the arguments.
    pub fn new(signature: Signature, mut nodes: Vec<Node>, mut outputs: Vec<NodeId>) -> Self {
        // Only a `Recur` and a slice of the state read a history. Both take over its operands.
        // Going backwards visits a slice's readers before it becomes an `Unroll` itself.
        for id in (0..nodes.len()).rev() {
            if let Some(&source) = nodes[id].inputs.first()
                && let Op::Unroll(cell) = nodes[source].op
            {
                nodes[id].inputs = nodes[source].inputs.clone();
                if nodes[id].op != Op::Recur(cell) {
                    nodes[id].op = Op::Unroll(cell);
                }
            }
        }

        let mut arguments: Vec<_> = (0..signature.arguments().count()).collect();
        let nodes = without_dead_nodes(nodes, arguments.iter_mut().chain(&mut outputs).collect());

        let store =
            |Node { op, inputs, shape }| StoredNode { op, inputs, dims: shape.dims().into() };
        let nodes = nodes.into_iter().skip(arguments.len()).map(store).collect();
        Self { version: VERSION, signature, nodes, outputs }
    }

    pub fn write(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a function reads no variable or column")
    }

    /// Parses a definition, which has yet to be validated.
    pub fn read(bytes: &[u8]) -> Result<Self, String> {
        let malformed = |error| format!("not a stored function: {error}");
        limits::BYTES.check(bytes.len())?;

        let Header { version, nodes } = serde_json::from_slice(bytes).map_err(malformed)?;
        if version != VERSION {
            return Err(format!("the function has format {version}; this release reads {VERSION}"));
        }
        limits::NODES.check(nodes.len())?;

        serde_json::from_slice(bytes).map_err(malformed)
    }
}
