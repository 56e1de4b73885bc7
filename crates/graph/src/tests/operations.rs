//! On random shapes: every operation matches the `f64` interpreter, and its derivatives match
//! finite differences. On a GPU, it and its derivatives match the CPU executor.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::harness::{self, Operands, Sizes};
use crate::{Cell, Tensor};

/// Rows of `[lines, width]`, and a weight of `[outputs, width]`.
fn layers(
    rows: Range<usize>,
    width: Range<usize>,
    outputs: Range<usize>,
) -> impl Strategy<Value = Sizes> {
    (rows, 1..3usize, width, outputs, any::<u64>()).prop_map(
        |(sequences, lines, width, outputs, seed)| {
            let (row, weight) = (vec![lines, width], vec![outputs, width]);
            Sizes { sequences, steps: 1, row, weight, outputs, stride: 1, padding: 0, seed }
        },
    )
}

/// Images and a kernel that fits in them, neither of them square.
fn images() -> impl Strategy<Value = Sizes> {
    let (kernel, margin) = ([1..4usize, 1..4], [0..6usize, 0..6]);
    let (channels, window) = ([1..5usize, 1..36], [1..4usize, 0..3]);
    (1..20usize, kernel, margin, channels, window, any::<u64>()).prop_map(
        |(sequences, kernel, margin, [inputs, outputs], [stride, padding], seed)| {
            let row = vec![kernel[0] + margin[0], kernel[1] + margin[1], inputs];
            let weight = vec![kernel[0], kernel[1], inputs, outputs];
            Sizes { sequences, steps: 1, row, weight, outputs, stride, padding, seed }
        },
    )
}

/// Operands wide enough for either cell.
fn sequences(steps: Range<usize>) -> impl Strategy<Value = Sizes> {
    (1..40usize, steps, 1..20usize, any::<u64>()).prop_map(|(sequences, steps, outputs, seed)| {
        let (row, weight) = (vec![4 * outputs], vec![4 * outputs, outputs]);
        Sizes { sequences, steps, row, weight, outputs, stride: 1, padding: 0, seed }
    })
}

/// Restarts at a quarter of the rows. The state is rounded, because it must get no gradient.
fn recur(cell: Cell, x: Operands) -> Tensor {
    let size = x.bias.dims()[0];
    let gates = cell.gates() * size;
    let weight = x.weight.flatten().slice(0, gates * size).reshape(&[gates, size]) * 0.25;
    let bias = (cell == Cell::Gru).then_some(x.bias);
    let state = x.b.slice(0, cell.state_width(size)).round() * 0.5;
    let restart = x.b.slice(3 * size, 1).reshape(&[]).less(-1.0);
    x.a.slice(0, gates).recur(cell, weight, bias, state, restart).0
}

/// Takes some elements several times, some never, and some zeros.
fn scrambled(x: Tensor, step: u32) -> Tensor {
    let size = x.shape().size() as u32;
    x.take(&Vec::from_iter((0..size + 3).map(|i| i * i * step % (size + 1))))
}

macro_rules! cases {
    ($group:ident: $sizes:expr; $($name:ident: $function:expr,)*) => {
        mod $group {
            use super::*;
            cases!(12 of check: $sizes; $($name: $function,)*);

            /// Fewer, because every shape compiles shaders of its own.
            #[cfg(feature = "gpu")]
            mod on_a_gpu {
                use super::*;
                cases!(2 of check_on_a_gpu: $sizes; $($name: $function,)*);
            }
        }
    };
    ($count:literal of $check:ident: $sizes:expr; $($name:ident: $function:expr,)*) => {
        proptest! {
            #![proptest_config(ProptestConfig {
                cases: $count,
                rng_seed: RngSeed::Fixed(0),
                failure_persistence: None,
                max_shrink_iters: 16,
                ..ProptestConfig::default()
            })]
            $(
                #[test]
                fn $name(sizes in $sizes) {
                    harness::$check(&sizes, $function);
                }
            )*
        }
    };
}

cases! {
    of_rows: layers(1..150, 1..40, 1..20);
    neg: |x| -x.a,
    abs: |x| x.a.abs(),
    exp: |x| x.a.exp(),
    log: |x| (x.a + 2.5).log(),
    sqrt: |x| (x.a + 2.5).sqrt(),
    sin_and_cos: |x| (x.a * 4.0).sin() + (x.b * 4.0).cos(),
    erf: |x| x.a.erf(),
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
    softmax: |x| x.a.softmax(),
    log_softmax: |x| x.a.log_softmax(),
    broadcast_along_the_last_axis: |x| x.a * x.b.sum().with_last_axis(),
    broadcast_along_a_leading_axis: |x| x.a * x.b.flatten().slice(0, x.shared.dims()[0]),
    slice: |x| x.a.slice(x.a.dims()[1] / 3, x.a.dims()[1].div_ceil(2)),
    concat: |x| Tensor::concat(&[x.a, x.b.slice(0, 1), x.a.square()]),
    take: |x| scrambled(x.a, 3) * scrambled(x.a, 5) + scrambled(x.b, 1),
    take_from_a_shared_value: |x| scrambled(x.weight, 2),
    linear: |x| x.a.linear(x.weight, Some(x.bias)),
    linear_without_bias: |x| x.a.linear(x.weight, None),
    one_weight_used_twice: |x| x.a.linear(x.weight, None).tanh() * x.b.linear(x.weight * 0.5, Some(x.bias)),
    shared_scalar: |x| x.a * x.bias.sum(),
    shared_value_along_a_leading_axis: |x| x.a.swap_axes() * x.shared.with_last_axis(),
    shared_values_alone: |x| Tensor::concat(&[(x.weight * x.shared).log_softmax().largest(), x.bias.exp().slice(0, 1)]),
    rows_that_need_sums_over_rows: |x| {
        let centred = x.a - x.a.batch_mean();
        centred * x.b / (centred.square().batch_mean() + 1.0).sqrt()
    },
}

cases! {
    normalising: layers(1..70, 3..40, 1..20);
    layer_norm: |x| x.a.layer_norm(x.shared, x.shared.square()),
    layer_norm_of_a_shared_value: |x| x.weight.layer_norm(x.shared, x.shared).swap_axes(),
}

cases! {
    of_matrices: images();
    matmul_by_a_transpose: |x| x.a.matmul(x.b, [false, true]),
    matmul_of_a_transpose: |x| x.a.matmul(x.b, [true, false]),
    matmul: |x| x.a.matmul(x.b.matmul(x.b, [true, false]), [false, false]),
    matmul_of_two_transposes: |x| x.a.matmul(x.a.matmul(x.b, [false, true]), [true, true]),
    matmul_of_shared_values: |x| {
        let weight = x.weight.reshape(&[x.weight.dims()[0], x.weight.dims()[1], x.weight.shape().stride(1)]);
        weight.matmul(weight.tanh(), [false, true])
    },
}

cases! {
    of_wide_rows: layers(1..6, 512..600, 100..160);
    wide_linear: |x| x.a.linear(x.weight, Some(x.bias)),
}

cases! {
    of_images: images();
    conv: |x| x.a.conv(x.weight, Some(x.bias), x.stride, x.padding),
    conv_without_bias: |x| x.a.conv(x.weight, None, x.stride, 0),
    max_pool: |x| x.a.max_pool(x.weight.dims()[0].min(x.a.dims()[1]) + x.padding, x.stride, x.padding),
    swap_axes: |x| x.a.swap_axes(),
    spatial_mean: |x| x.a.spatial_mean(),
}

cases! {
    of_sequences: sequences(2..8);
    lstm: |x| recur(Cell::Lstm, x),
    gru: |x| recur(Cell::Gru, x),
    sums_over_sequences: |x| recur(Cell::Gru, Operands { a: x.a - x.a.batch_mean(), ..x }),
}

cases! {
    of_steps: sequences(1..2);
    lstm_step: |x| recur(Cell::Lstm, x),
    gru_step: |x| recur(Cell::Gru, x),
}
