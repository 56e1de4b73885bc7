//! Cuts a batch into blocks, and groups the blocks into shards. A shard is one thread's task, and
//! has partial sums of its own. The thread count plays no part.

use std::ops::Range;

use crate::blueprint::ProgramEntry;
use crate::{Graph, Node, Op};

/// Enough rows to fill the product kernel's registers, and few enough to stay in cache.
const BLOCK_ROWS: usize = 64;
/// Sequences of more floats than this overflow the cache in any case. Their blocks have half the
/// rows, which still repays loading a large layer's weights and gives threads more to share.
const LARGE_SEQUENCE: usize = 1 << 14;
/// Sequences of more floats than this go one tile at a time, to bound the arena.
const HUGE_SEQUENCE: usize = 1 << 20;

/// The multiply-adds that make a shard worth its extra sum.
const SHARD_WORK: usize = 400_000;
/// The floats in all of a branch's partial sums, beyond which it gets at most two shards.
const PARTIAL_SUM_FLOATS: usize = 1 << 23;
pub const MAX_SHARDS: usize = 16;
/// A block of this many multiply-adds is a shard by itself, until there are [`ENOUGH_SHARDS`]. That
/// costs one core about 2%, and lets twice as many work.
const HEAVY_BLOCK: usize = 4_000_000;
const ENOUGH_SHARDS: usize = 8;

/// The multiply-adds of a pass that repay moving weights and gradients between cores. Two 64-64
/// networks on 64 rows have 2.3 million, and run no faster on two threads.
pub const SHARED_WORK: usize = 2_500_000;

/// What a branch costs.
pub struct Cost {
    /// Roughly the multiply-adds for each row.
    pub row_work: usize,
    /// The arena's floats for each row.
    pub arena_width: usize,
    /// The floats in its sums over rows.
    pub sums_len: usize,
    /// Whether its pass has no other branch to give a second thread.
    pub is_alone: bool,
}

/// Counts are of sequences, which outside a sequence program are single rows.
pub struct Partition {
    tile: usize,
    block: usize,
    /// The fewest that are worth a shard.
    shard: usize,
    max_shards: usize,
    is_alone: bool,
    sequence_work: usize,
}

impl Partition {
    /// For sequences of `steps` rows, of which a vector holds `tile`.
    pub fn new(cost: Cost, steps: usize, tile: usize) -> Self {
        let holding = |rows: usize| rows.div_ceil(steps).next_multiple_of(tile).max(2 * tile);
        let block = match cost.arena_width.saturating_mul(steps) {
            floats if floats > HUGE_SEQUENCE => tile,
            floats if floats > LARGE_SEQUENCE => holding(BLOCK_ROWS / 2),
            _ => holding(BLOCK_ROWS),
        };

        // Two short blocks, or one long one, repay clearing and adding up a shard's sums.
        let is_short = cost.sums_len > 0 && block.saturating_mul(steps) <= BLOCK_ROWS;
        let sequence_work = cost.row_work.saturating_mul(steps);
        let shard =
            SHARD_WORK.div_ceil(sequence_work).max(if is_short { 2 * block } else { block });
        let max_shards = (PARTIAL_SUM_FLOATS / cost.sums_len.max(1)).clamp(2, MAX_SHARDS);
        Self { tile, block, shard, max_shards, is_alone: cost.is_alone, sequence_work }
    }

    pub fn work(&self, sequences: usize) -> usize {
        sequences * self.sequence_work
    }

    pub fn shards(&self, sequences: usize) -> usize {
        let is_heavy = self.sequence_work.saturating_mul(self.block) >= HEAVY_BLOCK;
        let needs_a_second = self.is_alone && self.work(sequences) >= SHARED_WORK;
        let wanted = if is_heavy { ENOUGH_SHARDS } else { 1 + usize::from(needs_a_second) };
        let least = (sequences / self.block).clamp(1, wanted);
        1 << (sequences / self.shard).max(least).min(self.max_shards).ilog2()
    }

    /// The sequences in each of a shard's blocks.
    pub fn blocks(&self, shard: usize, sequences: usize) -> impl Iterator<Item = Range<usize>> {
        let (blocks, shards) = (sequences.div_ceil(self.block), self.shards(sequences));
        let mine = shard * blocks / shards..(shard + 1) * blocks / shards;
        mine.map(move |block| block * self.block..sequences.min((block + 1) * self.block))
    }

    /// The most that a block holds, in whole tiles.
    pub fn largest_block(&self, sequences: usize) -> usize {
        sequences.min(self.block).next_multiple_of(self.tile)
    }
}

/// The elements in a slice of a chain, such that a few values of a block fit in the first cache.
pub fn chain_slice(program: &ProgramEntry) -> usize {
    const SLICE_FLOATS: usize = 1_024;
    SLICE_FLOATS / program.max_sequences.saturating_mul(program.steps).clamp(8, BLOCK_ROWS)
}

/// Roughly the multiply-adds that a node spends on each row.
pub fn row_work(graph: &Graph, node: &Node) -> usize {
    const ELEMENTWISE_COST: usize = 4;
    let input = |which: usize| graph.nodes[node.inputs[which]].shape;
    let pixels = |image: &[usize]| image[0] * image[1];

    match node.op {
        Op::Linear | Op::LinearBack => node.shape.size() * input(0).width(),
        Op::SumOuter => input(0).size() * input(1).width(),
        Op::MatMul(_) => input(0).size() * node.shape.width(),
        Op::Conv(_) => pixels(node.shape.dims()) * input(1).size(),
        Op::ConvBack(_) => pixels(input(0).dims()) * input(1).size(),
        Op::SumPatches(_) => pixels(input(0).dims()) * node.shape.size(),
        Op::Unroll(_) => input(1).size() + ELEMENTWISE_COST * node.shape.size(),
        Op::RecurBack(_) | Op::RecurTangent(_) => input(2).size(),
        Op::Standardize | Op::StandardizeBack => 3 * ELEMENTWISE_COST * node.shape.size(),
        _ => ELEMENTWISE_COST * node.shape.size(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nature_cnn_gets_small_blocks_and_few_shards() {
        let cost =
            Cost { row_work: 25_000_000, arena_width: 90_000, sums_len: 1_700_000, is_alone: true };
        let partition = Partition::new(cost, 1, 8);

        assert_eq!([256, 4_096].map(|rows| partition.shards(rows)), [4, 4]);
        assert!(partition.blocks(1, 256).eq([64..96, 96..128]));
    }

    #[test]
    fn a_wide_network_has_more_shards_of_a_small_batch_than_a_narrow_one() {
        let shards = |weights: usize| {
            let cost = Cost {
                row_work: 3 * weights,
                arena_width: 1_000,
                sums_len: weights,
                is_alone: false,
            };
            [128, 256, 1_024].map(|rows| Partition::new(Cost { ..cost }, 1, 8).shards(rows))
        };
        assert_eq!([shards(64 * 64), shards(256 * 256)], [[1, 2, 8], [2, 4, 8]]);
    }

    #[test]
    fn a_lone_network_is_halved_as_soon_as_its_pass_is_worth_sharing() {
        let shards = |row_work, is_alone| {
            let cost = Cost { row_work, arena_width: 500, sums_len: 5_000, is_alone };
            Partition::new(cost, 1, 8).shards(128)
        };
        assert_eq!([shards(22_000, true), shards(22_000, false), shards(15_000, true)], [2, 1, 1]);
    }
}
