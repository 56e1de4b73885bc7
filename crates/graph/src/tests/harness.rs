//! Checks a traced function: the executor against the `f64` interpreter on every SIMD level,
//! both modes of derivative against finite differences, and a stored copy against the original.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::reference::{self, Inputs};
use crate::{
    Blueprint, Column, Cpu, Element, Executor, Function, Graph, NodeId, Op, Program, Rows,
    Signature, SimdLevel, Tensor, Values, Variable, gradients, tangents,
};

#[derive(Clone, Debug)]
pub struct Sizes {
    pub sequences: usize,
    pub steps: usize,
    pub row: Vec<usize>,
    pub weight: Vec<usize>,
    pub outputs: usize,
    pub stride: usize,
    pub padding: usize,
    pub seed: u64,
}

/// `a` and `b` are batches of rows, `shared` matches their last axis, and the rest make a layer.
#[derive(Clone, Copy)]
pub struct Operands {
    pub a: Tensor,
    pub b: Tensor,
    pub shared: Tensor,
    pub weight: Tensor,
    pub bias: Tensor,
    pub stride: usize,
    pub padding: usize,
}

impl Operands {
    fn new([a, b, shared, weight, bias]: [Tensor; 5], sizes: &Sizes) -> Self {
        Self { a, b, shared, weight, bias, stride: sizes.stride, padding: sizes.padding }
    }
}

fn trace_function(sizes: &Sizes, function: fn(Operands) -> Tensor) -> Function {
    let signature = Signature::default()
        .input("a", &sizes.row)
        .input("b", &sizes.row)
        .parameter("shared", &sizes.row[sizes.row.len() - 1..])
        .parameter("weight", &sizes.weight)
        .parameter("bias", &[sizes.outputs]);
    let traced = Function::trace(signature, |inputs, parameters| {
        let x = [inputs, parameters].concat().try_into().unwrap();
        Ok(vec![function(Operands::new(x, sizes))])
    });
    traced.unwrap()
}

/// The operands that move together in each test of a derivative: each alone, then all.
const MOVES: [&[usize]; 6] = [&[0], &[1], &[2], &[3], &[4], &[0, 1, 2, 3, 4]];

/// A place for each of the five operands, or for something of the same shapes.
#[derive(Clone, Copy)]
struct Places([Column; 2], [Variable; 3]);

impl Places {
    fn declare(blueprint: &mut Blueprint, sizes: &Sizes) -> Self {
        let rows = sizes.sequences * sizes.steps;
        let dims = [&sizes.row[sizes.row.len() - 1..], &sizes.weight, &[sizes.outputs]];
        let columns = [(); 2].map(|_| blueprint.column(Element::F32, &sizes.row, rows));
        Self(columns, dims.map(|dims| blueprint.scratch(dims)))
    }

    fn read(self) -> [Tensor; 5] {
        let Self([a, b], [shared, weight, bias]) = self;
        [a.read(), b.read(), shared.read(), weight.read(), bias.read()]
    }

    fn ops(self) -> Vec<Op> {
        self.0.map(Op::Column).into_iter().chain(self.1.map(Op::Variable)).collect()
    }
}

struct Case {
    blueprint: Blueprint,
    operands: Places,
    directions: Places,
    /// Stores the function's result.
    value: Program,
    /// Stores a tangent for each of [`MOVES`], then the result, then gives the five gradients.
    derivatives: Program,
    /// The loss weighs each element of the result differently.
    loss_weights: Vec<f32>,
}

impl Case {
    fn trace(sizes: &Sizes, function: impl Fn([Tensor; 5]) -> Tensor) -> Self {
        let &Sizes { sequences, steps, .. } = sizes;
        let mut blueprint = Blueprint::default();
        let [operands, directions, slopes] =
            [(); 3].map(|_| Places::declare(&mut blueprint, sizes));
        let function = || {
            let y = function(operands.read()).flatten();
            y.broadcast_to(y.shape().with_batch(true))
        };

        let mut size = 0;
        blueprint.sequence_program(sequences, steps, |_| size = function().shape().size());
        let mut column = || blueprint.column(Element::F32, &[size], sequences * steps);
        let (result, rates) = (column(), MOVES.map(|_| column()));
        let loss_weights: Vec<_> = (0..size).map(|index| (index as f32 + 1.0).sin()).collect();

        let value = blueprint.sequence_program(sequences, steps, |outputs| {
            outputs.store(result, function());
        });
        let derivatives = blueprint.sequence_program(sequences, steps, |outputs| {
            let (y, x, dx) = (function(), operands.read(), directions.read());
            for (moving, rate) in MOVES.into_iter().zip(rates) {
                let pairs: Vec<_> = moving.iter().map(|&which| (x[which], dx[which])).collect();
                outputs.store(rate, tangents(&[y], &pairs)[0]);
            }
            outputs.store(result, y);

            let loss = (y * Tensor::constant(&loss_weights)).sum().batch_sum();
            let gradients = gradients(loss, &x);
            for (column, gradient) in slopes.0.into_iter().zip(&gradients) {
                outputs.store(column, *gradient);
            }
            for (variable, gradient) in slopes.1.into_iter().zip(&gradients[2..]) {
                outputs.assign(variable, *gradient);
            }
        });
        Self { blueprint, operands, directions, value, derivatives, loss_weights }
    }

    fn direct(sizes: &Sizes, function: fn(Operands) -> Tensor) -> Self {
        Self::trace(sizes, |x| function(Operands::new(x, sizes)))
    }

    /// The same case, by way of a [`Function`] that has been written and read.
    fn stored(sizes: &Sizes, function: fn(Operands) -> Tensor) -> Self {
        let stored = Function::from_bytes(&trace_function(sizes, function).to_bytes()).unwrap();
        Self::trace(sizes, |x| stored.call(&x[..2], &x[2..]).unwrap()[0])
    }

    fn draw_inputs(&self, sizes: &Sizes) -> Inputs {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(sizes.seed);
        let draw = |op: Op| {
            let len = match op {
                Op::Column(column) => column.rows * column.shape().size(),
                Op::Variable(variable) => variable.shape().size(),
                _ => unreachable!(),
            };
            (op, (0..len).map(|_| f64::from(random.random_range(-2f32..2.0))).collect())
        };
        self.operands.ops().into_iter().chain(self.directions.ops()).map(draw).collect()
    }

    /// The rate at which the result changes while some operands move along their directions.
    fn finite_difference(&self, sizes: &Sizes, inputs: &Inputs, moving: &[usize]) -> Vec<f64> {
        const STEP: f64 = 1e-8;
        let graph = self.blueprint.graph(self.value);
        let [above, below] = [STEP, -STEP].map(|step| {
            let mut moved = inputs.clone();
            for &which in moving {
                let x = moved.get_mut(&self.operands.ops()[which]).unwrap();
                let dx = &inputs[&self.directions.ops()[which]];
                x.iter_mut().zip(dx).for_each(|(x, dx)| *x += step * dx);
            }
            evaluate(graph, &moved, sizes).swap_remove(graph.stores[0].1)
        });
        above.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * STEP)).collect()
    }

    fn check_derivatives(&self, sizes: &Sizes, inputs: &Inputs, exact: &[Vec<f64>]) {
        let graph = self.blueprint.graph(self.derivatives);
        let of_columns = graph.stores[MOVES.len() + 1..].iter().map(|store| store.1);
        let gradients: Vec<_> = of_columns.chain(graph.assignments.iter().map(|a| a.1)).collect();
        let agree = |a: f64, b: f64| (a - b).abs() < 1e-4 * a.abs().max(1.0);

        for (moving, &(_, tangent)) in MOVES.into_iter().zip(&graph.stores) {
            let measured = self.finite_difference(sizes, inputs, moving);
            for (&rate, &measured) in exact[tangent].iter().zip(&measured) {
                assert!(agree(rate, measured), "tangent along {moving:?}: {rate} but {measured}");
            }

            let weights = self.loss_weights.iter().cycle();
            let measured = measured.iter().zip(weights).map(|(y, &w)| y * f64::from(w)).sum();
            let terms = moving.iter().flat_map(|&which| {
                exact[gradients[which]].iter().zip(&inputs[&self.directions.ops()[which]])
            });
            let slope = terms.map(|(g, dx)| g * dx).sum();
            assert!(agree(slope, measured), "gradient along {moving:?}: {slope} but {measured}");
        }
    }

    /// Runs the derivatives' program, and returns its results in the order of [`Case::results`].
    fn run(&self, executor: &mut dyn Executor, rows: usize, inputs: &Inputs) -> Vec<Vec<f32>> {
        for (op, values) in inputs {
            let values: Vec<_> = values.iter().map(|&value| value as f32).collect();
            match op {
                Op::Column(column) => executor.write_rows(*column, 0, Values::F32(&values)),
                Op::Variable(variable) => executor.write(*variable, &values),
                _ => unreachable!(),
            }
        }
        executor.run(self.derivatives, Rows::Range(0..rows));

        let graph = self.blueprint.graph(self.derivatives);
        let stored = graph.stores.iter().map(|&(column, _)| {
            let mut values = vec![0.0; rows * column.shape().size()];
            executor.read_rows(column, 0, &mut values);
            values
        });
        let assigned = graph.assignments.iter().map(|&(variable, _)| executor.to_vec(variable));
        let results = stored.chain(assigned).collect();
        assert_eq!(executor.fault(), None);
        results
    }

    /// The node of each result, and how many rows it sums.
    fn results(&self, rows: usize) -> impl Iterator<Item = (NodeId, usize)> {
        let graph = self.blueprint.graph(self.derivatives);
        let stored = graph.stores.iter().map(|&(_, id)| (id, 1));
        stored.chain(graph.assignments.iter().map(move |&(_, id)| (id, rows)))
    }
}

pub fn check(sizes: &Sizes, function: fn(Operands) -> Tensor) {
    let (case, rows) = (Case::direct(sizes, function), sizes.sequences * sizes.steps);
    let inputs = case.draw_inputs(sizes);
    let exact = evaluate(case.blueprint.graph(case.derivatives), &inputs, sizes);

    case.check_derivatives(sizes, &inputs, &exact);
    for level in SimdLevel::available() {
        let results = case.run(&mut Cpu::with_level(&case.blueprint, 2, level), rows, &inputs);
        for (values, (id, terms)) in results.iter().zip(case.results(rows)) {
            assert_close(values, &exact[id], terms, level.name());
        }
    }

    let [direct, stored] = [case, Case::stored(sizes, function)].map(|case| {
        let results = case.run(&mut Cpu::new(&case.blueprint, 1), rows, &inputs);
        results.concat().into_iter().map(f32::to_bits).collect::<Vec<_>>()
    });
    assert!(direct == stored, "storing the function changed a value or a derivative");
}

/// The value, every tangent and every gradient are as on the CPU.
#[cfg(feature = "gpu")]
pub fn check_on_a_gpu(sizes: &Sizes, function: fn(Operands) -> Tensor) {
    let adapter = crate::Adapter::all().first().expect("a GPU, or mesa-vulkan-drivers");
    let (case, rows) = (Case::direct(sizes, function), sizes.sequences * sizes.steps);
    let inputs = case.draw_inputs(sizes);

    let ours = case.run(&mut crate::Gpu::new(&case.blueprint, adapter).unwrap(), rows, &inputs);
    let theirs = case.run(&mut Cpu::new(&case.blueprint, 1), rows, &inputs);
    for ((ours, theirs), (_, terms)) in ours.iter().zip(theirs).zip(case.results(rows)) {
        let theirs: Vec<_> = theirs.into_iter().map(f64::from).collect();
        assert_close(ours, &theirs, terms, adapter.name());
    }
}

fn evaluate(graph: &Graph, inputs: &Inputs, sizes: &Sizes) -> Vec<Vec<f64>> {
    reference::evaluate(graph, inputs, sizes.sequences * sizes.steps, sizes.steps)
}

/// Rounding error grows with the largest value and with the number of `terms` summed.
pub fn assert_close(values: &[f32], exact: &[f64], terms: usize, place: &str) {
    let scale = exact.iter().fold(terms as f64, |scale, value| scale.max(value.abs()));
    for (&value, &exact) in values.iter().zip(exact) {
        assert!((f64::from(value) - exact).abs() < 2e-5 * scale, "{value} but {exact} on {place}");
    }
}
