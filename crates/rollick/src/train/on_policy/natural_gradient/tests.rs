use rollick_env::Space;

use super::*;
use crate::network::tests::{Bench, assert_close, join};

/// Column `index` of the Fisher matrix over the actor's weights.
fn fisher_column(bench: &Bench, index: usize) -> Vec<f32> {
    bench.ask(|now| {
        let (weights, mut positions) = (bench.actor_weights(), 0..);
        let direction = |weight: &Tensor| {
            let own = positions.by_ref().take(weight.shape().size());
            let unit: Vec<_> = own.map(|position| f32::from(position == index)).collect();
            Tensor::constant(&unit).reshape(weight.dims())
        };
        let directions: Vec<_> = weights.iter().map(direction).collect();
        join(fisher_product(&now.policy, &weights, &directions))
    })
}

#[test]
fn a_softmax_has_the_textbook_fisher_matrix() {
    // The logits are w x + b. With w = 0, F = mean [x, 1]ᵀ[x, 1] ⊗ (diag p − p pᵀ).
    let (p, moments) = ([0.2f32, 0.3, 0.5], [[5.0, 2.0], [2.0, 1.0]]);
    let mut bench = Bench::new(&[1], &[1.0, 3.0], Space::discrete(3), "network.hidden=[]");
    bench.weights = vec![
        ("policy.actor.head.weight", vec![0.0; 3]),
        ("policy.actor.head.bias", p.map(f32::ln).into()),
    ];

    for j in 0..6 {
        let entry =
            |i: usize| moments[i / 3][j / 3] * p[i % 3] * (f32::from(i % 3 == j % 3) - p[j % 3]);
        assert_close(&fisher_column(&bench, j), &[0, 1, 2, 3, 4, 5].map(entry));
    }
}

#[test]
fn a_gaussian_has_the_textbook_fisher_matrix() {
    // The weights are log σ, w and b, and σ is 2.
    let settings = format!("network.hidden=[]; network.log_std_init={}", 2f64.ln());
    let bench = Bench::new(&[1], &[1.0, 3.0], Space::floats(&[-1.0], &[1.0]), &settings);
    for (j, column) in [[2.0, 0.0, 0.0], [0.0, 1.25, 0.5], [0.0, 0.5, 0.25]].iter().enumerate() {
        assert_close(&fisher_column(&bench, j), column);
    }
}

const REGION: NaturalGradient = NaturalGradient { max_kl: 0.01, damping: 0.0, iterations: 10 };

#[test]
fn the_mean_of_a_unit_gaussian_steps_by_the_root_of_twice_the_limit() {
    let bench = Bench::new(&[1], &[0.0], Space::floats(&[-1.0], &[1.0]), "network.hidden=[]");
    let information = fisher_column(&bench, 2)[2];
    assert_close(&REGION.step(&[7.0], |v| vec![information * v[0]]).unwrap(), &[0.141_421]);
}

#[test]
fn the_step_solves_the_system() {
    // F⁻¹g is (1, −2), and xᵀFx is 10.
    let step = REGION.step(&[0.0, -5.0], |v| vec![2.0 * v[0] + v[1], v[0] + 3.0 * v[1]]).unwrap();
    assert_close(&step, &[0.002f32.sqrt(), -2.0 * 0.002f32.sqrt()]);
}

#[test]
fn no_gradient_proposes_no_step() {
    assert_eq!(REGION.step(&[0.0; 2], <[f32]>::to_vec), None);
}
