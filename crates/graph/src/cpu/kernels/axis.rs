//! Operations along one fixed axis, and others that only move elements.

use pulp::Simd;

use super::Vectors;
use super::vector::Vector;
use crate::{Reduction, Shape};

/// Views a tensor as `[anything, len, inner]`.
#[derive(Clone, Copy)]
pub struct Axis {
    len: usize,
    inner: usize,
}

impl Axis {
    pub fn of(shape: Shape, axis: usize) -> Self {
        Self { len: shape.dims()[axis], inner: shape.stride(axis) }
    }
}

pub fn expand<S: Simd>(simd: S, Axis { len, inner }: Axis, x: Vectors<S>, out: Vectors<S>) {
    vectorized!(simd, {
        // Shared values come as single floats. A plain fill or copy lets the compiler widen them.
        for (x, out) in x.chunks(inner).zip(out.chunks(len * inner)) {
            if let [x] = x {
                let value = x.get();
                for out in out {
                    out.set(value);
                }
            } else {
                for repeat in 0..len {
                    for (out, x) in out[repeat * inner..].iter().zip(x) {
                        out.set(x.get());
                    }
                }
            }
        }
    })
}

pub fn reduce<S: Simd>(
    simd: S,
    op: Reduction,
    Axis { len, inner }: Axis,
    x: Vectors<S>,
    out: Vectors<S>,
) {
    if op == Reduction::Sum && inner > 1 {
        return sum_in_memory_order(simd, Axis { len, inner }, x, out);
    }

    vectorized!(simd, {
        for (x, out) in x.chunks(len * inner).zip(out.chunks(inner)) {
            for (first, out) in out.iter().enumerate() {
                let mut result = Vector(simd, x[first].get());
                let mut position = Vector::splat(simd, 0.0);

                for index in 1..len {
                    let next = Vector(simd, x[first + index * inner].get());
                    if op == Reduction::ArgMax {
                        position = next.greater(result).select(index as f32, position);
                    }
                    result =
                        if op == Reduction::Sum { result + next } else { result.at_least(next) };
                }
                out.set(if op == Reduction::ArgMax { position.1 } else { result.1 });
            }
        }
    })
}

fn sum_in_memory_order<S: Simd>(
    simd: S,
    Axis { len, inner }: Axis,
    x: Vectors<S>,
    out: Vectors<S>,
) {
    copy(simd, (x, len * inner), (out, inner));
    vectorized!(simd, {
        for (x, out) in x.chunks(len * inner).zip(out.chunks(inner)) {
            for terms in x[inner..].chunks(inner) {
                for (total, term) in out.iter().zip(terms) {
                    total.set(simd.add_f32s(total.get(), term.get()));
                }
            }
        }
    })
}

/// Swaps the first two axes of `x`, which has the given shape.
pub fn swap<S: Simd>(simd: S, shape: Shape, x: Vectors<S>, out: Vectors<S>) {
    let (size, Axis { len, inner }) = (shape.size(), Axis::of(shape, 1));
    let outer = shape.dims()[0];
    vectorized!(simd, {
        for (x, out) in x.chunks(size).zip(out.chunks(size)) {
            for (b, out) in out.chunks(outer * inner).enumerate() {
                for element in 0..inner {
                    for a in 0..outer {
                        out[a * inner + element].set(x[(a * len + b) * inner + element].get());
                    }
                }
            }
        }
    })
}

/// Picks elements from each tile of `x`, which has `size` of them.
pub fn take<S: Simd>(simd: S, positions: &[u32], size: usize, x: Vectors<S>, out: Vectors<S>) {
    vectorized!(simd, {
        let zero = simd.splat_f32s(0.0);
        for (x, out) in x.chunks(size).zip(out.chunks(positions.len())) {
            for (out, &position) in out.iter().zip(positions) {
                out.set(match x.get(position as usize) {
                    Some(value) => value.get(),
                    None => zero,
                });
            }
        }
    })
}

/// Copies the start of each line of `from` to the start of each line of `to`, as far as
/// the shorter line goes. Each side comes with the length of its lines.
pub fn copy<S: Simd>(simd: S, from: (Vectors<S>, usize), to: (Vectors<S>, usize)) {
    vectorized!(simd, {
        for (from, to) in from.0.chunks(from.1).zip(to.0.chunks(to.1)) {
            for (from, to) in from.iter().zip(to) {
                to.set(from.get());
            }
        }
    })
}
