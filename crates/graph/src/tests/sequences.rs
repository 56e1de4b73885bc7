//! Sequence programs against single steps, and the treatment of padding.

use std::iter;
use std::ops::Range;

use super::harness::assert_close;
use crate::{
    Blueprint, Cell, Column, Cpu, Element, Executor, NO_ROW, Program, Rows, SimdLevel, Tensor,
    Values, Variable, gradients,
};

const SIZE: usize = 11;
const SEQUENCES: usize = 37;
const STEPS: usize = 6;
const ROWS: usize = SEQUENCES * STEPS;

fn wave(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index as f32 * 0.7).sin()).collect()
}

fn read(cpu: &Cpu, column: Column) -> Vec<f32> {
    let mut values = vec![0.0; column.rows * column.shape.size()];
    cpu.read_rows(column, 0, &mut values);
    values
}

fn restarts_at(row: usize) -> bool {
    row % 7 == 3
}

#[derive(Clone, Copy)]
struct Layer {
    cell: Cell,
    weight: Variable,
    bias: Variable,
    x: Column,
    state: Column,
    restart: Column,
}

impl Layer {
    fn declare(blueprint: &mut Blueprint, cell: Cell) -> Self {
        Self {
            cell,
            weight: blueprint.scratch(&[cell.gates() * SIZE, SIZE]),
            bias: blueprint.scratch(&[SIZE]),
            x: blueprint.column(Element::F32, &[cell.gates() * SIZE], ROWS),
            state: blueprint.column(Element::F32, &[cell.state_width(SIZE)], ROWS),
            restart: blueprint.column(Element::F32, &[], ROWS),
        }
    }

    fn recur(self, x: Tensor) -> (Tensor, Tensor) {
        let bias = (self.cell == Cell::Gru).then(|| self.bias.read());
        x.recur(self.cell, self.weight.read(), bias, self.state.read(), self.restart.read())
    }

    fn executor(self, blueprint: &Blueprint, level: SimdLevel) -> Cpu {
        let mut cpu = Cpu::with_level(blueprint, 1, level);
        for variable in [self.weight, self.bias] {
            cpu.write(variable, &wave(variable.shape.size()));
        }
        for column in [self.x, self.state] {
            cpu.write_rows(column, 0, Values::F32(&wave(ROWS * column.shape.size())));
        }
        let restarts: Vec<_> = (0..ROWS).map(|row| f32::from(restarts_at(row))).collect();
        cpu.write_rows(self.restart, 0, Values::F32(&restarts));
        cpu
    }
}

fn cells_and_levels() -> impl Iterator<Item = (Cell, SimdLevel)> {
    SimdLevel::available().into_iter().flat_map(|level| [(Cell::Lstm, level), (Cell::Gru, level)])
}

#[test]
fn a_sequence_equals_its_single_steps_to_the_bit() {
    for (cell, level) in cells_and_levels() {
        let mut blueprint = Blueprint::default();
        let layer = Layer::declare(&mut blueprint, cell);
        let width = cell.state_width(SIZE);
        let [h, next] = [SIZE, width].map(|width| blueprint.column(Element::F32, &[width], ROWS));
        let [single, whole] = [1, STEPS].map(|steps| {
            blueprint.sequence_program(SEQUENCES, steps, |outputs| {
                let results = layer.recur(layer.x.read());
                outputs.store(h, results.0);
                outputs.store(next, results.1);
            })
        });

        let mut at_once = layer.executor(&blueprint, level);
        at_once.run(whole, Rows::Indices(&(0..ROWS as u32).collect::<Vec<_>>()));

        let (mut stepwise, mut state) = (layer.executor(&blueprint, level), vec![0.0; width]);
        for row in 0..ROWS {
            if row % STEPS > 0 && !restarts_at(row) {
                stepwise.write_rows(layer.state, row, Values::F32(&state));
            }
            stepwise.run(single, Rows::Range(row..row + 1));
            stepwise.read_rows(next, row, &mut state);
        }

        assert_eq!(read(&at_once, h), read(&stepwise, h), "{cell:?} on {}", level.name());
        assert_eq!(read(&at_once, next), read(&stepwise, next), "{cell:?} on {}", level.name());
    }
}

#[test]
fn no_gradient_reaches_the_state_or_comes_from_the_next() {
    for (cell, steps) in [(Cell::Lstm, 1), (Cell::Gru, 1), (Cell::Lstm, STEPS), (Cell::Gru, STEPS)]
    {
        let mut blueprint = Blueprint::default();
        let layer = Layer::declare(&mut blueprint, cell);
        let sizes = [(); 3].map(|_| blueprint.scratch(&[]));
        let program = blueprint.sequence_program(ROWS, steps, |outputs| {
            let (x, state) = (layer.x.read(), layer.state.read());
            let (h, next) = layer.recur(x);
            for (size, (result, input)) in sizes.into_iter().zip([(h, x), (h, state), (next, x)]) {
                let gradient = gradients(result.sum().batch_sum(), &[input])[0];
                outputs.assign(size, gradient.abs().sum().batch_sum());
            }
        });

        let mut cpu = layer.executor(&blueprint, SimdLevel::best());
        cpu.run(program, Rows::Range(0..ROWS));
        assert_eq!(sizes.map(|size| cpu.scalar(size) > 0.0), [true, false, false]);
    }
}

/// A loss whose value and gradient are NaN wherever `scale` reads as zero or as NaN.
struct NanOnPadding {
    scale: Column,
    h: Column,
    /// The number of rows, the loss, and its gradient for the weight.
    sums: [Variable; 3],
}

impl NanOnPadding {
    fn declare(blueprint: &mut Blueprint, layer: Layer) -> Self {
        Self {
            scale: blueprint.batch_column(Element::F32, &[], ROWS),
            h: blueprint.column(Element::F32, &[SIZE], ROWS),
            sums: [&[], &[], layer.weight.shape.dims()].map(|dims| blueprint.scratch(dims)),
        }
    }

    fn program(&self, blueprint: &mut Blueprint, layer: Layer, steps: usize) -> Program {
        blueprint.sequence_program(SEQUENCES, steps, |outputs| {
            let one = self.scale.read() / self.scale.read();
            let (h, _) = layer.recur(layer.x.read() * one);
            let loss = (h * one).square().sum().batch_sum();

            let sums = [Tensor::row_count(), loss, gradients(loss, &[layer.weight.read()])[0]];
            self.sums.into_iter().zip(sums).for_each(|(sum, value)| outputs.assign(sum, value));
            outputs.store(self.h, h);
        })
    }
}

#[test]
fn padded_sequences_add_up_to_the_same_ones_run_singly() {
    let len_of = |sequence: usize| sequence * 5 % (STEPS + 1);
    let is_real = |row: usize| row % STEPS < len_of(row / STEPS);
    let rows: Vec<_> =
        (0..ROWS).map(|row| if is_real(row) { row as u32 } else { NO_ROW }).collect();
    let scales: Vec<_> = (0..ROWS).map(|row| if is_real(row) { 2.0 } else { f32::NAN }).collect();

    for (cell, level) in cells_and_levels() {
        let mut blueprint = Blueprint::default();
        let layer = Layer::declare(&mut blueprint, cell);
        let loss = NanOnPadding::declare(&mut blueprint, layer);
        let programs: Vec<_> =
            (1..=STEPS).map(|steps| loss.program(&mut blueprint, layer, steps)).collect();

        let mut padded = layer.executor(&blueprint, level);
        padded.write_rows(loss.scale, 0, Values::F32(&scales));
        padded.run(programs[STEPS - 1], Rows::Indices(&rows));

        let mut singly = layer.executor(&blueprint, level);
        let mut totals = loss.sums.map(|sum| vec![0.0; sum.shape.size()]);
        singly.write_rows(loss.scale, 0, Values::F32(&[2.0; STEPS]));
        for sequence in (0..SEQUENCES).filter(|&sequence| len_of(sequence) > 0) {
            let (first, len) = (sequence * STEPS, len_of(sequence));
            singly.run(programs[len - 1], Rows::Range(first..first + len));
            for (total, sum) in totals.iter_mut().zip(loss.sums) {
                total.iter_mut().zip(singly.to_vec(sum)).for_each(|(t, x)| *t += f64::from(x));
            }
        }

        assert_eq!(read(&padded, loss.h), read(&singly, loss.h));
        for (sum, total) in loss.sums.into_iter().zip(totals) {
            assert_close(&padded.to_vec(sum), &total, 1, level.name());
        }
    }
}

#[test]
fn steps_that_are_all_padding_change_no_bit() {
    for (cell, level) in cells_and_levels() {
        let mut blueprint = Blueprint::default();
        let layer = Layer::declare(&mut blueprint, cell);
        let loss = NanOnPadding::declare(&mut blueprint, layer);

        let [tight, roomy] = [5, 100].map(|steps| {
            let program = loss.program(&mut blueprint, layer, steps);
            let padded = |rows: Range<u32>| rows.chain(iter::repeat(NO_ROW)).take(steps);
            let rows: Vec<_> = padded(0..3).chain(padded(10..15)).collect();

            let mut cpu = layer.executor(&blueprint, level);
            cpu.write_rows(loss.scale, 0, Values::F32(&[2.0; ROWS]));
            cpu.run(program, Rows::Indices(&rows));
            (read(&cpu, loss.h), loss.sums.map(|sum| cpu.to_vec(sum)))
        });
        assert_eq!(tight, roomy, "{cell:?} on {}", level.name());
    }
}
