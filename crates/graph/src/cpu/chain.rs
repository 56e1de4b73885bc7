//! Runs a chain of element-wise instructions on a block, one slice of the elements at a time.

use pulp::Simd;

use super::kernels::elementwise::{self, Operand};
use super::kernels::rows;
use super::operands::Block;
use super::plan::{Chain, Instruction, Place};
use crate::Op;

pub fn run<S: Simd>(block: &Block<S>, chain: &Chain) {
    let (simd, tiles) = (block.simd, block.tiles.count());
    let (total, slice) = (chain.size * tiles, chain.slice * tiles);

    let mut first = 0;
    while first < total {
        let in_tile = if chain.goes_by_tile { first % chain.size } else { 0 };
        let len = slice.min(if chain.goes_by_tile { chain.size - in_tile } else { total - first });
        let vectors = |place: &Place| {
            let is_whole = place.shape.size() == chain.size;
            &block.arena[place.start * tiles + if is_whole { first } else { 0 }..][..len]
        };
        let operand = |place: &Place| match place.shape.is_batched() {
            true => Operand::Vectors(vectors(place)),
            false if place.shape.size() == 1 => Operand::Scalar(block.shared[place.start]),
            false => Operand::Repeated(&block.shared[place.start + in_tile..]),
        };

        for Instruction { op, inputs, output, .. } in &chain.instructions {
            let out = vectors(output);
            match (op, &inputs[..]) {
                (Op::Repeat, [x]) => rows::repeat(simd, &block.shared[x.range()], first, out),
                (&Op::Unary(op), [x]) => elementwise::unary(simd, op, vectors(x), out),
                (&Op::Binary(op), [a, b]) => {
                    elementwise::binary(simd, op, [operand(a), operand(b)], out);
                }
                (Op::Select, [condition, a, b]) => {
                    elementwise::select(simd, [operand(condition), operand(a), operand(b)], out);
                }
                _ => unreachable!("{op:?} is not element-wise"),
            }
        }
        first += len;
    }
}
