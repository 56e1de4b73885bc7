//! The closed-form checks of off-policy networks.

use rollick_env::Space;
use rollick_graph::{Blueprint, Tensor};

use super::noise::Noise;
use super::*;
use crate::network::builder::Builder;
use crate::network::config::{NoiseConfig, NoiseDefaults, NoiseKind};
use crate::network::inputs::Encoded;
use crate::network::tests::{Bench, assert_close};

const ORIGIN: (&[usize], &[f32]) = (&[1], &[0.0]);

fn unit_box(len: usize) -> Space {
    Space::floats(&vec![-1.0; len], &vec![1.0; len])
}

/// A value of the one observation.
fn ask<N: OffPolicyNetwork>(
    bench: &Bench<N>,
    compute: impl Fn(&N, &Encoded) -> Tensor,
) -> Vec<f32> {
    bench.compute(|inputs| {
        compute(&bench.network, &bench.network.actor().preprocessor.encode(inputs)).batch_sum()
    })
}

/// V is 5, μ is 0, and L is `[[1, 0], [2, 3]]`.
fn parabola(settings: &str) -> Bench<Quadratic> {
    let mut bench =
        Bench::of(Quadratic::declare, ORIGIN, unit_box(2), &format!("algo.name=naf; {settings}"));
    bench.weights = vec![("policy.actor.head.bias", vec![5.0, 0.0, 0.0, 0.0, 2.0, 3f32.ln()])];
    bench
}

#[test]
fn nafs_q_falls_quadratically_from_v() {
    let q = |a| {
        ask(&parabola("seed=0"), |naf, now| {
            naf.parabola(now).action_value(Tensor::constant(&[a; 2]))
        })
    };
    assert_close(&[q(1.0), q(0.0)].concat(), &[5.0 - 9.0, 5.0]);
}

#[test]
fn nafs_boltzmann_policy_has_the_inverse_of_p_as_its_covariance() {
    // P is [[1, 2], [2, 13]], so 4 P⁻¹ is [[52, −8], [−8, 4]] / 9.
    let bench = parabola("algo.policy=boltzmann; algo.temperature=4");
    let [a, b] = [[1.0, 0.0], [0.0, 1.0]].map(|normal| {
        ask(&bench, |naf, now| {
            let row = naf.greedy(now) + Tensor::constant(&normal);
            naf.explore(now, Some(row))
        })
    });
    let covariance = [(0, 0), (0, 1), (1, 1)].map(|(i, j)| a[i] * a[j] + b[i] * b[j]);
    assert_close(&covariance, &[52.0 / 9.0, -8.0 / 9.0, 4.0 / 9.0]);

    let log_prob = ask(&bench, |naf, now| naf.log_prob(now, Tensor::constant(&[1.0; 2])));
    assert_close(&log_prob, &[-9.0 / 4.0 - (std::f32::consts::TAU * 4.0 / 3.0).ln()]);
}

#[test]
fn nafs_gaussian_policy_keeps_a_deviation_however_low_its_head_goes() {
    let mut bench = parabola("algo.policy=gaussian");
    bench.weights[0].1.extend([1.0, -1_000.0]);

    // The log deviations are −1 + 1 and the floor, −5.
    let at_the_mean = ask(&bench, |naf, now| naf.log_prob(now, Tensor::constant(&[0.0; 2])));
    assert_close(&at_the_mean, &[5.0 - std::f32::consts::TAU.ln()]);
}

#[test]
fn a_dueling_head_centres_its_advantages() {
    let settings = "algo.name=dqn; algo.dueling=true";
    let mut bench = Bench::of(QNetwork::declare, ORIGIN, Space::discrete(2), settings);
    bench.weights = vec![("policy.actor.head.bias", vec![1.0, 5.0, 10.0])];
    assert_close(&ask(&bench, |q, now| q.q_values(now)), &[8.0, 12.0]);
}

#[test]
fn a_squashed_gaussian_has_the_density_of_its_tanh() {
    let mut bench = Bench::of(ActorAndCritics::declare, ORIGIN, unit_box(1), "algo.name=sac");
    bench.weights = vec![("policy.actor.head.bias", vec![0.5, 2f32.ln()])];
    let action = 1.5f32.tanh();
    let density =
        (-0.125f32).exp() / (2.0 * std::f32::consts::TAU.sqrt()) / (1.0 - action * action);

    let sampled = ask(&bench, |sac, now| {
        let (action, log_prob) = sac.sample(now, Tensor::constant(&[0.5]));
        Tensor::concat(&[action, log_prob.flatten(), sac.log_prob(now, action).flatten()])
    });
    assert_close(&sampled, &[action, density.ln(), density.ln()]);
}

#[test]
fn an_ou_process_has_its_stationary_variance_and_correlation() {
    let mut config = NoiseConfig::default();
    config.settle(Some(NoiseDefaults { kind: NoiseKind::Ou, decay: 1.0 }), "test").unwrap();
    let noise = Noise::declare(&mut Builder::new(&mut Blueprint::default()), &config).unwrap();
    let mean_product = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>() / a.len() as f64
    };

    let (mut random, mut x) = (rollick_state::stream(0, "test"), vec![0.0; 50_000]);
    (0..40).for_each(|_| noise.advance(&mut random, &mut x));
    let before = x.clone();
    noise.advance(&mut random, &mut x);
    assert!((mean_product(&x, &x) - 0.144_144).abs() < 0.003);
    assert!((mean_product(&x, &before) / mean_product(&x, &x) - 0.85).abs() < 0.01);

    noise.draw_stationary(&mut random, &mut x);
    assert!((mean_product(&x, &x) - 0.144_144).abs() < 0.003);
}
