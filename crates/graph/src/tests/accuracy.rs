//! The vector functions against `f64`, over the whole range of floats.

use super::reference;
use crate::{Blueprint, Cpu, Element, Executor, Rows, SimdLevel, Tensor, Unary, Values};

/// Floats of every magnitude and both signs, with the special values.
fn samples() -> Vec<f32> {
    let special =
        [0.0, -0.0, 1.0, 0.5, 2.5, 88.7, -103.9, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let spread = (0..u32::MAX).step_by(16_411).map(f32::from_bits);
    let usual = (-40_000..40_000).map(|step| step as f32 * 3e-4);
    spread.chain(usual).chain(special).collect()
}

fn assert_within(ulps: f64, op: Unary, function: fn(Tensor) -> Tensor) {
    assert_close(&samples(), ulps, 0.0, op, function);
}

/// A result that is smaller than `floor` is held to the units of that.
fn assert_close(samples: &[f32], ulps: f64, floor: f32, op: Unary, function: fn(Tensor) -> Tensor) {
    let mut blueprint = Blueprint::default();
    let [x, y] = [(); 2].map(|_| blueprint.column(Element::F32, &[], samples.len()));
    let program = blueprint.program(samples.len(), |outputs| outputs.store(y, function(x.read())));

    for level in SimdLevel::available() {
        let mut cpu = Cpu::with_level(&blueprint, 1, level);
        let mut results = vec![0.0; samples.len()];
        cpu.write_rows(x, 0, Values::F32(samples));
        cpu.run(program, Rows::Range(0..samples.len()));
        cpu.read_rows(y, 0, &mut results);

        for (&x, &result) in samples.iter().zip(&results) {
            let exact = reference::unary(op, x.into());
            let rounded = exact as f32;
            let size = rounded.abs().max(floor);
            let unit = f64::from(size.next_up() - size);
            let agrees = result == rounded
                || (result.is_nan() && exact.is_nan())
                || (f64::from(result) - exact).abs() <= ulps * unit;
            assert!(agrees, "{op:?}({x:e}) is {rounded:e}, not {result:e}, on {}", level.name());
        }
    }
}

#[test]
fn tanh_is_within_six_units_in_the_last_place() {
    assert_within(6.0, Unary::Tanh, Tensor::tanh);
}

#[test]
fn exp_is_within_two_units_in_the_last_place() {
    assert_within(2.0, Unary::Exp, Tensor::exp);
}

#[test]
fn log_is_within_three_units_in_the_last_place() {
    assert_within(3.0, Unary::Log, Tensor::log);
}

#[test]
fn sigmoid_and_softplus_keep_their_precision_in_the_tails() {
    assert_within(4.0, Unary::Sigmoid, Tensor::sigmoid);
    assert_within(4.0, Unary::Softplus, Tensor::softplus);
}

#[test]
fn sin_cos_and_erf_are_within_five_units_in_the_last_place_of_one() {
    let angles: Vec<_> = samples().into_iter().filter(|x| x.abs() < 1e4 || x.is_nan()).collect();
    assert_close(&angles, 5.0, 1.0, Unary::Sin, Tensor::sin);
    assert_close(&angles, 5.0, 1.0, Unary::Cos, Tensor::cos);
    assert_close(&samples(), 5.0, 1.0, Unary::Erf, Tensor::erf);
}

#[test]
fn rounding_and_relu_are_exact_and_keep_nan() {
    assert_within(0.0, Unary::Round, Tensor::round);
    assert_within(0.0, Unary::Relu, Tensor::relu);
}
