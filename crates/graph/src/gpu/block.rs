//! Cuts a batch into blocks of one size, so that few plans are compiled and memory is bounded.

use std::iter;

use crate::blueprint::ProgramEntry;
use crate::{NO_ROW, Node, Op, Rows};

/// The largest array of a block. A block's arrays together take several times this.
const MAX_ARRAY_BYTES: u64 = 1 << 29;

/// The words of a block's arguments: the batch's row count, then these.
pub const FIRST_POSITION: usize = 1;
pub const FIRST_ROW: usize = 2;

/// All that a plan knows of its batch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Blocks {
    /// In each block.
    pub sequences: usize,
    pub has_padding: bool,
    pub are_several: bool,
}

impl Blocks {
    /// The blocks of a batch, with the arguments of each. No array may pass `limit` bytes.
    pub fn cut(program: &ProgramEntry, rows: &Rows<'_>, limit: u64) -> (Self, Vec<Vec<u32>>) {
        let &ProgramEntry { max_sequences, steps, .. } = program;
        let count = rows.count(max_sequences, steps);
        let rows: Vec<u32> = match rows {
            Rows::Range(range) => (range.start as u32..range.end as u32).collect(),
            Rows::Indices(indices) => indices.to_vec(),
        };
        ensure_in_range(program, &rows);

        let fitting = limit.min(MAX_ARRAY_BYTES) as usize / (4 * steps * widest_row(program));
        let most = max_sequences.min(1 << fitting.max(1).ilog2());
        let sequences = (rows.len() / steps).next_power_of_two().min(most);
        let len = sequences * steps;

        let block = |(index, rows): (usize, &[u32])| {
            let padded = rows.iter().copied().chain(iter::repeat(NO_ROW)).take(len);
            [count as u32, (index * len) as u32].into_iter().chain(padded).collect()
        };
        let arguments: Vec<_> = rows.chunks(len).enumerate().map(block).collect();
        let (has_padding, are_several) = (count < arguments.len() * len, arguments.len() > 1);
        (Self { sequences, has_padding, are_several }, arguments)
    }
}

/// The most floats that any array has for each row.
fn widest_row(ProgramEntry { graph, .. }: &ProgramEntry) -> usize {
    let floats = |node: &Node| match node.op {
        Op::ConvBack(_) => {
            let [g, weight] = [0, 1].map(|input| graph.nodes[node.inputs[input]].shape);
            let patches = g.size() / g.width() * (weight.size() / weight.width());
            patches.max(node.shape.size())
        }
        _ => node.shape.size(),
    };
    graph.nodes.iter().filter(|node| node.shape.is_batched()).map(floats).max().unwrap_or(1)
}

/// Shaders check no index.
fn ensure_in_range(ProgramEntry { graph, .. }: &ProgramEntry, rows: &[u32]) {
    let real = || rows.iter().enumerate().filter(|&(_, &row)| row != NO_ROW);
    let (last_position, last_row) =
        real().fold((0, 0), |(_, last), (position, &row)| (position, last.max(row as usize)));

    let read = graph.nodes.iter().filter_map(|node| match node.op {
        Op::Column(column) => Some(column),
        _ => None,
    });
    for column in read.chain(graph.stores.iter().map(|&(column, _)| column)) {
        let last = if column.by_position { last_position } else { last_row };
        assert!(last < column.rows, "row {last} is beyond a column of {}", column.rows);
    }
}
