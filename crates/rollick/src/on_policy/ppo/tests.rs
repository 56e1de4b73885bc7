use rollick_graph::{Cpu, Rows, gradients};

use super::*;

fn evaluate<const N: usize>(compute: impl FnOnce() -> Tensor) -> [f32; N] {
    let mut blueprint = Blueprint::default();
    let result = blueprint.scratch(&[N]);
    let program = blueprint.program(1, |outputs| outputs.assign(result, compute()));

    let (mut cpu, mut values) = (Cpu::new(&blueprint, 1), [0.0; N]);
    cpu.run(program, Rows::Range(0..1));
    cpu.read(result, &mut values);
    values
}

#[test]
fn the_objective_is_pessimistic_in_all_four_corners() {
    let objective = evaluate(|| {
        let (ratio, advantage) =
            (Tensor::constant(&[1.5, 1.5, 0.5, 0.5]), Tensor::constant(&[1.0, -1.0, 1.0, -1.0]));
        clipped_objective(ratio, advantage, 0.2.into())
    });
    assert_eq!(objective, [1.2, -1.5, 0.5, -0.8]);
}

#[test]
fn at_a_ratio_of_one_the_gradient_is_the_vanilla_policy_gradient() {
    let slopes = evaluate(|| {
        let log_prob = Tensor::constant(&[-0.3, -2.0]);
        let ratio = (log_prob - log_prob.stop_gradient()).exp();
        let objective = clipped_objective(ratio, Tensor::constant(&[3.0, -5.0]), 0.2.into());
        gradients(objective.sum(), &[log_prob])[0]
    });
    assert_eq!(slopes, [3.0, -5.0]);
}

#[test]
fn a_value_that_jumps_to_its_target_is_charged_as_if_clipped() {
    let [loss] = evaluate(|| {
        (clipped_value(Tensor::constant(&[1.0]), 0.0.into(), 0.2.into()) - 1.0).square()
    });
    assert!((loss - 0.64).abs() < 1e-6);
}
