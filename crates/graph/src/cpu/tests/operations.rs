//! On random shapes: every operation matches the `f64` interpreter, and its derivative matches
//! finite differences.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::reference::{self, Inputs};
use crate::{
    Blueprint, Cpu, Element, Executor, Graph, Op, Rows, SimdLevel, Tensor, Values, gradients,
};

#[derive(Clone, Copy, Debug)]
struct Sizes {
    rows: usize,
    lines: usize,
    width: usize,
    outputs: usize,
    seed: u64,
}

/// `a` and `b` are `[batch, lines, width]`, `shared` is `[width]`, and the rest make a layer.
#[derive(Clone, Copy)]
struct Operands {
    a: Tensor,
    b: Tensor,
    shared: Tensor,
    weight: Tensor,
    bias: Tensor,
}

fn sizes() -> impl Strategy<Value = Sizes> {
    (1..150usize, 1..3usize, 1..40usize, 1..20usize, any::<u64>())
        .prop_map(|(rows, lines, width, outputs, seed)| Sizes { rows, lines, width, outputs, seed })
}

/// Traces `function`, a loss that weighs each of its elements differently, and the gradients.
/// The graph stores the result and the gradients of `a` and `b`, and assigns the loss and the
/// gradients of the variables.
fn trace(sizes: Sizes, function: fn(Operands) -> Tensor) -> (Blueprint, crate::Program, Vec<Op>) {
    let Sizes { rows, lines, width, outputs, .. } = sizes;
    let mut blueprint = Blueprint::default();
    let [a, b, of_a, of_b] = [(); 4].map(|_| blueprint.column(Element::F32, &[lines, width], rows));
    let dims: [&[usize]; 3] = [&[width], &[outputs, width], &[outputs]];
    let variables = dims.map(|dims| blueprint.scratch(dims));
    let of_variables = dims.map(|dims| blueprint.scratch(dims));
    let operands = || {
        let [shared, weight, bias] = variables.map(|variable| variable.read());
        Operands { a: a.read(), b: b.read(), shared, weight, bias }
    };

    let mut size = 0;
    blueprint.program(rows, |_| size = function(operands()).shape().size());
    let (result, total) = (blueprint.column(Element::F32, &[size], rows), blueprint.scratch(&[]));

    let program = blueprint.program(rows, |outputs| {
        let x = operands();
        let y = function(x).flatten().broadcast_to(*result.shape());
        let weights: Vec<_> = (0..size).map(|index| (index as f32 + 1.0).sin()).collect();
        let loss = (y * Tensor::constant(&weights)).sum().batch_sum();
        let gradients = gradients(loss, &[x.a, x.b, x.shared, x.weight, x.bias]);

        outputs.store(of_a, gradients[0]);
        outputs.store(of_b, gradients[1]);
        outputs.store(result, y);
        for (variable, gradient) in of_variables.into_iter().zip(&gradients[2..]) {
            outputs.assign(variable, *gradient);
        }
        outputs.assign(total, loss);
    });

    let inputs = [a, b].map(Op::Column).into_iter().chain(variables.map(Op::Variable));
    (blueprint, program, inputs.collect())
}

fn check(sizes: Sizes, function: fn(Operands) -> Tensor) {
    let (blueprint, program, order) = trace(sizes, function);
    let graph = blueprint.graph(program);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(sizes.seed);
    let mut draw = |op: &Op| -> Vec<f64> {
        let len = match op {
            Op::Column(column) => sizes.rows * column.shape().size(),
            Op::Variable(variable) => variable.shape().size(),
            _ => unreachable!(),
        };
        (0..len).map(|_| f64::from(random.random_range(-2f32..2.0))).collect()
    };

    let inputs: Inputs = order.iter().map(|op| (op.clone(), draw(op))).collect();
    let exact = reference::evaluate(graph, &inputs, sizes.rows);

    let gradients =
        graph.stores[..2].iter().map(|s| s.1).chain(graph.assignments[..3].iter().map(|a| a.1));
    for (op, gradient) in order.iter().zip(gradients) {
        let direction = draw(op);
        let slope: f64 = exact[gradient].iter().zip(&direction).map(|(g, d)| g * d).sum();
        let measured = finite_difference(graph, &inputs, op, &direction, sizes.rows);
        assert!(
            (slope - measured).abs() < 1e-4 * slope.abs().max(1.0),
            "{op:?}: {slope} but {measured}"
        );
    }

    for level in SimdLevel::available() {
        let mut cpu = Cpu::with_level(&blueprint, 2, level);
        for (op, values) in &inputs {
            let values: Vec<_> = values.iter().map(|&value| value as f32).collect();
            match op {
                Op::Column(column) => cpu.write_rows(*column, 0, Values::F32(&values)),
                Op::Variable(variable) => cpu.write(*variable, &values),
                _ => unreachable!(),
            }
        }
        cpu.run(program, Rows::Range(0..sizes.rows));

        for &(column, id) in &graph.stores {
            let mut values = vec![0.0; exact[id].len()];
            cpu.read_rows(column, 0, &mut values);
            assert_close(&values, &exact[id], 1, level);
        }
        for &(variable, id) in &graph.assignments {
            assert_close(&cpu.to_vec(variable), &exact[id], sizes.rows, level);
        }
    }
}

fn finite_difference(
    graph: &Graph,
    inputs: &Inputs,
    op: &Op,
    direction: &[f64],
    rows: usize,
) -> f64 {
    const STEP: f64 = 1e-7;
    let loss = |step: f64| {
        let mut moved = inputs.clone();
        moved.get_mut(op).unwrap().iter_mut().zip(direction).for_each(|(x, d)| *x += step * d);
        reference::evaluate(graph, &moved, rows)[graph.assignments[3].1][0]
    };
    (loss(STEP) - loss(-STEP)) / (2.0 * STEP)
}

/// Rounding error grows with the largest value and with the number of `terms` summed.
fn assert_close(values: &[f32], exact: &[f64], terms: usize, level: SimdLevel) {
    let scale = exact.iter().fold(terms as f64, |scale, value| scale.max(value.abs()));
    for (&value, &exact) in values.iter().zip(exact) {
        assert!(
            (f64::from(value) - exact).abs() < 2e-5 * scale,
            "{value} but {exact} on {}",
            level.name()
        );
    }
}

macro_rules! cases {
    ($($name:ident: $function:expr,)*) => {
        proptest! {
            #![proptest_config(ProptestConfig {
                cases: 12,
                rng_seed: RngSeed::Fixed(0),
                failure_persistence: None,
                ..ProptestConfig::default()
            })]
            $(
                #[test]
                fn $name(sizes in sizes()) {
                    check(sizes, $function);
                }
            )*
        }
    };
}

cases! {
    neg: |x| -x.a,
    abs: |x| x.a.abs(),
    exp: |x| x.a.exp(),
    log: |x| (x.a + 2.5).log(),
    sqrt: |x| (x.a + 2.5).sqrt(),
    tanh: |x| x.a.tanh(),
    sigmoid: |x| x.a.sigmoid(),
    softplus: |x| x.a.softplus(),
    relu: |x| x.a.relu(),
    round: |x| x.a.round() * x.b,
    add_and_subtract: |x| x.a + x.b - x.shared,
    multiply: |x| x.a * x.b * x.shared,
    divide: |x| x.a / (x.b + 3.0) + x.shared / (x.a - 3.0),
    min_and_max: |x| x.a.min(x.b) + x.a.max(x.shared),
    clamp: |x| x.a.clamp(-0.5, x.shared.abs()),
    select: |x| x.a.less(x.shared).select(x.a, x.b),
    sum: |x| x.a.sum(),
    largest: |x| x.a.largest(),
    gather_at_argmax: |x| x.a.gather(x.b.argmax()),
    log_softmax: |x| x.a.log_softmax(),
    broadcast_along_the_last_axis: |x| x.a * x.b.sum().with_last_axis(),
    broadcast_along_a_leading_axis: |x| x.a * x.b.flatten().slice(0, x.shared.dims()[0]),
    slice: |x| x.a.slice(x.a.dims()[1] / 3, x.a.dims()[1].div_ceil(2)),
    concat: |x| Tensor::concat(&[x.a, x.b.slice(0, 1), x.a.square()]),
    linear: |x| x.a.linear(x.weight, Some(x.bias)),
    linear_without_bias: |x| x.a.linear(x.weight, None),
    one_weight_used_twice: |x| x.a.linear(x.weight, None).tanh() * x.b.linear(x.weight * 0.5, Some(x.bias)),
    shared_values_alone: |x| Tensor::concat(&[(x.weight * x.shared).log_softmax().largest(), x.bias.exp().slice(0, 1)]),
    rows_that_need_sums_over_rows: |x| {
        let centred = x.a - x.a.batch_mean();
        centred * x.b / (centred.square().batch_mean() + 1.0).sqrt()
    },
}
