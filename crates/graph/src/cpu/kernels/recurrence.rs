//! A cell along a block's sequences, and derivatives through time.
//!
//! Unrolling records each step's Jacobian in the [`History`], so the derivatives evaluate no
//! activation and hardly depend on the cell. A restart selects rather than multiplies, so not even
//! a NaN crosses it.

use std::ops::Range;

use pulp::Simd;

use super::linear::{self, Matrix};
use super::math::{sigmoid, tanh};
use super::vector::{Mask, Vector};
use super::{Epilogue, Lines, Vectors};
use crate::Cell;
use crate::cell::{History, PRE_ACTIVATIONS};
use crate::cpu::batch::Tiles;

/// Derivatives carry two things from step to step: the memory's, then a product with the weight.
pub fn workspace_width(size: usize) -> usize {
    size + PRE_ACTIVATIONS * size
}

/// Every operand has a line for each tile.
#[derive(Clone, Copy)]
pub struct Recurrence<'a, S: Simd> {
    simd: S,
    cell: Cell,
    weight: Matrix<'a>,
    size: usize,
    history: Lines<'a, S>,
    layout: History,
    tiles_per_step: usize,
}

/// One unit's part of a step's Jacobian; see [`History`].
struct Jacobian<S: Simd> {
    slopes: [Vector<S>; PRE_ACTIVATIONS],
    forget: Vector<S>,
    dh_dc: Vector<S>,
}

impl<'a, S: Simd> Recurrence<'a, S> {
    pub fn new(
        simd: S,
        cell: Cell,
        weight: Matrix<'a>,
        history: Lines<'a, S>,
        tiles: &Tiles<S>,
    ) -> Self {
        let (size, tiles_per_step) = (weight.width, tiles.per_step);
        Self { simd, cell, weight, size, history, layout: History::of(cell, size), tiles_per_step }
    }

    /// Writes the history.
    pub fn unroll(self, x: Lines<S>, bias: Option<&[f32]>, state: Lines<S>, restart: Vectors<S>) {
        let Self { simd, size, layout, .. } = self;
        for tiles in self.steps() {
            for tile in tiles.clone() {
                self.start_from(tile, state.line(tile), Vector::load(simd, &restart[tile]));
            }

            // The product waits where the slopes will go.
            let now = self.history.only(tiles.clone());
            let product = now.part(layout.slopes, self.cell.gates() * size);
            linear::forward(simd, now.part(0, size), self.weight, None, Epilogue::Nothing, product);

            for tile in tiles {
                match bias {
                    None => self.lstm(x.line(tile), self.history.line(tile)),
                    Some(bias) => self.gru(x.line(tile), bias, self.history.line(tile)),
                }
            }
        }
    }

    /// From the gradient `g` of `h` to that of the pre-activations.
    pub fn back(self, g: Lines<S>, workspace: Vectors<S>, out: Lines<S>) {
        let Self { simd, size, .. } = self;
        let carry = self.carry(workspace);

        for tiles in self.steps().rev() {
            for (index, tile) in tiles.clone().enumerate() {
                let (g, out, history) = (g.line(tile), out.line(tile), self.history.line(tile));
                let (memory, product) = carry.line(index).split_at(size);
                vectorized!(simd, {
                    let is_linked = self.continues(tile + self.tiles_per_step);
                    for unit in 0..size {
                        let Jacobian { slopes, forget, dh_dc } = self.jacobian(history, unit);
                        let from_memory = is_linked.select(self.at(memory, unit), 0.0);
                        let dh = self.at(g, unit) + is_linked.select(self.at(product, unit), 0.0);
                        let dc = dh.mul_add(dh_dc, from_memory);
                        let dh = if self.cell == Cell::Gru { dc } else { dh };

                        for (gate, factor) in [dc, dc, dc, dh].into_iter().enumerate() {
                            out[gate * size + unit].set((slopes[gate] * factor).1);
                        }
                        memory[unit].set((forget * dc).1);
                    }
                });
            }

            if tiles.start > 0 {
                let gates = out.only(tiles).part(0, self.cell.gates() * size);
                linear::back(simd, gates, self.weight, Epilogue::Nothing, carry.part(size, size));
            }
        }
    }

    /// From what the operands add to the tangent of the pre-activations, to the tangent of `h`.
    pub fn tangent(self, direct: Lines<S>, workspace: Vectors<S>, out: Lines<S>) {
        let Self { simd, size, .. } = self;
        let (carry, gates) = (self.carry(workspace), self.cell.gates());

        for tiles in self.steps() {
            for (index, tile) in tiles.clone().enumerate() {
                let (direct, out) = (direct.line(tile), out.line(tile));
                let (memory, product) = carry.line(index).split_at(size);
                vectorized!(simd, {
                    let (history, is_linked) = (self.history.line(tile), self.continues(tile));
                    for unit in 0..size {
                        let Jacobian { slopes, forget, dh_dc } = self.jacobian(history, unit);
                        let mut terms = slopes;
                        for (gate, term) in terms.iter_mut().enumerate() {
                            let element = gate * size + unit;
                            let mut dp = self.at(direct, element);
                            if gate < gates {
                                dp = dp + is_linked.select(self.at(product, element), 0.0);
                            }
                            *term = *term * dp;
                        }

                        let from_memory = is_linked.select(self.at(memory, unit), 0.0);
                        let dc = forget.mul_add(from_memory, terms[0] + terms[1] + terms[2]);
                        let dh = dh_dc.mul_add(dc, terms[3]);
                        memory[unit].set(if self.cell == Cell::Gru { dh.1 } else { dc.1 });
                        out[unit].set(dh.1);
                    }
                });
            }

            if tiles.end < self.history.count {
                let product = carry.part(size, gates * size);
                linear::forward(
                    simd,
                    out.only(tiles),
                    self.weight,
                    None,
                    Epilogue::Nothing,
                    product,
                );
            }
        }
    }

    /// Puts the state that a tile starts from where its new state will go.
    fn start_from(self, tile: usize, own: Vectors<S>, restart: Vector<S>) {
        let history = self.history.line(tile);
        vectorized!(self.simd, {
            let (earlier, restart) = match tile.checked_sub(self.tiles_per_step) {
                Some(earlier) => (self.history.line(earlier), restart),
                None => (own, Vector::splat(self.simd, 1.0)),
            };
            history[self.layout.restarted].set(restart.1);

            let continues = restart.equal(0.0);
            for (element, start) in history[..own.len()].iter().enumerate() {
                start.set(continues.select(self.at(earlier, element), self.at(own, element)).1);
            }
        })
    }

    // Both cells compute their state in the order that `Tensor::recur` traces for a single step.

    fn lstm(self, x: Vectors<S>, history: Vectors<S>) {
        let (size, product) = (self.size, &history[self.layout.slopes..]);
        vectorized!(self.simd, {
            let one = Vector::splat(self.simd, 1.0);
            for unit in 0..size {
                let [i, f, g, o] = [unit, size + unit, 2 * size + unit, 3 * size + unit];
                let i = sigmoid(self.at(x, i) + self.at(product, i));
                let f = sigmoid(self.at(x, f) + self.at(product, f));
                let g = tanh(self.at(x, g) + self.at(product, g));
                let o = sigmoid(self.at(x, o) + self.at(product, o));

                let (kept, added) = (f * self.at(history, size + unit), i * g);
                let c = kept + added;
                let tanh_c = tanh(c);
                let h = o * tanh_c;

                let slopes = [added * (one - i), kept * (one - f), i - added * g, h * (one - o)];
                let jacobian = Jacobian { slopes, forget: f, dh_dc: o - h * tanh_c };
                self.record(history, unit, h, jacobian);
                history[size + unit].set(c.1);
            }
        })
    }

    fn gru(self, x: Vectors<S>, bias: &[f32], history: Vectors<S>) {
        let (size, product) = (self.size, &history[self.layout.slopes..]);
        vectorized!(self.simd, {
            let one = Vector::splat(self.simd, 1.0);
            for (unit, &bias) in bias.iter().enumerate() {
                let [r, z, n] = [unit, size + unit, 2 * size + unit];
                let r = sigmoid(self.at(x, r) + self.at(product, r));
                let z = sigmoid(self.at(x, z) + self.at(product, z));
                let reset_term = r * (self.at(product, n) + bias);
                let n = tanh(self.at(x, n) + reset_term);
                let kept = z * (self.at(history, unit) - n);

                let of_n = (one - z) * (one - n * n);
                let slopes = [of_n * reset_term * (one - r), kept * (one - z), of_n * r, of_n];
                let jacobian = Jacobian { slopes, forget: z, dh_dc: one };
                self.record(history, unit, n + kept, jacobian);
            }
        })
    }

    #[inline(always)]
    fn record(&self, history: Vectors<S>, unit: usize, h: Vector<S>, jacobian: Jacobian<S>) {
        history[self.layout.previous_h + unit].set(history[unit].replace(h.1));
        for (gate, slope) in jacobian.slopes.into_iter().enumerate() {
            history[self.layout.slopes + gate * self.size + unit].set(slope.1);
        }
        history[self.layout.forget + unit].set(jacobian.forget.1);
        history[self.layout.dh_dc + unit].set(jacobian.dh_dc.1);
    }

    #[inline(always)]
    fn jacobian(&self, history: Vectors<S>, unit: usize) -> Jacobian<S> {
        let slope = |gate: usize| self.at(history, self.layout.slopes + gate * self.size + unit);
        Jacobian {
            slopes: [slope(0), slope(1), slope(2), slope(3)],
            forget: self.at(history, self.layout.forget + unit),
            dh_dc: self.at(history, self.layout.dh_dc + unit),
        }
    }

    /// The lanes in which a tile followed on from the step before. Past the end there are none.
    #[inline(always)]
    fn continues(&self, tile: usize) -> Mask<S> {
        let restarted = if tile < self.history.count {
            self.at(self.history.line(tile), self.layout.restarted)
        } else {
            Vector::splat(self.simd, 1.0)
        };
        restarted.equal(0.0)
    }

    /// The tiles of each step.
    fn steps(self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let tiles = self.tiles_per_step;
        (0..self.history.count).step_by(tiles).map(move |first| first..first + tiles)
    }

    fn carry(self, workspace: Vectors<S>) -> Lines<S> {
        Lines::new(workspace, workspace_width(self.size)).only(0..self.tiles_per_step)
    }

    #[inline(always)]
    fn at(&self, line: Vectors<S>, element: usize) -> Vector<S> {
        Vector::load(self.simd, &line[element])
    }
}
